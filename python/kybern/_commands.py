"""The stages of the pipeline. Each releases the GIL, shows progress and stops on Ctrl-C."""

import os
from collections.abc import Sequence
from typing import Unpack

from . import _core, options
from ._artifacts import Model, Policy
from ._call import is_set, make_arguments, run_native
from ._core import InputError
from ._dataset import Dataset
from ._report import Report
from .options import Path


def demo(output: Path = "kybern-demo", **flags: Unpack[options.Common]) -> Report:
    """Runs the whole pipeline on simulated slices, and writes to the directory `output`."""
    return Report(run_native(_core.demo, make_arguments(options.Common, flags), os.fspath(output)))


def reproduce(study: str, **flags: Unpack[options.Reproduce]) -> Report:
    """Runs the experiments of "bush2009" or "killian2017"."""
    return Report(run_native(_core.reproduce, make_arguments(options.Reproduce, flags), study))


def simulate(simulator: str, output: Path, **flags: Unpack[options.Simulate]) -> Report:
    """Writes logs of a built-in simulator to the CSV file `output`."""
    arguments = make_arguments(options.Simulate, flags)
    return Report(run_native(_core.simulate, arguments, simulator, os.fspath(output)))


def inspect(files: Path | Sequence[Path], **description: Unpack[options.Description]) -> Report:
    """Reports the contents of `files`, how `description` was interpreted, and any anomalies."""
    arguments = make_arguments(options.Description, description)
    return Report(run_native(_core.inspect, arguments, _list_paths(files)))


def embed(data: Dataset, **flags: Unpack[options.Embed]) -> Report:
    """Scans for the window and dimension of a delay embedding."""
    arguments = make_arguments(options.Embed, flags)
    return Report(run_native(_core.embed, arguments, _get_native_data(data)))


def fit(data: Dataset, **flags: Unpack[options.Fit]) -> Model:
    """Fits a model of the dynamics, with a latent for each individual."""
    return Model(run_native(_core.fit, make_arguments(options.Fit, flags), _get_native_data(data)))


def adapt(model: Model, data: object, **flags: Unpack[options.Adapt]) -> Model:
    """Adapts `model` to the one individual in `data`, a `Dataset` or any source of one."""
    arguments = make_arguments(options.Adapt, flags)
    native = _load_for_model(model, data, flags)
    return Model(run_native(_core.adapt, arguments, model._native, native))


def validate(model: Model, data: object, **flags: Unpack[options.Validate]) -> Report:
    """Compares a free run of `model`, driven by the actions in `data`, with the recorded data."""
    arguments = make_arguments(options.Validate, flags)
    native = _load_for_model(model, data, flags)
    return Report(run_native(_core.validate, arguments, model._native, native))


def learn(model: Model, like: Policy | None = None, **flags: Unpack[options.Learn]) -> Policy:
    """Learns a policy inside a model. Raises if the logs do not identify an action's effect.

    For an adapted model, `like` is the population's policy, which is then personalised.
    """
    arguments = make_arguments(options.Learn, flags)
    for keyword in flags.keys() - options.Common.__annotations__.keys() if like else ():
        if is_set(flags.get(keyword)):
            raise InputError(f"`like` excludes `{keyword}`. Omit one of them.")
    native_like = like._native if like else None
    return Policy(run_native(_core.learn, arguments, model._native, native_like))


def evaluate(
    policy: Policy, model: Model | None = None, **flags: Unpack[options.Evaluate]
) -> Report:
    """Scores a policy against fixed baselines, on the simulator `sim` or as `model` predicts.

    With both, `adapt=True` adapts `model`. `kybern.gym.score` scores on Gymnasium environments.
    """
    arguments = make_arguments(options.Evaluate, flags)
    if model is None and not flags.get("sim"):
        raise InputError("evaluate needs an environment. Give sim=NAME or model=MODEL.")
    native_model = model._native if model else None
    return Report(run_native(_core.evaluate, arguments, policy._native, native_model))


def replay(policy: Policy, files: Path | Sequence[Path], **flags: Unpack[options.Replay]) -> Report:
    """Reports the decisions of `policy` on recordings, as `kybern control --replay` does."""
    arguments = make_arguments(options.Replay, flags)
    return Report(run_native(_core.replay, arguments, policy._native, _list_paths(files)))


def export(policy: Policy, output: Path, **flags: Unpack[options.Export]) -> Report:
    """Writes a C header or an ONNX model, according to the suffix of `output`: .h or .onnx."""
    arguments = make_arguments(options.Export, flags)
    return Report(run_native(_core.export, arguments, policy._native, os.fspath(output)))


def _list_paths(files: Path | Sequence[Path]) -> list[str]:
    paths = [files] if isinstance(files, str | os.PathLike) else files
    try:
        return [os.fspath(file) for file in paths]
    except TypeError as error:
        raise TypeError(
            f"files: expected a path or a list of paths, not this {type(files).__name__}. "
            "Read data in memory with kybern.Dataset(...)."
        ) from error


def _get_native_data(data: object) -> _core.Data:
    if not isinstance(data, Dataset):
        raise TypeError(f"data: expected kybern.Dataset(...), not {type(data).__name__}.")
    return data._native


def _load_for_model(model: Model, data: object, flags: options.Common) -> _core.Data:
    if not isinstance(data, Dataset):
        data = Dataset(data, model, threads=flags.get("threads"), quiet=flags.get("quiet", False))
    if not _core.is_schema_compatible(data._native, model._native):
        raise InputError(
            "The data differ from the model's in their channels, units, rate or action levels. "
            "Read them with Dataset(..., model=model)."
        )
    return data._native
