"""Runs a policy: samples in, actions out."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Unpack

from . import _core, options
from ._artifacts import Policy
from ._core import InputError, Reason


class Decision(NamedTuple):
    """`actions` are in the order of `Controller.actions`.

    `limited` is true if a limit changed them, and `unfamiliar` if the signal is far
    from the training data.
    """

    actions: list[float]
    reason: Reason
    limited: bool
    unfamiliar: bool


class Controller:
    """A policy with its embedding and limits, as in `kybern control`. Not thread-safe.

    For the first `hold` seconds of each episode it observes but applies the fallback action.
    `columns` names the values of a sample, and samples are expected at `rate_hz`.
    """

    def __init__(self, policy: Policy, hold: float = 0, **limits: Unpack[options.Guards]) -> None:
        self._policy = policy.with_limits(**limits) if limits else policy
        self._hold = hold
        self._has_started = False
        self._native = _core.Controller(self._policy._native, hold)
        self.columns = self._native.columns()
        self.actions = self._native.actions()
        self.rate_hz = self._native.rate_hz()
        self.step_s = self._native.step_s()

    def observe(self, sample: float | Iterable[float] | Mapping[str, float]) -> Decision | None:
        """Takes one sample, with NaN for a missing value. Returns None within a step."""
        if hasattr(sample, "keys"):
            if missing_columns := [name for name in self.columns if name not in sample]:  # type: ignore[operator]
                raise InputError(
                    f"The sample lacks {missing_columns}. Give NaN for what was not measured."
                )
            sample = [sample[name] for name in self.columns]  # type: ignore[index]
        values = [float(x) for x in sample] if isinstance(sample, Iterable) else [float(sample)]
        self._has_started = True
        decision = self._native.observe(values)
        return Decision(*decision) if decision else None

    def delivered(self, action: str, value: float) -> None:
        """Records the `value` of `action` that the rig applied since the previous sample."""
        if action not in self.actions:
            raise InputError(f"There is no action `{action}`. Give one of {self.actions}.")
        self._has_started = True
        self._native.delivered(self.actions.index(action), value)

    def new_episode(self) -> None:
        """Clears the history. The limit counters are not reset."""
        self._native.new_episode()

    def gap(self) -> None:
        """Reports lost samples: clears the history, and ends this step with the fallback action."""
        self._native.gap()

    def __reduce__(self) -> tuple[type, tuple[Policy, float]]:
        if self._has_started:
            raise TypeError(
                "A copy of a running Controller would lose the doses that count against its "
                "limits. Pickle it before its first sample, or pickle its policy."
            )
        return Controller, (self._policy, self._hold)
