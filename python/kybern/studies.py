"""Many runs of the pipeline, on any `concurrent.futures.Executor`.

Each function returns a frame in the order of the grid, whichever task finishes first. With
`folder`, each task's result is cached in that directory when it completes.
"""

import itertools
import json
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import Executor, as_completed
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from . import options
from ._artifacts import Model
from ._call import ProgressBar
from ._commands import adapt, evaluate, fit, learn, validate
from ._core import InputError
from ._dataset import Dataset
from ._result_cache import ResultCache

__all__ = ["compare", "leave_one_out", "run", "sweep_rewards"]

Row: TypeAlias = Mapping[str, Any]
Task: TypeAlias = Callable[..., Row | list[Row]]


def run(
    task: Task,
    grid: Mapping[str, Iterable[Any]],
    shared: Mapping[str, Any] | None = None,
    *,
    executor: Executor | None = None,
    folder: options.Path | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Calls `task(**shared, **point)` for each point of `grid`, serially without `executor`.

    A task returns a row, or a list of rows, of JSON-serializable values. A mapping axis passes
    its values to the task and its keys to the frame. If tasks fail, the others still finish and
    are cached, and then the first failure is raised.
    """
    axes = [
        list(a.items()) if isinstance(a, Mapping) else [(x, x) for x in a] for a in grid.values()
    ]
    labels, points = [], []
    for choice in itertools.product(*axes):
        labels.append({axis: label for axis, (label, _) in zip(grid, choice, strict=True)})
        points.append({axis: value for axis, (_, value) in zip(grid, choice, strict=True)})
    cache = None if folder is None else ResultCache(Path(folder), [task, shared], points)
    results = cache.load_results() if cache else {}
    calls = {
        i: partial(_run_to_json, task, {**(shared or {}), **point})
        for i, point in enumerate(points)
        if i not in results
    }
    failures = {}
    with (
        closing(ProgressBar(quiet)) as bar,
        closing(_iterate_completed(calls, executor)) as outcomes,
    ):
        bar.update("Study", len(results) / max(len(points), 1))
        for i, get_result in outcomes:
            try:
                results[i] = get_result()
            except Exception as error:
                error.add_note(f"In the study's task {labels[i]}.")
                failures[i] = error
                continue
            if cache:
                cache.store_result(i, results[i])
            bar.update("Study", len(results) / len(points))
    if failures:
        raise failures[min(failures)]
    return pd.json_normalize(
        [label | row for i, label in enumerate(labels) for row in json.loads(results[i])]
    )


def _run_to_json(task: Task, arguments: Mapping[str, Any]) -> str:
    """Serializes every result, so that new and cached results are identical."""
    result = task(**arguments)
    rows = [dict(row) for row in (result if isinstance(result, list) else [result])]
    return json.dumps(rows, default=lambda array: array.tolist())


def _iterate_completed(
    calls: Mapping[int, Callable[[], str]], executor: Executor | None
) -> Generator[tuple[int, Callable[[], str]], None, None]:
    """Yields each task's index, and a function that returns its result or raises its error."""
    if executor is None:
        yield from calls.items()
        return
    futures = {executor.submit(call): i for i, call in calls.items()}
    try:
        for future in as_completed(futures):
            yield futures[future], future.result
    finally:
        for future in futures:
            future.cancel()


def compare(
    data: Dataset,
    methods: Mapping[str, Mapping[str, Any]],
    seeds: Iterable[int] = (0,),
    *,
    executor: Executor | None = None,
    folder: options.Path | None = None,
    quiet: bool = False,
    scoring: options.Evaluate | None = None,
) -> pd.DataFrame:
    """Fits, learns and evaluates: a row for each method, seed and scored individual.

    A method holds options of `fit` and `learn`, and `scoring` those of `evaluate`. Without a `sim`
    there, the scores are the model's predictions, and the column `predicted` is true.
    """
    grid: dict[str, Iterable[Any]] = {"method": methods, "seed": seeds}
    shared = {"data": data, "scoring": scoring or {}}
    return run(_evaluate_method, grid, shared, executor=executor, folder=folder, quiet=quiet)


def sweep_rewards(
    model: Model,
    rewards: Iterable[str],
    seeds: Iterable[int] = (0,),
    *,
    executor: Executor | None = None,
    folder: options.Path | None = None,
    quiet: bool = False,
    learning: options.Learn | None = None,
    scoring: options.Evaluate | None = None,
) -> pd.DataFrame:
    """Learns a policy for each reward and seed, and scores it as `compare` does."""
    grid: dict[str, Iterable[Any]] = {"reward": rewards, "seed": seeds}
    shared = {"model": model, "learn_flags": learning or {}, "scoring": scoring or {}}
    return run(_evaluate_reward, grid, shared, executor=executor, folder=folder, quiet=quiet)


def leave_one_out(
    data: Dataset,
    methods: Mapping[str, options.Fit] | None = None,
    seeds: Iterable[int] = (0,),
    *,
    executor: Executor | None = None,
    folder: options.Path | None = None,
    quiet: bool = False,
    checking: options.Validate | None = None,
) -> pd.DataFrame:
    """For each method, seed and individual: fits to the others, and predicts that individual.

    `unadapted.CHANNEL` is the free run's error. An individual with several episodes gives its
    first to `adapt`, is validated on the others, and also has `adapted.CHANNEL`.
    """
    if len(data.individuals) < 2:
        raise InputError("There is one individual, so none can be left out. Give two or more.")
    grid: dict[str, Iterable[Any]] = {
        "method": methods or {"default": {}},
        "seed": seeds,
        "individual": data.individuals,
    }
    shared = {"data": data, "flags": checking or {}}
    return run(_validate_held_out, grid, shared, executor=executor, folder=folder, quiet=quiet)


def _make_task_flags(flags: Row, seed: int) -> dict[str, Any]:
    return {"seed": seed, "quiet": True, **flags}


def _evaluate_method(data: Dataset, method: Row, seed: int, scoring: Row) -> list[Row]:
    fit_flags = {key: value for key, value in method.items() if key in options.Fit.__annotations__}
    learn_flags = {key: value for key, value in method.items() if key not in fit_flags}
    model = fit(data, **_make_task_flags(fit_flags, seed))
    return _evaluate_reward(model, learn_flags.pop("reward", None), seed, learn_flags, scoring)


def _evaluate_reward(
    model: Model, reward: str | None, seed: int, learn_flags: Row, scoring: Row
) -> list[Row]:
    policy = learn(model, reward=reward, **_make_task_flags(learn_flags, seed))
    report = evaluate(policy, model, **_make_task_flags(scoring, seed))
    return [
        {"individual": scores.pop("name"), "predicted": report["predicted"], **scores}
        for scores in report["individuals"]
    ]


def _validate_held_out(data: Dataset, method: Row, seed: int, individual: str, flags: Row) -> Row:
    training_data = data.select(name for name in data.individuals if name != individual)
    models = {"unadapted": fit(training_data, **_make_task_flags(method, seed))}
    test_data = data.select(individual)
    if len(test_data.to_frame()) > 1:
        adapt_data, test_data = (
            data.select(individual, episodes) for episodes in (slice(1), slice(1, None))
        )
        models["adapted"] = adapt(models["unadapted"], adapt_data, **_make_task_flags({}, seed))
    return {
        name: validate(model, test_data, **_make_task_flags(flags, seed))["free_run_rmse"]
        for name, model in models.items()
    }
