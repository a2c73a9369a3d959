"""A signal, a full disk or an oversized job loses no data, and an interrupted fit resumes."""

import resource
import signal
import subprocess
import time

import pytest
from program import PROGRAM, QUICK_FIT, SLICE, run


def run_with_resource_limit(limit, amount, *arguments):
    return subprocess.run(
        [PROGRAM, *map(str, arguments), "--threads", "1", "--quiet"],
        preexec_fn=lambda: resource.setrlimit(limit, (amount, amount)),
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.mark.parametrize(
    ("flags", "stop_signal", "checkpoint_count"),
    [
        ([*SLICE, "--max-updates", 3000], signal.SIGKILL, 2),
        ([*SLICE, "--max-updates", 300, "--model", "bnn"], signal.SIGINT, 1),
        # Without labels, the runs for the dynamics and the reward are followed by one on rollouts.
        ([*SLICE[:4], *SLICE[6:], "--max-updates", 3000], signal.SIGKILL, 5),
    ],
)
def test_an_interrupted_fit_resumes_to_the_same_model(
    flow, tmp_path, flags, stop_signal, checkpoint_count
):
    model, uninterrupted_model = tmp_path / "model.kyb", tmp_path / "uninterrupted.kyb"
    fit = ["fit", flow.logs, "--members", 2, "--hidden", 16, *flags, "--threads", 1]
    run(*fit, "-o", uninterrupted_model)
    model.write_bytes(flow.model.read_bytes())
    arguments = [PROGRAM, *map(str, fit), "-o", model, "--checkpoint-every", "0", "--quiet"]
    with subprocess.Popen(arguments) as process:
        while len(list(tmp_path.glob("model.kyb.checkpoint/*/*.kyb"))) < checkpoint_count:
            assert process.poll() is None
            time.sleep(0.001)
        process.send_signal(stop_signal)
    assert model.read_bytes() == flow.model.read_bytes()
    assert "Resuming" not in run(*fit, "--seed", 1, "-o", model).stderr
    assert "Resuming" in run(*fit, "-o", model).stderr
    assert model.read_bytes() == uninterrupted_model.read_bytes()
    assert sorted(tmp_path.iterdir()) == [model, uninterrupted_model]


def test_a_full_disk_preserves_the_existing_file(flow, tmp_path):
    model = tmp_path / "model.kyb"
    model.write_bytes(flow.model.read_bytes())
    result = run_with_resource_limit(
        resource.RLIMIT_FSIZE, 999, "fit", flow.logs, *SLICE, *QUICK_FIT, "-o", model
    )
    assert result.returncode == 1
    assert "model.kyb: not written" in result.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [flow.model.read_bytes()]


@pytest.mark.parametrize(
    ("column_count", "flags", "expected"),
    [
        (5000, [], "4096"),
        (30, ["--delays", 256], "the state would hold"),
        (1, ["--hidden", ",".join(["2048"] * 8)], "weights, and the limit"),
    ],
)
def test_an_oversized_job_is_rejected_before_allocation(tmp_path, column_count, flags, expected):
    names = ",".join(f"c{i}" for i in range(column_count))
    rows = (",".join([str(i * i % 17)] * column_count) for i in range(300))
    table = tmp_path / "wide.csv"
    table.write_text("\n".join([names, *rows, ""]))
    fit = ["fit", table, "--observe", names, "--rate", 1, *flags, "-o", tmp_path / "model.kyb"]
    result = run_with_resource_limit(resource.RLIMIT_AS, 300 << 20, *fit)
    assert result.returncode == 2
    assert expected in result.stderr
