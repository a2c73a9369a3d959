"""A saved policy names no file or individual, and saving replaces only a file of the same kind."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from program import ROOT, STORED

import kybern

RECORDINGS = ROOT / "tests/fixtures/faults/privacy"
QUICK_LEARN = {"reward": "-abs(pressure-85)", "rest": 0, "effort": 0.01}

pytestmark = pytest.mark.filterwarnings("ignore::kybern.DataWarning")


@pytest.fixture(scope="module")
def patients(tmp_path_factory):
    directory = tmp_path_factory.mktemp("clinic_name")
    paths = [shutil.copy(path, directory) for path in sorted(RECORDINGS.iterdir())]
    events = directory / "patient_name_events.tsv"
    events.write_text("onset\tduration\ttrial_type\n600\t600\talarm\n")
    data = kybern.Dataset(
        paths,
        observe="pressure",
        action="dose",
        label="alarm",
        events=[events] * len(paths),
        individual_from="(patient_name_[0-9])",
    )
    model = kybern.fit(data, members=2, hidden=8, max_updates=300, checkpoint=directory / "saved")
    return SimpleNamespace(paths=paths, model=model)


@pytest.fixture(scope="module", params=["search", "ddqn", "plan", "distilled", "like", "sarsa"])
def policy(request, patients, tmp_path_factory):
    if request.param == "sarsa":
        path = tmp_path_factory.mktemp("clinic_name") / "patient_name.csv"
        kybern.simulate("slice", path, instances=1, policy="explore", duration=300)
        source = {"patient_name": path}
        data = kybern.Dataset(source, observe="field", action="stim", label="seizure", step=0.2)
        model = kybern.fit(data, model="neighbors", window=1.2, dimension=3, noise=0.01)
        return kybern.learn(model, reward="-stim - 20*seizure", effort=0.01)
    if request.param in ("search", "ddqn"):
        return kybern.learn(patients.model, learner=request.param, **QUICK_LEARN)
    distil = request.param == "distilled"
    planner = kybern.learn(patients.model, learner="plan", distil=distil, **QUICK_LEARN)
    if request.param != "like":
        return planner
    return kybern.learn(kybern.adapt(patients.model, patients.paths[0], no_refine=True), planner)


def list_keys(value):
    if isinstance(value, dict):
        return [*value, *list_keys(list(value.values()))]
    return [key for item in value for key in list_keys(item)] if isinstance(value, list) else []


def decide_actions(policy):
    controller = kybern.Controller(policy)
    samples = [0.1 * i if controller.columns == ["field"] else 100 - i / 4 for i in range(40)]
    return [controller.observe(sample) for sample in samples]


def test_a_saved_policy_is_anonymous_and_acts_the_same(policy, tmp_path):
    policy.save(tmp_path / "policy.kyb")
    if policy.report["learner"] != "sarsa":
        kybern.export(policy, tmp_path / "policy.h")
        kybern.export(policy, tmp_path / "policy.onnx")
    for content in [path.read_bytes() for path in tmp_path.iterdir()]:
        assert b"patient_name" not in content
        assert b"clinic_name" not in content
    assert "patient_name" in policy.report["fit"]["files"][0]
    assert policy.report["predicted"]["individuals"]

    loaded = kybern.Policy.load(tmp_path / "policy.kyb")
    assert not {"files", "individuals", "adaptation"} & set(list_keys(dict(loaded.report)))
    assert loaded.report["predicted"]["mean"] == policy.report["predicted"]["mean"]
    assert loaded.report["fit"]["individual_count"] == len(policy.report["fit"]["individuals"])
    for phrase in ["does not beat", "Intervals are over individuals", "Limits on"]:
        assert (phrase in loaded.report.html) == (phrase in policy.report.html)
    assert "Each individual" not in loaded.report.html
    assert decide_actions(loaded) == decide_actions(policy)
    loaded.save(tmp_path / "again.kyb")
    assert (tmp_path / "again.kyb").read_bytes() == (tmp_path / "policy.kyb").read_bytes()


@pytest.mark.parametrize(
    ("name", "file_name"),
    [("network", b"task.csv"), ("plan", b"task.csv"), ("sarsa", b"slice.csv")],
)
def test_a_released_policy_is_anonymized_when_saved_again(tmp_path, name, file_name):
    path = Path(shutil.copy(STORED / f"{name}.kyb", tmp_path))
    assert file_name in path.read_bytes()
    released = kybern.Policy.load(path)
    released.save(path)
    assert file_name not in path.read_bytes()
    report = kybern.Policy.load(path).report
    assert "individuals" not in list_keys(dict(report))
    assert report["limits"] == released.report["limits"]


def test_an_anonymized_planner_adapts_as_before(navigation, tmp_path):
    planner = kybern.learn(navigation.model, learner="plan", effort=0.01)
    planner.save(tmp_path / "policy.kyb")
    loaded = kybern.Policy.load(tmp_path / "policy.kyb")
    flags = {"sim": "nav2d", "instances": 1, "adapt": True, "explore": 10, "duration": 10}
    assert kybern.evaluate(loaded, **flags) == kybern.evaluate(planner, **flags)


def test_saving_replaces_only_a_file_of_the_same_kind(tmp_path):
    model = kybern.Model.load(STORED / "ensemble.kyb")
    policy = kybern.Policy.load(STORED / "network.kyb")
    writers = [
        model.save,
        policy.save,
        model.report.save,
        lambda path: kybern.export(policy.with_limits(rest=0), path),
        lambda path: kybern.simulate("nav2d", path, instances=1),
    ]
    paths = [tmp_path / f"{index}.h" for index in range(len(writers))]
    for write_file, path in 2 * list(zip(writers, paths, strict=True)):
        write_file(path)
    paths.append(Path(shutil.copy(RECORDINGS / "patient_name_1.csv", tmp_path / "recording.h")))
    expected = [path.read_bytes() for path in paths]
    for index, write_file in enumerate(writers):
        for path in paths[:index] + paths[index + 1 :]:
            with pytest.raises(kybern.InputError, match="is not replaced"):
                write_file(path)
    assert [path.read_bytes() for path in paths] == expected
