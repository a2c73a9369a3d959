"""Adds the built package to the import path, and defines small fitted session fixtures."""

import os
import sys
from types import SimpleNamespace

import pytest
from program import BUILD

sys.path.insert(0, str(BUILD / "python"))
os.environ["PYTHONPATH"] = str(BUILD / "python")


@pytest.fixture(scope="session")
def slices(tmp_path_factory):
    import kybern

    logs = tmp_path_factory.mktemp("slices") / "logs.csv"
    kybern.simulate("slice", logs, instances=2, policy="explore", duration=300, seed=3)
    description = {"observe": "field", "action": "stim", "label": "seizure", "step": 0.2}
    data = kybern.Dataset(logs, **description)
    model = kybern.fit(data, members=2, hidden=16, max_updates=300, seed=3)
    policy = kybern.learn(model, reward="-stim - 20*seizure", effort=0.05, seed=3)
    return SimpleNamespace(
        logs=logs, description=description, data=data, model=model, policy=policy
    )


@pytest.fixture(scope="session")
def navigation(tmp_path_factory):
    import kybern

    logs = tmp_path_factory.mktemp("navigation") / "logs.csv"
    kybern.simulate("nav2d", logs, instances=3, policy="random", episodes=4)
    data = kybern.Dataset(logs, observe=["x", "y"])
    fit_flags = {"members": 2, "hidden": 16, "max_updates": 300}
    return SimpleNamespace(data=data, fit_flags=fit_flags, model=kybern.fit(data, **fit_flags))
