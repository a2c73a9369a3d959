"""Data with a rate per channel, in sweeps: as amplifiers record them."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._core import InputError
from ._events import Event

# Multiplexed channels that start at most this far apart are treated as simultaneous.
MAX_CHANNEL_SKEW_S = 1e-3

# Given a recording with names but no values, returns whether to read each channel.
ChannelSelector: TypeAlias = Callable[[_core.Recording], Sequence[bool]]


class Signal(NamedTuple):
    name: str
    unit: str
    rate_hz: float
    start_s: float
    sample_count: int
    read: Callable[[], ArrayLike]


@dataclass
class Sweep:
    """A contiguous segment. Its signals and events share one clock."""

    signals: list[Signal]
    events: list[Event] = field(default_factory=list)

    @property
    def start_s(self) -> float:
        return min(signal.start_s for signal in self.signals)

    @property
    def end_s(self) -> float:
        return max(s.start_s + s.sample_count / s.rate_hz for s in self.signals)

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s


def slice_signal(signal: Signal, first: int, end: int) -> Signal:
    """Returns the samples from index `first` up to `end`, exclusive."""
    return signal._replace(
        start_s=signal.start_s + first / signal.rate_hz,
        sample_count=min(end, signal.sample_count) - first,
        read=lambda: np.ravel(signal.read())[first:end],
    )


def assign_events(sweeps: list[Sweep], events: Iterable[Event]) -> None:
    """Adds each event to the last sweep that began by its onset, or else to the first."""
    starts_s = np.array([sweep.start_s for sweep in sweeps])
    for event in events if sweeps else []:
        started_indices = np.flatnonzero(starts_s <= event.onset_s)
        sweeps[started_indices[-1] if started_indices.size else 0].events.append(event)


def make_signal_recording(
    path: str, format_name: str, sweeps: list[Sweep], select_channels: ChannelSelector | None = None
) -> _core.Recording:
    """Each sweep becomes an episode. Times count from the first one's start, as in EDF."""
    sweeps = [sweep for sweep in sweeps if sweep.signals]
    if not sweeps:
        raise InputError(f"{path}: it holds no evenly sampled signal. Give a recording that does.")
    channels = _group_by_channel(path, sweeps)

    def build_recording(selection: Sequence[bool]) -> _core.Recording:
        recording = _core.Recording(path, format_name)
        _add_segments_and_events(sweeps, recording)
        for signals, is_selected in zip(channels, selection, strict=True):
            first = next(iter(signals.values()))
            values = (
                _concatenate_channel(sweeps, signals, first.rate_hz)
                if is_selected
                else np.empty(0, np.float32)
            )
            recording.add_signal(first.name, first.unit, first.rate_hz, values)
        return recording

    return build_recording(
        select_channels(build_recording([False] * len(channels)))
        if select_channels
        else [True] * len(channels)
    )


def _group_by_channel(path: str, sweeps: list[Sweep]) -> list[dict[int, Signal]]:
    """Returns, for each channel, its signals by sweep index."""
    channels: dict[tuple[str, int], dict[int, Signal]] = {}
    for sweep_index, sweep in enumerate(sweeps):
        name_counts: Counter[str] = Counter()
        for signal in sweep.signals:
            name_counts[signal.name] += 1
            signals = channels.setdefault((signal.name, name_counts[signal.name]), {})
            first = next(iter(signals.values()), signal)
            if first.unit != signal.unit or not np.isclose(first.rate_hz, signal.rate_hz):
                raise InputError(
                    f"{path}, sweep {sweep_index}: '{signal.name}' changes its unit or rate. "
                    "Put such sweeps in separate files."
                )
            signals[sweep_index] = signal
    return list(channels.values())


def _add_segments_and_events(sweeps: list[Sweep], recording: _core.Recording) -> None:
    events = []
    end_s = 0.0
    for sweep in sweeps:
        # Sweeps that each restart the clock are concatenated.
        start_s = max(sweep.start_s - sweeps[0].start_s, end_s)
        end_s = start_s + sweep.duration_s
        recording.add_segment(start_s, sweep.duration_s)
        events += [e._replace(onset_s=e.onset_s - sweep.start_s + start_s) for e in sweep.events]
    for event in sorted(events, key=lambda event: event.onset_s):
        recording.add_event(*event)


def _concatenate_channel(
    sweeps: list[Sweep], signals: dict[int, Signal], rate_hz: float
) -> NDArray[np.float32]:
    """Returns one channel over all sweeps, with NaN where it was not recorded."""
    index_ranges = {}
    recorded_s = 0.0
    for sweep_index, sweep in enumerate(sweeps):
        first = round(recorded_s * rate_hz)
        recorded_s += sweep.duration_s
        if sweep_index in signals:
            first += _count_delay_samples(signals[sweep_index].start_s - sweep.start_s, rate_hz)
            end = first + signals[sweep_index].sample_count
            if sweep_index + 1 < len(sweeps):
                end = max(first, min(end, round(recorded_s * rate_hz)))
            index_ranges[sweep_index] = first, end
    values = np.full(max(end for _, end in index_ranges.values()), np.nan, np.float32)
    for sweep_index, (first, end) in index_ranges.items():
        values[first:end] = np.ravel(signals[sweep_index].read())[: end - first]
    values[np.isinf(values)] = np.nan
    return values


def _count_delay_samples(delay_s: float, rate_hz: float) -> int:
    """Rounds up, since a sample moved to an earlier time would violate causality."""
    if delay_s <= MAX_CHANNEL_SKEW_S and delay_s * rate_hz < 1 - 1e-6:
        return 0
    return math.ceil(delay_s * rate_hz - 1e-6)


def make_numbered_names(stem: str, count: int) -> list[str]:
    return [stem] if count == 1 else [f"{stem}{i}" for i in range(count)]


def decode_text(label: object) -> str:
    return label.decode(errors="replace") if isinstance(label, bytes) else str(label)
