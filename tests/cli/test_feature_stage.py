import subprocess

import numpy as np
from exports import run_c_header, run_onnx_model
from program import BUILD


def test_a_new_stage_gives_the_same_actions_in_the_library_c_and_onnx(tmp_path):
    """The stage is defined once, in tests/graph/resonator_stage.h."""
    output = subprocess.check_output([BUILD / "tests/export_resonator"], cwd=tmp_path, text=True)
    samples, expected = np.loadtxt(output.splitlines(), unpack=True)
    assert len(set(expected)) > 150
    rows = np.float32([[0, sample, np.nan] for sample in samples])
    np.testing.assert_allclose(run_c_header(tmp_path, rows, 1)[:, 1], expected, atol=1e-4)
    actual = run_onnx_model(tmp_path / "controller.onnx", rows)[:, 1]
    np.testing.assert_allclose(actual, expected, atol=1e-4)
