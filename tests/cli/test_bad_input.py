"""An input error names the file, the location and the remedy, and preserves existing output."""

import pytest
from program import QUICK_LEARN, SLICE, STORED, run


def assert_rejected(arguments, directory, *expected):
    output, report = directory / "existing.kyb", directory / "existing.html"
    existing_name = "network.kyb" if arguments[0] == "learn" else "ensemble.kyb"
    output.write_bytes((STORED / existing_name).read_bytes())
    run("inspect", STORED / "task.csv", "--report", report)
    before = {path: path.read_bytes() for path in directory.iterdir()}
    result = run(*arguments, "-o", output, "--report", report, "--json", status=2)
    assert result.stdout == ""
    for fragment in expected:
        assert fragment in result.stderr
    assert {path: path.read_bytes() for path in directory.iterdir()} == before


def test_missing_column(flow, tmp_path):
    path = tmp_path / "renamed.csv"
    path.write_text(flow.logs.read_text().replace("field", "voltage", 1))
    assert_rejected(["fit", path, *SLICE], tmp_path, "renamed.csv", "field", "voltage", "--observe")


def test_cell_that_is_not_a_number(flow, tmp_path):
    rows = [line.split(",") for line in flow.logs.read_text().splitlines()]
    rows[41][rows[0].index("field")] = "1.2x"
    path = tmp_path / "typo.csv"
    path.write_text("".join(",".join(row) + "\n" for row in rows))
    assert_rejected(["fit", path, *SLICE], tmp_path, "typo.csv", "line 42", "1.2x", "--missing")


def test_truncated_table(flow, tmp_path):
    lines = flow.logs.read_text().splitlines()[:500]
    path = tmp_path / "cut.csv"
    path.write_text("\n".join(lines[:-1]) + "\n" + lines[-1][:6])
    assert_rejected(["fit", path, *SLICE], tmp_path, "cut.csv", "line 500", "cut off", "Copy")


@pytest.mark.parametrize(
    ("corrupt", "expected"),
    [
        (lambda content: content[: len(content) // 2], "cut off"),
        (lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:], "checksum"),
        (lambda content: b"text" + content[4:], "not a .kyb file"),
    ],
)
def test_corrupt_model(flow, tmp_path, corrupt, expected):
    path = tmp_path / "damaged.kyb"
    path.write_bytes(corrupt(flow.model.read_bytes()))
    assert_rejected(["learn", path, *QUICK_LEARN], tmp_path, "damaged.kyb", "byte", expected)


def test_policy_instead_of_a_model(flow, tmp_path):
    assert_rejected(["learn", flow.policy, *QUICK_LEARN], tmp_path, "policy.kyb", "model is needed")


def test_unknown_flag(flow, tmp_path):
    assert_rejected(["fit", flow.logs, "--obsreve", "field"], tmp_path, "--obsreve", "--help")


def test_output_path_equals_an_input_path(tmp_path):
    path = tmp_path / "logs.csv"
    path.write_text("x\n1\n")
    assert "overwrite" in run("fit", path, "-o", path, status=2).stderr
    assert path.read_text() == "x\n1\n"
