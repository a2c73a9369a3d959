"""Reads Spike2 files through Neo."""

from collections import defaultdict
from itertools import cycle
from pathlib import Path

import neo.rawio

from ._events import Event, merge_event_channels, pair_edges
from ._neo import list_signal_sweeps
from ._signals import Sweep, assign_events, decode_text


def read_spike2(path: Path) -> list[Sweep]:
    reader = neo.rawio.Spike2RawIO(str(path), try_signal_grouping=False)
    reader.parse_header()
    sweeps = [sweep for sweep in list_signal_sweeps(reader) if sweep.signals]
    if not sweeps:
        return []
    end_s = sweeps[-1].end_s
    channels: dict[str, list[Event]] = defaultdict(list)
    for index, channel in enumerate(reader.header["event_channels"]):
        # Over the whole file: an edge's direction depends on how many came before it.
        ticks, _, labels = reader.get_event_timestamps(0, 0, index, 0.0, end_s)
        times_s = reader.rescale_event_timestamp(ticks, "float64", index).tolist()
        info = reader._channel_infos[int(channel["id"])]
        if info["type"] == "EventBoth":
            is_first_rising = bool(info["init_low"])
            edges = zip(times_s, cycle([is_first_rising, not is_first_rising]))
            events = pair_edges(edges, "", sweeps[0].start_s, end_s)
        else:
            events = [
                Event(time_s, None, decode_text(label).strip())
                for time_s, label in zip(times_s, labels, strict=True)
            ]
        channels[str(channel["name"])] += events
    assign_events(sweeps, merge_event_channels([channels])[0])
    return sweeps
