"""Digests of a study's tasks and arguments, which change whenever a cached result may be stale."""

import hashlib
import inspect
import json
import os
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import partial
from types import CodeType, FunctionType, ModuleType

LIBRARY_DIRECTORIES = tuple(
    os.path.join(directory, "")
    for directory in [
        sysconfig.get_path("stdlib"),
        site.getusersitepackages(),
        *site.getsitepackages(),
        os.path.dirname(__file__),
    ]
)


class Digester:
    """Covers values, code, and the functions and globals that the code uses.

    `named_files` collects the existing files that any of them names.
    """

    def __init__(self) -> None:
        self.named_files: set[str] = set()
        self._visited: set[tuple[int, tuple[str, ...]]] = set()

    def compute_digest(self, value: object) -> str:
        self._visited.clear()
        return hashlib.sha256(json.dumps(self._describe(value)).encode()).hexdigest()[:32]

    def _describe(self, value: object) -> object:
        """Returns a JSON-serializable description of `value`."""
        if isinstance(value, str | os.PathLike):
            text = os.fsdecode(value)
            if os.path.isfile(text) and os.access(text, os.R_OK):
                self.named_files.add(text)
            return text
        if value is None or isinstance(value, int | float):
            return value
        if isinstance(value, list | tuple):
            return [self._describe(item) for item in value]
        if isinstance(value, dict):
            return {"items": self._describe(list(value.items()))}
        if isinstance(value, set | frozenset):
            return {"set": sorted(json.dumps(self._describe(item)) for item in value)}
        if isinstance(value, partial):
            return self._describe([value.func, value.args, value.keywords])
        if isinstance(value, ModuleType):
            return [value.__name__, _get_version(value.__name__)]
        if inspect.ismethod(value):
            return self._describe([value.__func__, value.__self__])
        if isinstance(value, FunctionType | type):
            return self._describe_definition(value)
        if hasattr(value, "__wrapped__"):
            return self._describe(value.__wrapped__)
        if isinstance(value, property):
            return self._describe(value.fget)
        state: object
        try:
            state = hashlib.sha256(pickle.dumps(value)).hexdigest()
        except (pickle.PicklingError, TypeError, AttributeError):
            # It holds something like a lock or a lambda, so its attributes are described in turn.
            is_new = self._mark_visited(value, ())
            state = self._describe(getattr(value, "__dict__", None)) if is_new else None
        return [self._describe_definition(type(value)), state]

    def _describe_definition(self, definition: FunctionType | type) -> object:
        name = [definition.__module__, definition.__qualname__]
        if not self._mark_visited(definition, ()):
            return name
        is_library = _is_library(sys.modules.get(definition.__module__))
        if isinstance(definition, type):
            if is_library:
                return [name, _get_version(definition.__module__)]
            members = {
                key: member
                for key, member in vars(definition).items()
                if not key.startswith("__") or isinstance(member, FunctionType)
            }
            return [name, self._describe([definition.__bases__, members])]
        cells = [cell.cell_contents for cell in definition.__closure__ or ()]
        bound = self._describe([definition.__defaults__, definition.__kwdefaults__, cells])
        if is_library:
            line_number = definition.__code__.co_firstlineno
            return [name, line_number, _get_version(definition.__module__), bound]
        codes = list(_walk_code(definition.__code__))
        constants = [c for code in codes for c in code.co_consts if not isinstance(c, CodeType)]
        names = tuple(name for code in codes for name in code.co_names)
        return [
            name,
            bound,
            [[code.co_code.hex(), code.co_varnames] for code in codes],
            names,
            self._describe(constants),
            self._describe_namespace(definition.__globals__, names),
        ]

    def _describe_namespace(
        self, namespace: Mapping[str, object], names: tuple[str, ...]
    ) -> object:
        """Describes the entries for `names`, which may also be attributes of a user's module."""
        described: dict[str, object] = {}
        for name in sorted(set(names) & namespace.keys()):
            value = namespace[name]
            if not isinstance(value, ModuleType) or _is_library(value):
                described[name] = self._describe(value)
            elif self._mark_visited(value, names):
                described[name] = self._describe_namespace(vars(value), names)
        return described

    def _mark_visited(self, value: object, names: tuple[str, ...]) -> bool:
        """Returns False on a second visit, which ends the recursion through cyclic references."""
        key = (id(value), names)
        is_new = key not in self._visited
        self._visited.add(key)
        return is_new


def _walk_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _walk_code(constant)


def _is_library(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return False
    path = getattr(module, "__file__", None)
    if path is None:
        return module.__name__ in sys.builtin_module_names
    return bool(path.startswith(LIBRARY_DIRECTORIES))


def _get_version(module_name: str) -> str:
    return str(getattr(sys.modules.get(module_name.partition(".")[0]), "__version__", ""))
