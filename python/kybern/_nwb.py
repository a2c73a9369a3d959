"""Reads Neurodata Without Borders files."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np
import pynwb
from numpy.typing import ArrayLike

from . import _core
from ._events import Event, pair_edges
from ._signals import (
    ChannelSelector,
    Signal,
    Sweep,
    assign_events,
    decode_text,
    make_numbered_names,
    make_signal_recording,
)

UNITS = {"volts": "V", "amperes": "A", "seconds": "s", "meters": "m"}


def read_nwb(path: str, select_channels: ChannelSelector) -> _core.Recording:
    """Takes the acquired series and the stimuli as channels, and time intervals as events."""
    with pynwb.NWBHDF5IO(path, "r") as io:
        file = io.read()
        signals_by_sweep: dict[int, list[Signal]] = defaultdict(list)
        events = _read_intervals(file)
        for table in getattr(file, "events", {}).values():
            events += _read_events_table(table)
        interval_series = []
        skipped_names = []
        invalid_spans = _read_invalid_spans(file)
        # A stimulus was applied whether or not the measurements were valid.
        for group, spans in [(file.acquisition, invalid_spans), (file.stimulus, [])]:
            for series in (child for parent in group.values() for child in parent.all_children()):
                if getattr(series, "neurodata_type", None) == "EventsTable":
                    events += _read_events_table(series)
                elif isinstance(series, pynwb.misc.IntervalSeries):
                    interval_series.append(series)
                elif isinstance(series, pynwb.misc.AnnotationSeries) or (
                    getattr(series, "continuity", None) == "instantaneous"
                ):
                    events += _read_instants(series)
                elif isinstance(series, pynwb.TimeSeries):
                    signals = [_mask_spans(signal, spans) for signal in _list_signals(series)]
                    signals_by_sweep[getattr(series, "sweep_number", None) or 0] += signals
                    skipped_names += [] if signals else [series.name]
        sweeps = [Sweep(signals) for _, signals in sorted(signals_by_sweep.items()) if signals]
        for series in interval_series if sweeps else []:
            events += _read_interval_series(series, sweeps[0].start_s, sweeps[-1].end_s)
        assign_events(sweeps, events)
        recording = make_signal_recording(path, "NWB", sweeps, select_channels)
    for name in skipped_names:
        recording.add_warning(f"{path}: '{name}' is not an evenly sampled signal, and was skipped.")
    return recording


def _read_intervals(file: Any) -> list[Event]:  # noqa: ANN401
    """An interval's texts are its tags, or else the name of its table."""
    events = []
    for name, table in (file.intervals or {}).items():
        for row in range(len(table)):
            start, stop = float(table["start_time"][row]), float(table["stop_time"][row])
            tags = list(table["tags"][row]) if "tags" in table.colnames else []
            events += [Event(start, stop - start, str(text)) for text in tags or [name]]
    return events


def _read_events_table(table: Any) -> list[Event]:  # noqa: ANN401
    """An event's text is its annotation, or else the name of its table."""
    onsets_s = table["timestamp"][:]
    durations_s = table["duration"][:] if "duration" in table else [np.nan] * len(onsets_s)
    texts = table["annotation"][:] if "annotation" in table else [""] * len(onsets_s)
    return [
        Event(
            float(onset),
            None if np.isnan(length) else float(length),
            decode_text(text) or table.name,
        )
        for onset, length, text in zip(onsets_s, durations_s, texts, strict=True)
    ]


def _read_instants(series: Any) -> list[Event]:  # noqa: ANN401
    """An event for each sample, named by the sample if that is text, or else by the series."""
    return [
        Event(
            float(onset),
            None,
            decode_text(value) if isinstance(value, str | bytes) else series.name,
        )
        for onset, value in zip(series.get_timestamps()[:], series.data[:], strict=True)
        # On a regular grid, zero means no event.
        if not series.rate or isinstance(value, str | bytes) or np.any(value)
    ]


def _read_interval_series(series: Any, start_s: float, end_s: float) -> list[Event]:  # noqa: ANN401
    """The value +k starts an interval of type k, and -k ends it. Type 1 has the series' name."""
    codes = np.asarray(series.data[:], int)
    times_s = np.asarray(series.timestamps[:], float)
    events = []
    for code in np.unique(np.abs(codes[codes != 0])):
        selected = np.abs(codes) == code
        edges = zip(times_s[selected].tolist(), (codes[selected] > 0).tolist(), strict=True)
        text = series.name if code == 1 else f"{series.name} {code}"
        events += pair_edges(edges, text, start_s, end_s)
    return events


def _read_invalid_spans(file: Any) -> list[tuple[float, float]]:  # noqa: ANN401
    table = file.invalid_times
    if table is None:
        return []
    return list(zip(table["start_time"][:], table["stop_time"][:], strict=True))


def _mask_spans(signal: Signal, spans_s: list[tuple[float, float]]) -> Signal:
    """Returns `signal` with NaN in the spans, unless it is a digital line (an input)."""

    def read_masked() -> ArrayLike:
        values = np.array(signal.read(), np.float64)
        if len(np.unique(values)) == 2:
            return values
        for span_s in spans_s:
            positions = (np.array(span_s) - signal.start_s) * signal.rate_hz
            first, end = np.ceil(np.clip(positions - 1e-6, 0, len(values))).astype(int)
            values[first:end] = np.nan
        return values

    return signal._replace(read=read_masked) if spans_s else signal


def _infer_timing(series: Any) -> tuple[float, float] | None:  # noqa: ANN401
    """Returns (rate_hz, start_s), or None if a sample is half a period or more off that grid."""
    if series.rate:
        return float(series.rate), float(series.starting_time or 0)
    times = np.asarray([] if series.timestamps is None else series.timestamps[:])
    if len(times) < 2 or times[-1] <= times[0]:
        return None
    rate_hz = (len(times) - 1) / (times[-1] - times[0])
    drift = (times - times[0]) * rate_hz - np.arange(len(times))
    return (float(rate_hz), float(times[0])) if np.abs(drift).max() < 0.5 else None


def _list_signals(series: Any) -> list[Signal]:  # noqa: ANN401
    data = series.data
    timing = _infer_timing(series)
    if timing is None or data.ndim > 2 or data.dtype.kind not in "biuf":
        return []

    def read_column(column: int) -> ArrayLike:
        gains = getattr(series, "channel_conversion", None)
        gain = series.conversion * (1 if gains is None else gains[column])
        raw = np.asarray(data[:, column] if data.ndim == 2 else data[:], np.float64)
        return raw * float(gain) + float(series.offset)

    stem = series.name
    if getattr(series, "sweep_number", None) is not None:
        # Each sweep's series has a different name, so the electrode names the channel.
        stem = f"{series.electrode.name} {type(series).__name__}"
    column_count = data.shape[1] if data.ndim == 2 else 1
    unit = UNITS.get(series.unit, series.unit)
    return [
        Signal(name, unit, *timing, len(data), partial(read_column, i))
        for i, name in enumerate(make_numbered_names(stem, column_count))
    ]
