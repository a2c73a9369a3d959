"""--config applies every key of a TOML file, or reports why not."""

import json

import pytest
from program import STORED, run, run_json


@pytest.fixture
def write_config(tmp_path):
    def write_file(text):
        path = tmp_path / "flags.toml"
        path.write_bytes(text.encode())
        return path

    return write_file


@pytest.fixture
def export_limits(flow, write_config, tmp_path):
    """Returns the limits that `export` applies under a config file, and its standard error."""

    def run_export(text, *flags):
        output = ["-o", tmp_path / "policy.h", "--json", "--quiet"]
        result = run("export", flow.policy, "--config", write_config(text), *flags, *output)
        return json.loads(result.stdout)["limits"]["stim"], result.stderr

    return run_export


@pytest.mark.parametrize(
    "text",
    [
        'observe = ["field",\n"depth"]  # both\nlimit = "gap=5"\n',
        'limit = [\n  "gap=5",  # seconds\n]\n',
        'observe = "IN0#2"\nlimit = "gap\\u003d5"\n',
        '\ufefflimit = "gap=5"\n',
        '[export]\r\nlimit = """gap=5"""\r\n',
        "export.limit = 'gap=5'\n",
        'export = { limit = ["gap=5"] }',
    ],
)
def test_a_limit_applies_in_any_toml_syntax(export_limits, text):
    limits, stderr = export_limits(text)
    assert (limits["gap_s"], stderr) == (pytest.approx(5), "")


def test_a_hash_in_a_string_is_not_a_comment(write_config, tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("time,IN0,IN0\n" + "".join(f"{i},{i % 3},{i % 7}\n" for i in range(50)))
    report = run_json("inspect", table, "--config", write_config('observe = "IN0#2"'))
    assert report == run_json("inspect", table, "--observe", "IN0#2")
    assert report != run_json("inspect", table, "--observe", "IN0#1")


def test_limits_accumulate_from_the_top_the_section_and_the_command_line(export_limits):
    text = 'limit = "gap=5"\n[export]\nlimit = "total=2/20"\n'
    limits, _ = export_limits(text, "--limit", "total=3/100")
    totals = {round(total["window_s"]): total["most"] for total in limits["totals"]}
    assert (limits["gap_s"], totals[20], totals[100]) == (pytest.approx(5), 2, 3)
    assert export_limits(text, "--limit", "gap=7")[0]["gap_s"] == pytest.approx(7)


def test_a_replaced_total_is_reported(export_limits):
    _, stderr = export_limits('limit = "total=2/20"', "--limit", "per_minute=9")
    assert "line 1, key `limit`: a later `per_minute` limit replaces" in stderr


def test_an_overridden_list_is_reported(write_config):
    config = write_config('observe = "x"\n[inspect]\nobserve = "y"\n')
    result = run("inspect", STORED / "task.csv", "--config", config, "--json")
    assert f"line 1, key `observe`: overridden by {config}, line 3" in result.stderr
    assert json.loads(result.stdout) == run_json("inspect", STORED / "task.csv", "--observe", "y")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("seed = 1\npolicy = none\n", "line 2: invalid TOML"),
        ('limit = ["gap=5"\nseed = 1\n', "line 2: invalid TOML"),
        ("seed = 1\nseed = 2\n", "line 2: invalid TOML"),
        ("max-gap = 1\nmax_gap = 2\n", "line 2, key `max_gap`: `max-gap` sets the same flag"),
        ('[learn]\nlimt = "gap=5"\n', "line 2, key `limt`: there is no such flag"),
        ('[fit]\nlimit = "gap=5"\n', "line 2, key `limit`: there is no such flag"),
        ("help = true\n", "line 1, key `help`: there is no such flag"),
        ('[lern]\nlimit = "gap=5"\n', "line 1, key `lern`: there is no such command"),
        ("[learn.limit]\ngap = 5\n", "line 1, key `limit`: tables cannot be nested"),
        ('[[learn]]\nlimit = "gap=5"\n', "line 1, key `learn`: there is no such flag"),
        ("limit = true\n", "line 1, key `limit`: the value has the wrong type"),
        ('limit = ""\n', "line 1, key `limit`: the value has the wrong type"),
        ('limit = [["gap=5"]]\n', "line 1, key `limit`: the value has the wrong type"),
        ("duration = 00:10:00\n", "line 1, key `duration`: the value has the wrong type"),
        ("limit = []\n", "line 1, key `limit`: the array is empty"),
        ("duration = [1, 2]\n", "line 1, key `duration`: this flag takes one value"),
        ('quiet = "no"\n', "line 1, key `quiet`: this flag is a switch"),
        ("\nepisodes = 1.5\n", "line 2, key `episodes`: --episodes: '1.5' is not a base-10"),
        ('duration = "long"\n', "line 1, key `duration`: Could not convert"),
    ],
)
def test_an_invalid_file_is_rejected_with_its_line(write_config, tmp_path, text, expected):
    config, output = write_config(text), tmp_path / "logs.csv"
    result = run("simulate", "nav2d", "--config", config, "-o", output, status=2)
    assert f"{config}, {expected}" in result.stderr
    assert not output.exists()


def test_a_config_path_must_name_one_readable_file(write_config, tmp_path):
    command = ["simulate", "nav2d", "-o", tmp_path / "logs.csv", "--config"]
    for path in ["", tmp_path, tmp_path / "absent.toml"]:
        assert "cannot be read" in run(*command, path, status=2).stderr
    config = write_config("seed = 1")
    assert "--config" in run(*command, config, "--config", config, status=2).stderr


def test_a_pipe_can_supply_switches_and_required_flags(tmp_path):
    text = f'json = true\nquiet = false\noutput = "{tmp_path}/logs.csv"\nduration = 1.0\n'
    result = run("simulate", "slice", "--config", "/dev/stdin", stdin=text)
    assert json.loads(result.stdout)["output"] == str(tmp_path / "logs.csv")
    assert "Simulating" in result.stderr


@pytest.mark.parametrize(("value", "is_refined"), [("true", False), ("false", True)])
def test_a_negated_switch(write_config, tmp_path, value, is_refined):
    rows = (STORED / "task.csv").read_text().splitlines(keepends=True)
    (tmp_path / "one.csv").write_text("".join(rows[:20]))
    config = write_config(f"no_refine = {value}")
    inputs = [STORED / "bnn.kyb", tmp_path / "one.csv"]
    report = run_json("adapt", *inputs, "--config", config, "-o", tmp_path / "adapted.kyb")
    assert report["adaptation"]["refined"] is is_refined


def test_like_ignores_the_keys_that_it_replaces(flow, write_config, tmp_path):
    config = write_config('observe = "field"\nstep = 0.2\n\n[learn]\nreward = "-stim"\n')
    command = ["learn", flow.model, "--like", flow.policy, "-o", tmp_path / "adapted.kyb"]
    result = run(*command, "--config", config, "--json")
    assert json.loads(result.stdout)["reward"] == flow.reports["learn"]["reward"]
    assert "line 5, key `reward`: ignored, because --like excludes it" in result.stderr
    assert "excludes" in run(*command, "--reward=-stim", status=2).stderr


def test_integers_are_decimal_and_the_command_line_takes_precedence(write_config, tmp_path):
    output = tmp_path / "logs.csv"

    def simulate_logs(*flags, before=()):
        run(*before, "simulate", "nav2d", "--policy", "random", "-o", output, *flags)
        return output.read_bytes()

    expected = simulate_logs("--seed", 10)
    assert simulate_logs("--seed", "010") == expected != simulate_logs("--seed", 8)
    assert simulate_logs("--config", write_config("seed = 8"), before=["--seed", "010"]) == expected
    assert simulate_logs("--episodes", "09") == simulate_logs("--episodes", 9)
    for text in ["0x10", str(2**64)]:
        assert "base-10" in run("simulate", "nav2d", "-o", output, "--seed", text, status=2).stderr


def test_optional_and_repeated_integers_are_decimal(tmp_path):
    flags = ["--observe", "x,y", "--members", 1, "--max-updates", "0300", "--hidden", "010,09"]
    report = run_json("fit", STORED / "task.csv", *flags, "-o", tmp_path / "model.kyb")
    assert (report["settings"]["max_updates"], report["settings"]["hidden"]) == (300, [10, 9])
