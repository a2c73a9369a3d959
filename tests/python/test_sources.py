import pickle

import gymnasium
import mne
import neo
import numpy as np
import pandas as pd
import pytest
import quantities as pq

import kybern

WAVE = np.sin(np.arange(200) / 5)


def compute_fingerprint(data):
    """Returns results that depend on every value in `data`, but not on its file names."""
    model = kybern.fit(data, members=1, hidden=8, max_updates=300)
    return model.report["members"], data.to_frame().drop(columns="source").to_dict()


def test_frames_and_arrays_are_read_as_their_file_is(slices):
    frame = pd.read_csv(slices.logs)
    expected = compute_fingerprint(slices.data)
    columns = {name: column.to_numpy() for name, column in frame.items()}
    for source in [frame, columns, frame.to_records(index=False), frame.set_index("individual")]:
        assert compute_fingerprint(kybern.Dataset(source, **slices.description)) == expected


def test_each_source_is_an_individual():
    assert kybern.Dataset([WAVE, WAVE], rate=10).individuals == ["0", "1"]
    pair = np.column_stack([WAVE, -WAVE])
    data = kybern.Dataset({"rat 1.1": pair, "rat 1.2": pair}, observe="column2", rate=10)
    assert data.individuals == ["rat 1.1", "rat 1.2"]
    assert pickle.loads(pickle.dumps(data.select("rat 1.2"))).individuals == ["rat 1.2"]


def test_unnamed_data_are_new_to_a_model():
    model = kybern.fit(kybern.Dataset(WAVE, rate=10), members=1, hidden=8, max_updates=300)
    assert not kybern.validate(model, -WAVE)["individuals"][0]["known"]


def test_clock_times_and_text_columns():
    times = pd.date_range("2024-01-31", periods=200, freq="10s")
    frame = pd.DataFrame({"level": WAVE, "individual": ["a"] * 120 + ["b"] * 80}, index=times)
    episodes = kybern.Dataset(frame, step=20).to_frame()
    assert episodes[["individual", "start_s", "steps"]].values.tolist() == [
        ["a", 0, 60],
        ["b", 1200, 40],
    ]


def test_errors_give_their_location():
    with pytest.raises(kybern.InputError, match="row 1: 'x' is infinite"):
        kybern.Dataset({"x": [0, np.inf, 1]})
    with pytest.raises(kybern.InputError, match="one length"):
        kybern.Dataset({"x": [0, 1], "y": [0]})
    with pytest.raises(TypeError, match="cannot read a int"):
        kybern.Dataset(3)
    with pytest.warns(kybern.DataWarning, match="no time column"):
        kybern.Dataset(WAVE)


def test_an_mne_raw_equals_its_table():
    raw = mne.io.RawArray(WAVE[None], mne.create_info(["F8"], 10, "eeg"), 50, verbose="error")
    raw.set_annotations(mne.Annotations([4], [3], ["seizure"]))
    table = {"F8": WAVE, "seizure": np.isin(np.arange(200), range(40, 70))}
    assert compute_fingerprint(kybern.Dataset(raw, label="seizure")) == compute_fingerprint(
        kybern.Dataset(table, label="seizure", rate=10)
    )


def test_a_neo_block_equals_its_table():
    block = neo.Block()
    for part in np.split(WAVE, 2):
        segment = neo.Segment()
        segment.analogsignals.append(
            neo.AnalogSignal(part, "mV", sampling_rate=10 * pq.Hz, name="v")
        )
        segment.epochs.append(neo.Epoch([2000] * pq.ms, [3] * pq.s, ["burst"]))
        block.segments.append(segment)
    rows = np.arange(200)
    table = {"time": rows / 10, "episode": rows // 100, "v": WAVE}
    table["burst"] = np.isin(rows % 100, range(20, 50))
    from_block, from_table = (kybern.Dataset(source, label="burst") for source in (block, table))
    assert compute_fingerprint(from_block)[0] == compute_fingerprint(from_table)[0]
    assert list(from_block.to_frame()["start_s"]) == [0, 10]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_minari_data_set(tmp_path, monkeypatch):
    import minari
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    buffers = [
        EpisodeBuffer(
            observations=WAVE[: steps + 1, None],
            actions=np.arange(steps) % 2,
            rewards=[1.0] * steps,
            terminations=[False] * (steps - 1) + [is_terminal],
            truncations=[False] * (steps - 1) + [not is_terminal],
        )
        for steps, is_terminal in [(20, True), (30, False)]
    ]
    dataset = minari.create_dataset_from_buffers(
        "wave-v0",
        buffers,
        observation_space=gymnasium.spaces.Box(-1, 1, (1,), np.float64),
        action_space=gymnasium.spaces.Discrete(2),
    )
    episodes = kybern.Dataset(dataset).to_frame()
    assert episodes[["steps", "ending"]].values.tolist() == [[21, "terminated"], [31, "time_out"]]


def make_raw(annotations=None):
    """20 s at 10 Hz: two EEG channels, a pulse every second, and an input."""
    values = [WAVE, WAVE**2, np.arange(200) % 10 == 5, np.arange(200) % 7]
    info = mne.create_info(["F7", "F8", "stim", "light"], 10, ["eeg", "eeg", "stim", "misc"])
    raw = mne.io.RawArray(np.array(values), info, 50, verbose="error")
    return raw.set_annotations(annotations)


@pytest.mark.filterwarnings("ignore::kybern.DataWarning")
@pytest.mark.parametrize("pulse_type", ["stim", "eeg"])
def test_a_bad_mne_span_masks_only_observations(pulse_type):
    raw = make_raw(mne.Annotations([4.4], [0.3], ["BAD_artefact"]))
    raw.set_channel_types({"stim": pulse_type}, on_unit_change="ignore", verbose="error")
    table = dict(zip(raw.ch_names, raw.get_data(), strict=True))
    table["F8"][44:47] = np.nan
    roles = {"observe": "F8", "action": "stim", "input": "light", "max_gap": 1}
    expected = kybern.Dataset(table, rate=10, **roles)
    assert compute_fingerprint(kybern.Dataset(raw, **roles)) == compute_fingerprint(expected)
    model = kybern.fit(expected, members=1, hidden=8, max_updates=300)
    assert compute_fingerprint(kybern.Dataset(raw, model))[0] == compute_fingerprint(expected)[0]


def test_a_bad_mne_span_applies_only_to_its_channels():
    raw = make_raw(mne.Annotations([8], [4], ["bad contact"], ch_names=[["F7"]]))
    assert list(kybern.Dataset(raw, observe="F8", max_gap=1).to_frame()["steps"]) == [200]
    assert list(kybern.Dataset(raw, observe="F7", max_gap=1).to_frame()["steps"]) == [80, 80]


def test_concatenated_mne_recordings_are_separate_episodes():
    raw = mne.concatenate_raws([make_raw(), make_raw()], verbose="error")
    episodes = kybern.Dataset(raw, observe="F8").to_frame()
    assert (list(episodes["start_s"]), list(episodes["steps"])) == ([0, 20], [200, 200])


def test_a_bad_mne_channel_warns_only_if_it_is_used():
    raw = make_raw()
    raw.info["bads"] = ["F7"]
    kybern.Dataset(raw, observe="F8")
    with pytest.warns(kybern.DataWarning, match=r"'F7' is in info\['bads'\]"):
        kybern.Dataset(raw, observe="F7")


def test_inspect_explains_how_to_read_an_object_in_memory():
    with pytest.raises(TypeError, match=r"RawArray.*kybern\.Dataset"):
        kybern.inspect(make_raw())


def test_one_label_on_two_neo_channels_is_two_events():
    block, segment = neo.Block(), neo.Segment()
    block.segments.append(segment)
    segment.analogsignals.append(neo.AnalogSignal(WAVE, "mV", sampling_rate=10 * pq.Hz, name="v"))
    for name, onset_s in [("laser", 2), ("lick", 9)]:
        segment.epochs.append(neo.Epoch([onset_s] * pq.s, [3] * pq.s, ["1"], name=name))
    with pytest.raises(kybern.InputError, match="'laser 1', 'lick 1'"):
        kybern.Dataset(block, label="on=1")
    table = {"v": WAVE, "on": np.isin(np.arange(200), range(20, 50))}
    assert compute_fingerprint(kybern.Dataset(block, label="on=laser 1")) == compute_fingerprint(
        kybern.Dataset(table, label="on", rate=10)
    )
