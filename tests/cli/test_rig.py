"""Control sessions: guards, logs, replay, scripts and the simulated rig, independent of load."""

import os
import signal
import subprocess
import time

import numpy as np
import pytest
from program import PROGRAM, QUICK_FIT, SLICE, join_lines, read_rows, run, run_json, start_program

SCRIPT = ["--observe", "field", "--action", "stim", "--rate", 50, "--step", 0.2]


@pytest.mark.parametrize(
    ("reason", "corrupt"), [("clipped", lambda _: 0.25), ("unfamiliar", lambda x: float(x) + 300)]
)
def test_a_corrupt_signal_gives_the_fallback_until_it_recovers(flow, samples, reason, corrupt):
    rows = [*samples[:500], *map(corrupt, samples[500:600]), *samples[600:]]
    result = run("control", flow.policy, stdin=join_lines("field", *rows))
    assert "acting again" in result.stderr
    report = run_json("control", flow.policy, stdin=join_lines("field", *rows))
    assert report["rested_for"] == {reason: 10}
    assert not any(report["actions"][50:60])


def test_stated_units_are_converted_and_checked(tmp_path):
    log = tmp_path / "log.csv"
    script = ["control", "--policy", "none", "--limit", "gap=1", "--action", "stim", "--rate", 1]
    run(*script, "--observe", "field (mV)", "--log", log, stdin="field (microvolts)\n250\n")
    assert read_rows(log)[0]["field (mV)"] == "0.25"
    result = run(*script, "--observe", "field (mV)", stdin="field (mA)\n1\n", status=2)
    assert "cannot be converted to mV" in result.stderr


def test_another_rate_is_rejected(flow, samples):
    rows = [f"{i / 100},{sample}" for i, sample in enumerate(samples)]
    result = run("control", flow.policy, stdin=join_lines("time,field", *rows), status=2)
    assert "100 samples a second" in result.stderr


def test_a_backlog_is_not_acted_on_unless_it_is_a_file(samples, tmp_path):
    backlog = tmp_path / "backlog.csv"
    backlog.write_text(join_lines("field", *samples))

    def get_actions(*flags):
        arguments = ["control", "--policy", "fixed:5", "--limit", "per_minute=300", *SCRIPT, *flags]
        with backlog.open() as rows:
            return subprocess.check_output([PROGRAM, *map(str, arguments)], stdin=rows).split()

    assert get_actions() == [b"1"] * 100
    assert get_actions("--pace", "live")[:99] == [b"0"] * 99


def test_the_fallback_is_sent_on_a_stall_and_on_a_signal():
    arguments = ["control", "--policy", "constant:4", "--limit", "min=0,max=5", "--rest", 1]
    arguments += ["--observe", "x", "--action", "dose", "--rate", 100]
    with start_program(*arguments, "--pace", "live", "--stall", 0.05) as control:
        control.stdin.write("x\n0\n")
        assert [control.stdout.readline() for _ in range(2)] == ["4\n", "1\n"]
        assert "stalled" in control.stderr.readline()
    with start_program(*arguments, "--pace", "batch") as control:
        control.stdin.write("x\n0\n")
        assert control.stdout.readline() == "4\n"
        control.send_signal(signal.SIGTERM)
        assert control.stdout.read() == "1\n"
        assert control.wait() == 0


def test_a_killed_session_leaves_a_log_that_adapt_reads(flow, samples, tmp_path):
    log = tmp_path / "log.csv"
    with start_program("control", flow.policy, "--log", log, "--pace", "batch") as control:
        control.stdin.write(join_lines("field", *samples))
        actions = [control.stdout.readline().strip() for _ in range(100)]
        deadline = time.monotonic() + 120
        while not log.exists() or log.read_text().count("\n") <= len(samples):
            assert time.monotonic() < deadline
            time.sleep(0.05)
    rows = read_rows(log)
    assert [np.float32(row["field"]) for row in rows] == list(map(np.float32, samples))
    assert [row["stim"] for row in rows[9::10]] == actions
    run("adapt", flow.model, log, "--no-refine", "-o", tmp_path / "individual.kyb")
    assert "never replaces" in run("control", flow.policy, "--log", log, status=2).stderr

    # SIGKILL can truncate a write at any page boundary.
    content = log.read_bytes()
    for size in range(4096, len(content), 4096):
        log.write_bytes(content[:size])
        assert run_json("inspect", log, *SCRIPT)["understood"]["steps"] > 0


def test_replay_matches_piped_input(flow, samples, tmp_path):
    recording = tmp_path / "baseline.csv"
    recording.write_text(
        join_lines("time,field", *(f"{i / 50},{x}" for i, x in enumerate(samples)))
    )
    for flags in ([], ["--policy", "random"]):
        piped = run("control", flow.policy, *flags, stdin=recording.read_text()).stdout
        assert run("control", flow.policy, *flags, "--replay", recording).stdout == piped
    assert "1" in piped


def test_a_script_requires_and_obeys_limits(samples):
    arguments, rows = ["control", "--policy", "fixed:5", *SCRIPT], join_lines("field", *samples)
    assert "--limit" in run(*arguments, stdin=rows, status=2).stderr
    report = run_json(*arguments, "--limit", "gap=1,per_minute=7", stdin=rows)
    assert np.flatnonzero(report["actions"]).tolist() == list(range(0, 35, 5))


def test_first_data_from_the_simulated_rig_can_be_fitted(tmp_path):
    log = tmp_path / "first.csv"
    actions_out, actions_in = os.pipe()
    arguments = ["control", "--policy", "explore", "--limit", "gap=0.6", *SCRIPT, "--log", log]
    rig_command = [PROGRAM, "rig", "slice", "--speed", "0", "--duration", "200"]
    with subprocess.Popen(rig_command, stdin=actions_out, stdout=subprocess.PIPE) as rig:
        command = [PROGRAM, *map(str, arguments), "--pace", "batch"]
        subprocess.run(command, stdin=rig.stdout, stdout=actions_in, check=True)
    os.close(actions_out)
    os.close(actions_in)
    assert rig.returncode == 0
    summary = run_json("inspect", log, *SCRIPT)["understood"]
    assert (summary["steps"], summary["episodes"]) == (1000, 1)
    assert summary["actions"][0]["rate_hz"] > 0
    run("fit", log, *SCRIPT, *QUICK_FIT, "-o", tmp_path / "model.kyb")


def test_blanked_artefacts_change_neither_training_nor_control(flow, tmp_path):
    rows = read_rows(flow.logs)[:6000]
    pulses = np.array([row["stim"] == "1" for row in rows])
    assert pulses.any()
    outcomes = []
    for artefact in (0, 500):
        field = np.array([float(row["field"]) for row in rows])
        for delay in (1, 2):
            field[delay:] += artefact * pulses[:-delay]
        logs, model, policy = tmp_path / "logs.csv", tmp_path / "m.kyb", tmp_path / "p.kyb"
        lines = (
            f"{x},{int(u)},{row['seizure']}" for x, u, row in zip(field, pulses, rows, strict=True)
        )
        logs.write_text(join_lines("field,stim,seizure", *lines))
        run("fit", logs, *SLICE, "--rate", 50, "--blank", 0.04, *QUICK_FIT, "-o", model)
        run("learn", model, "--reward", "stim * field", "--effort", 0.05, "-o", policy)
        live_rows = (f"{x},{int(u)}" for x, u in zip(field, [0, *pulses[:-1]], strict=True))
        outcomes.append(
            run_json("control", policy, stdin=join_lines("field,delivered", *live_rows))
        )
    assert outcomes[0] == outcomes[1]
    assert outcomes[0]["rested_steps"] == 0
