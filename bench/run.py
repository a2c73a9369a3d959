#!/usr/bin/env python3
"""Times each of kybern's workloads and then its peers, and writes the ratios of their rates.

A ratio above 1 means that kybern is faster. It needs an idle machine. docs/speed.md has the method.
"""

import argparse
import importlib
import json
import multiprocessing
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import peers

Row = dict[str, Any]
ROUND_COUNT, ROUND_DURATION_S = 3, 0.3
PEER_MODULES = {
    **dict.fromkeys(("train", "unroll", "plan"), "default_peers"),
    **dict.fromkeys(("bnn", "dqn", "rollout", "spectral", "knn", "gp"), "paper_peers"),
    **dict.fromkeys(("simulate", "csv", "edf"), "source_peers"),
}
# The names of the shapes in peers.py and knn_walk.cpp.
SHAPES = {
    "256x512": "6-256-512-4/b50",
    "64x64": "6-64-64-4/b64",
    "100x1e6": "E15/100x1e6",
    "25k": "5d/25000",
    "1m": "5d/1000000",
}


def capture_output(*command: object) -> str:
    argv = [str(argument) for argument in command]
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True).stdout


def time_kybern(build: Path, name: str, *environment: str) -> Row:
    flags = [f"--benchmark_filter=^{name}$", f"--benchmark_min_time={ROUND_DURATION_S}"]
    flags.append("--benchmark_format=json")
    output = capture_output("env", *environment, build / "bench/kybern_bench", *flags)
    kybern_row: Row = json.loads(output)["benchmarks"][0]
    return kybern_row | {"rate": kybern_row["units"] / kybern_row["real_time"]}


def measure_rate(run: Callable[[], object], units: float) -> float:
    """Returns units per second as Google Benchmark does: the mean after one warm-up call."""
    run()
    call_count, start = 0, time.perf_counter()
    while (elapsed_s := time.perf_counter() - start) < ROUND_DURATION_S:
        run()
        call_count += 1
    return units * call_count / elapsed_s


def compare_workload(build: Path, directory: Path, name: str) -> list[Row]:
    """Returns one row per peer, the fastest first."""
    workload, shape, thread_text = name.lower().split("/")[:3]
    shape, threads = SHAPES.get(shape, shape), int(thread_text)
    os.environ |= {"KYBERN_BENCH_DIRECTORY": str(directory), "POLARS_MAX_THREADS": thread_text}
    # Both sides keep freed memory mapped, as `configure` has the peers do.
    os.environ |= {"MALLOC_TRIM_THRESHOLD_": str(1 << 30), "MALLOC_MMAP_THRESHOLD_": str(32 << 20)}
    peers.configure(threads)
    import comparison
    import numpy as np

    module = importlib.import_module(PEER_MODULES[workload])
    if workload in ("csv", "edf") and not (path := directory / f"{shape}.{workload}").exists():
        module.write_input(path)
    kybern_row = time_kybern(build, name)
    data = comparison.read_workload_data(directory / "shared.cbor")
    peer_set = getattr(module, workload)(shape, data, threads)
    result, expected = (np.ravel(x).astype(float) for x in (data["result"], peer_set.expected))
    difference = abs(result - expected).max() / abs(expected).max()
    if not difference <= peer_set.tolerance:
        raise RuntimeError(f"{name}: the two sides' results differ by {difference:.2g}")

    # kybern and the peers alternate. Each reports its best rate, since contention only lowers it.
    rates: dict[str, float] = {}
    avx2 = 0.0
    for round_index in range(ROUND_COUNT):
        if threads == 1 and ("flop" in kybern_row or workload == "knn"):
            avx2 = max(avx2, time_kybern(build, name, "KYBERN_BENCH_WITHOUT_AVX512=1")["rate"])
        measured = {peer: measure_rate(run, units) for peer, (run, units) in peer_set.peers.items()}
        if workload == "knn":
            lines = map(
                json.loads, capture_output(build / "bench/knn_walk", shape[3:]).splitlines()
            )
            measured = {line["peer"]: line["value"] for line in lines}
        rates = {peer: max(rate, rates.get(peer, 0)) for peer, rate in measured.items()}
        if round_index + 1 < ROUND_COUNT:
            kybern_row = max(kybern_row, time_kybern(build, name), key=lambda row: row["rate"])
    common = {"workload": workload, "shape": shape, "threads": threads, "unit": kybern_row["label"]}
    common |= {"rate": kybern_row["rate"], "difference": difference}
    if avx2:
        common["over_avx2"] = kybern_row["rate"] / avx2
    if "flop" in kybern_row:
        common["gflops"] = 1e-9 * kybern_row["flop"] * kybern_row["rate"]
    return [
        common | {"peer": peer, "peer_rate": rate, "ratio": kybern_row["rate"] / rate}
        for peer, rate in sorted(rates.items(), key=lambda item: -item[1])
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filter", default=".", metavar="REGEX", help="of Workload/SHAPE/THREADS")
    parser.add_argument("--build", type=Path, default=Path(__file__).parent.parent / "build")
    args = parser.parse_args()
    listing = ("--benchmark_list_tests", f"--benchmark_filter={args.filter}")
    names = capture_output(args.build / "bench/kybern_bench", *listing).split()
    peak = float(capture_output(args.build / "bench/peak"))
    print(f"One core's float32 peak is {peak:.0f} GFLOP/s.\n")
    print("| Workload | Shape | Threads | kybern | Unit | Of peak | Over AVX2 | Over each peer |")
    print("|---" * 8 + "|")
    fastest = []
    # One process per workload, because a peer's thread count is fixed when it loads.
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as directory,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool,
    ):
        for rows in pool.map(partial(compare_workload, args.build, Path(directory)), names):
            row: Row = rows[0] | {"ratios": {other["peer"]: other["ratio"] for other in rows}}
            fastest.append(row)
            of_peak = f"{row['gflops'] / peak / row['threads']:.0%}" if "gflops" in row else ""
            ratios = ", ".join(f"{peer} {ratio:.2f}" for peer, ratio in row["ratios"].items())
            cells = "{workload} | {shape} | {threads} | {rate:.3g} | {unit}".format(**row)
            avx512_speedup = f"{row['over_avx2']:.2f}" if "over_avx2" in row else ""
            print(f"| {cells} | {of_peak} | {avx512_speedup} | {ratios} |", flush=True)
    (args.build / "bench.json").write_text(json.dumps(fastest, indent=2) + "\n")


if __name__ == "__main__":
    main()
