import json
import re
import shutil
import subprocess

import pytest
from page import Page
from program import PROGRAM, QUICK_FIT, run, run_json

MARKUP = "</text></svg><script>x</script><img src=x onerror=x>'&"
CONTROLS = "\x1b[2J\x07\x9b"
ANY_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f]")


@pytest.mark.parametrize(
    "name", ["simulate", "inspect", "fit", "validate", "learn", "evaluate", "predict"]
)
def test_pages_are_self_contained_and_have_charts(flow, name):
    page = Page((flow.directory / f"{name}.html").read_text())
    page.assert_inert_and_drawable()
    assert "figure" in page.tags


def test_scores_are_labelled_in_sample_or_predicted(flow):
    for name, expected in [("validate", "in-sample"), ("predict", "predicted cost")]:
        assert expected in run(*flow.commands[name]).stdout
    learned = Page((flow.directory / "learn.html").read_text()).text
    assert "predicted cost" in learned
    assert "in-sample" in learned
    assert "predicted" not in run(*flow.commands["evaluate"]).stdout


def test_markup_and_control_characters_in_names_are_escaped(flow, tmp_path):
    name = MARKUP + CONTROLS
    # An equals sign would begin a label's event text.
    label = "l" + name.replace("=", "")
    header, *rows = flow.logs.read_text().splitlines()
    header = header.replace("field", "f" + name).replace("seizure", label)
    logs, model, policy = tmp_path / "<img src=x>\x1b.csv", tmp_path / "m", tmp_path / "p"
    logs.write_text("".join(f"{row}\n" for row in [header, *(name + row for row in rows)]))
    events = tmp_path / "events.tsv"
    events.write_text(f"onset\tduration\ttrial_type\n1\t2\t{name}\n")
    description = ["--observe", "f" + name, "--action", "stim", "--label", label, "--step", 0.2]
    for arguments in (
        ["inspect", events],
        ["inspect", logs, *description],
        ["fit", logs, *description, *QUICK_FIT, "-o", model],
        ["validate", model, logs, "--duration", 10],
        ["learn", model, "--effort", 0.05, "-o", policy],
    ):
        result = run(*arguments, "--report", tmp_path / "page.html")
        assert not ANY_CONTROL.search(result.stdout + result.stderr)
        page = Page((tmp_path / "page.html").read_text())
        page.assert_inert_and_drawable()
        assert MARKUP in page.text
        assert not ANY_CONTROL.search(page.text)

    assert not ANY_CONTROL.search(run("inspect", logs, "--observe", "absent", status=2).stderr)
    as_json = run("inspect", events, "--json").stdout
    assert not ANY_CONTROL.search(as_json)
    assert json.loads(as_json)["files"][0]["events"][0]["text"] == name


def test_flat_empty_and_extreme_channels_are_drawn(tmp_path):
    table = tmp_path / "extreme.csv"
    table.write_text("flat,empty,huge,tiny\n" + "0,,1e17,1e-30\n0,,-1e17,2e-30\n" * 5)
    run("inspect", table, "--report", tmp_path / "page.html")
    page = Page((tmp_path / "page.html").read_text())
    page.assert_inert_and_drawable()
    assert page.tags.count("figure") == 3


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    directory = tmp_path_factory.mktemp("demo")
    return directory, run_json("demo", "-o", directory)


def test_demo_accepts_its_own_earlier_output(demo, tmp_path):
    shutil.copytree(demo[0], tmp_path, dirs_exist_ok=True)
    command = [PROGRAM, "demo", "-o", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        # Every output is checked before the first line of progress.
        first_line = process.stderr.readline()
        process.kill()
    assert first_line == "Simulating...\n"


def test_demo_beats_every_fixed_rate_on_unseen_slices(demo):
    directory, report = demo
    assert {"logs.csv", "model.kyb", "policy.kyb"} <= {path.name for path in directory.iterdir()}
    assert [individual["name"] for individual in report["individuals"]] == [
        str(i) for i in range(5, 25)
    ]
    untreated = report["baselines"][0]["mean"]
    assert report["mean"]["label_fraction"] < untreated["label_fraction"] / 2
    costs = {baseline["name"]: baseline["mean"]["cost"] for baseline in report["baselines"]}
    assert {"none", "fixed:0.5", "fixed:1"} <= costs.keys()
    assert report["mean"]["cost"] < min(costs.values())
    assert report["mean"]["cost"] <= 0.62


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_demo_page_in_a_browser(demo, tmp_path):
    # The page allows no script, so a second page frames it and measures what the browser drew.
    probe = tmp_path / "probe.html"
    probe.write_text(f"""<iframe width=1000 src="{(demo[0] / "report.html").as_uri()}"></iframe>
<pre></pre><script>onload = () => document.querySelector("pre").textContent = JSON.stringify(
  [...frames[0].document.querySelectorAll("figure")].map(figure => ({{
    title: figure.querySelector("h3").textContent,
    box: figure.querySelector(":scope > svg").getBoundingClientRect(),
    labels: [...figure.querySelectorAll("text")].map(text => text.getBoundingClientRect()),
  }})))</script>""")
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        "--allow-file-access-from-files",
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
    ]
    dom = subprocess.run(
        ["chromium", *flags, probe.as_uri()], capture_output=True, text=True, check=True
    ).stdout
    figures = json.loads(re.search("<pre>(.*)</pre>", dom)[1])

    titles = " ".join(figure["title"] for figure in figures)
    for expected in ("untreated", "treated by", "seizure against pulses", "Predicted against real"):
        assert expected in titles

    def is_overlapping(a, b):
        return all(
            min(a[high], b[high]) - max(a[low], b[low]) > 1
            for low, high in (("left", "right"), ("top", "bottom"))
        )

    for figure in figures:
        assert figure["box"]["width"] > 400
        assert figure["box"]["height"] > 150
        for i, label in enumerate(figure["labels"]):
            assert is_overlapping(label, figure["box"])
            assert not any(is_overlapping(label, other) for other in figure["labels"][:i])
