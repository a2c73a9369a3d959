"""Reads Open Ephys directories: the signals through Neo, and the events from their own files."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import neo.rawio
import numpy as np
from numpy.typing import NDArray

from ._events import Event, merge_event_channels, pair_edges
from ._neo import RawReader, list_segments, list_signal_sweeps, list_stream_signals
from ._signals import Sweep, decode_text

LEGACY_TTL_EVENT_TYPE = 3


def read_open_ephys(path: Path) -> list[Sweep]:
    return _read_binary(path) if any(path.rglob("structure.oebin")) else _read_legacy(path)


def _read_binary(path: Path) -> list[Sweep]:
    reader = neo.rawio.OpenEphysBinaryRawIO(str(path))
    reader.parse_header()
    sweeps = []
    channels_by_sweep = []
    ttl_channels = set()
    for block, segment in list_segments(reader):
        sweep, clock_offsets = _align_streams(reader, block, segment)
        channels: dict[str, list[Event]] = defaultdict(list)
        # One recording directory for each record node.
        for recording_directory in sorted({stream.parents[1] for stream in clock_offsets}):
            structure = json.loads((recording_directory / "structure.oebin").read_bytes())
            for entry in structure["events"]:
                name = entry["folder_name"].strip("/")
                directory = recording_directory / "events" / name
                if not directory.is_dir():
                    continue
                stream = recording_directory / "continuous" / name.split("/")[0]
                times_s = _read_times(directory, entry["sample_rate"], clock_offsets.get(stream))
                # GUI 0.6 renamed channel_states.npy to states.npy.
                if states_path := next(directory.glob("*states.npy"), None):
                    ttl_channels.add(name)
                    channels[name] += _pair_ttl_edges(times_s, np.load(states_path), sweep)
                else:
                    channels[name] += _read_messages(directory, times_s)
        sweeps.append(sweep)
        channels_by_sweep.append(channels)
    merged = merge_event_channels(channels_by_sweep, ttl_channels)
    return [Sweep(sweep.signals, events) for sweep, events in zip(sweeps, merged, strict=True)]


def _align_streams(reader: RawReader, block: int, segment: int) -> tuple[Sweep, dict[Path, float]]:
    """Returns the signals on one clock, and its offset from each stream's clock.

    Each stream counts its own samples. From GUI 0.6, its timestamps give the main stream's clock.
    """
    streams = reader.header["signal_streams"]
    sweep = Sweep([])
    clock_offsets = {}
    for index, buffer_id in enumerate(streams["buffer_id"]):
        buffer = reader.get_analogsignal_buffer_description(block, segment, buffer_id)
        directory = Path(buffer["file_path"]).parent
        signals = list_stream_signals(reader, block, segment, index)
        sample_numbers, timestamps = _load_clocks(directory)
        if not signals or not len(sample_numbers):
            continue
        stream_start_s = float(sample_numbers[0]) / signals[0].rate_hz
        start_s = stream_start_s if timestamps is None else float(timestamps[0])
        clock_offsets[directory] = start_s - stream_start_s
        sweep.signals += [signal._replace(start_s=start_s) for signal in signals]
    return sweep, clock_offsets


def _load_clocks(directory: Path) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Returns the sample numbers, and the synchronized times in seconds if there are any."""
    timestamps_path = directory / "timestamps.npy"
    if not (directory / "sample_numbers.npy").exists():
        # Before GUI 0.6, this file held the sample numbers.
        return np.load(timestamps_path, mmap_mode="r"), None
    sample_numbers = np.load(directory / "sample_numbers.npy", mmap_mode="r")
    timestamps = np.load(timestamps_path, mmap_mode="r") if timestamps_path.exists() else None
    # A stream that is not synchronized has timestamps of -1.
    is_synchronized = timestamps is not None and len(timestamps) > 0 and timestamps[0] >= 0
    return sample_numbers, timestamps if is_synchronized else None


def _read_times(directory: Path, rate_hz: float, clock_offset_s: float | None) -> NDArray[Any]:
    """`clock_offset_s` is None for events that belong to no recorded stream, such as messages."""
    sample_numbers, timestamps = _load_clocks(directory)
    if clock_offset_s is None and timestamps is not None:
        return timestamps
    return np.asarray(sample_numbers / rate_hz + (clock_offset_s or 0))


def _pair_ttl_edges(times_s: NDArray[Any], states: NDArray[Any], sweep: Sweep) -> list[Event]:
    """A state is a line's number: positive for a rising edge, and negative for a falling one."""
    events = []
    for line in np.unique(np.abs(states)):
        on_line = np.abs(states) == line
        edges = zip(times_s[on_line].tolist(), (states[on_line] > 0).tolist(), strict=True)
        events += pair_edges(edges, str(line), sweep.start_s, sweep.end_s)
    return events


def _read_messages(directory: Path, times_s: NDArray[Any]) -> list[Event]:
    text_path = directory / "text.npy"
    texts = np.load(text_path) if text_path.exists() else [""] * len(times_s)
    return [
        Event(float(time_s), None, decode_text(text).strip())
        for time_s, text in zip(times_s, texts, strict=True)
    ]


def _read_legacy(path: Path) -> list[Sweep]:
    reader = neo.rawio.OpenEphysRawIO(str(path))
    reader.parse_header()
    sweeps = list_signal_sweeps(reader)
    # Neo's public interface omits `event_id`, which is 1 for a rising edge and 0 for a falling one.
    for segment, records in reader._events_memmap.items():
        sweep = sweeps[segment]
        times_s = reader.rescale_event_timestamp(records["timestamp"], "float64", 0).tolist()
        edges_by_text = defaultdict(list)
        for time_s, record in zip(times_s, records, strict=True):
            if not sweep.start_s <= time_s <= sweep.end_s:
                continue
            text = f"{record['event_type']}#{record['processor_id']}#{record['chan_id']}"
            if record["event_type"] == LEGACY_TTL_EVENT_TYPE:
                edges_by_text[text].append((time_s, bool(record["event_id"])))
            else:
                sweep.events.append(Event(time_s, None, text))
        for text, edges in edges_by_text.items():
            sweep.events += pair_edges(edges, text, sweep.start_s, sweep.end_s)
    return sweeps
