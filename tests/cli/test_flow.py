import json
import random

import pytest
from program import QUICK_FIT, QUICK_LEARN, SHARED, SIMULATE, SLICE, run, run_json

SCORE_KEYS = {"return", "label_fraction", "action_rate_hz"}


def test_inspect_describes_the_logged_signal(flow, samples):
    (file,) = flow.reports["inspect"]["files"]
    (field,) = (channel for channel in file["channels"] if channel["name"] == "field")
    assert field["rate_hz"] == pytest.approx(50)
    assert field["samples"] == flow.reports["simulate"]["rows"] == 2 * 300 * 50
    assert field["first"] == pytest.approx([float(sample) for sample in samples[:5]])
    assert "unit" in field
    assert file["events"] == []


def test_validate_compares_model_and_data(flow):
    report = flow.reports["validate"]
    assert report["in_sample"]
    assert report["free_run_rmse"]["field"] > 0
    for side in ("data", "model"):
        assert {"fraction", "mean_length_s", "mean_interval_s"} <= set(
            report["labels"]["seizure"][side]
        )


def test_validate_detects_held_out_data(flow, tmp_path):
    run(*SIMULATE, "--seed", 9, "-o", tmp_path / "new.csv")
    text = run("validate", flow.model, tmp_path / "new.csv", "--duration", 10).stdout
    assert "held out" in text
    assert "in-sample" not in text


@pytest.mark.parametrize(("name", "predicted"), [("evaluate", False), ("predict", True)])
def test_scores_include_baselines(flow, name, predicted):
    report = flow.reports[name]
    assert report["predicted"] is predicted
    assert len(report["individuals"]) == 2
    assert report["baselines"][0]["name"] == "none"
    assert report["baselines"][0]["mean"]["action_rate_hz"] == 0
    for scores in (report, *report["baselines"]):
        assert set(scores["mean"]) >= SCORE_KEYS


def test_label_weights_trade_pulses_against_seizures(flow, tmp_path):
    # The shared model has too few updates to predict that pulses prevent seizures.
    model, policy = tmp_path / "model.kyb", tmp_path / "policy.kyb"
    run(
        "fit", flow.logs, *SLICE, "--members", 2, "--hidden", 16, "--max-updates", 3000, "-o", model
    )
    run("learn", model, *QUICK_LEARN, "-o", policy)
    flags = ["--model", model, "--duration", 60, "--label-weights", "0,10"]
    points = run_json("evaluate", policy, *flags)["label_weights"]
    assert [point["weight"] for point in points] == [0, 10]
    unweighted, weighted = (point["mean"] for point in points)
    assert unweighted["action_rate_hz"] < 0.05 < 0.3 < weighted["action_rate_hz"]
    assert weighted["label_fraction"] < unweighted["label_fraction"] / 2
    assert "--model" in run(*flow.commands["evaluate"], "--label-weights", 1, status=2).stderr


def test_json_omits_chart_series(flow):
    assert '"plot"' not in json.dumps(flow.reports)
    assert '"preview"' not in json.dumps(flow.reports)


@pytest.mark.parametrize("name", ["simulate", "fit", "learn"])
def test_files_do_not_depend_on_the_thread_count(flow, name, tmp_path):
    *arguments, two_thread_output = flow.commands[name]
    run(*arguments, tmp_path / "out", "--threads", 1)
    assert (tmp_path / "out").read_bytes() == two_thread_output.read_bytes()


@pytest.mark.parametrize("name", ["validate", "evaluate", "predict"])
def test_scores_do_not_depend_on_the_thread_count(flow, name):
    assert run_json(*flow.commands[name], "--threads", 1) == flow.reports[name]


def test_quiet_suppresses_progress(tmp_path):
    arguments = ["simulate", "slice", "--duration", 1, "-o", tmp_path / "logs.csv"]
    assert "Simulating" in run(*arguments).stderr
    assert run(*arguments, "--quiet").stderr == ""


def test_config_is_equivalent_to_flags(flow, tmp_path):
    config = tmp_path / "flags.toml"
    config.write_text('observe = "field"\naction = "stim"\nlabel = "seizure"\n[fit]\nstep = 0.2\n')
    run("fit", flow.logs, "--config", config, *QUICK_FIT, "-o", tmp_path / "model.kyb")
    assert (tmp_path / "model.kyb").read_bytes() == flow.model.read_bytes()


def test_precedence_is_flag_then_section_then_top_level(tmp_path):
    config = tmp_path / "flags.toml"
    config.write_text("instances = 1\nduration = 1\n[simulate]\nduration = 2\n")
    arguments = ["simulate", "slice", "--config", config, "-o", tmp_path / "logs.csv"]
    assert run_json(*arguments)["rows"] == 100
    assert run_json(*arguments, "--duration", 3)["rows"] == 150


def test_config_rejects_an_unknown_key(flow, tmp_path):
    (tmp_path / "flags.toml").write_text('obsreve = "field"\n')
    result = run("inspect", flow.logs, "--config", tmp_path / "flags.toml", status=2)
    assert "obsreve" in result.stderr


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the directory ../shared")
def test_inspect_lists_the_events_of_a_real_recording():
    recording = SHARED / "data/formats/edfReader_edfPlusC.edf"
    (file,) = run_json("inspect", recording)["files"]
    assert file["channels"][0]["unit"] == "uV"
    assert set(file["events"][0]) == {"onset_s", "duration_s", "text"}
    assert file["events"][0]["text"] in run("inspect", recording).stdout


def test_a_rare_final_bonus_is_in_the_predicted_return(tmp_path):
    rows = ["episode,time,x,action,reward,terminal"]
    generator = random.Random(1)
    for episode in range(60):
        x, step = generator.gauss(0, 1), 0
        while x < 2:
            next_x = generator.gauss(0, 1)
            reward = 50 if next_x >= 2 else -0.1 * generator.random()
            rows.append(
                f"{episode},{step},{x},{generator.randrange(3)},{reward},{int(next_x >= 2)}"
            )
            x, step = next_x, step + 1
        rows.append(f"{episode},{step},{x},,,")
    (tmp_path / "logs.csv").write_text("\n".join(rows) + "\n")
    model, policy = tmp_path / "model.kyb", tmp_path / "policy.kyb"
    fit_flags = ["--members", 1, "--max-updates", 3000, "--delays", 1, "--averages", "none"]
    run_json("fit", tmp_path / "logs.csv", *fit_flags, "-o", model)
    run_json("learn", model, "--learner", "search", "--effort", 0.05, "-o", policy)
    report = run_json("evaluate", policy, "--model", model, "--duration", 600)
    assert report["mean"]["return"] == pytest.approx(report["logged"]["return"], abs=8)
