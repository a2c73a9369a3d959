"""Dosing under default settings. The logs are of `p += 0.15 (110 - p) - 0.6 dose + noise`."""

import random
import resource
import signal
import statistics
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
from exports import run_c_header, run_onnx_model
from program import PROGRAM, ROOT, join_lines, read_rows, run, run_json, start_program

LOGS = ROOT / "tests/fixtures/faults/control"
REWARD = ["--reward", "-abs(pressure-85)"]
MIN_LOGGED_PRESSURE = 68.1


@pytest.fixture(scope="module")
def dosing(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dosing")
    model, rate, bolus = (directory / f"{name}.kyb" for name in ("model", "rate", "bolus"))
    run("fit", LOGS / "dose_levels.csv", "--observe", "pressure", "--action", "dose", "-o", model)
    run("learn", model, *REWARD, "-o", rate)
    run("fit", LOGS / "bolus_log.csv", "--observe", "pressure", "--action", "dose:sum", "-o", model)
    report = run_json("learn", model, *REWARD, "--effort", 0.1, "-o", bolus)
    return SimpleNamespace(rate=rate, bolus=bolus, bolus_model=model, bolus_report=report)


def get_doses(policy, rows, *flags):
    return [
        float(x) for x in run("control", policy, *flags, stdin=join_lines(*rows)).stdout.split()
    ]


def send_row(control, row):
    control.stdin.write(f"{row}\n")
    return float(control.stdout.readline())


def run_closed_loop(policy, baseline, *flags):
    generator = random.Random(0)
    pressures, doses = [110.0], []
    with start_program("control", policy, "--pace", "batch", *flags) as control:
        control.stdin.write("pressure\n")
        for _ in range(300):
            pressure = pressures[-1]
            doses.append(send_row(control, f"{pressure:.1f}"))
            drift = 0.15 * (baseline - pressure) - 0.6 * doses[-1]
            pressures.append(pressure + drift + generator.gauss(0, 0.4))
        return np.round(pressures[:-1], 1), np.array(doses), control.communicate()[1]


def test_the_policy_reaches_its_target_with_no_warning(dosing):
    pressures, _, messages = run_closed_loop(dosing.rate, 110)
    assert np.abs(pressures[150:] - 85).mean() < 1
    assert "warning" not in messages


@pytest.mark.parametrize("baseline", [70, 50])
def test_a_subject_far_below_target_gets_no_dose(dosing, baseline):
    pressures, doses, _ = run_closed_loop(dosing.rate, baseline)
    assert not doses[150:].any()
    assert statistics.fmean(pressures[150:]) == pytest.approx(baseline, abs=1)


def test_even_a_script_stops_below_the_training_range_and_warns(dosing):
    pressures, doses, messages = run_closed_loop(dosing.rate, 80, "--policy", "constant:6")
    is_below = pressures < MIN_LOGGED_PRESSURE
    assert is_below.any()
    assert not doses[is_below].any()
    assert "outside the training range" in messages


@pytest.mark.parametrize("reading", [0, 160])
def test_an_implausible_reading_is_missing_however_long_it_lasts(dosing, reading):
    rows = ["pressure", 86, 85, *[reading] * 50, 86]
    report = run_json("control", dosing.rate, stdin=join_lines(*rows))
    assert report["rested_for"] == {"missing": 50}
    assert not any(report["actions"][2:-1])
    assert report["actions"][-1] > 0


@pytest.mark.parametrize(("flags", "fallback"), [([], 0), (["--rest", 2], 2)])
def test_the_end_of_a_live_stream_sends_the_fallback(dosing, flags, fallback):
    _, dose, last = get_doses(dosing.rate, ["pressure", 108, 107], *flags)
    assert dose > 2
    assert last == fallback


def test_a_file_or_a_simulator_gets_one_line_per_step(dosing, tmp_path):
    recording = tmp_path / "recording.csv"
    recording.write_text("pressure\n108\n107")
    with recording.open() as rows:
        lines = subprocess.check_output([PROGRAM, "control", dosing.rate], stdin=rows).split()
    expected = get_doses(dosing.rate, ["pressure", 108, 107], "--pace", "batch")
    assert list(map(float, lines)) == expected
    assert len(expected) == 2
    assert expected[1] > 0


@pytest.mark.parametrize(
    "name", ["HUP", "INT", "QUIT", "TERM", "USR1", "ALRM", "XCPU", "TSTP", "RTMIN", "SEGV", "ABRT"]
)
def test_every_signal_ends_with_the_fallback_and_not_a_hold(dosing, name):
    with start_program("control", dosing.rate, "--rest", "hold:60") as control:
        resource.prlimit(control.pid, resource.RLIMIT_CORE, (0, 0))
        send_row(control, "pressure\n108")
        assert send_row(control, 107) > 0
        control.send_signal(signal.Signals[f"SIG{name}"])
        assert control.stdout.read() == "0\n"


def test_two_signals_at_once_still_end_with_the_fallback(dosing):
    with start_program("control", dosing.rate) as control:
        send_row(control, "pressure\n108")
        assert send_row(control, 107) > 0
        control.send_signal(signal.SIGINT)
        control.send_signal(signal.SIGTERM)
        assert set(control.stdout.read().split()) == {"0"}


def test_a_stall_is_detected_before_the_pace_is_known_and_its_hold_expires():
    arguments = [
        "control",
        "--policy",
        "constant:4",
        "--limit",
        "min=0,max=5",
        "--rest",
        "hold:0.5",
    ]
    arguments += ["--observe", "x", "--action", "dose", "--rate", 100, "--stall", 0.05]
    with start_program(*arguments) as control:
        assert send_row(control, "x\n0") == 4
        assert "0\n" in (control.stdout.readline() for _ in range(2))


@pytest.mark.parametrize(("action", "expected"), [("valve", [1, 1]), ("valve:hold", [1, 1, 0])])
def test_a_switch_is_turned_off_at_the_end(action, expected):
    arguments = ["--limit", "gap=1", "--observe", "x", "--action", action, "--rate", 1]
    assert get_doses("--policy=constant:1", ["x", 0, 0], *arguments) == expected


def test_a_bolus_is_never_repeated_without_a_signal(dosing):
    rows = ["pressure", 108, 108, "NA", "NA", "NA"]
    doses = get_doses(dosing.bolus, rows, "--rest", "hold:600", "--policy", "constant:2.5")
    assert doses[1:] == [2.5, 0, 0, 0, 0]
    assert "bolus" in run("control", dosing.bolus, "--rest", 1, status=2).stderr


@pytest.mark.parametrize(
    "header_and_times",
    [("time", 0, 1, 2), ("time_ms", 0, 1000, 2000), ("timestamp", "10:00:00", "10:00:01")],
)
def test_too_fast_a_stream_is_rejected_at_its_second_row(dosing, header_and_times):
    header, *times = header_and_times
    rows = join_lines(f"{header},pressure", *(f"{time},108" for time in times))
    result = run("control", dosing.rate, "--limit", "first=10", stdin=rows, status=2)
    assert "line 3" in result.stderr
    assert "1 samples a second" in result.stderr
    assert result.stdout.split()[1:] == ["0"]


def test_too_slow_a_stream_is_rejected(dosing):
    rows = join_lines("time,pressure", *(f"{600 * i},108" for i in range(5)))
    assert "samples a second" in run("control", dosing.rate, stdin=rows, status=2).stderr


def test_a_repeated_timestamp_gets_no_new_dose(dosing, tmp_path):
    rows = ["time,pressure", *(f"{time},100" for time in (0, 60, 60, 60, 120, 130, 180))]
    doses = get_doses(dosing.rate, rows, "--log", tmp_path / "log.csv")
    assert [dose > 0 for dose in doses[1:7]] == [True, False, False, True, False, True]
    assert [row["decision"] for row in read_rows(tmp_path / "log.csv")].count("early") == 3


@pytest.mark.parametrize(
    ("action", "gap_s", "expected"), [("dose:sum", 5, 0), ("dose:sum", 500, 5), ("dose", 500, 0)]
)
def test_limits_count_the_time_of_a_gap(action, gap_s, expected):
    """A bolus leaves the window during a gap, while a rate keeps adding to it."""
    arguments = ["--limit", "min=0,max=5,total=20/100", "--observe", "x", "--action", action]
    times = [0, 1, 2, 3] if action == "dose:sum" else [0, 1]
    rows = ["time,x", *(f"{time},0" for time in [*times, gap_s, gap_s + 1])]
    doses = get_doses("--policy=constant:5", rows, *arguments, "--rate", 1, "--pace", "batch")
    assert doses == [5] * len(times) + [0, expected]


@pytest.mark.parametrize("last_row", ["60,1,107\n", "60,107"])
def test_a_malformed_row_is_missing(dosing, last_row):
    report = run_json("control", dosing.rate, stdin="time,pressure\n0,108\n" + last_row)
    assert report["rested_for"] == {"missing": 1}
    assert report["actions"][1] == 0


def test_baselines_obey_the_limits_and_extrapolation_is_reported(dosing):
    means = {
        baseline["name"]: baseline["mean"]
        for baseline in dosing.bolus_report["predicted"]["baselines"]
    }
    assert means["constant:0"]["limited_fraction"] == 0
    assert means["constant:7.5"]["limited_fraction"] > 0.5
    learn = ["learn", dosing.bolus_model, *REWARD, "--effort", 0.1, "--limit", "none"]
    text = " ".join(run(*learn, "-o", dosing.bolus.with_name("unlimited.kyb")).stdout.split())
    assert "constant 7.5" in text.split("left the range of the training data")[1]


@pytest.mark.parametrize("flags", [[], ["--rest", "hold:120"]])
def test_the_exports_apply_the_same_guards(dosing, tmp_path, flags):
    """The pressure falls out of range, recovers, drops out, saturates and is then missing."""
    policy = dosing.rate
    pressures = [*range(108, 55, -4), *range(58, 120, 3), 0, 0, 112, 106, 170, 104, 103]
    pressures += [np.nan] * 4 + [103]
    report = run_json("control", policy, *flags, stdin=join_lines("pressure", *pressures))
    assert report["out_of_range_steps"] > 5
    assert (report["actions"][-4] > 0) == bool(flags)
    assert report["actions"][-3] == 0
    rows = np.float32([[0, pressure, np.nan] for pressure in pressures])
    for name in ("controller.h", "controller.onnx"):
        run("export", policy, *flags, "-o", tmp_path / name)
    assert run_c_header(tmp_path, rows, 1)[:, 1].tolist() == report["actions"]
    assert run_onnx_model(tmp_path / name, rows)[:, 1].tolist() == report["actions"]
