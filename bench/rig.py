"""Measures the deployment of a slice policy: agreement of the exports, code size and memory.

Usage: rig.py KYBERN POLICY.kyb
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from exports import Table, measure_firmware_size, run_c_header, run_onnx_model

SAMPLES_PER_STEP = 10
SAMPLES_PER_HOUR = 50 * 3600


def simulate_closed_loop(
    program: str, policy: str, directory: Path, seconds: int
) -> tuple[Table, Table]:
    """Returns the library's input rows and actions on a simulated slice."""
    logs = directory / "logs.csv"
    command = [program, "simulate", "slice", "--instances", "1", "--policy", policy, "--quiet"]
    subprocess.check_output([*command, "--duration", str(seconds), "-o", logs])
    # The last step has no action.
    table = np.loadtxt(
        logs, np.float32, delimiter=",", skiprows=1, usecols=(3, 4), max_rows=50 * seconds - 10
    )
    rows = np.zeros((len(table), 3), np.float32)
    rows[:, 1] = table[:, 0]
    rows[1:, 2] = table[:-1, 1]
    return rows, table[SAMPLES_PER_STEP - 1 :: SAMPLES_PER_STEP, 1]


def count_disagreements(
    program: str, policy: str, directory: Path, rows: Table, expected: Table
) -> dict[str, int]:
    """Counts the steps on which each runtime differs from the library, given the same history."""
    for name in ("controller.h", "controller.onnx"):
        subprocess.check_output([program, "export", policy, "-o", directory / name])
    text = "field,delivered\n" + "".join(f"{x},{u}\n" for _, x, u in rows.tolist())
    lines = subprocess.check_output([program, "control", policy, "--quiet"], input=text, text=True)
    outputs = {
        "control": np.array(lines.split(), np.float32),
        "header": run_c_header(directory, rows, 1)[:, 1],
        "onnx": run_onnx_model(directory / "controller.onnx", rows)[:, 1],
    }
    return {name: int(np.sum(actions != expected)) for name, actions in outputs.items()}


def measure_hourly_memory(program: str, policy: str, directory: Path, rows: Table) -> list[int]:
    """Returns the resident KiB of `control --log` after each hour of a day's signal."""
    hour = "".join(f"{x:.5g}\n" for x in rows[:SAMPLES_PER_HOUR, 1].tolist()).encode()
    command = [program, "control", policy, "--quiet", "--log", str(directory / "day.csv")]
    sizes = []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as control:
        assert control.stdin is not None
        control.stdin.write(b"field\n")
        for _ in range(24):
            control.stdin.write(hour)
            status = Path(f"/proc/{control.pid}/status").read_text()
            sizes.append(int(status.split("VmRSS:")[1].split()[0]))
    return sizes


def main(program: str, policy: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        rows, expected = simulate_closed_loop(program, policy, directory, 20_001)
        results = {
            "samples": len(rows),
            "steps": len(expected),
            "pulses": int(expected.sum()),
            "disagreements": count_disagreements(program, policy, directory, rows, expected),
            "cortex_m4": measure_firmware_size(directory),
            "resident_kib_by_hour": measure_hourly_memory(program, policy, directory, rows),
        }
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
