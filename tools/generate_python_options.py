"""Prints python/kybern/options.py from the option tables in the built extension module."""

import re
from keyword import iskeyword

from kybern import _core

# Types that an option also accepts if its metavar matches.
METAVAR_TYPES = {"int": r"^(N\||\d)", "float": r"VALUE\|", "str": r"\|none$"}


def format_field(field: _core.OptionField) -> str:
    element = "Path" if field.metavar.endswith(("FILE", "DIRECTORY")) else field.type.__name__
    if field.is_split or field.value == []:
        element = "Names" if element == "str" else f"{element} | Sequence[{element}]"
    types = [name for name, regex in METAVAR_TYPES.items() if re.search(regex, field.metavar)]
    annotation = "bool" if field.type is bool else " | ".join([*types, element, "None"])
    text = f"{field.help} ({field.metavar})" if field.metavar else field.help
    text += f". Default: {field.value!r}" if field.value and field.type is not bool else ""
    return f"    {field.keyword}{'_' * iskeyword(field.keyword)}: {annotation}  #: {text}"


print('''"""The keywords of each call: the flags, with `_` for `-`. None selects the default."""

# Generated from include/kybern/option_fields.h by `make python-options`. Do not edit.
# ruff: noqa: E501
# fmt: off
import os
from collections.abc import Sequence
from typing import TypeAlias, TypedDict

Path: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Sequence[str]''')
arguments = _core.Arguments()
groups = {key: [*map(format_field, group)] for key, group in arguments.list_field_groups().items()}
# A class inherits from the largest other classes whose fields it contains.
for name, lines in sorted(groups.items(), key=lambda group: len(group[1])):
    subsets = {other: set(group) for other, group in groups.items() if set(group) < set(lines)}
    bases = [base for base in subsets if not any(subsets[base] < s for s in subsets.values())]
    print(f"\nclass {name}({', '.join(bases) or 'TypedDict'}, total=False):")
    print(*(line for line in lines if not any(line in s for s in subsets.values())), sep="\n")
