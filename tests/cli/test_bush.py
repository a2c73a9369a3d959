"""The method of Bush, Pineau and Avoli 2009, from the command line."""

import pytest
from page import Page
from program import ROOT, SHARED, run, run_json

UNSTIMULATED = ["--observe", "field", "--label", "seizure", "--step", 0.2]
NEIGHBORS = ["--model", "neighbors"]
SARSA = ["--learner", "sarsa", "--reward", "-stim - 20*seizure"]


@pytest.fixture(scope="module")
def untreated_logs(tmp_path_factory):
    logs = tmp_path_factory.mktemp("bush") / "untreated.csv"
    run("simulate", "slice", "--instances", 2, "--policy", "none", "--duration", 300, "-o", logs)
    return logs


def test_embed_shows_its_scan(untreated_logs, tmp_path):
    report = run_json("embed", untreated_logs, *UNSTIMULATED, "--report", tmp_path / "embed.html")
    scan = report["scan"]
    assert len(scan["windows_s"]) == len(scan["taps"]) == len(scan["singular_values"])
    assert report["window_s"] in [candidate["window_s"] for candidate in report["candidates"]]
    assert "The attractor" in (tmp_path / "embed.html").read_text()


def test_by_simulation_selects_the_lowest_simulation_error(untreated_logs):
    def get_selected_window(report, key):
        assert len({candidate[key] for candidate in report["candidates"]}) > 1
        return min(report["candidates"], key=lambda candidate: candidate[key])["window_s"]

    by_forecast = run_json("embed", untreated_logs, *UNSTIMULATED)
    by_simulation = run_json("embed", untreated_logs, *UNSTIMULATED, "--by-simulation")
    assert by_forecast["window_s"] == get_selected_window(by_forecast, "forecast_error")
    assert by_simulation["window_s"] == get_selected_window(by_simulation, "simulation_error")
    assert by_simulation["window_s"] != by_forecast["window_s"]


@pytest.mark.parametrize("action_flags", [[], ["--action", "stim"]])
def test_every_result_of_the_interictal_stimulus_states_the_assumption(
    untreated_logs, tmp_path, action_flags
):
    model, policy = tmp_path / "model.kyb", tmp_path / "policy.kyb"
    interictal = [*NEIGHBORS, "--stimulus", "interictal", *action_flags]
    for arguments in [
        ["fit", untreated_logs, *UNSTIMULATED, *interictal, "-o", model],
        ["validate", model, untreated_logs, "--simulations", 2, "--duration", 500],
        ["learn", model, *SARSA, "--effort", 0.2, "-o", policy],
        ["evaluate", policy, "--model", model, "--duration", 10],
        ["evaluate", policy, "--sim", "slice", "--instances", 1, "--duration", 10],
    ]:
        assert "assumption" in run(*arguments).stdout, arguments[0]
    assert len(run("control", policy, stdin="field\n" + "0.5\n" * 30).stdout.split()) == 3


def test_learn_reports_off_data_steps_at_any_thread_count(flow, tmp_path):
    model, policy = tmp_path / "model.kyb", tmp_path / "policy.kyb"
    reports = []
    for threads in (["--threads", 1], ["--threads", 2]):
        run("fit", flow.logs, *UNSTIMULATED, "--action", "stim", *NEIGHBORS, "-o", model, *threads)
        reports.append(run_json("learn", model, *SARSA, "--effort", 0.2, "-o", policy, *threads))
    assert reports[0] == reports[1]
    assert 0 < reports[0]["stray"]["other_action_share"] < 1
    assert set(reports[0]["graph"]["regions"]) == {"before", "in", "after"}


def test_reproduction_matches_the_documented_results(tmp_path):
    instances = ROOT / "examples/slice/slice_instances.csv"
    report = run_json("reproduce", "bush2009", "--instances", instances, "-o", tmp_path)
    predicted, actual = (
        {name: scores[key]["label_fraction"] for name, scores in report["policies"].items()}
        for key in ("in_model", "closed_loop")
    )
    assert predicted["none"] == pytest.approx(actual["none"], rel=0.2)
    # The paper's Table 2: in the model, SARSA has far fewer seizures than any fixed rate.
    assert predicted["sarsa"] < min(predicted[rate] for rate in ("0.2", "0.5", "1.0")) / 3
    for name in ("sarsa", "sarsa_logged", "default"):
        assert actual[name] < actual["none"] / 5
    costs = {name: scores["closed_loop"]["cost"] for name, scores in report["policies"].items()}
    assert min(costs, key=costs.get) == "default"
    Page((tmp_path / "report.html").read_text()).assert_inert_and_drawable()


@pytest.mark.skipif(not SHARED.exists(), reason="needs the directory ../shared")
def test_simulated_rat_seizures_match_the_recording(tmp_path):
    data = [SHARED / "data/gaers/gaers_1047.csv", "--from", 740, "--to", 2235]
    description_flags = [
        "--observe",
        "eeg",
        "--time",
        "time_s",
        "--label",
        "seizure",
        "--step",
        0.2,
    ]
    run("fit", *data, *description_flags, *NEIGHBORS, "-o", tmp_path / "model.kyb")
    seizure = run_json("validate", tmp_path / "model.kyb", *data)["labels"]["seizure"]
    for key in ("fraction", "mean_length_s", "mean_interval_s"):
        assert seizure["model"][key] == pytest.approx(seizure["data"][key], rel=0.15)
    assert seizure["model"]["mean_follow_s"] < 10
