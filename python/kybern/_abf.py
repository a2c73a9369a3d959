"""Reads Axon Binary Format files: the signals through Neo, and the tags through pyABF."""

import importlib.util
import struct
import sys
from pathlib import Path

import neo.rawio
import numpy as np

from ._core import InputError
from ._events import Event
from ._neo import RawReader, list_signal_sweeps
from ._signals import Sweep, assign_events, slice_signal

# Values of nOperationMode whose sweeps have one length.
FIXED_LENGTH_MODES = (2, 5)
# Of fEpisodeStartToStart in an ABF 1 header, which neither library parses.
START_TO_START_BYTE_OFFSET = 178


def read_abf(path: Path) -> list[Sweep]:
    reader = neo.rawio.AxonRawIO(str(path))
    reader.parse_header()
    # Some versions of Neo drop the space of "IN 0". Names must match across versions.
    channels = reader.header["signal_channels"]
    channels["name"] = np.char.replace(channels["name"], " ", "")
    sweeps = _list_sweeps(path, reader)
    if reader.event_count(0, 0, 0) > 0:
        assign_events(sweeps, _read_tags(path, is_version_1="protocol" not in reader._axon_info))
    return sweeps


def _list_sweeps(path: Path, reader: RawReader) -> list[Sweep]:
    header = reader._axon_info
    protocol = header.get("protocol", header)
    sweeps = list_signal_sweeps(reader)
    signals = sweeps[0].signals
    if protocol["fSynchTimeUnit"] == 0:
        # Sweep starts, like tag times, then count the samples of all channels. Neo counts one's.
        for sweep in sweeps:
            sweep.signals = [s._replace(start_s=s.start_s / len(signals)) for s in sweep.signals]
    sample_count = int(protocol["lNumSamplesPerEpisode"]) // len(signals)
    if (
        len(sweeps) > 1
        or protocol["nOperationMode"] not in FIXED_LENGTH_MODES
        or header["lActualEpisodes"] < 2
        or sample_count < 1
    ):
        return sweeps

    # Without a synch array, Neo returns all sweeps as one segment.
    interval_s = protocol.get("fEpisodeStartToStart")
    if interval_s is None:
        with path.open("rb") as file:
            file.seek(START_TO_START_BYTE_OFFSET)
            [interval_s] = struct.unpack("<f", file.read(4))
    interval_s = max(sample_count / signals[0].rate_hz, float(interval_s))
    return [
        Sweep(
            [
                slice_signal(s, first, first + sample_count)._replace(start_s=index * interval_s)
                for s in signals
            ]
        )
        for index, first in enumerate(range(0, signals[0].sample_count, sample_count))
    ]


def _read_tags(path: Path, is_version_1: bool) -> list[Event]:
    if importlib.util.find_spec("pyabf") is None:
        raise InputError(f"{path}: reading its tags needs pyABF. Run `pip install pyabf`.")
    # Importing pyABF changes NumPy's print options and `sys.path`, which belong to the caller.
    search_path = sys.path.copy()
    with np.printoptions():
        import pyabf
        from pyabf.abf1.headerV1 import HeaderV1
    sys.path[:] = search_path

    if is_version_1:
        # `ABF.tagTimesSec` disregards fSynchTimeUnit in this version.
        with path.open("rb") as file:
            header = HeaderV1(file)
        tick_s = (header.fSynchTimeUnit or header.fADCSampleInterval) / 1e6
        times_s, comments = [ticks * tick_s for ticks in header.lTagTime], header.sTagComment
    else:
        abf = pyabf.ABF(path, loadData=False)
        times_s, comments = abf.tagTimesSec, abf.tagComments
    return [
        Event(time_s, None, comment.partition("\0")[0].strip() or "Tag")
        for time_s, comment in zip(times_s, comments, strict=True)
    ]
