"""Python's keywords and the command line's flags come from one table."""

import re
import subprocess
import sys

import numpy as np
import pytest
from program import ROOT, run

import kybern
from kybern import _call, options

# Python has a parameter or a `Report` method in place of each of these.
NON_KEYWORD_FLAGS = {"help", "config", "json", "report"}
LIVE_CONTROL_FLAGS = {"policy", "lsl", "markers", "log", "pace", "max_delay", "stall", "duration"}


def test_generated_signatures_are_current():
    generated = subprocess.check_output([sys.executable, ROOT / "tools/generate_python_options.py"])
    checked_in = (ROOT / "python/kybern/options.py").read_bytes()
    assert checked_in.decode() == generated.decode(), "Run `make python-options`."


@pytest.mark.parametrize(
    ("command", "groups", "other_flags"),
    [
        ("demo", [options.Common], {"output"}),
        ("inspect", [options.Description], set()),
        ("simulate", [options.Simulate], {"output"}),
        ("embed", [options.Embed, options.Description], set()),
        ("fit", [options.Fit, options.Description], {"output"}),
        ("adapt", [options.Adapt, options.Description], {"output"}),
        ("validate", [options.Validate, options.Description], set()),
        ("learn", [options.Learn], {"output", "like"}),
        ("evaluate", [options.Evaluate], {"model"}),
        ("reproduce", [options.Reproduce], set()),
        ("control", [options.Replay, options.Guards], {"replay", *LIVE_CONTROL_FLAGS}),
        ("export", [options.Export, options.Guards], {"output"}),
    ],
)
def test_keywords_equal_flags(command, groups, other_flags):
    flags = set(re.findall(r"--(\w+)", re.sub(r"(?<=\w)-", "_", run(command, "--help").stdout)))
    keywords = {keyword.rstrip("_") for group in groups for keyword in group.__annotations__}
    assert flags == keywords | other_flags | NON_KEYWORD_FLAGS


@pytest.mark.parametrize(
    ("group", "keyword", "value", "expected"),
    [
        (options.Description, "observe", ["x,y", "z"], ["x", "y", "z"]),
        (options.Description, "label", "a=b,c", ["a=b,c"]),
        (options.Description, "from_", np.float32(0.2), 0.2),
        (options.Fit, "hidden", np.array([8, 4]), [8, 4]),
        (options.Fit, "members", "010", 10),
        (options.Fit, "model", "", "ensemble"),
        (options.Fit, "averages", None, None),
        (options.Fit, "averages", [], []),
        (options.Fit, "averages", "none", []),
        (options.Adapt, "no_refine", True, False),
        (options.Learn, "rest", 0, ["0"]),
        (options.Simulate, "instances", ROOT, str(ROOT)),
    ],
)
def test_keyword_sets_its_member(group, keyword, value, expected):
    arguments = _call.make_arguments(group, {keyword: value})
    fields = arguments.list_field_groups()[group.__name__]
    assert [field.value for field in fields if field.keyword == keyword.rstrip("_")] == [expected]


@pytest.mark.parametrize(
    ("keyword", "value"),
    [
        ("members", 1.5),
        ("members", 2**40),
        ("members", [1, 2]),
        ("threads", -1),
        ("model", True),
        ("by_simulation", "no"),
    ],
)
def test_invalid_value_names_its_keyword(keyword, value):
    with pytest.raises(kybern.InputError, match=re.escape(f"{keyword}={value!r} is invalid")):
        _call.make_arguments(options.Fit, {keyword: value})


def test_like_excludes_learning_options(slices):
    with pytest.raises(kybern.InputError, match="excludes `rest`"):
        kybern.learn(slices.model, slices.policy, rest=0, seed=1)
