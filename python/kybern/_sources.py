"""Makes native recordings of the objects that a `Dataset` accepts."""

import os
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from . import _core, _mne, _neo, _signals, _tables
from ._core import InputError


def make_recordings(
    sources: object, for_model: bool, find_roles: _mne.RoleFinder
) -> list[_core.Recording]:
    # The prefix prevents a match with the default names of the model's training individuals.
    prefix = "new" if for_model else ""
    sources_by_name: dict[Any, object]
    if isinstance(sources, list | tuple):
        sources_by_name = {f"{prefix}{i}": source for i, source in enumerate(sources)}
    elif isinstance(sources, Mapping) and not _is_column_mapping(sources):
        sources_by_name = dict(sources)
    else:
        sources_by_name = {prefix or "data": sources}
    return [
        _make_recording(_make_virtual_path(str(name)), source, find_roles)
        for name, source in sources_by_name.items()
    ]


def _make_virtual_path(name: str) -> str:
    """Returns a path with stem `name`, in a directory that cannot contain an events file."""
    if "/" in name:
        raise InputError(f"The name {name!r} has a slash. Give it another.")
    return f"<memory>/{name}{'.data' if '.' in name else ''}"


def _is_column_mapping(source: Mapping[Any, object]) -> bool:
    return all(
        isinstance(column, list | tuple | range | pd.Series)
        or (isinstance(column, np.ndarray) and column.ndim == 1 and not column.dtype.names)
        for column in source.values()
    )


def _is_instance(source: object, package: str, *path: str) -> bool:
    """Tests for the class `package.path` without importing `package`."""
    source_class: Any = sys.modules.get(package)
    for name in path:
        source_class = getattr(source_class, name, None)
    return source_class is not None and isinstance(source, source_class)


def _make_recording(name: str, source: object, find_roles: _mne.RoleFinder) -> _core.Recording:
    if isinstance(source, str | os.PathLike):
        return _core.Recording.read(os.fspath(source))
    if isinstance(source, pd.DataFrame):
        return _tables.make_table_recording(name, source)
    if isinstance(source, np.ndarray):
        return _tables.make_table_recording(name, _tables.convert_array_to_frame(name, source))
    if isinstance(source, Mapping | pd.Series):
        try:
            frame = pd.DataFrame(source)
        except ValueError as error:
            raise InputError(f"{name}: {error}. Give columns of one length.") from error
        return _tables.make_table_recording(name, frame)
    if _is_instance(source, "minari", "MinariDataset"):
        return _tables.make_table_recording(name, _tables.convert_minari_to_frame(source))
    if _is_instance(source, "mne", "io", "BaseRaw"):
        return _mne.read_raw(name, source, find_roles)
    if _is_instance(source, "neo", "Block"):
        return _signals.make_signal_recording(name, "Neo", _neo.list_block_sweeps(source))
    raise TypeError(
        f"{name}: a Dataset cannot read a {type(source).__name__}. Give a path, a frame, arrays, "
        "an MNE Raw, a Neo Block or a Minari data set."
    )
