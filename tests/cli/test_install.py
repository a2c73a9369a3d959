import subprocess

from program import BUILD, ROOT, run


def capture_output(*arguments, stdin=""):
    result = subprocess.run(arguments, input=stdin, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_an_external_project_uses_the_installed_package(flow, samples, tmp_path):
    capture_output("cmake", "--install", BUILD, "--prefix", tmp_path / "staged")
    # The installation must be relocatable.
    prefix = (tmp_path / "staged").rename(tmp_path / "prefix")
    assert capture_output(prefix / "bin/kybern", "--version") == run("--version").stdout

    source, build = ROOT / "examples/outside_project", tmp_path / "build"
    capture_output("cmake", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    capture_output("cmake", "--build", build)
    signal = "\n".join(samples) + "\n"
    decisions = capture_output(build / "run_policy", flow.policy, stdin=signal)
    assert len(decisions.split()) == 100
    assert decisions == run("control", flow.policy, stdin="field\n" + signal).stdout

    logs = ROOT / "tests/fixtures/faults/control/dose_levels.csv"
    report = capture_output(build / "learn_policy", tmp_path / "dosing.kyb", logs)
    assert "-abs(pressure - 90)" in report
    doses = capture_output(build / "run_policy", tmp_path / "dosing.kyb", stdin="99 99 90 81")
    _, dose_above_target, _, dose_below_target = map(float, doses.split())
    assert dose_above_target > dose_below_target
