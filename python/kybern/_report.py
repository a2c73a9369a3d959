"""The result of a command."""

import html
import json
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from . import _core
from .options import Path

if TYPE_CHECKING:
    import pandas as pd


class Report(Mapping[str, Any]):
    """A mapping with the keys of `--json`. It prints as text, and Jupyter shows its plots."""

    def __init__(self, native: _core.Report) -> None:
        self._values: dict[str, Any] = json.loads(native.json())
        self.text = native.text()
        self.html = native.html()

    def __getitem__(self, key: str) -> Any:  # noqa: ANN401
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        # The iframe isolates the notebook from the page's style sheet.
        return (
            f'<iframe sandbox srcdoc="{html.escape(self.html)}" '
            'style="width: 100%; height: 720px; border: 0"></iframe>'
        )

    def save(self, path: Path) -> None:
        """Writes the self-contained page atomically. Replaces only an earlier report."""
        _core.write_report(os.fspath(path), self.html)

    def to_frame(self, key: str | None = None) -> "pd.DataFrame":
        """Returns a row per entry of the list at `key`, such as "individuals" or "baselines".

        With no key, returns one row of all values except lists. Nested keys are joined by dots,
        in `key` and in the columns' names.
        """
        import pandas as pd

        value: Any = self._values
        for name in key.split(".") if key else []:
            value = value[name]
        frame = pd.json_normalize(value)
        return frame[[name for name in frame if not any(isinstance(x, list) for x in frame[name])]]
