"""Builds and runs exported controllers, for the tests and for rig.py.

A table of rows has, for each sample: 1 for a new episode or 2 for a gap before it, the policy's
columns, and the delivered actions. A table of decisions has each step's reason and actions.
"""

import json
import math
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

BENCH = Path(__file__).resolve().parent
C_FLAGS = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-Wdouble-promotion"]
M4_FLAGS = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]

Table = NDArray[np.float32]


def run_c_header(directory: Path, rows: Table, action_count: int) -> Table:
    """Returns the decisions of `directory`/controller.h, which must pass its self-test."""
    program = directory / "drive_header"
    source = BENCH / "drive_header.c"
    subprocess.run(
        ["cc", *C_FLAGS, "-O1", "-I", directory, source, "-lm", "-o", program], check=True
    )
    process = subprocess.run([program], input=rows.tobytes(), capture_output=True, check=True)
    return np.frombuffer(process.stdout, np.float32).reshape(-1, 1 + action_count)


def run_onnx_model(path: Path, rows: Table) -> Table:
    """Returns the decisions of the model at `path`. Episodes and gaps must align with steps."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    metadata = session.get_modelmeta().custom_metadata_map
    column_count = len(json.loads(metadata["columns"]))
    samples_per_step = json.loads(metadata["samples_per_step"])
    state = np.zeros(session.get_inputs()[-1].shape)
    decisions = []
    first = episode_start = step_count = 0
    while first < len(rows):
        if rows[first, 0] == 1:
            episode_start, step_count = first, 0
        step_count += 1
        end = episode_start + math.ceil(step_count * samples_per_step - 1e-6)
        step_rows = rows[first:end]
        inputs = {
            "samples": step_rows[:, 1 : 1 + column_count],
            "delivered": step_rows[:, 1 + column_count :],
            "restart": step_rows[0, :1],
            "state": state,
        }
        actions, reason, state = session.run(None, inputs)
        decisions.append([reason[0], *actions])
        first = end
    return np.array(decisions, np.float32)


def measure_firmware_size(directory: Path) -> dict[str, int]:
    """Links firmware.c with `directory`/controller.h, the math library and start-up code."""
    image = directory / "firmware.elf"
    command = ["arm-none-eabi-gcc", *C_FLAGS, *M4_FLAGS, "-Os", "-fstack-usage", "-I", "."]
    command += ["--specs=nano.specs", "--specs=nosys.specs", "-Wl,--gc-sections"]
    subprocess.run([*command, BENCH / "firmware.c", "-lm", "-o", image], check=True, cwd=directory)
    sizes = subprocess.check_output(["arm-none-eabi-size", image], text=True).splitlines()[1]
    text_bytes, data, bss = map(int, sizes.split()[:3])
    # The sum of all stack frames is an upper bound on any call chain.
    frames = [line for path in directory.glob("*.su") for line in path.read_text().splitlines()]
    stack = sum(int(line.split("\t")[1]) for line in frames)
    symbols = subprocess.check_output(["arm-none-eabi-nm", image], text=True).split()
    return {
        "flash_bytes": text_bytes + data,
        "ram_bytes": data + bss + stack,
        "stack_bytes": stack,
        "heap_symbols": sum("malloc" in symbol or "sbrk" in symbol for symbol in symbols),
    }
