"""Files that released versions wrote must load and give the same results.

Each expected value is from the version that wrote the file. Never regenerate the files.
"""

import pytest
from program import STORED, join_lines, run, run_json


def get_actions(name, rows):
    result = run("control", STORED / f"{name}.kyb", "--pace", "batch", stdin=join_lines(*rows))
    return "".join(result.stdout.split())


@pytest.mark.parametrize(
    ("name", "error_in_x"),
    [("ensemble", 0.1543), ("adapted", 0.156), ("bnn", 0.1212), ("gp", 0.1879)],
)
def test_a_stored_model_predicts_as_released(name, error_in_x):
    arguments = ["--warmup", 1, "--horizon", 2]
    report = run_json("validate", STORED / f"{name}.kyb", STORED / "task.csv", *arguments)
    assert report["free_run_rmse"]["x"] == pytest.approx(error_in_x, rel=0.02)


def test_a_stored_neighbors_model_reproduces_its_recording():
    arguments = ["--warmup", 20, "--horizon", 0.2, "--simulations", 2, "--duration", 20]
    report = run_json("validate", STORED / "neighbors.kyb", STORED / "slice.csv", *arguments)
    assert report["free_run_rmse"]["field"] < 1e-3


@pytest.mark.parametrize(("name", "expected"), [("network", "3232322223"), ("plan", "2202020033")])
def test_a_stored_navigation_policy_acts_as_released(name, expected):
    # Positions within the training range, and away from the policies' decision boundaries.
    rows = "x,y -1.9,-1.9 -1,-1 -1.9,-1.7 0.5,0.3 -1.7,-1.9 0,-1.5 -1.8,0.3 -1.5,-1.5 0.8,-1.8"
    assert get_actions(name, [*rows.split(), "-1.9,-1.9"]) == expected


def test_a_stored_sarsa_policy_acts_as_released():
    rows = (STORED / "slice.csv").read_text().splitlines()[:34]
    assert get_actions("sarsa", rows) == "000000010001000100010001000100001"
