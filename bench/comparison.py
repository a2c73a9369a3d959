"""The peers of a workload, and the reader of the inputs and results that kybern writes for them."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import cbor2
import numpy as np

Workload = dict[str, Any]
Array = Any
# By name: a call, and how many units of work it does.
PeerCalls = dict[str, tuple[Callable[[], Array], float]]


@dataclass
class Comparison:
    peers: PeerCalls
    # The peer's result, and the maximum difference from kybern's as a fraction of the largest
    # value.
    expected: Array
    tolerance: float


def read_workload_data(path: Path) -> Workload:
    def decode_arrays(value: object) -> object:
        if isinstance(value, bytes):
            return np.frombuffer(value, np.float32)
        if isinstance(value, list):
            return [decode_arrays(item) for item in value]
        if not isinstance(value, dict):
            return value
        if value.keys() == {"rows", "cols", "values"}:
            return np.frombuffer(value["values"], np.float32).reshape(value["rows"], value["cols"])
        return {key: decode_arrays(item) for key, item in value.items()}

    data: Any = decode_arrays(cbor2.loads(path.read_bytes()))
    return dict(data)


def split_layers(widths: list[int], flat: Array) -> list[Array]:
    """Splits the last axis of `flat` into alternating weights and biases."""
    layers, first = [], 0
    for inputs, outputs in pairwise(widths):
        last = first + (inputs + 1) * outputs
        layer = flat[..., first:last].reshape(*flat.shape[:-1], inputs + 1, outputs)
        layers += [layer[..., :-1, :], layer[..., -1:, :]]
        first = last
    return layers


def get_layers(network: Workload) -> list[Array]:
    return split_layers(network["widths"], network["parameters"])


def flatten_all(arrays: list[Array]) -> Array:
    return np.concatenate([np.ravel(array) for array in arrays])
