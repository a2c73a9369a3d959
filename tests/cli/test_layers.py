"""The directories depend on each other in the order that docs/architecture.md gives."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_no_directory_includes_a_later_one():
    order = re.findall(r"^\| `src/(\w+)`", (ROOT / "docs/architecture.md").read_text(), re.M)
    assert sorted(order) == sorted(directory.name for directory in (ROOT / "src").iterdir())
    violations = [
        f"{source.relative_to(ROOT)} includes {included}"
        for rank, directory in enumerate(order)
        for source in (ROOT / "src" / directory).rglob("*.*")
        for included in re.findall(r'#include "(\w+)/', source.read_text())
        if included in order[rank + 1 :]
    ]
    assert violations == []
