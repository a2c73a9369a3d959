"""Files that are easy to misread: each loads correctly or is rejected with a remedy."""

import csv
import json
import math
import random
import re

import pytest
from program import QUICK_FIT, ROOT, SHARED, read_rows, run, run_json

FAULTS = ROOT / "tests" / "fixtures" / "faults"
DOSING = FAULTS / "dosing"
PRESSURE = ["--observe", "pressure", "--action", "dose"]
JOINED = ["--individual-from", r"(p[0-9]+)_\w+\.csv", "--observe", "glucose"]
OFFSET = 1_000_000_000


def inspect_files(*arguments):
    """Returns the summary of the data set, and the problems as one string."""
    report = run_json("inspect", *arguments)
    return report["understood"], "\n".join(report["problems"])


def get_error(*arguments):
    return run("inspect", *arguments, status=2).stderr


def write_table(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return path


def compute_total(summary):
    """The sum of the first action over the steps in which it is known."""
    action = summary["actions"][0]
    return action["mean"] * (summary["steps"] - action["unknown_steps"])


def get_joined_files(individual):
    return sorted((FAULTS / "joined").glob(f"{individual}_*.csv"))


def test_several_doses_in_a_step_need_the_sum_rule():
    flags = [DOSING / "several_doses_per_step.csv", "--observe", "pressure", "--step", 300]
    error = get_error(*flags, "--action", "dose")
    assert "line 12" in error
    assert "dose:sum" in error
    summary, _ = inspect_files(*flags, "--action", "dose:sum")
    assert summary["actions"][0]["levels"] == [0, 8, 14]


@pytest.mark.parametrize(
    ("heading", "doses"),
    [("dose", [4, 0, 4]), ("dose", [2, 10, 2]), ("dose (mg)", [4, 4]), ("dose (U)", [2.5, 0, 1])],
)
def test_default_rule_never_drops_part_of_a_dose(tmp_path, heading, doses):
    column = [0] * 10 + doses + [0] * 20
    rows = [(60 * i, 100 + i, dose) for i, dose in enumerate(column)]
    path = write_table(tmp_path / "log.csv", f"time,pressure,{heading}", rows)
    assert "dose:sum" in get_error(path, *PRESSURE, "--step", 300)


def test_rate_that_changes_within_a_step_is_accepted(tmp_path):
    rows = [(60 * i, 100 + i, [0, 4, 8][i // 12 % 3]) for i in range(100)]
    path = write_table(tmp_path / "log.csv", "time,pressure,dose", rows)
    summary, problems = inspect_files(path, *PRESSURE, "--step", 300)
    assert summary["actions"][0]["levels"] == [0, 4, 8]
    assert problems == ""


def test_merged_pulses_are_reported(tmp_path):
    rows = [(i / 100, math.sin(i), int(i in (12, 15))) for i in range(50)]
    path = write_table(tmp_path / "log.csv", "time,x,action", rows)
    assert "line 14: several pulses" in inspect_files(path, "--step", 0.1)[1]


def test_boluses_at_irregular_times_are_not_held():
    flags = [DOSING / "bolus_irregular_times.csv", "--observe", "pressure", "--action"]
    error = get_error(*flags, "bolus")
    assert "bolus:sum" in error
    assert "bolus:hold" in error
    assert compute_total(inspect_files(*flags, "bolus:sum")[0]) == pytest.approx(8)


def test_rate_at_irregular_times_is_held(tmp_path):
    path = tmp_path / "log.csv"
    text = (DOSING / "bolus_irregular_times.csv").read_text()
    path.write_text(text.replace("bolus (mg)", "dose (mg/h)"))
    assert inspect_files(path, *PRESSURE)[0]["actions"][0]["low"] == 3


def test_sparse_amounts_need_a_rule(tmp_path):
    rows = [(60 * i, 100 + i, 40 if i % 20 == 5 else "") for i in range(60)]
    path = write_table(tmp_path / "log.csv", "time,glucose,meal (g)", rows)
    assert "--input meal:sum" in get_error(path, "--observe", "glucose", "--input", "meal")
    assert "--action meal:sum" in get_error(path, "--observe", "glucose", "--action", "meal")


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("terminated", "terminated"),
        ("terminals", "terminated"),
        ("timeout", "time_out"),
        ("truncated", "time_out"),
        ("done", "time_out"),
    ],
)
def test_end_of_episode_columns(tmp_path, name, ending):
    fixture = "terminated" if ending == "terminated" else "timeout"
    path = tmp_path / "log.csv"
    path.write_text((DOSING / f"{fixture}_column.csv").read_text().replace(fixture, name))
    summary, _ = inspect_files(path, "--observe", "obs", "--rate", 1)
    assert summary["episodes"] == summary["endings"][ending] == 5


def test_done_is_terminal_unless_truncated(tmp_path):
    rows = [(i, i % 2, int(i in (4, 11, 19)), int(i == 11)) for i in range(20)]
    path = write_table(tmp_path / "log.csv", "x,action,done,truncated", rows)
    endings = inspect_files(path, "--rate", 1)[0]["endings"]
    assert endings == {"terminated": 2, "time_out": 1, "gap": 0}


@pytest.mark.parametrize("values", [[30] * 20, [0] * 5 + [1] * 10 + [0] * 5])
def test_other_columns_named_timeout_do_not_end_episodes(tmp_path, values):
    path = write_table(tmp_path / "log.csv", "x,timeout", enumerate(values))
    assert inspect_files(path, "--observe", "x", "--rate", 1)[0]["episodes"] == 1


@pytest.fixture(scope="module")
def offset_runs(tmp_path_factory):
    """A model and a policy for the signal with its offset, and for the same signal without."""
    directory = tmp_path_factory.mktemp("offset")
    header, *rows = csv.reader((DOSING / "large_offset.csv").read_text().splitlines())
    runs = {}
    for offset in (OFFSET, 0):
        shifted = [(time, float(value) - OFFSET + offset, dose) for time, value, dose in rows]
        log = write_table(directory / f"{offset}.csv", ",".join(header), shifted)
        model, policy = directory / f"{offset}_model.kyb", directory / f"{offset}_policy.kyb"
        run("fit", log, "--observe", "frequency", "--action", "dose", *QUICK_FIT, "-o", model)
        reward = f"-abs(frequency - {offset + 20})"
        flags = ["--reward", reward, "--rest", 0, "--effort", 0.05]
        learned = run_json("learn", model, *flags, "-o", policy)
        runs[offset] = {"log": log, "model": model, "policy": policy, "learned": learned}
    return runs


def test_offset_is_subtracted_only_where_float32_loses_resolution(offset_runs):
    for offset, files in offset_runs.items():
        summary, _ = inspect_files(files["log"], "--observe", "frequency")
        assert summary["observations"][0]["offset"] == offset


def test_offset_changes_neither_model_error_nor_return(offset_runs):
    errors = [
        run_json("validate", files["model"], files["log"])["free_run_rmse"]["frequency"]
        for files in offset_runs.values()
    ]
    assert errors[0] == pytest.approx(errors[1], rel=1e-3)
    returns = [files["learned"]["predicted"]["mean"]["return"] for files in offset_runs.values()]
    assert returns[0] == pytest.approx(returns[1], rel=1e-3)


def test_control_reads_and_logs_original_units(offset_runs, tmp_path):
    readings = [99.5, 64.5, 37, 19, 1.5, 10.25, 30, 55]
    outputs = []
    for offset, files in offset_runs.items():
        stream = "".join(f"{line}\n" for line in ["frequency", *(offset + x for x in readings)])
        log = tmp_path / f"{offset}.csv"
        outputs.append(run("control", files["policy"], "--log", log, stdin=stream).stdout)
        logged = [float(row["frequency (Hz)"]) for row in read_rows(log)]
        assert logged == [offset + x for x in readings]
    assert outputs[0] == outputs[1]
    # Without the offset subtracted, every reading would be out of range and give the fallback.
    assert set(outputs[0].splitlines()[1:]) != {"0"}


def test_exports_state_the_offset(offset_runs, tmp_path):
    header, onnx = tmp_path / "policy.h", tmp_path / "policy.onnx"
    for path in (header, onnx):
        run("export", offset_runs[OFFSET]["policy"], "-o", path)
    assert float(re.search(r"_COLUMN_OFFSETS \{(.*)\}", header.read_text())[1]) == OFFSET
    assert json.loads(re.search(rb"offsets..(\[.*?\])", onnx.read_bytes(), re.S)[1]) == [OFFSET]


def test_action_with_a_large_offset_is_rejected():
    error = get_error(DOSING / "large_offset.csv", "--observe", "dose", "--action", "frequency")
    assert "Subtract that offset" in error


def test_sentinel_value_is_rejected_until_it_is_masked(tmp_path):
    path = DOSING / "sentinel_value.csv"
    error = run("fit", path, *PRESSURE, "-o", tmp_path / "model.kyb", status=2).stderr
    assert "--missing 'pressure=-9999'" in error
    summary, _ = inspect_files(path, *PRESSURE, "--missing", "pressure=-9999")
    assert summary["observations"][0]["missing_fraction"] == pytest.approx(1 / 600)


@pytest.mark.parametrize("code", [-1, -99, 999, -999.9, 99999, -32768])
def test_other_sentinel_codes(tmp_path, code):
    rows = [(i, code if i == 7 else 70 + i % 40) for i in range(100)]
    error = get_error(write_table(tmp_path / "log.csv", "time,x", rows), "--observe", "x")
    assert "line 9" in error
    assert f"--missing 'x={code}'" in error


def test_heavy_tails_are_not_sentinels(tmp_path):
    generator = random.Random(1)
    spikes = {10: -999, 11: -640, 50: 4700}
    rows = [
        (
            i,
            spikes.get(i, round(generator.gauss(0, 20))),
            9999 if i == 3 else round(10 ** generator.uniform(1, 6)),
            999 if i == 20 else i % 30,
        )
        for i in range(200)
    ]
    path = write_table(tmp_path / "log.csv", "time,eeg,virus,pump (mL/h)", rows)
    summary, _ = inspect_files(path, "--observe", "eeg,virus", "--action", "pump")
    assert [channel["missing_fraction"] for channel in summary["observations"]] == [0, 0]
    assert summary["actions"][0]["high"] == 999


def test_label_that_is_not_measured_is_unknown():
    flags = ["--observe", "x", "--label", "seizure"]
    label = inspect_files(DOSING / "label_with_na.csv", *flags)[0]["labels"][0]
    assert (label["unknown_steps"], label["fraction"]) == (50, 0.2)


def test_long_format_is_pivoted():
    path = DOSING / "long_format.csv"
    assert "'pressure', 'dose'" in inspect_files(path)[1]
    summary, problems = inspect_files(path, *PRESSURE)
    rows = read_rows(path)
    expected = sum(float(row["value"]) for row in rows if row["variable"] == "dose")
    assert (summary["steps"], summary["step_s"], problems) == (100, 60, "")
    assert compute_total(summary) == pytest.approx(expected)
    assert "long format" in get_error(path, "--observe", "value")


def test_long_format_with_other_names_is_rejected(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text((DOSING / "long_format.csv").read_text().replace("variable,value", "what,x"))
    assert "long format" in get_error(path, "--observe", "x")


def test_joined_doses_are_zero_outside_their_rows():
    summary, problems = inspect_files(*get_joined_files("p2"), *JOINED, "--action", "dose:sum")
    assert summary["actions"][0]["unknown_steps"] == 0
    assert summary["actions"][0]["high"] == compute_total(summary) == 7.5
    assert "unknown" not in problems


def test_each_dose_outside_the_steps_is_reported():
    summary, problems = inspect_files(*get_joined_files("p1"), *JOINED, "--action", "dose:sum")
    assert compute_total(summary) == pytest.approx(6)
    assert re.findall(r"line (\d+): (\S+) U of 'dose' lies in no step", problems) == [
        ("2", "3"),
        ("4", "6"),
    ]


def test_last_joined_rate_holds_until_the_end():
    summary, _ = inspect_files(*get_joined_files("p4"), *JOINED, "--action", "dose:hold")
    assert summary["actions"][0]["unknown_steps"] == 0
    assert compute_total(summary) == pytest.approx(20 * 0.8 + 20 * 1.2 + 60 * 0.5)


@pytest.mark.parametrize(("individual", "feature"), [("p5", "UTC offsets"), ("p7", "dates")])
def test_joined_clocks_must_have_one_form(individual, feature):
    error = get_error(*get_joined_files(individual), *JOINED, "--action", "dose:sum")
    assert f"{individual}_glucose.csv has {feature}" in error


@pytest.mark.parametrize(
    ("name", "step_s", "episode_count", "step_count"),
    [
        ("date_and_time_columns", 300, 2, 100),
        ("minutes_seconds", 1, 1, 180),
        ("epoch_milliseconds", 300, 1, 100),
        ("extra_readings", 300, 1, 288),
    ],
)
def test_time_columns(name, step_s, episode_count, step_count):
    observed = "pressure" if name == "minutes_seconds" else "glucose"
    summary, _ = inspect_files(FAULTS / "time" / f"{name}.csv", "--observe", observed)
    assert summary["step_s"] == pytest.approx(step_s)
    assert (summary["episodes"], summary["steps"]) == (episode_count, step_count)


def test_files_of_one_name_in_two_directories_are_two_individuals():
    paths = [FAULTS / "individuals" / site / "p1.csv" for site in ("site_a", "site_b")]
    individuals = inspect_files(*paths, *PRESSURE)[0]["individuals"]
    assert [individual["name"] for individual in individuals] == ["site_a/p1", "site_b/p1"]
    same_file = paths[1].parent / ".." / "site_a" / "p1.csv"
    assert "given twice" in get_error(paths[0], same_file, *PRESSURE)


def test_decimal_identifiers_stay_distinct():
    summary, _ = inspect_files(FAULTS / "individuals" / "decimal_identifiers.csv")
    assert [individual["name"] for individual in summary["individuals"]] == ["1.1", "1.10"]


def test_calibrated_trigger_channel_is_a_pulse_action():
    flags = ["--observe", "F8", "--action", "stim", "--step", 0.2]
    action = inspect_files(FAULTS / "readers" / "trigger_channel.edf", *flags)[0]["actions"][0]
    assert action["kind"] == "pulse"
    assert 0 < action["mean"] < 0.5


def test_event_outside_the_recording_is_reported():
    summary, problems = inspect_files(FAULTS / "readers" / "sub-2_eeg.edf", "--label", "seizure")
    assert "at 30000 s is outside the recording" in problems
    assert summary["labels"][0]["fraction"] == pytest.approx(5 / 60)


def test_onsets_count_from_the_first_sample(tmp_path):
    path = write_table(tmp_path / "log.csv", "time,x", [(81234.5 + i, i % 7) for i in range(100)])
    events = tmp_path / "log_events.tsv"
    events.write_text("onset\tduration\ttrial_type\n10\t25\tseizure\n")
    summary, problems = inspect_files(path, "--label", "seizure")
    assert (summary["labels"][0]["fraction"], problems) == (0.25, "")
    events.write_text("onset\tduration\ttrial_type\n81244.5\t25\tseizure\n")
    assert "Subtract 81234.5 s" in get_error(path, "--label", "seizure")


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the public test files")
def test_bdf_status_channel_holds_trigger_codes():
    path = SHARED / "data" / "formats" / "mne-python_test_bdf_stim_channel.bdf"
    report = run_json("inspect", path, "--observe", "C3", "--action", "Status")
    assert report["understood"]["actions"][0]["levels"] == [0, 1, 2, 4]
    assert [event["text"] for event in report["files"][0]["events"]] == ["4", "2"] + ["1"] * 7
    summary, _ = inspect_files(path, "--observe", "C3", "--action", "stim=1")
    assert compute_total(summary) == pytest.approx(7)
