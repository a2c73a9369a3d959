"""Events, sweeps and invalid spans of lab formats have the times that were recorded."""

import datetime
import struct
import subprocess
import sys

import lab_writers
import numpy as np
import pynwb
import pytest
from program import SHARED

import kybern

FORMATS = SHARED / "data/formats"
needs_shared = pytest.mark.skipif(not FORMATS.is_dir(), reason="needs ../shared")


def read_events(path):
    [file] = kybern.inspect(path)["files"]
    return [
        (round(e["onset_s"], 5), e["duration_s"] and round(e["duration_s"], 5), e["text"])
        for e in file["events"]
    ]


def read_channels(path):
    return {channel["name"]: channel for channel in kybern.inspect(path)["files"][0]["channels"]}


def read_episodes(path, observe):
    frame = kybern.Dataset(path, observe=observe).to_frame()
    return list(zip(frame["start_s"].round(5), frame["steps"], strict=True))


@pytest.mark.parametrize(("tick_us", "ticks_per_s"), [(12.5, 80_000), (0, 200)])
def test_an_abf_tag_occurs_once_with_its_comment(tmp_path, tick_us, ticks_per_s):
    path = tmp_path / "cell.abf"
    tags = [(11 * ticks_per_s, b"+drug".ljust(56)), (15 * ticks_per_s, b"wash"), (0, b"")]
    lab_writers.write_abf1(path, 3, tags, [s * ticks_per_s for s in (0, 10, 20)], tick_us)
    assert read_events(path) == [(0, None, "Tag"), (11, None, "+drug"), (15, None, "wash")]
    assert read_episodes(path, "IN0") == [(0, 200), (10, 200), (20, 200)]


@pytest.mark.parametrize(("interval_s", "expected_s"), [(0, 2), (5, 5)])
def test_an_abf_without_a_synch_array_has_an_episode_per_sweep(tmp_path, interval_s, expected_s):
    path = tmp_path / "cell.abf"
    lab_writers.write_abf1(path, 3, interval_s=interval_s)
    assert read_episodes(path, "IN1") == [(i * expected_s, 200) for i in range(3)]
    channel = read_channels(path)["IN1"]
    assert (channel["samples"], channel["min"], channel["max"]) == (600, 0, 2)


def test_reading_tags_leaves_the_interpreter_unchanged(tmp_path):
    lab_writers.write_abf1(tmp_path / "cell.abf", 1, [(1, b"tag")])
    program = """import sys, numpy, kybern
before = numpy.get_printoptions(), sys.path.copy()
kybern.inspect(sys.argv[1])
assert "pyabf" in sys.modules and before == (numpy.get_printoptions(), sys.path)"""
    assert subprocess.run([sys.executable, "-c", program, tmp_path / "cell.abf"]).returncode == 0


@needs_shared
def test_a_tag_added_to_a_public_abf_2_file(tmp_path):
    content = bytearray((FORMATS / "18702001-step.abf").read_bytes())
    struct.pack_into("<IIq", content, 252, len(content) // 512, 64, 1)
    # This file's tick is 6.25 microseconds.
    content += struct.pack("<i56s2h", 240_000, b"+drug".ljust(56), 1, 0).ljust(512, b"\0")
    (tmp_path / "tagged.abf").write_bytes(content)
    assert read_events(tmp_path / "tagged.abf") == [(1.5, None, "+drug")]


@needs_shared
def test_a_public_abf_1_file_keeps_its_sweeps_without_its_synch_array(tmp_path):
    content = bytearray((FORMATS / "File_axon_3.abf").read_bytes())
    struct.pack_into("<2i", content, 92, 0, 0)
    (tmp_path / "bare.abf").write_bytes(content)
    expected = read_episodes(FORMATS / "File_axon_3.abf", "VmRK")
    assert (read_episodes(tmp_path / "bare.abf", "VmRK"), len(expected)) == (expected, 5)


@pytest.mark.parametrize("version", ["0.5.5", "0.6.7"])
def test_open_ephys_pulses(tmp_path, version):
    edges = [(500, 1), (505, 2), (510, -1), (525, -2), (900, 1)]
    lab_writers.write_open_ephys(tmp_path, version, {"main": (3000, 30, edges)})
    assert read_events(tmp_path) == [(5, 0.1, "1"), (5.05, 0.2, "2"), (9, 1, "1")]


def test_open_ephys_pulses_stay_with_the_samples_of_their_stream(tmp_path):
    streams = {
        "main": (3000, 30, [(200, 1), (210, -1)]),
        "probe": (7000, 30.02, [(500, 1), (510, -1)]),
    }
    lab_writers.write_open_ephys(tmp_path, "0.6.7", streams)
    assert read_events(tmp_path) == [(2, 0.1, "main/TTL 1"), (5.02, 0.1, "probe/TTL 1")]
    assert read_channels(tmp_path)["probe"]["first"] == [None, None, 0, 1, 2]


def test_a_legacy_open_ephys_pulse_counts_once(tmp_path):
    lab_writers.write_legacy_open_ephys(tmp_path, [(200, True), (250, False)])
    assert read_events(tmp_path) == [(2, 0.5, "3#100#0")]


@pytest.mark.parametrize(
    ("starts_low", "expected"), [(True, [(1, 0.5), (4, 2)]), (False, [(0, 1), (1.5, 2.5), (6, 4)])]
)
def test_a_spike2_level_channel_has_an_event_per_pulse(tmp_path, starts_low, expected):
    lab_writers.write_spike2(tmp_path / "rat.smr", [1000, 1500, 4000, 6000], starts_low)
    assert read_events(tmp_path / "rat.smr") == [(*span, "stim") for span in expected]


@pytest.fixture
def nwb_file():
    file = pynwb.NWBFile("test", "1", datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC))
    file.add_acquisition(make_series("lfp", np.sin(np.arange(1000)), rate=100.0))
    return file


def make_series(name, values, **timing):
    return pynwb.TimeSeries(name=name, data=values, unit="volts", **timing)


def write_nwb(file, directory):
    with pynwb.NWBHDF5IO(directory / "rat.nwb", "w") as io:
        io.write(file)
    return directory / "rat.nwb"


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_nwb_event_types_are_events_and_not_signals(nwb_file, tmp_path):
    table = nwb_file.create_events_table(name="licks", description="test")
    table.add_event(timestamp=1.0, duration=0.25, annotation="")
    table.add_event(timestamp=2.0, duration=float("nan"), annotation="rewarded")
    nwb_file.add_stimulus(
        pynwb.misc.IntervalSeries(
            name="light", data=[1, -1, 2, -2], timestamps=[3.0, 4.0, 5.0, 6.0]
        )
    )
    nwb_file.add_stimulus(
        make_series("pulse", [1, 1], timestamps=[7.0, 8.0], continuity="instantaneous")
    )
    path = write_nwb(nwb_file, tmp_path)
    assert list(read_channels(path)) == ["lfp"]
    assert read_events(path) == [
        (1, 0.25, "licks"),
        (2, None, "rewarded"),
        (3, 1, "light"),
        (5, 1, "light 2"),
        (7, None, "pulse"),
        (8, None, "pulse"),
    ]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_nwb_invalid_times_mask_measurements_but_not_stimuli(nwb_file, tmp_path):
    nwb_file.add_acquisition(make_series("ttl", np.arange(1000) % 2, rate=100.0))
    nwb_file.add_stimulus(make_series("current", np.arange(1000), rate=100.0))
    nwb_file.add_invalid_time_interval(0.01, 0.03)
    channels = read_channels(write_nwb(nwb_file, tmp_path))
    assert [value is None for value in channels["lfp"]["first"]] == [0, 1, 1, 0, 0]
    assert channels["ttl"]["first"] == [0, 1, 0, 1, 0]
    assert channels["current"]["first"] == [0, 1, 2, 3, 4]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_slow_series_is_never_moved_earlier(nwb_file, tmp_path):
    nwb_file.add_acquisition(make_series("slow", np.arange(9), rate=1.0, starting_time=0.9))
    assert read_channels(write_nwb(nwb_file, tmp_path))["slow"]["first"] == [None, 0, 1, 2, 3]
