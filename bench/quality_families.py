#!/usr/bin/env python3
"""Leave-one-out validation on two real populations. docs/validation.md has the figures."""

from typing import Any

import quality
from quality import Metrics, Runner


def extract_metrics(results: dict[str, Any], error_key: str, channel: str) -> Metrics:
    metrics = {f"{method} RMSE": errors[channel] for method, errors in results[error_key].items()}
    intervals = results["intervals"][channel]
    return metrics | {
        "adapted over pooled": metrics["adapted RMSE"] / metrics["pooled RMSE"],
        "coverage": intervals["coverage"],
        "width": intervals["width"],
        "uncalibrated coverage": intervals["uncalibrated"]["coverage"],
    }


def run_servo(kybern: Runner) -> Metrics:
    logs = sorted((kybern.shared / "data/servo").glob("*.csv"))
    flags = ("--observe", "position", "--action", "goal_position,torque_enable")
    kybern("fit", *logs, *flags, "--individual-from", "kp[0-9]+", "-o", "model.kyb")
    validation = kybern("validate", "model.kyb", *logs, "--leave-one-out")
    return extract_metrics(validation["leave_one_out"], "free_run_rmse", "position")


def run_propofol(kybern: Runner) -> Metrics:
    logs = sorted((kybern.shared / "data/propofol").glob("*.csv"))
    flags = ("--observe", "BIS", "--action", "PPF20_RATE", "--input", "RFTN20_RATE")
    kybern("fit", *logs, *flags, "--missing", "BIS=0", "-o", "model.kyb")
    protocol = ("--leave-one-out", "--adapt-on", 1800, "--horizon", 300)
    validation = kybern("validate", "model.kyb", *logs, *protocol)
    objective = ("--reward", "-abs(BIS-50)", "--expect", "BIS:PPF20_RATE:down")
    kybern("learn", "model.kyb", *objective, "-o", "policy.kyb")
    response = validation["actions"]["PPF20_RATE"]["mean_response"]["BIS"]
    return extract_metrics(validation["leave_one_out"], "at_horizon", "BIS") | {
        "response": response
    }


if __name__ == "__main__":
    quality.STUDIES = {"servo": run_servo, "propofol": run_propofol}
    quality.main()
