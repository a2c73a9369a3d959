"""Runs the built program as a subprocess."""

import contextlib
import csv
import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("KYBERN_BUILD", "build")
PROGRAM = BUILD / "kybern"
SHARED = ROOT.parent / "shared"
STORED = ROOT / "tests/fixtures/format1"

SIMULATE = ["simulate", "slice", "--instances", 2, "--policy", "explore", "--duration", 300]
SLICE = ["--observe", "field", "--action", "stim", "--label", "seizure", "--step", 0.2]
QUICK_FIT = ["--members", 2, "--hidden", 16, "--max-updates", 300]
QUICK_LEARN = ["--reward", "-stim - 20*seizure", "--effort", 0.05]


def run(*arguments, stdin="", status=0):
    result = subprocess.run(
        [PROGRAM, *map(str, arguments)], input=stdin, capture_output=True, text=True, check=False
    )
    assert result.returncode == status, result.stderr
    return result


def run_json(*arguments, stdin=""):
    """Fails unless standard output is exactly one object of strict JSON."""

    def reject_constant(constant):
        raise AssertionError(f"{constant} is not JSON")

    report = json.loads(
        run(*arguments, "--json", stdin=stdin).stdout, parse_constant=reject_constant
    )
    assert isinstance(report, dict)
    return report


def join_lines(*rows):
    return "".join(f"{row}\n" for row in rows)


def read_rows(path):
    with path.open() as file:
        return list(csv.DictReader(file, skipinitialspace=True))


@contextlib.contextmanager
def start_program(*arguments):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [PROGRAM, *map(str, arguments)], text=True, bufsize=1, **pipes
    ) as process:
        try:
            yield process
        finally:
            process.kill()
