#!/usr/bin/env python3
"""Writes synthetic logs of a drug that lowers blood pressure, for docs/guide-dosing.md. The patient
model is illustrative and has no medical validity."""

import argparse
import random
from collections.abc import Iterator
from pathlib import Path

STEP_S = 30
STEP_COUNT = 600
DOSE_RATES = (0.0, 2.5, 5.0, 7.5, 10.0)


def simulate_patient(rng: random.Random, by_need: bool) -> Iterator[str]:
    """Yields rows of time, pressure and dose. Severity and sensitivity are never logged."""
    sensitivity = rng.uniform(1.5, 4.5)
    severity = rng.gauss(0, 1)
    drug_level = dose = 0.0
    for step in range(STEP_COUNT):
        pressure = (
            105 + (15 if by_need else 3) * severity - sensitivity * drug_level + rng.gauss(0, 1)
        )
        severity = 0.98 * severity + rng.gauss(0, 0.2)
        if by_need:
            # Confounding: the dose responds to severity before the pressure does.
            dose = min(10, max(0, 4 + 2 * severity + rng.gauss(0, 0.3)))
        elif rng.random() < 1 / 15:
            dose = rng.choice(DOSE_RATES)
        yield f"{step * STEP_S},{pressure:.1f},{dose:.2f}"
        drug_level += 0.2 * (dose - drug_level)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--patients", type=int, default=6)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--by-need", action="store_true", help="dose by severity, not by a random schedule"
    )
    args = parser.parse_args()
    args.directory.mkdir(parents=True, exist_ok=True)
    rng = random.Random(args.seed)
    for number in range(1, args.patients + 1):
        rows = ["time,pressure (mmHg),dose (mL/h)", *simulate_patient(rng, args.by_need), ""]
        (args.directory / f"{args.directory.name}{number}.csv").write_text("\n".join(rows))


if __name__ == "__main__":
    main()
