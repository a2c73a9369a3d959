"""Learns a treatment or control policy from recordings of a few individuals.

Research software, not a medical device. Keyword arguments are the command line's flags, with `_`
for `-`. `kybern.gym` connects to Gymnasium, and `kybern.studies` runs many fits on any executor.
"""

from . import _core
from ._artifacts import Model, Policy
from ._call import DataWarning
from ._commands import (
    adapt,
    demo,
    embed,
    evaluate,
    export,
    fit,
    inspect,
    learn,
    replay,
    reproduce,
    simulate,
    validate,
)
from ._controller import Controller, Decision
from ._core import InputError, Reason
from ._dataset import Dataset
from ._report import Report

__version__ = _core.version()
__all__ = [
    "Controller",
    "DataWarning",
    "Dataset",
    "Decision",
    "InputError",
    "Model",
    "Policy",
    "Reason",
    "Report",
    "adapt",
    "demo",
    "embed",
    "evaluate",
    "export",
    "fit",
    "inspect",
    "learn",
    "replay",
    "reproduce",
    "simulate",
    "validate",
]
