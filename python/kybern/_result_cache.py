"""The results of a study's tasks on disk, each with the digests of its input files."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path

from . import _core
from ._digest import Digester


class ResultCache:
    """An entry for each of `points`, named by the digest of `study` and that point.

    A file that they name is an input, unless it changes while the study runs, as a task's log does.
    """

    def __init__(self, directory: Path, study: object, points: Sequence[object]) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        study_digester = Digester()
        study_digest = study_digester.compute_digest([_core.version(), study])
        self._entry_paths = []
        self._named_files = []
        for point in points:
            digester = Digester()
            digest = digester.compute_digest([study_digest, point])
            self._entry_paths.append(directory / f"{digest}.json")
            self._named_files.append(study_digester.named_files | digester.named_files)
        self._initial_stamps = {
            path: _get_stamp(path) for paths in self._named_files for path in paths
        }
        self._file_digests = {path: _compute_file_digest(path) for path in self._initial_stamps}

    def load_results(self) -> dict[int, str]:
        """Returns, by index of the point, the JSON of each result whose inputs have not changed."""
        results = {}
        for index, entry_path in enumerate(self._entry_paths):
            if not entry_path.exists():
                continue
            entry = json.loads(entry_path.read_bytes())
            # A deleted input does not invalidate the result.
            if all(
                self._file_digests.get(path, digest) == digest
                for path, digest in entry["inputs"].items()
            ):
                results[index] = entry["result"]
        return results

    def store_result(self, index: int, result: str) -> None:
        inputs = {
            path: self._file_digests[path]
            for path in sorted(self._named_files[index])
            if _get_stamp(path) == self._initial_stamps[path]
        }
        entry = json.dumps({"inputs": inputs, "result": result})
        _core.write_atomically(str(self._entry_paths[index]), entry)


def _get_stamp(path: str) -> tuple[int, int] | None:
    if not os.path.exists(path):
        return None
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def _compute_file_digest(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
