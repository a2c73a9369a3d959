"""`reproduce killian2017`, with minimal settings."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from page import Page
from program import QUICK_FIT, SLICE, run, run_json

STUDY = ["reproduce", "killian2017"]
SMALL = ["--domain", "nav2d", "--parts", "transfer", "--episodes", 2, "--seed", 3]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("killian")
    arguments = [*STUDY, *SMALL, "-o", directory]
    report = run_json(*arguments, "--runs", 1, "--methods", "embedded,model_free")
    return SimpleNamespace(
        arguments=arguments,
        report=report,
        html=(directory / "report.html").read_text(),
        cache=Path(report["domains"]["nav2d"]["folder"]),
    )


def test_a_new_instance_is_solved_in_the_second_episode(study):
    for key in ("returns", "returns_greedy"):
        first, second = study.report[key]["nav2d"]["embedded"]
        assert first == study.report[key]["nav2d"]["model_free"][0]
        assert first < 0
        assert second > 700
    assert study.report["latents"]["nav2d"]["parameters"]["latent_code"]["explained"] > 0.9
    page = Page(study.html)
    page.assert_inert_and_drawable()
    assert "svg" in page.tags


def test_nothing_leaks_from_the_simulator(study, tmp_path):
    """`fit`, `adapt` and `learn` reproduce the study's network from only the saved logs."""

    def read_network(path):
        stored = path.read_bytes()
        return stored[stored.index(b"\x64rule") : stored.index(b"\x6aprovenance")]

    model, adapted, policy = (tmp_path / f"{name}.kyb" for name in ("model", "adapted", "policy"))
    seed = ["--seed", study.report["each_run"]["nav2d"]["embedded"][0]["seed"]]
    settings = ["--model", "bnn", "--delays", 1, "--averages", "none", "--members", 4]
    run("fit", study.cache / "logs.csv", "--observe", "x,y", *settings, "--seed", 3, "-o", model)
    run("adapt", model, study.cache / "instance-2-embedded.csv", *seed, "-o", adapted)
    run("learn", adapted, "--learner", "ddqn", *seed, "-o", policy)
    assert len(read_network(policy)) > 10_000
    assert read_network(policy) == read_network(study.cache / "instance-2-embedded.kyb")


def test_an_interrupted_study_resumes(study):
    next(study.cache.glob("run-0-model_free-*")).unlink()
    mtimes = {path: path.stat().st_mtime_ns for path in study.cache.glob("[!i]*")}
    resumed = run_json(
        *study.arguments, "--runs", 1, "--methods", "embedded,model_free", "--threads", 1
    )
    assert resumed["returns"] == study.report["returns"]
    assert mtimes == {path: path.stat().st_mtime_ns for path in mtimes}


def test_a_recording_at_the_path_of_a_cached_log_is_not_replaced(study, tmp_path):
    recording = tmp_path / study.cache.name / "instance-2-embedded.csv"
    recording.parent.mkdir()
    recording.write_text("time,x\n0,1\n")
    result = run(*STUDY, *SMALL, "-o", tmp_path, "--runs", 1, "--methods", "embedded", status=2)
    assert result.stderr.startswith(f"error: {recording}: this file exists")
    assert recording.read_text() == "time,x\n0,1\n"


def test_changed_settings_invalidate_the_cache(study):
    common = [*STUDY, "--domain", "nav2d", "--parts", "transfer", "--methods", "model_free"]
    common += ["--runs", 1, "-o", study.cache.parent]
    first = study.report["returns"]["nav2d"]["model_free"][0]
    for changed_flags in (["--seed", 4], ["--seed", 3, "--only", 5]):
        report = run_json(*common, "--episodes", 2, *changed_flags)
        assert report["returns"]["nav2d"]["model_free"][0] != first
    longer = run_json(*common, "--episodes", 3, "--seed", 3)
    assert len(longer["returns"]["nav2d"]["model_free"]) == 3


def test_a_table_applies_to_the_domain_whose_columns_it_has(tmp_path):
    table = tmp_path / "patients.csv"
    table.write_text("instance,p_k1\n" + "".join(f"{10 + i},0.0{i}\n" for i in range(6)))
    common = ["--methods", "model_free", "--parts", "transfer", "--runs", 1, "--episodes", 2]
    report = run_json(*STUDY, "--instances", table, *common, "-o", tmp_path)
    assert report["domains"]["hiv"]["new"] == [15]
    assert report["domains"]["acrobot"]["new"] == [8, 9, 10, 11]
    assert report["rule"]["acrobot"]["return_greedy"]["mean"] > -40


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--domain", "slice"], "nav2d, acrobot, hiv"),
        (["--methods", "best"], "model_free"),
        (["--episodes", 1], "--episodes 1"),
        (["--domain", "hiv", "--only", 4], "not new"),
        (["--domain", "hiv", "--parts", "gp"], "nothing to run"),
    ],
)
def test_invalid_options_are_rejected(arguments, message, tmp_path):
    assert message in run(*STUDY, *arguments, "-o", tmp_path, status=2).stderr


@pytest.mark.parametrize("latent", ["embedded", "linear"])
def test_steps_can_be_means_over_weight_samples(flow, tmp_path, latent):
    fit = ["fit", flow.logs, *SLICE, *QUICK_FIT, "--model", "bnn", "--latent", latent]
    costs = []
    for flags in ([], ["--mean-of", 8]):
        run(*fit, *flags, "-o", tmp_path / "model.kyb")
        scores = run_json(
            "evaluate", flow.policy, "--model", tmp_path / "model.kyb", "--duration", 9
        )
        costs.append(scores["mean"]["cost"])
    assert costs[0] != costs[1]
    assert costs[0] == pytest.approx(costs[1], rel=0.5)
