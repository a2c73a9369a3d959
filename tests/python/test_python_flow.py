import json
import os
import pickle
import signal
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from program import QUICK_FIT, QUICK_LEARN, SLICE, run, run_json

import kybern
from kybern import _call


def test_files_match_the_command_line(slices, tmp_path):
    model, policy = tmp_path / "model.kyb", tmp_path / "policy.kyb"
    run("fit", slices.logs, *SLICE, *QUICK_FIT, "--seed", 3, "-o", model)
    run("learn", model, *QUICK_LEARN, "--seed", 3, "-o", policy)
    for artifact, expected in [(slices.model, model), (slices.policy, policy)]:
        artifact.save(tmp_path / expected.name)
        assert (tmp_path / expected.name).read_bytes() == expected.read_bytes()


@pytest.mark.filterwarnings("ignore::kybern.DataWarning")
def test_reports_match_the_command_line(slices, tmp_path):
    logs, model, policy = slices.logs, tmp_path / "model.kyb", tmp_path / "policy.kyb"
    slices.model.save(model)
    slices.policy.save(policy)
    assert kybern.inspect(logs, **slices.description) == run_json("inspect", logs, *SLICE)
    assert kybern.embed(slices.data) == run_json("embed", logs, *SLICE)
    assert kybern.validate(slices.model, logs, simulations=2, duration=100) == run_json(
        "validate", model, logs, "--simulations", 2, "--duration", 100
    )
    assert kybern.evaluate(slices.policy, slices.model, duration=5) == run_json(
        "evaluate", policy, "--model", model, "--duration", 5
    )
    assert kybern.evaluate(slices.policy, sim="slice", only=1, duration=20) == run_json(
        "evaluate", policy, "--sim", "slice", "--only", 1, "--duration", 20
    )
    adapt_flags = {"sim": "slice", "only": 1, "duration": 5, "explore": 60}
    assert kybern.evaluate(slices.policy, slices.model, adapt=True, **adapt_flags) == run_json(
        "evaluate",
        policy,
        "--model",
        model,
        "--adapt",
        *(f"--{k}={v}" for k, v in adapt_flags.items()),
    )
    one_individual = kybern.Dataset(logs, slices.model, rows="0:5000")
    assert kybern.adapt(slices.model, one_individual, no_refine=True).report == run_json(
        "adapt", model, logs, "--rows", "0:5000", "--no-refine", "-o", tmp_path / "one.kyb"
    )


@pytest.mark.filterwarnings("ignore::kybern.DataWarning")
def test_replays_and_exports_match_the_command_line(slices, tmp_path):
    policy, header = tmp_path / "policy.kyb", tmp_path / "policy.h"
    slices.policy.save(policy)
    expected = run_json("control", policy, "--replay", slices.logs, "--to", 60)
    assert kybern.replay(slices.policy, slices.logs, to=60) == expected
    run("export", policy, "-o", header, "--tolerance", 2)
    exported = header.read_bytes()
    header.unlink()
    kybern.export(slices.policy.with_limits(tolerance=2), header)
    assert header.read_bytes() == exported


def test_a_controller_matches_the_control_command(slices, tmp_path):
    slices.policy.save(tmp_path / "policy.kyb")
    table = pd.read_csv(slices.logs)[["field"]][:3000]
    controller = pickle.loads(pickle.dumps(kybern.Controller(slices.policy, hold=1)))
    decisions = list(filter(None, (controller.observe(row) for _, row in table.iterrows())))
    printed = run("control", tmp_path / "policy.kyb", "--hold", 1, stdin=table.to_csv(index=False))
    assert [d.actions[0] for d in decisions] == [float(x) for x in printed.stdout.split()]
    assert (decisions[0].reason, decisions[-1].reason) == (kybern.Reason.HOLD, kybern.Reason.POLICY)
    fallback = [controller.observe(np.nan) for _ in range(10)][-1]
    assert fallback[:2] == ([0], kybern.Reason.MISSING_SAMPLE)
    with pytest.raises(TypeError, match="limits"):
        pickle.dumps(controller)


def test_objects_survive_pickling(slices):
    data, model, policy, report = pickle.loads(
        pickle.dumps((slices.data, slices.model, slices.policy, slices.policy.report))
    )
    refitted = kybern.fit(data, members=2, hidden=16, max_updates=300, seed=3)
    assert pickle.dumps(refitted) == pickle.dumps(model) == pickle.dumps(slices.model)
    assert policy.report == report
    assert report.html == slices.policy.report.html


def test_reports_make_frames_and_pages(slices):
    report = slices.policy.report
    assert list(report.to_frame("predicted.individuals")["name"]) == slices.data.individuals
    assert report.to_frame()["predicted.mean.return"][0] == report["predicted"]["mean"]["return"]
    assert "&lt;svg" in slices.policy._repr_html_()


def test_errors_are_ordinary_exceptions(slices, navigation):
    with pytest.raises(ValueError, match=r"absent\.csv"):
        kybern.Dataset("absent.csv")
    with pytest.raises(TypeError, match="Try: members"):
        kybern.fit(slices.data, member=2)
    with pytest.raises(kybern.InputError, match="members='many'"):
        kybern.fit(slices.data, members="many")
    with pytest.raises(kybern.InputError, match="model=model"):
        kybern.validate(slices.model, navigation.data)
    with pytest.raises(kybern.InputError, match="sim=NAME"):
        kybern.evaluate(slices.policy)


def test_ctrl_c_stops_a_long_call(slices, monkeypatch):
    """Progress updates require a released GIL. Uninterrupted, this call runs for hours."""
    monkeypatch.setattr(_call.ProgressBar, "update", lambda *_: os.kill(os.getpid(), signal.SIGINT))
    thread_count = threading.active_count()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            kybern.learn(slices.model, reward="-stim - 20*seizure", effort=100)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert threading.active_count() <= thread_count


def test_the_command_matches_the_native_program(slices):
    command = [sys.executable, "-m", "kybern", "inspect"]
    result = subprocess.run([*command, slices.logs, "--json"], capture_output=True, check=True)
    assert json.loads(result.stdout) == run_json("inspect", slices.logs)
    rejected = subprocess.run([*command, "absent.csv"], capture_output=True, text=True, check=False)
    assert (rejected.returncode, rejected.stderr) == (
        2,
        run("inspect", "absent.csv", status=2).stderr,
    )
