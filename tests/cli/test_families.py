"""Leave-one-out validation, and the checks on observational logs, on the dosing example."""

import subprocess
import sys
from types import SimpleNamespace

import pytest
from page import Page
from program import QUICK_FIT, ROOT, SLICE, run, run_json

REWARD = ["--reward", "-abs(pressure - 90)", "--effort", 0.02]


def fit_dosing(directory, *flags):
    script = ROOT / "examples/dosing/make_logs.py"
    subprocess.run([sys.executable, script, directory, "--patients", "3", *flags], check=True)
    logs, model = sorted(directory.glob("*.csv")), directory / "model.kyb"
    run("fit", *logs, "--observe", "pressure", "--action", "dose", *QUICK_FIT, "-o", model)
    return SimpleNamespace(logs=logs, model=model, policy=directory / "policy.kyb")


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    return fit_dosing(tmp_path_factory.mktemp("trial"))


def test_leave_one_out_scores_every_method_and_draws_its_page(trial, tmp_path):
    flags = ["--leave-one-out", "--adapt-on", 3600, "--horizon", 300]
    report = run_json("validate", trial.model, *trial.logs, *flags, "--report", tmp_path / "v.html")
    results = report["leave_one_out"]
    assert list(results["at_horizon"]) == ["adapted", "pooled", "alone", "arx", "hold_last"]
    assert len(results["individuals"]) == 3
    assert 0.8 < results["intervals"]["pressure"]["coverage"] < 0.97
    assert report["actions"]["dose"]["mean_response"]["pressure"] < 0
    Page((tmp_path / "v.html").read_text()).assert_inert_and_drawable()


def test_leave_one_out_rejects_data_that_cannot_be_split(trial):
    def get_error(*arguments):
        return run("validate", trial.model, *arguments, status=2).stderr

    assert "two individuals" in get_error(trial.logs[0], "--leave-one-out")
    assert "Lower --adapt-on" in get_error(*trial.logs, "--leave-one-out", "--adapt-on", 1e6)
    assert "only with --leave-one-out" in get_error(*trial.logs, "--adapt-on", 600)


def test_learn_checks_the_expected_effect_direction(trial):
    learn = ["learn", trial.model, *REWARD, "-o", trial.policy, "--expect"]
    assert "says otherwise" in run(*learn, "pressure:dose:up", status=2).stderr
    assert not trial.policy.exists()
    run(*learn, "pressure:dose:down")


def test_learn_rejects_confounded_doses(tmp_path):
    confounded = fit_dosing(tmp_path, "--by-need")
    assert (
        "at random"
        in run("learn", confounded.model, *REWARD, "-o", confounded.policy, status=2).stderr
    )


def test_a_pulse_policy_is_personalised_by_its_rate_only(flow, tmp_path):
    logs, adapted, policy = (
        tmp_path / "new.csv",
        tmp_path / "adapted.kyb",
        tmp_path / "policy.kyb",
    )
    run("simulate", "slice", "--instances", 1, "--policy", "explore", "--duration", 60, "-o", logs)
    run("adapt", flow.model, logs, "-o", adapted)
    learned = run_json("learn", adapted, "--like", flow.policy, "-o", policy)
    assert "only its pace" in learned["notes"][0]
    for key in ("reward", "limits"):
        assert learned[key] == flow.reports["learn"][key]
    assert learned["predicted"]["mean"]["return"] < 0
    assert (
        "excludes"
        in run("learn", adapted, "--like", policy, "--effort", 2, "-o", logs, status=2).stderr
    )
    run("fit", logs, *SLICE, *QUICK_FIT, "-o", adapted)
    assert (
        "unrelated" in run("learn", adapted, "--like", flow.policy, "-o", policy, status=2).stderr
    )
