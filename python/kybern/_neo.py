"""Converts Neo's raw readers and its `Block` objects to sweeps."""

from collections import defaultdict
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ._events import Event, merge_event_channels
from ._signals import Signal, Sweep, decode_text, make_numbered_names

# A `neo.rawio` reader whose header is parsed. It preserves each unit as written in the file,
# and reads only the channels that are requested.
RawReader: TypeAlias = Any


def list_segments(reader: RawReader) -> list[tuple[int, int]]:
    """Returns the block index and segment index of each sweep."""
    return [
        (block, segment)
        for block in range(reader.block_count())
        for segment in range(reader.segment_count(block))
    ]


def list_stream_signals(reader: RawReader, block: int, segment: int, stream: int) -> list[Signal]:
    def read_column(column: int) -> ArrayLike:
        selection = {"stream_index": stream, "channel_indexes": [column]}
        raw = reader.get_analogsignal_chunk(block, segment, **selection)
        return np.asarray(reader.rescale_signal_raw_to_float(raw, "float64", **selection))

    channels = reader.header["signal_channels"]
    stream_id = reader.header["signal_streams"]["id"][stream]
    return [
        Signal(
            str(channel["name"]),
            str(channel["units"]),
            float(channel["sampling_rate"]),
            float(reader.get_signal_t_start(block, segment, stream)),
            int(reader.get_signal_size(block, segment, stream)),
            partial(read_column, column),
        )
        for column, channel in enumerate(channels[channels["stream_id"] == stream_id])
    ]


def list_signal_sweeps(reader: RawReader) -> list[Sweep]:
    """Returns a sweep for each segment, without events: those need a reader for each format."""
    return [
        Sweep(
            [
                signal
                for stream in range(reader.signal_streams_count())
                for signal in list_stream_signals(reader, block, segment, stream)
            ]
        )
        for block, segment in list_segments(reader)
    ]


def list_block_sweeps(block: Any) -> list[Sweep]:  # noqa: ANN401
    """Returns a sweep for each segment of a Neo `Block`."""
    events = merge_event_channels([_read_event_channels(segment) for segment in block.segments])
    return [
        Sweep(_list_analog_signals(segment), segment_events)
        for segment, segment_events in zip(block.segments, events, strict=True)
    ]


def _list_analog_signals(segment: Any) -> list[Signal]:  # noqa: ANN401
    signals = []
    for index, analog in enumerate(segment.analogsignals):
        default_names = make_numbered_names(analog.name or f"signal{index}", analog.shape[1])
        for column, name in enumerate(analog.array_annotations.get("channel_names", default_names)):
            signals.append(
                Signal(
                    decode_text(name),
                    analog.dimensionality.string.replace("dimensionless", ""),
                    float(analog.sampling_rate.rescale("Hz")),
                    float(analog.t_start.rescale("s")),
                    len(analog),
                    partial(np.asarray, analog.magnitude[:, column]),
                )
            )
    return signals


def _read_event_channels(segment: Any) -> dict[str, list[Event]]:  # noqa: ANN401
    channels: dict[str, list[Event]] = defaultdict(list)
    for array in [*segment.events, *segment.epochs]:
        events = channels[array.name or "event"]
        durations = array.durations.rescale("s") if hasattr(array, "durations") else None
        for index, onset in enumerate(array.times.rescale("s")):
            label = decode_text(array.labels[index]) if len(array.labels) else ""
            duration_s = None if durations is None else float(durations[index])
            events.append(Event(float(onset), duration_s, label))
    return channels
