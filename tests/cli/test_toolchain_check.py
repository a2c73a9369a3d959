"""tools/check-toolchain, with stub programs that print a version."""

import os
import subprocess

import pytest
from program import ROOT


@pytest.mark.parametrize(
    ("gcc_version", "cmake_version", "expected_errors"),
    [
        ("16.1.0", "4.4.0", []),
        ("17.0.1", "4.10.2", []),
        ("9.5.0", "4.4.0", ["'c++' is 9.5.0"]),
        ("16.1.0", "4.3.9", ["'cmake' is 4.3.9"]),
        (None, None, ["'c++' is not GCC, or not installed", "'cmake' is not installed"]),
    ],
)
def test_each_old_or_missing_tool_is_reported(
    tmp_path, gcc_version, cmake_version, expected_errors
):
    outputs = {"c++": gcc_version, "cmake": cmake_version and f"cmake version {cmake_version}"}
    for name, output in outputs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\necho {output}" if output else "#!/bin/sh\nexit 1")
        (tmp_path / name).chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    result = subprocess.run(
        [ROOT / "tools/check-toolchain"], env=environment, capture_output=True, text=True
    )
    assert result.returncode == (1 if expected_errors else 0)
    assert result.stderr.count("kybern requires") == len(expected_errors)
    assert all(error in result.stderr for error in expected_errors)
