"""An output replaces only an earlier output of its kind, and is checked before any work."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from program import PROGRAM, QUICK_FIT, ROOT, STORED, run

RECORDINGS = ROOT / "tests/fixtures/faults/privacy"
SIMULATE_SLICE = ["simulate", "slice", "--instances", "1", "--duration", "1"]
# By kind of output: its file name, and a command that lacks only the output's path.
WRITERS = {
    "model": ("out.kyb", ["fit", STORED / "task.csv", "--observe", "x,y", *QUICK_FIT, "-o"]),
    "policy": (
        "out.kyb",
        ["learn", STORED / "ensemble.kyb", "--learner", "search", "--effort", 0.01, "-o"],
    ),
    "report": ("out.html", ["inspect", STORED / "task.csv", "--observe", "x", "--report"]),
    "header": ("out.h", ["export", STORED / "network.kyb", "--rest", 0, "-o"]),
    "onnx": ("out.onnx", ["export", STORED / "network.kyb", "--rest", 0, "-o"]),
    "log": ("out.csv", [*SIMULATE_SLICE, "-o"]),
}


@pytest.fixture(scope="module")
def contents(tmp_path_factory):
    """The bytes of a file of each kind that kybern writes, and of some that it must not replace."""
    outputs = {}
    for kind, (name, command) in WRITERS.items():
        path = tmp_path_factory.mktemp(kind) / name
        run(*command, path)
        outputs[kind] = path.read_bytes()
    log = tmp_path_factory.mktemp("control") / "session.csv"
    run("control", STORED / "sarsa.kyb", "--log", log, stdin=(STORED / "slice.csv").read_text())
    log_header = outputs["log"].splitlines(keepends=True)[0]
    return outputs | {
        "control log": log.read_bytes(),
        "recording": (RECORDINGS / "patient_name_1.csv").read_bytes(),
        "recording with a simulator's columns": log_header + b"1,0,0,3,0,0,0\n1,0,1,4,0,0,0\n",
        "annotated log": outputs["log"] + b"# electrode moved\n",
        "other page": b"<!DOCTYPE html>\n<p>Notes on kybern</p>\n",
        "other header": b"/* A controller written by hand. */\n",
        "other ONNX model": b"\x08\x08\x12\x07pytorch",
    }


def assert_rejected_before_work(path, *command):
    original = path.read_bytes()
    result = run(*command, status=2)
    # Any work would have printed a line of progress first.
    assert result.stderr.startswith(f"error: {path}: this file exists and is not ")
    assert path.read_bytes() == original


@pytest.mark.parametrize("kind", WRITERS)
def test_a_file_of_another_kind_is_not_replaced(contents, tmp_path, kind):
    name, command = WRITERS[kind]
    for other in contents.keys() - {kind}:
        (tmp_path / name).write_bytes(contents[other])
        assert_rejected_before_work(tmp_path / name, *command, tmp_path / name)


@pytest.mark.parametrize("kind", WRITERS)
def test_an_empty_file_and_an_earlier_output_are_replaced(contents, tmp_path, kind):
    name, command = WRITERS[kind]
    path = tmp_path / name
    for existing in [b"", contents[kind]]:
        path.write_bytes(existing)
        inode = path.stat().st_ino
        run(*command, path)
        assert (path.read_bytes(), path.stat().st_ino != inode) == (contents[kind], True)


@pytest.mark.parametrize("simulator", ["slice", "nav2d", "acrobot", "hiv", "hiv-blood"])
def test_the_log_of_every_simulator_is_replaced(contents, tmp_path, simulator):
    path = tmp_path / "logs.csv"
    run("simulate", simulator, "--instances", 2, "--episodes", 2, "--policy", "random", "-o", path)
    run(*SIMULATE_SLICE, "-o", path)
    assert path.read_bytes() == contents["log"]


def test_released_and_corrupt_models_are_replaced(contents, tmp_path):
    path = tmp_path / "model.kyb"
    for existing in [(STORED / "gp.kyb").read_bytes(), contents["model"][:100]]:
        path.write_bytes(existing)
        run(*WRITERS["model"][1], path)
        assert path.read_bytes() == contents["model"]


def test_an_output_name_omitted_before_a_glob(tmp_path):
    paths = [Path(shutil.copy(path, tmp_path)) for path in sorted(RECORDINGS.iterdir())]
    fit = ["fit", "--observe", "pressure", "--action", "dose", *QUICK_FIT]
    assert_rejected_before_work(paths[0], *fit, "-o", *paths)
    assert_rejected_before_work(paths[0], "adapt", STORED / "ensemble.kyb", "-o", *paths)
    (tmp_path / "link.kyb").symlink_to(paths[0])
    assert_rejected_before_work(
        tmp_path / "link.kyb", *fit, *paths[1:], "-o", tmp_path / "link.kyb"
    )


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *[(["demo"], name) for name in ["slices.csv", "logs.csv", "model.kyb", "policy.kyb"]],
        (["demo"], "report.html"),
        (["reproduce", "killian2017"], "report.html"),
        *[
            (["reproduce", "bush2009"], f"{stem}.kyb")
            for stem in ["interictal_model", "logged_model", "sarsa", "sarsa_logged", "default"]
        ],
    ],
)
def test_a_recording_in_an_output_directory_is_not_replaced(contents, tmp_path, command, name):
    (tmp_path / name).write_bytes(contents["recording"])
    assert_rejected_before_work(tmp_path / name, *command, "-o", tmp_path)
    assert list(tmp_path.iterdir()) == [tmp_path / name]


def test_two_spellings_of_one_new_path_are_rejected(tmp_path):
    outputs = ["-o", tmp_path / "new", "--report", f"{tmp_path}/./new"]
    assert "also uses that file" in run(*SIMULATE_SLICE, *outputs, status=2).stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("output", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"])
@pytest.mark.parametrize(("mode", "prefix_bytes"), [("ab", b"earlier\n"), ("wb", b"")])
def test_redirected_standard_output_gets_only_the_file(
    contents, tmp_path, output, mode, prefix_bytes
):
    path = tmp_path / "all.csv"
    path.write_bytes(b"earlier\n")
    with path.open(mode) as file:
        for _ in range(2):
            subprocess.run([PROGRAM, *SIMULATE_SLICE, "-o", output], stdout=file, check=True)
    assert path.read_bytes() == prefix_bytes + 2 * contents["log"]


def test_pipes_and_devices_are_written_in_place(contents, tmp_path):
    assert run(*SIMULATE_SLICE, "-o", "/dev/stdout").stdout == contents["log"].decode()
    assert "--json" in run(*SIMULATE_SLICE, "-o", "/dev/stdout", "--json", status=2).stderr
    run(*SIMULATE_SLICE, "-o", os.devnull)
    assert Path(os.devnull).is_char_device()
    os.mkfifo(tmp_path / "pipe")
    with subprocess.Popen([PROGRAM, *SIMULATE_SLICE, "-o", tmp_path / "pipe"]):
        assert (tmp_path / "pipe").read_bytes() == contents["log"]


def test_a_dangling_link_is_followed(contents, tmp_path):
    link = tmp_path / "link.csv"
    link.symlink_to("absent/logs.csv")
    assert "does not exist" in run(*SIMULATE_SLICE, "-o", link, status=2).stderr
    (tmp_path / "absent").mkdir()
    run(*SIMULATE_SLICE, "-o", link)
    assert link.is_symlink()
    assert (tmp_path / "absent/logs.csv").read_bytes() == contents["log"]
    (tmp_path / "loop").symlink_to("loop")
    assert "form a loop" in run(*SIMULATE_SLICE, "-o", tmp_path / "loop", status=2).stderr


def test_a_read_only_directory_is_rejected_before_work(tmp_path):
    # Root ignores permissions unless it drops this capability.
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    (tmp_path / "model.kyb").touch()
    tmp_path.chmod(0o555)
    command = [*prefix, PROGRAM, *map(str, WRITERS["model"][1]), tmp_path / "model.kyb"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    tmp_path.chmod(0o755)
    assert result.returncode == 2
    assert result.stderr.startswith(f"error: {tmp_path}/model.kyb: no permission to write in")
