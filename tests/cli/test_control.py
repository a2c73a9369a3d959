import select
import subprocess

import pytest
from program import PROGRAM, join_lines, run, run_json

SAMPLES_PER_STEP = 10


@pytest.fixture(scope="module")
def pulsing_policy(flow):
    """A policy rewarded for pulsing, without limits, so that a fallback action is detectable."""
    path = flow.directory / "pulsing.kyb"
    run("learn", flow.model, "--reward", "stim", "--limit", "none", "--effort", 0.2, "-o", path)
    return path


def get_actions(policy, rows, *flags):
    return [
        int(line) for line in run("control", policy, *flags, stdin=join_lines(*rows)).stdout.split()
    ]


def test_each_action_is_flushed_before_the_next_step(flow, samples):
    command = [PROGRAM, "control", flow.policy, "--quiet"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as control:
        control.stdin.write(b"field\n")
        for step in range(3):
            control.stdin.write(
                join_lines(*samples[step * SAMPLES_PER_STEP :][:SAMPLES_PER_STEP]).encode()
            )
            # The timeout prevents a missing flush from hanging the tests.
            assert select.select([control.stdout], [], [], 120)[0]
            assert control.stdout.readline() in (b"0\n", b"1\n")
        assert control.communicate()[0] == b""
    assert control.returncode == 0


def test_other_columns_and_a_partial_step_are_ignored(flow, samples):
    expected = get_actions(flow.policy, ["field", *samples])
    assert len(expected) == 100
    rows = [f"remark,{sample}" for sample in samples + samples[:9]]
    assert get_actions(flow.policy, ["note,field", *rows]) == expected


def test_a_header_without_the_signal_is_rejected(flow):
    result = run("control", flow.policy, stdin="voltage\n1\n", status=2)
    assert "line 1" in result.stderr
    assert "field" in result.stderr
    assert result.stdout == ""


def test_hold_restarts_after_an_empty_line(pulsing_policy, samples):
    actions = get_actions(
        pulsing_policy, ["field", *samples, *samples[:5], "", *samples], "--hold", 4
    )
    assert actions[:20] == [0] * 20
    assert any(actions[20:100])
    assert actions[100:] == actions[:100]


@pytest.mark.parametrize("cell", ["nan", "inf", "NA", "garbled"])
def test_an_invalid_sample_gives_the_fallback(pulsing_policy, samples, cell):
    step = get_actions(pulsing_policy, ["field", *samples]).index(1, 5)
    rows = list(samples)
    rows[step * SAMPLES_PER_STEP + 3] = cell
    result = run("control", pulsing_policy, stdin=join_lines("field", *rows))
    assert result.stdout.split()[step] == "0"
    assert "rests" in result.stderr


@pytest.mark.parametrize(("jump_s", "fallback_count"), [(0, 0), (5, 1), (-5, 1)])
def test_a_jump_in_time_is_a_gap(flow, samples, jump_s, fallback_count):
    rows = [f"{i / 50 + jump_s * (i >= 505):.2f},{sample}" for i, sample in enumerate(samples)]
    report = run_json("control", flow.policy, stdin=join_lines("time,field", *rows))
    assert report["rested_steps"] == fallback_count
    assert report["steps"] == len(report["actions"]) == 100


def test_delivered_pulses_count_against_the_limits(pulsing_policy, samples):
    def pulses(delivered):
        rows = [f"{sample},{delivered}" for sample in samples]
        return sum(get_actions(pulsing_policy, ["field,delivered", *rows], "--limit", "gap=1")[1:])

    assert 0 < pulses(delivered=0) <= 20
    assert pulses(delivered=1) == 0
