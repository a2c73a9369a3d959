"""Models and policies."""

import os
from typing import Any, ClassVar, Generic, Self, TypeVar, Unpack

from . import _core, options
from ._call import make_arguments
from ._report import Report

Native = TypeVar("Native", _core.Model, _core.Policy)


class _Artifact(Generic[Native]):
    _native_class: ClassVar[Any]

    def __init__(self, native: Native) -> None:
        self._native: Native = native

    @classmethod
    def load(cls, path: options.Path) -> Self:
        """Reads a .kyb file. Unlike unpickling, this never runs code."""
        return cls(cls._native_class.load(os.fspath(path)))

    def save(self, path: options.Path) -> None:
        """Writes a .kyb file, atomically. Replaces only a file of the same kind."""
        self._native.save(os.fspath(path))

    @property
    def report(self) -> Report:
        """The report of the call that created it."""
        return Report(self._native.report())

    def __getstate__(self) -> bytes:
        return self._native.encode()

    def __setstate__(self, state: bytes) -> None:
        self._native = self._native_class.decode(state)

    def __str__(self) -> str:
        return self.report.text

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


class Model(_Artifact[_core.Model]):
    """The result of `fit` or `adapt`: the dynamics, with a latent for each individual."""

    _native_class = _core.Model

    @property
    def individuals(self) -> list[str]:
        """The names of the individuals that it was fitted or adapted to."""
        return self._native.individuals()


class Policy(_Artifact[_core.Policy]):
    """The result of `learn`: everything that a `Controller` needs."""

    _native_class = _core.Policy

    def with_limits(self, **limits: Unpack[options.Guards]) -> "Policy":
        """Returns a copy with other limits, fallback actions or tolerance."""
        return Policy(self._native.with_limits(make_arguments(options.Guards, limits)))
