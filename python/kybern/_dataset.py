"""Individuals and their episodes."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Unpack

from . import _core, options
from ._artifacts import Model
from ._call import make_arguments, run_native
from ._core import InputError

if TYPE_CHECKING:
    import pandas as pd


class Dataset:
    """Recordings or logs, interpreted according to `description`.

    `sources` is one of these, or a list of them: a path, a pandas frame, a mapping from column
    names to arrays, a NumPy array with a row per sample, an MNE `Raw`, a Neo `Block` or a Minari
    data set. As with files, each is an individual unless it has a column of individual
    identifiers. A mapping from names to sources gives them those names.

    Data for `adapt` or `validate` are read for their `model`, which stores the description.
    """

    def __init__(
        self,
        sources: object,
        model: Model | None = None,
        **description: Unpack[options.Description],
    ) -> None:
        arguments = make_arguments(options.Description, description)
        native_model = model._native if model else None
        items = list(sources) if isinstance(sources, list | tuple) else [sources]
        paths = [os.fspath(source) for source in items if isinstance(source, str | os.PathLike)]
        if len(paths) == len(items):
            self._native = run_native(_core.load, arguments, paths, native_model)
        else:
            from ._sources import make_recordings

            recordings = make_recordings(
                sources,
                for_model=model is not None,
                find_roles=lambda header: _core.find_channel_roles(header, native_model, arguments),
            )
            self._native = run_native(_core.assemble, arguments, recordings, native_model)

    @property
    def individuals(self) -> list[str]:
        """The individuals' names, in order of appearance."""
        return list(dict.fromkeys(episode[0] for episode in self._native.list_episodes()))

    def to_frame(self) -> "pd.DataFrame":
        """Returns a row for each episode."""
        import pandas as pd

        columns = ["individual", "source", "start_s", "steps", "ending"]
        return pd.DataFrame(self._native.list_episodes(), columns=columns)

    def select(self, individuals: str | Iterable[str], episodes: slice = slice(None)) -> "Dataset":
        """Returns the subset with these `individuals`, and the slice `episodes` of each."""
        names = [episode[0] for episode in self._native.list_episodes()]
        indices = []
        for name in [individuals] if isinstance(individuals, str) else individuals:
            if name not in names:
                raise InputError(
                    f"There is no individual {name!r}. Choose from {self.individuals}."
                )
            indices += [i for i, other in enumerate(names) if other == name][episodes]
        if not indices:
            raise InputError("The selection contains no episode. Widen it.")
        subset = Dataset.__new__(Dataset)
        subset._native = self._native.select_episodes(sorted(set(indices)))
        return subset

    def __getstate__(self) -> bytes:
        return self._native.encode()

    def __setstate__(self, state: bytes) -> None:
        self._native = _core.Data.decode(state)

    def __repr__(self) -> str:
        step_counts = [episode[3] for episode in self._native.list_episodes()]
        counts = f"{len(step_counts)} episodes, {sum(step_counts)} steps"
        return f"<Dataset: {len(self.individuals)} individuals, {counts}>"
