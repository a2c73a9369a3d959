"""The peers of source_workloads.cc, and the files that both sides read."""

from pathlib import Path
from typing import Any

import numpy as np
from comparison import Array, Comparison, Workload


def compare_acrobot(data: Workload) -> Comparison:
    import gymnasium

    system: Any = gymnasium.make("Acrobot-v1").unwrapped
    actions = data["actions"][:, 0].astype(int)

    def run() -> Array:
        system.state, states = np.array(data["start"]), []
        for action in actions:
            system.step(action)
            states.append(system.state)
        return states

    return Comparison({"gymnasium": (run, len(actions))}, run(), 1e-6)


def compare_hiv(data: Workload) -> Comparison:
    """Integrates with LSODA, at the relative tolerance of kybern's integrator."""
    from scipy.integrate import odeint

    def compute_rates(counts: Array, _day: float, e1: float, e2: float) -> list[float]:
        t1, t2, t1s, t2s, v, e = counts.tolist()
        i1, i2 = (1 - e1) * 8e-7 * v * t1, (1 - 0.34 * e1) * 1e-4 * v * t2
        infected, death = t1s + t2s, 0.7 + 1e-5 * e
        growth = 0.3 * infected / (infected + 100) - 0.25 * infected / (infected + 500) - 0.1
        return [
            1e4 - 0.01 * t1 - i1,
            31.98 - 0.01 * t2 - i2,
            i1 - death * t1s,
            i2 - death * t2s,
            (1 - e2) * 70 * infected - 13 * v - i1 - i2,
            1 + growth * e,
        ]

    actions = data["actions"][:, 0].astype(int).tolist()

    def run() -> Array:
        states = [data["start"]]
        for action in actions:
            drugs = 0.7 * (action % 2), 0.3 * (action // 2)
            solution = odeint(
                compute_rates, states[-1], [0, 5], drugs, rtol=1e-6, atol=1e-9, mxstep=9000
            )
            states.append(solution[-1])
        return states[1:]

    return Comparison({"scipy": (run, len(actions))}, run(), 1e-3)


def simulate(shape: str, data: Workload, _threads: int) -> Comparison:
    return {"acrobot": compare_acrobot, "hiv": compare_hiv}[shape](data)


def write_input(path: Path) -> None:
    """Writes random signals, in the format and shape that the name of `path` selects."""
    channel_count = 64 if path.stem == "64_channels" else 1
    row_count = (40_000_000 if path.suffix == ".edf" else 4_096_000) // channel_count
    signals = np.random.default_rng(0).normal(1, 1, (channel_count, row_count))
    if path.suffix == ".edf":
        import edfio

        edf_signals = [edfio.EdfSignal(x, 250, label=f"c{i}") for i, x in enumerate(signals)]
        edfio.Edf(edf_signals).write(path)
        return
    import polars

    columns = {f"c{i}": signal.astype(np.float32) for i, signal in enumerate(signals)}
    if path.stem == "log":
        row = np.arange(row_count)
        flags = {"stim": (row % 70 == 0).astype(int), "seizure": (row % 5000 < 800).astype(int)}
        columns = {"individual": row // 500_000, "time": row % 500_000 / 50, **columns, **flags}
    polars.DataFrame(columns).write_csv(path)


def csv(_shape: str, data: Workload, _threads: int) -> Comparison:
    import pandas
    import polars

    path = data["file"]
    table = pandas.read_csv(path)
    readers = {
        "pandas": (lambda: pandas.read_csv(path).shape, table.size),
        "polars": (lambda: polars.read_csv(path).shape, table.size),
    }
    return Comparison(dict(readers), table.sum().to_numpy(), 1e-6)


def edf(_shape: str, data: Workload, _threads: int) -> Comparison:
    import edfio
    import mne

    path = data["file"]

    def read_edfio() -> Array:
        return [signal.data for signal in edfio.read_edf(path, lazy_load_data=False).signals]

    def read_mne() -> Array:
        return mne.io.read_raw_edf(path, preload=True, verbose="error").n_times

    signals = np.array(read_edfio())
    readers = {"edfio": (lambda: len(read_edfio()), signals.size), "mne": (read_mne, signals.size)}
    return Comparison(dict(readers), signals.sum(1), 1e-6)
