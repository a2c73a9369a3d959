"""Session fixtures: one small run of the whole pipeline."""

from types import SimpleNamespace

import pytest
from program import QUICK_FIT, QUICK_LEARN, SIMULATE, SLICE, run_json


@pytest.fixture(scope="session")
def flow(tmp_path_factory):
    directory = tmp_path_factory.mktemp("flow")
    logs, model, policy = directory / "logs.csv", directory / "model.kyb", directory / "policy.kyb"
    commands = {
        "simulate": [*SIMULATE, "-o", logs],
        "inspect": ["inspect", logs, *SLICE],
        "fit": ["fit", logs, *SLICE, *QUICK_FIT, "-o", model],
        "validate": ["validate", model, logs, "--simulations", 3, "--duration", 300],
        "learn": ["learn", model, *QUICK_LEARN, "-o", policy],
        "evaluate": ["evaluate", policy, "--sim", "slice", "--instances", 2, "--duration", 30],
        "predict": ["evaluate", policy, "--model", model, "--duration", 10],
    }
    reports = {
        name: run_json(*arguments, "--threads", 2, "--report", directory / f"{name}.html")
        for name, arguments in commands.items()
    }
    return SimpleNamespace(
        directory=directory,
        logs=logs,
        model=model,
        policy=policy,
        commands=commands,
        reports=reports,
    )


@pytest.fixture(scope="session")
def samples(flow):
    """The first 100 steps of the logged signal, as text."""
    header, *rows = flow.logs.read_text().splitlines()[:1001]
    column = header.split(",").index("field")
    return [row.split(",")[column] for row in rows]
