import datetime
import json
import struct
import subprocess
import sys

import numpy as np
import pynwb
import pytest
from program import SHARED, run

import kybern

FORMATS = SHARED / "data/formats"
COUNTS = (np.arange(600) % 50 - 25).astype(np.int16)


def run_python_cli(*arguments, setup=""):
    program = f"import sys; {setup}from kybern.__main__ import main; sys.exit(main())"
    return subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True, check=False
    )


@pytest.mark.skipif(not FORMATS.is_dir(), reason="needs ../shared")
@pytest.mark.parametrize(
    "name",
    [
        "16d22006_kim_gapfree.abf",
        "18702001-step.abf",
        "File_axon_3.abf",
        "pclamp11_4ch.abf",
        "motor_units.smr",
    ],
)
def test_public_files_read_as_expected(name):
    expected = json.loads((FORMATS / "expected.json").read_text())[name]
    result = run_python_cli(
        "inspect", FORMATS / name, "--observe", expected["channels"][0]["name"], "--json"
    )
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    [file] = report["files"]
    assert (file["path"], file["events"]) == (str(FORMATS / name), [])
    assert report["understood"]["episodes"] == expected.get("sweeps", 1)
    for actual, reference in zip(file["channels"], expected["channels"], strict=True):
        assert (actual["name"], actual["unit"]) == (reference["name"], reference["unit"])
        assert actual["rate_hz"] == pytest.approx(reference["rate"])
        assert actual["samples"] == (reference.get("n") or sum(expected["samples_per_sweep"]))
        assert actual["first"] == pytest.approx(reference["first5"], rel=1e-6)


def check_channel(path, name, unit, gain):
    [file] = kybern.inspect(path)["files"]
    [channel] = [channel for channel in file["channels"] if channel["name"] == name]
    assert (channel["unit"], channel["rate_hz"], channel["samples"]) == (unit, 100, 600)
    assert channel["first"] == pytest.approx(COUNTS[:5] * gain, rel=1e-4)
    return file


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_nwb(tmp_path):
    file = pynwb.NWBFile("test", "1", datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC))
    pair = np.column_stack([-COUNTS, COUNTS])
    file.add_acquisition(
        pynwb.TimeSeries(
            name="lfp", data=pair, unit="volts", conversion=0.5, rate=100.0, starting_time=2.0
        )
    )
    file.add_epoch(3.0, 4.5, ["seizure"])
    path = tmp_path / "rat.nwb"
    with pynwb.NWBHDF5IO(path, "w") as io:
        io.write(file)
    events = check_channel(path, "lfp1", "V", 0.5)["events"]
    assert events == [{"onset_s": 1, "duration_s": 1.5, "text": "seizure"}]
    fit_flags = ["--members=1", "--hidden=8", "--max-updates=300", "-o", tmp_path / "model.kyb"]
    result = run_python_cli("fit", path, "--observe=lfp1", "--label=seizure", *fit_flags)
    assert result.returncode == 0, result.stderr
    assert kybern.Model.load(tmp_path / "model.kyb").individuals == ["rat"]


def test_intan(tmp_path):
    def encode_string(text):
        return struct.pack("<I", 2 * len(text)) + text.encode("utf-16-le")

    # Version 1.0 of the RHD format, with one amplifier channel.
    header = struct.pack("<Ihhfh6fh2f", 0xC6912702, 1, 0, 100, *[0] * 10) + encode_string("") * 3
    header += (
        struct.pack("<h", 1)
        + encode_string("Port A")
        + encode_string("A")
        + struct.pack("<3h", 1, 1, 1)
    )
    header += encode_string("A-000") * 2 + struct.pack("<10h2f", 0, 0, 0, 1, *[0] * 8)
    blocks = np.zeros(10, [("time", "<i4", 60), ("counts", "<u2", 60)])
    blocks["time"] = np.arange(600).reshape(10, 60)
    blocks["counts"] = (COUNTS.astype(int) + 32768).reshape(10, 60)
    (tmp_path / "rat.rhd").write_bytes(header + blocks.tobytes())
    check_channel(tmp_path / "rat.rhd", "A-000", "uV", 0.195)


def test_open_ephys(tmp_path):
    recording = tmp_path / "rat/Record Node 101/experiment1/recording1"
    stream = recording / "continuous/Board-100.0"
    stream.mkdir(parents=True)
    COUNTS.tofile(stream / "continuous.dat")
    np.save(stream / "sample_numbers.npy", np.arange(600))
    np.save(stream / "timestamps.npy", np.arange(600) / 100)
    channels = [{"channel_name": "CH1", "bit_volts": 0.195, "units": "uV"}]
    board = {
        "folder_name": "Board-100.0/",
        "sample_rate": 100,
        "num_channels": 1,
        "channels": channels,
    }
    structure = {"GUI version": "0.6.7", "continuous": [board], "events": [], "spikes": []}
    (recording / "structure.oebin").write_text(json.dumps(structure))
    check_channel(tmp_path / "rat", "CH1", "uV", 0.195)
    assert kybern.Dataset(f"{tmp_path}/rat/").individuals == ["rat"]


def test_errors_give_a_remedy(tmp_path):
    path = tmp_path / "cut.abf"
    path.write_bytes(b"ABF2" + bytes(20))
    assert "pip install '.[neo,nwb]'" in run("inspect", path, status=2).stderr
    without_neo = run_python_cli("inspect", path, setup="sys.modules['neo'] = None; ")
    assert (without_neo.returncode, "pip install neo" in without_neo.stderr) == (2, True)
    corrupt = run_python_cli("inspect", path)
    assert (corrupt.returncode, "cut.abf: neo cannot read it" in corrupt.stderr) == (2, True)
