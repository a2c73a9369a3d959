"""Data with a row per sample: frames, arrays and the episodes of environments."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._core import InputError
from ._signals import make_numbered_names


def make_table_recording(name: str, frame: pd.DataFrame) -> _core.Recording:
    if frame.empty:
        raise InputError(f"{name}: there is no data. Give a table with rows.")
    if frame.index.name is None and isinstance(frame.index, pd.DatetimeIndex | pd.TimedeltaIndex):
        frame = frame.rename_axis("time")
    if levels := [level for level in frame.index.names if level and level not in frame.columns]:
        frame = frame.reset_index(levels)
    table = _core.Recording(name, "table")
    for column_name, column in frame.items():
        values, categories = _encode_column(column)
        if (infinite_rows := np.flatnonzero(np.isinf(values))).size:
            raise InputError(
                f"{name}, row {infinite_rows[0]}: '{column_name}' is infinite. "
                "Write NaN if it is unknown."
            )
        table.add_column(str(column_name), np.ascontiguousarray(values), categories)
    return table


def _encode_column(column: "pd.Series[Any]") -> tuple[NDArray[np.float64], list[str]]:
    """Returns numbers and no categories, or category indices and the categories."""
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind == "M":
        # As text, so that timestamps are parsed as in a file and tables can be joined on them.
        column = column.map(pd.Timestamp.isoformat, na_action="ignore")
    try:
        return column.to_numpy(np.float64, na_value=np.nan), []
    except (TypeError, ValueError):
        codes, categories = pd.factorize(column)
        return np.where(codes < 0, np.nan, codes), [str(category) for category in categories]


def convert_array_to_frame(name: str, array: NDArray[Any]) -> pd.DataFrame:
    """The columns are a structured array's fields, or else numbered as in a file with no header."""
    if array.ndim not in (1, 2):
        raise InputError(f"{name}: the array has shape {array.shape}. Give samples x columns.")
    frame = pd.DataFrame(array)
    if not array.dtype.names:
        frame.columns = pd.Index([f"column{i + 1}" for i in range(frame.shape[1])])
    return frame


def make_episode_frame(
    observations: ArrayLike,
    actions: ArrayLike,
    rewards: ArrayLike,
    terminated: bool,
    observe: Sequence[str] | None = None,
) -> pd.DataFrame:
    """There is one more observation than actions, so the last row has only an observation."""

    def make_frame(
        values: ArrayLike, stem: str, names: Sequence[str] | None = None
    ) -> pd.DataFrame:
        array = np.asarray(values, np.float64)
        array = array.reshape(len(array), -1)
        if names is not None and len(names) != array.shape[1]:
            raise InputError(f"observe has {len(names)} names. Give {array.shape[1]}.")
        return pd.DataFrame(array, columns=list(names or make_numbered_names(stem, array.shape[1])))

    outcomes = make_frame(rewards, "reward").assign(terminal=0.0)
    outcomes.loc[len(outcomes) - 1, "terminal"] = float(terminated)
    parts = [
        make_frame(observations, "observation", observe),
        make_frame(actions, "action"),
        outcomes,
    ]
    return pd.concat(parts, axis=1)


def convert_minari_to_frame(dataset: Any) -> pd.DataFrame:  # noqa: ANN401
    frames = []
    for episode in dataset.iterate_episodes():
        if not all(isinstance(x, np.ndarray) for x in (episode.observations, episode.actions)):
            raise InputError(
                f"{dataset.id}: its spaces are nested. Collect it with FlattenObservation."
            )
        frame = make_episode_frame(
            episode.observations, episode.actions, episode.rewards, episode.terminations[-1]
        )
        frames.append(frame.assign(episode=episode.id, time=frame.index))
    return pd.concat(frames, ignore_index=True)
