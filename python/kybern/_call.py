"""Converts keyword arguments to native options, and monitors a native call."""

import difflib
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

from . import _core

Result = TypeVar("Result")

POLL_INTERVAL_S = 0.1


class DataWarning(UserWarning):
    """A possible problem in the data or in a result."""


def make_arguments(group: type, keywords: Mapping[str, object]) -> _core.Arguments:
    """Assigns `keywords` to the native option structs. `group` is a class of `kybern.options`."""
    arguments = _core.Arguments()
    fields = {field.keyword: field for field in arguments.list_field_groups()[group.__name__]}
    valid_keywords = sorted(group.__annotations__)
    for keyword, value in keywords.items():
        if keyword not in valid_keywords:
            choices = difflib.get_close_matches(keyword, valid_keywords) or valid_keywords
            raise TypeError(f"There is no option `{keyword}` here. Try: {', '.join(choices)}.")
        if is_set(value) and not _assign_field(fields[keyword.rstrip("_")], value):
            raise _core.InputError(f"{keyword}={value!r} is invalid. See `kybern.options`.")
    return arguments


def is_set(value: object) -> bool:
    return value is not None and value is not False and str(value) != ""


def _assign_field(field: _core.OptionField, value: object) -> bool:
    """Returns False if `value` has the wrong type or is out of range."""
    if field.type is bool:
        return value in (0, 1) and field.set_value(bool(value) != field.flag.startswith("!"))
    texts = _format_items(value)
    texts = ",".join(texts).split(",") if field.is_split else texts
    if field.metavar.endswith("|none"):
        texts = [text for text in texts if text != "none"]
    try:
        items = [field.type(text) for text in texts if text]
    except ValueError:
        return False
    if value is True or (field.is_non_negative and any(item < 0 for item in items)):
        return False
    # A list member accepts `items`, and a scalar member accepts a single item.
    return field.set_value(items) or not items or (len(items) == 1 and field.set_value(items[0]))


def _format_items(value: object) -> list[str]:
    """Flattens `value` to text, through which np.float32(0.2) becomes exactly 0.2."""
    if isinstance(value, os.PathLike):
        return [os.fspath(value)]
    if isinstance(value, str) or not isinstance(value, Iterable):
        return [str(value)]
    return [text for item in value for text in _format_items(item)]


class ProgressBar:
    """One bar for successive tasks: a widget in Jupyter, and otherwise text on standard error."""

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._bar: Any = None

    def update(self, task: str, fraction: float) -> None:
        if self._quiet or not task:
            return
        if self._bar is None:
            with warnings.catch_warnings():
                # Without ipywidgets, tqdm warns and falls back to text.
                warnings.simplefilter("ignore")
                from tqdm.auto import tqdm

            self._bar = tqdm(desc=task, total=1, leave=False, bar_format="{l_bar}{bar}| {elapsed}")
        self._bar.n = fraction
        self._bar.set_description_str(task)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def run_native(call: Callable[..., Result], arguments: _core.Arguments, *inputs: object) -> Result:
    """Runs `call(*inputs, arguments)` on another thread, so that this one can handle Ctrl-C."""
    monitor = _core.ProgressMonitor()
    monitor.attach(arguments)
    bar = ProgressBar(arguments.quiet)
    with ThreadPoolExecutor(1) as executor:
        try:
            future = executor.submit(call, *inputs, arguments)
            while True:
                is_done = wait([future], POLL_INTERVAL_S).done
                task, fraction, messages = monitor.poll()
                for message in messages:
                    warnings.warn(message, DataWarning, stacklevel=3)
                if is_done:
                    return future.result()
                bar.update(task, fraction)
        finally:
            monitor.cancel()
            bar.close()
