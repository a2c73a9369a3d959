"""Installs the package as a user would, outside the checkout. `make test-wheel` runs this."""

import os
import subprocess
import venv
from pathlib import Path

import pytest
from program import ROOT

TRAINING_SCRIPT = Path(__file__).with_name("train_in_model.py")


def run_in_venv(directory, program, *arguments):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [directory / "venv/bin" / program, *arguments]
    result = subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module", params=["wheel", "git"])
def install_directory(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp(request.param)
    venv.create(directory / "venv", with_pip=True)
    package = f"git+file://{ROOT}"
    if request.param == "wheel":
        run_in_venv(directory, "pip", "wheel", "--no-deps", ROOT)
        [package] = directory.glob("kybern-*.whl")
    run_in_venv(directory, "pip", "install", package, "gymnasium")
    return directory


def test_the_package_loads_its_bundled_libraries(install_directory):
    maps = run_in_venv(
        install_directory, "python", "-c", "import kybern; print(open('/proc/self/maps').read())"
    )
    for name in ["libkybern", "libtbb", "libfmt", "libhwy", "libmuparser"]:
        lines = [line for line in maps.splitlines() if name in line]
        assert lines
        assert all(str(install_directory) in line for line in lines)


def test_the_demo(install_directory):
    run_in_venv(install_directory, "kybern", "demo")
    assert "<svg" in (install_directory / "kybern-demo/report.html").read_text()


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/python/*.py")), ids=lambda p: p.stem)
def test_the_examples(install_directory, example):
    assert run_in_venv(install_directory, "python", example)


@pytest.mark.parametrize("install_directory", ["wheel"], indirect=True)
def test_stable_baselines_trains_in_a_model(install_directory):
    run_in_venv(install_directory, "pip", "install", "stable-baselines3")
    before, after = map(float, run_in_venv(install_directory, "python", TRAINING_SCRIPT).split())
    assert after > 2 * before
