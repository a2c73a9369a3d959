#!/usr/bin/env python3
"""Times whole commands, with their peak memory: as the input grows, on one thread and two, and on
input shapes that were not tuned for. It needs an idle machine. docs/speed.md has the figures."""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"
SLICE = "--observe field --action stim --label seizure --step 0.2"
REWARD = "--reward=-stim-20*seizure"
MAX_REPEATED_DURATION_S = 4
Row = dict[str, object]


@dataclass
class Runner:
    program: Path
    directory: Path

    def __call__(self, command_line: str, threads: int = 2) -> tuple[float, float]:
        """Times a short command as the best of three runs, since contention only adds time."""
        first = self.run_once(command_line, threads)
        repeat_count = 2 if first[0] < MAX_REPEATED_DURATION_S else 0
        return min([first, *(self.run_once(command_line, threads) for _ in range(repeat_count))])

    def run_once(self, command_line: str, threads: int) -> tuple[float, float]:
        """Returns seconds and peak megabytes. `< FILE` gives standard input."""
        # Otherwise `reproduce` would resume from the previous run's results.
        shutil.rmtree(self.directory / "study", ignore_errors=True)
        arguments, _, stdin_path = command_line.partition(" < ")
        # GNU time, since a child of this process would inherit its peak.
        command = ["time", "-f", "%M", "-o", "usage", str(self.program), *arguments.split()]
        start = time.perf_counter()
        with (
            open(self.directory / (stdin_path or os.devnull)) as stdin,
            self.output.open("w") as output,
        ):
            subprocess.run(
                [*command, "--json", "--quiet", "--threads", str(threads)],
                cwd=self.directory,
                stdin=stdin,
                stdout=output,
                check=True,
            )
        return time.perf_counter() - start, float((self.directory / "usage").read_text()) / 1024

    @property
    def output(self) -> Path:
        return self.directory / "output.json"


def list_commands(scale: float) -> list[str]:
    """Returns every command on the demo's slices, with `scale` times their default duration."""
    duration = f"--duration {930 * scale}"
    return [
        f"simulate slice --policy explore {duration} -o logs.csv",
        f"inspect logs.csv {SLICE}",
        f"embed logs.csv {SLICE}",
        f"fit logs.csv {SLICE} -o model.kyb",
        "validate model.kyb logs.csv",
        f"simulate slice --instances 1 --policy explore {duration} -o new.csv",
        "adapt model.kyb new.csv -o adapted.kyb",
        f"learn model.kyb {REWARD} -o policy.kyb",
        f"evaluate policy.kyb --sim slice --instances 20 --duration {3600 * scale}",
        "evaluate policy.kyb --model model.kyb",
        "control policy.kyb < new.csv",
        "export policy.kyb -o policy.h",
    ]


def get_command_label(command_line: str) -> str:
    return " ".join([command_line.split()[0], *({"--sim", "--model"} & set(command_line.split()))])


def measure_growth(run: Runner) -> Iterator[Row]:
    sizes = [[run(line) for line in list_commands(scale)] for scale in (0.1, 1, 10)]
    for line, small, medium, large in zip(list_commands(1), *sizes, strict=True):
        if "new.csv" in line and "simulate" in line:
            continue
        yield {
            "command": get_command_label(line),
            **{
                name: f"{seconds:.2f} s, {megabytes:.0f} MB"
                for name, (seconds, megabytes) in zip(
                    ("a tenth", "usual", "ten times"), (small, medium, large), strict=True
                )
            },
            "last over usual": f"{large[0] / medium[0]:.1f}, {large[1] / medium[1]:.1f}",
        }


def measure_thread_scaling(run: Runner) -> Iterator[Row]:
    studies = [
        "reproduce bush2009 -o study",
        "reproduce killian2017 --domain hiv --runs 2 --episodes 2 -o study",
        "demo -o study",
    ]
    for command_line in [*list_commands(1), *studies]:
        if command_line.split()[0] not in ("fit", "learn", "evaluate", "reproduce", "demo"):
            run(command_line)
            continue
        seconds, results = [], []
        for thread_count in (1, 2):
            seconds.append(run(command_line, thread_count)[0])
            results.append(json.loads(run.output.read_text(), object_hook=drop_timings))
        yield {
            "command": " ".join(command_line.split()[:2])
            if "reproduce" in command_line
            else get_command_label(command_line),
            "one thread": f"{seconds[0]:.2f} s",
            "two": f"{seconds[1]:.2f} s",
            "ratio": f"{seconds[0] / seconds[1]:.2f}",
            "same results": results[0] == results[1],
        }


def drop_timings(report: Row) -> Row:
    return {key: value for key, value in report.items() if key not in ("seconds", "cpu_s")}


def write_recording(path: Path, channel_count: int, duration_s: int, rate_hz: int) -> None:
    import edfio
    import numpy as np
    from scipy.signal import lfilter

    random = np.random.default_rng(0)
    signals = [
        lfilter([1], [1, -0.99], random.normal(size=duration_s * rate_hz))
        for _ in range(channel_count)
    ]
    edfio.Edf([edfio.EdfSignal(x, rate_hz, label=f"c{i}") for i, x in enumerate(signals)]).write(
        path
    )


def measure_shapes(run: Runner) -> Iterator[Row]:
    write_recording(run.directory / "day.edf", 1, 86_400, 1000)
    write_recording(run.directory / "wide.edf", 64, 1200, 250)
    run(list_commands(1)[0])
    run("simulate slice --instances 200 --policy explore --duration 120 -o many.csv")
    channels = ",".join(f"c{i}" for i in range(64))
    cases = {
        "24 hours at 1 kHz, steps of 0.2 s": "fit day.edf --observe c0 --step 0.2",
        "24 hours at 1 kHz, a step per sample": "fit day.edf --observe c0",
        "64 channels, 20 minutes at 250 Hz": f"fit wide.edf --observe {channels} --step 0.2",
        "200 slices, 2 minutes each": f"fit many.csv {SLICE}",
        "The usual slices, `--hidden 50,77,31`": f"fit logs.csv {SLICE} --hidden 50,77,31",
    }
    for name, command_line in cases.items():
        seconds, megabytes = run(f"{command_line} -o model.kyb")
        yield {"`fit` of": name, "time": f"{seconds:.1f} s", "memory": f"{megabytes:.0f} MB"}


PARTS: dict[str, Callable[[Runner], Iterator[Row]]] = {
    "growth": measure_growth,
    "threads": measure_thread_scaling,
    "shapes": measure_shapes,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--program", type=Path, default=BUILD / "kybern")
    args = parser.parse_args()
    for part in args.parts or PARTS:
        with tempfile.TemporaryDirectory() as directory:
            for i, row in enumerate(PARTS[part](Runner(args.program.resolve(), Path(directory)))):
                if i == 0:
                    print("\n| " + " | ".join(row) + " |\n" + "|---" * len(row) + "|")
                print("| " + " | ".join(map(str, row.values())) + " |", flush=True)


if __name__ == "__main__":
    main()
