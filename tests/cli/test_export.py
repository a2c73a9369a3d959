import io
import json
import subprocess

import numpy as np
import onnxruntime
import pytest
from exports import C_FLAGS, measure_firmware_size, run_c_header, run_onnx_model
from program import PROGRAM, QUICK_FIT, QUICK_LEARN, SLICE, run, run_json
from rig import count_disagreements, simulate_closed_loop

UNUSUAL_NAME = "a*/b\\??/@$%s"
COLUMNS = [UNUSUAL_NAME, "turn", "meal", "weight"]
ACTIONS = ["stim", "dose", "level"]
REASONS = ["policy", "hold", "unfamiliar", "clipped", "missing", "stale", "stall", "gap"]
REST = ["--rest", "dose=1", "--rest", "level=0"]
LIMITS = [
    *("--limit", "stim:gap=1.3,stim:total=6/20"),
    *("--limit", "dose:change=1.5,dose:total=60/9,dose:total=200/45"),
    *("--limit", "level:change=3,level:total=30/9"),
]


def format_csv(header, table):
    text = io.StringIO()
    np.savetxt(text, table, "%.9g", ",", header=",".join(header), comments="")
    return text.getvalue()


def make_signal(random, length):
    columns = [
        random.normal(size=length),
        random.uniform(-4, 4, length),
        random.normal(size=length),
    ]
    return np.column_stack([*columns, np.full(length, 70)])


@pytest.fixture(scope="module")
def mixed_policy(tmp_path_factory):
    """A policy with every kind of column and action, blanking, and 4.5 samples to a step."""
    directory = tmp_path_factory.mktemp("mixed")
    random = np.random.default_rng(0)
    length = 4500
    table = make_signal(random, length)
    table[length // 2 :, 3] = 80
    # A step's action begins on its last row.
    step = (np.arange(1, length + 1) / 4.5).astype(int)
    actions = [
        random.random(length) < 0.05,
        random.uniform(0, 10, length)[step],
        random.choice([0, 2, 5], length)[step],
    ]
    table[:, 0] += 0.2 * np.roll(actions[1] + actions[2], 1)
    logs, model, policy = directory / "logs.csv", directory / "model.kyb", directory / "policy.kyb"
    table = np.column_stack([table, *actions, table[:, 3]])
    logs.write_text(format_csv([*COLUMNS, *ACTIONS, "individual"], table))
    run(
        *("fit", logs, "--observe", f"{UNUSUAL_NAME},turn", "--angle", "turn", "--input", "meal"),
        *("--covariate", "weight", "--action", ",".join(ACTIONS), "--rate", 10, "--step", 0.45),
        *("--blank", 0.2, "--delays", 3, "--averages", "2,9", *QUICK_FIT, "-o", model),
    )
    reward = "stim + level - (dose - 6 - turn)^2"
    run("learn", model, "--learner", "search", "--reward", reward, "--effort", 0.05, "-o", policy)
    return policy


def make_faulty_rows():
    random = np.random.default_rng(1)
    length = 9000
    rows = np.column_stack(
        [np.zeros(length), make_signal(random, length), np.full((length, 3), np.nan)]
    )
    for value in (np.nan, np.inf, 3e38, 900):
        rows[random.integers(length, size=40), random.integers(1, 5, size=40)] = value
    rows[500:530, 1] = 2.5
    for column, values in ((5, [0, 1]), (6, [0.5, 3]), (7, [0, 2])):
        rows[random.integers(length, size=60), column] = random.choice(values, 60)
    rows[900::1800, 0] = 1
    rows[1800::1800, 0] = 2
    return rows.astype(np.float32)


def run_control(policy, rows, flags, log):
    # A backward jump has no known duration, like a gap in an export.
    times = np.arange(len(rows)) / 10 - 100 * np.cumsum(rows[:, 0] == 2)
    header = ["time", *COLUMNS, *(f"delivered_{name}" for name in ACTIONS)]
    lines = format_csv(header, np.column_stack([times, rows[:, 1:]])).splitlines()
    for row in np.flatnonzero(rows[:, 0] == 1):
        lines[row + 1] = "\n" + lines[row + 1]
    result = run("control", policy, *flags, "--pace", "batch", "--log", log, stdin="\n".join(lines))
    reason_names = [line.split(",")[2] for line in log.read_text().splitlines()[1:]]
    reasons = [REASONS.index(name) for name in reason_names if name]
    return np.column_stack([reasons, np.loadtxt(io.StringIO(result.stdout), delimiter=",")])


@pytest.mark.parametrize("embedding", ["history", "spectral"])
def test_library_control_header_and_onnx_agree_on_a_slice(flow, tmp_path, embedding):
    model, policy = tmp_path / "model.kyb", tmp_path / "policy.kyb"
    run("fit", flow.logs, *SLICE, *QUICK_FIT, "--embedding", embedding, "-o", model)
    run("learn", model, "--reward", "stim * field", "--effort", 0.05, "-o", policy)
    rows, actions = simulate_closed_loop(PROGRAM, policy, tmp_path, 300)
    assert 0 < actions.mean() < 1
    counts = count_disagreements(PROGRAM, policy, tmp_path, rows, actions)
    assert counts == {"control": 0, "header": 0, "onnx": 0}


@pytest.mark.parametrize(
    "limits", [[], LIMITS, ["--rest", "dose=hold:1"]], ids=["logged limits", "tight limits", "hold"]
)
def test_exports_follow_control_through_every_fault(mixed_policy, tmp_path, limits):
    flags = [*REST, *limits, "--hold", 2]
    rows = make_faulty_rows()
    expected = run_control(mixed_policy, rows, flags, tmp_path / "log.csv")
    assert set(expected[:, 0]) == {0, 1, 2, 3, 4, 7}
    assert all(len(set(column)) > 1 for column in expected.T)
    for name in ("controller.h", "controller.onnx"):
        run("export", mixed_policy, *flags, "-o", tmp_path / name)
    np.testing.assert_allclose(run_c_header(tmp_path, rows, 3), expected, atol=2e-3)
    np.testing.assert_allclose(run_onnx_model(tmp_path / name, rows), expected, atol=2e-3)


def test_special_characters_in_names_are_escaped(mixed_policy, tmp_path):
    run("export", mixed_policy, *REST, "--prefix", "pump", "-o", tmp_path / "pump.h")
    (tmp_path / "names.c").write_text(
        '#include <stdio.h>\n#include "pump.h"\n'
        "int main(void) { const char *names[] = PUMP_COLUMN_NAMES; puts(names[0]); return 0; }\n"
    )
    subprocess.run(["cc", *C_FLAGS, "names.c", "-o", "names"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "names"], text=True) == UNUSUAL_NAME + "\n"
    run("export", mixed_policy, *REST, "-o", tmp_path / "pump.onnx")
    metadata = onnxruntime.InferenceSession(tmp_path / "pump.onnx").get_modelmeta()
    assert json.loads(metadata.custom_metadata_map["columns"]) == COLUMNS


def test_the_self_test_detects_wrong_arithmetic(flow, tmp_path):
    header = tmp_path / "controller.h"
    run("export", flow.policy, "-o", header)
    header.write_text(header.read_text().replace("logf(", "log10f("))
    with pytest.raises(subprocess.CalledProcessError, match="exit status 3"):
        run_c_header(tmp_path, np.zeros((0, 3), np.float32), 1)


def test_the_header_fits_a_cortex_m4(flow, tmp_path):
    run("export", flow.policy, "-o", tmp_path / "controller.h")
    size = measure_firmware_size(tmp_path)
    assert size["flash_bytes"] < 64_000
    assert 0 < size["stack_bytes"] < size["ram_bytes"] < 16_000
    assert size["heap_symbols"] == 0


@pytest.mark.parametrize(
    ("name", "flags", "remedy"),
    [
        ("policy.onnx", ["--rest", "dose=11"], "above the most allowed"),
        ("policy.txt", REST, ".onnx"),
        ("policy.h", [*REST, "--prefix", "a b"], "C name"),
    ],
)
def test_invalid_export_options_are_rejected(mixed_policy, tmp_path, name, flags, remedy):
    assert remedy in run("export", mixed_policy, *flags, "-o", tmp_path / name, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_a_tabular_policy_is_rejected(flow, tmp_path):
    model, policy = tmp_path / "model.kyb", tmp_path / "policy.kyb"
    run("fit", flow.logs, *SLICE, "--model", "neighbors", "-o", model)
    run("learn", model, "--learner", "sarsa", *QUICK_LEARN, "-o", policy)
    assert "--learner search" in run("export", policy, "-o", tmp_path / "p.h", status=2).stderr


def test_a_planner_is_distilled_and_the_loss_reported(tmp_path):
    logs, model, policy = tmp_path / "logs.csv", tmp_path / "model.kyb", tmp_path / "policy.kyb"
    run("simulate", "nav2d", "--instances", 1, "--policy", "random", "--episodes", 10, "-o", logs)
    run("fit", logs, "--observe", "x,y", *QUICK_FIT, "-o", model)
    run("learn", model, "--learner", "plan", "--effort", 0.02, "--rest", 0, "-o", policy)
    report = run_json("export", policy, "-o", tmp_path / "controller.h")["distillation"]
    assert report["loss"] == pytest.approx(report["planner_return"] - report["distilled_return"])
    assert 0 < report["agreement"] <= 1
    assert run_c_header(tmp_path, np.zeros((5, 4), np.float32), 1).shape == (5, 2)
