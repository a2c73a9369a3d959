import os
import runpy
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import kybern
from kybern import studies


def compute_square(x, calls, failure_marker):
    with Path(calls).open("a") as file:
        file.write(f"{x}\n")
    if x == 1 and Path(failure_marker).exists():
        raise ArithmeticError("broken")
    return {"square": x * x}


def test_finished_tasks_are_cached_when_another_fails(tmp_path):
    calls, failure_marker = tmp_path / "calls", tmp_path / "broken"
    study = (
        compute_square,
        {"x": [0, 1, 2]},
        {"calls": str(calls), "failure_marker": str(failure_marker)},
    )
    failure_marker.touch()
    with ThreadPoolExecutor(1) as threads, pytest.raises(ArithmeticError, match="'x': 1"):
        studies.run(*study, executor=threads, folder=tmp_path / "cache")
    failure_marker.unlink()
    assert list(studies.run(*study, folder=tmp_path / "cache")["square"]) == [0, 1, 4]
    assert calls.read_text().split() == ["0", "1", "2", "1"]


def test_a_changed_study_is_run_again(tmp_path):
    def run_scaled(factor):
        return studies.run(lambda x: {"y": factor * x}, {"x": [2]}, folder=tmp_path)["y"][0]

    assert (run_scaled(3), run_scaled(4)) == (6, 8)


def test_a_cached_result_depends_on_functions_globals_and_input_files(tmp_path):
    script, offset, calls = tmp_path / "study.py", tmp_path / "offset.txt", tmp_path / "calls.txt"

    def run_study(gain, operator, offset_value):
        offset.write_text(str(offset_value))
        script.write_text(f"""
import pathlib, threading
GAIN, LOCK = {gain}, threading.Lock()
def scale(x):
    return x if x < 0 else scale(-1) * -x {operator} GAIN
def task(x, path):
    with LOCK, open({str(calls)!r}, "a") as file:
        file.write("+")
    return {{"y": scale(x) + int(pathlib.Path(path).read_text())}}
""")
        task = runpy.run_path(script)["task"]
        frame = studies.run(task, {"x": [2]}, {"path": str(offset)}, folder=tmp_path / "cache")
        return frame["y"][0], len(calls.read_text())

    assert run_study(3, "*", 0) == run_study(3, "*", 0) == (6, 1)
    assert run_study(4, "*", 0) == (8, 2)
    assert run_study(4, "+", 0) == (6, 3)
    assert run_study(4, "+", 1) == run_study(4, "+", 1) == (7, 4)


def test_a_comparison_and_a_sweep_match_direct_calls(slices):
    reward, scoring = "-stim - 20*seizure", {"duration": 5}
    method = {"members": 2, "hidden": 16, "max_updates": 300, "reward": reward, "effort": 0.05}
    compared = studies.compare(slices.data, {"quick": method}, [3], scoring=scoring)
    swept = studies.sweep_rewards(
        slices.model, [reward], [3], learning={"effort": 0.05}, scoring=scoring
    )
    direct = kybern.evaluate(slices.policy, slices.model, seed=3, **scoring).to_frame("individuals")
    assert list(compared["return"]) == list(swept["return"]) == list(direct["return"])
    assert compared["predicted"].all()


class KillingExecutor:
    """Kills the worker that runs the third task, on the first attempt only."""

    def __init__(self, executor, marker):
        self.executor, self.marker, self.submit_count = executor, marker, 0

    def submit(self, call):
        self.submit_count += 1
        marker, should_kill = self.marker, self.submit_count == 3

        def task():
            result = call()
            if should_kill and not marker.exists():
                marker.write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
                time.sleep(60)
            return result

        return self.executor.submit(task)


@pytest.mark.filterwarnings("ignore")
def test_a_cluster_matches_a_local_run_when_a_worker_is_killed(navigation, tmp_path):
    study = (navigation.data, {"quick": navigation.fit_flags}, [0, 1])
    local = studies.leave_one_out(*study)
    assert len(local) == 6
    assert local[["unadapted.x", "adapted.x"]].notna().all(axis=None)
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            worker_dashboard_address="127.0.0.1:0",
            local_directory=str(tmp_path),
        ) as cluster,
        Client(cluster, timeout=300) as client,
    ):
        uninterrupted = studies.leave_one_out(*study, executor=client.get_executor(pure=False))
        executor = KillingExecutor(client.get_executor(pure=False), tmp_path / "killed")
        interrupted = studies.leave_one_out(*study, executor=executor, folder=tmp_path / "cache")
    assert int((tmp_path / "killed").read_text()) != os.getpid()
    assert len(list((tmp_path / "cache").iterdir())) == 6
    for frame in (uninterrupted, interrupted):
        pd.testing.assert_frame_equal(frame, local, check_exact=True)
