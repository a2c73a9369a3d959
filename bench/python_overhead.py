"""Measures Python's overhead: the wall time of a call minus the time in the native library.

The two are taken from the same run, since separate runs differ by more than Python adds.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

import kybern
from kybern import _core


def measure_overhead(native_name: str, call: Callable[[], object]) -> Any:  # noqa: ANN401
    native = getattr(_core, native_name)
    native_s = 0.0

    def call_with_timer(*inputs: object) -> object:
        nonlocal native_s
        start = time.perf_counter()
        result = native(*inputs)
        native_s = time.perf_counter() - start
        return result

    setattr(_core, native_name, call_with_timer)
    start, caller_start = time.perf_counter(), time.thread_time()
    result = call()
    overhead_s = time.perf_counter() - start - native_s
    # Drawing progress overlaps the library's work, but could take a core from it.
    caller_cpu_s = time.thread_time() - caller_start
    print(
        f"{native_name:8} {native_s:6.2f} s, added {overhead_s / native_s:6.2%}, "
        f"Python's CPU time {caller_cpu_s / native_s:6.2%}"
    )
    return result


with tempfile.TemporaryDirectory() as directory:
    logs = Path(directory) / "logs.csv"
    kybern.simulate("slice", logs, instances=2, policy="explore", duration=600)
    frame = pd.read_csv(logs)
data = kybern.Dataset(frame, observe="field", action="stim", label="seizure", step=0.2)
model = measure_overhead("fit", lambda: kybern.fit(data, members=2, max_updates=3000))
measure_overhead("validate", lambda: kybern.validate(model, data, simulations=10))
policy = measure_overhead(
    "learn", lambda: kybern.learn(model, reward="-stim - 20*seizure", effort=0.2)
)
measure_overhead("evaluate", lambda: kybern.evaluate(policy, sim="slice", duration=1200))
