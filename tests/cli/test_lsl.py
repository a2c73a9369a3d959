"""Real Lab Streaming Layer streams, confined to 127.0.0.1."""

import importlib.util
import os
import resource
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from program import ROOT, read_rows, run, run_json, start_program

# The rig waits for each action and `control` ignores the wall clock, so load has no effect.
RIG = ["rig", "slice", "--instances", 25, "--only", 7, "--speed", 0, "--lsl", "bath"]
CONTROL = ["control", "--lsl", "bath", "--pace", "batch", "--limit", "gap=1", "--action", "stim"]
SIGNAL = ["--observe", "field (mV)", "--rate", 50, "--step", 0.2]


@pytest.fixture(autouse=True)
def _configure_loopback(tmp_path, monkeypatch):
    config = tmp_path / "lsl_api.cfg"
    # A unique session id hides the streams of concurrent test runs.
    session = f"SessionID = {uuid.uuid4().hex}\n"
    config.write_text((ROOT / "examples/lsl_loopback.cfg").read_text() + session)
    pylsl = Path(importlib.util.find_spec("pylsl").origin).parent
    monkeypatch.setenv("LSLAPICFG", str(config))
    monkeypatch.setenv("KYBERN_LIBLSL", str(pylsl / "lib/liblsl.so"))


def measure_seizure_fraction(duration_s):
    return run_json(*RIG, "--duration", duration_s)["mean"]["label_fraction"]


def test_a_closed_loop_suppresses_seizures_and_survives_a_restart():
    with start_program(*CONTROL, *SIGNAL, "--policy", "none"):
        untreated = measure_seizure_fraction(400)
    with start_program(*CONTROL, *SIGNAL, "--policy", "fixed:1") as control:
        treated = [measure_seizure_fraction(400), measure_seizure_fraction(400)]
        control.send_signal(signal.SIGINT)
        messages = control.stderr.read()
        assert control.wait() == 0
    assert max(treated) < untreated / 2
    assert "stalled" in messages
    assert "acting again" in messages


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        (["--observe", "field", "--rate", 100], "runs at 50 Hz"),
        (["--observe", "field (mA)", "--rate", 50], "cannot be converted"),
        (["--observe", "depth", "--rate", 50], "no column `depth`"),
    ],
)
def test_a_mismatched_stream_is_rejected(description, expected):
    with start_program(*RIG):
        assert expected in run(*CONTROL, *description, "--policy", "none", status=2).stderr


def test_missing_liblsl_gives_install_instructions(monkeypatch, tmp_path):
    monkeypatch.setenv("KYBERN_LIBLSL", str(tmp_path / "absent.so"))
    assert "pip install pylsl" in run(*RIG, status=2).stderr


DOSE = ["control", "--lsl", "bath", "--pace", "batch", "--observe", "x", "--rate", 1]
DOSE += ["--policy", "constant:4", "--action", "dose", "--limit", "min=0,max=5"]
# The rig runs in a separate process, because liblsl reads its configuration only once.
PYLSL_RIG = """
import sys
import pylsl

def open_outlet(source_id):
    info = pylsl.StreamInfo("bath", "Signal", 1, 1, "float32", source_id)
    info.desc().append_child("channels").append_child("channel").append_child_value("label", "x")
    return pylsl.StreamOutlet(info)

def open_inlet():
    inlet = pylsl.StreamInlet(pylsl.resolve_byprop("name", "bath-actions")[0], recover=False)
    inlet.open_stream()
    return inlet

def pull_marker():
    try:
        return inlet.pull_sample()[0][0]
    except RuntimeError:
        return "closed"

print("ready", flush=True)
for line in sys.stdin:
    exec(line)
    print(globals().pop("result", "done"), flush=True)
"""


@pytest.fixture
def rig():
    """Runs one statement in the rig's process, and returns its `result`."""
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", PYLSL_RIG], text=True, **pipes) as process:

        def execute(statement):
            print(statement, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        assert process.stdout.readline() == "ready\n"
        yield execute
        process.kill()


def read_until(stream, text):
    assert any(text in line for line in stream)


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGABRT])
def test_the_last_marker_is_the_fallback(rig, stop_signal):
    with start_program(*DOSE) as control:
        resource.prlimit(control.pid, resource.RLIMIT_CORE, (0, 0))
        rig("outlet = open_outlet('a'); inlet = open_inlet(); outlet.wait_for_consumers(120)")
        for time_s in range(1, 20):
            assert rig(f"outlet.push_sample([0], {time_s}); result = pull_marker()") == "4"
        control.send_signal(stop_signal)
        assert rig("result = pull_marker(), pull_marker()") == "('0', 'closed')"


def test_no_dose_is_logged_while_nothing_receives_the_markers(rig, tmp_path):
    with start_program(*DOSE, "--log", tmp_path / "log.csv") as control:
        rig("outlet = open_outlet('a'); outlet.wait_for_consumers(120); outlet.push_sample([0], 1)")
        read_until(control.stderr, "No program is receiving")
        assert (
            rig("inlet = open_inlet(); outlet.push_sample([0], 2); result = pull_marker()") == "4"
        )
        control.send_signal(signal.SIGINT)
        assert control.wait() == 0
    rows = [(row["decision"], row["dose"]) for row in read_rows(tmp_path / "log.csv")]
    assert rows == [("no_consumer", ""), ("policy", "4")]


def test_two_streams_of_one_name_are_rejected(rig):
    rig("outlets = open_outlet('a'), open_outlet('b')")
    assert "several streams" in run(*DOSE, status=2).stderr


def test_another_source_is_rejected_on_reconnecting(rig):
    with start_program(*DOSE) as control:
        rig("outlet = open_outlet('a'); inlet = open_inlet(); outlet.wait_for_consumers(120)")
        assert rig("outlet.push_sample([0], 1); result = pull_marker()") == "4"
        rig("del outlet; outlet = open_outlet('b')")
        assert "source_id `b`" in control.stderr.read()
        assert control.wait() == 2


@pytest.mark.parametrize(
    ("version", "tag", "is_closed"),
    [(116, "v1.16.2", False), (117, "v1.17.3", False), (117, "v1.17.4", True), (118, "", True)],
)
def test_an_outlet_stays_open_where_closing_repeats_a_marker(
    rig, tmp_path, monkeypatch, version, tag, is_closed
):
    """A wrapper of the real liblsl reports another version."""
    (tmp_path / "wrapper.c").write_text(
        "#include <stdio.h>\n"
        f"int lsl_library_version(void) {{ return {version}; }}\n"
        f'const char *lsl_library_info(void) {{ return "branch:refs/tags/{tag}/build"; }}\n'
        'void lsl_destroy_outlet(void *outlet) { fputs("outlet closed", stderr); }\n'
    )
    liblsl = Path(os.environ["KYBERN_LIBLSL"])
    command = ["cc", "-shared", "-fPIC", "wrapper.c", "-Wl,--no-as-needed", liblsl]
    subprocess.run([*command, "-o", "wrapper.so"], cwd=tmp_path, check=True)
    rig("outlets = open_outlet('a'), open_outlet('b')")
    monkeypatch.setenv("LD_PRELOAD", str(liblsl))
    monkeypatch.setenv("KYBERN_LIBLSL", str(tmp_path / "wrapper.so"))
    messages = run(*DOSE, status=2).stderr
    assert "several streams" in messages
    assert ("outlet closed" in messages) == is_closed
