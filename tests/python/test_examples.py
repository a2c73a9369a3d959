import subprocess
import sys

from program import ROOT


def run_example(name, directory):
    """Returns the `label: number` lines that the example prints, as a dictionary."""
    command = [sys.executable, ROOT / "examples/python" / name]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    pairs = (line.split(": ") for line in result.stdout.splitlines())
    return {label: float(number) for label, number in pairs}


def test_a_recording_to_a_policy(tmp_path):
    results = run_example("recording_to_policy.py", tmp_path)
    # The trivial policies never pulse, or always pulse at the rate limit of 1 Hz.
    assert results["cost of the policy"] < min(results["cost of none"], results["cost of fixed:1"])
    assert 0 < results["pulses in a minute"] <= 60
    assert "<svg" in (tmp_path / "evaluation.html").read_text()


def test_patients_to_a_personal_policy(tmp_path):
    results = run_example("patients_to_personal_policy.py", tmp_path)
    assert results["personal policy"] > 1.5 * results["best baseline"] > 0
    assert (tmp_path / "patient5.kyb").exists()


def test_a_gymnasium_family(tmp_path):
    # Random torques get about -1200. docs/python.md has the figure over many pendulums.
    assert run_example("gymnasium_family.py", tmp_path)["mean return"] > -700
