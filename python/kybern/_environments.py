"""Simulators and learned models as Gymnasium environments."""

from collections.abc import Sequence
from typing import Any, TypeAlias, Unpack

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import EzPickle
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from . import _core, options
from ._artifacts import Model
from ._call import make_arguments
from ._core import InputError

Array: TypeAlias = NDArray[Any]
Info: TypeAlias = dict[str, Any]


class _Batch:
    """A native batch, extended with Gymnasium's spaces, sampled terminations and truncation."""

    def __init__(
        self, native: _core.EnvironmentBatch, batch_size: int, max_steps: int | None
    ) -> None:
        if batch_size < 1:
            raise InputError(f"num_envs is {batch_size}. Give 1 or more.")
        self.native = native
        self.step_s = native.get_step_s()
        self._specs = native.get_action_specs()
        if not self._specs:
            raise InputError("The model has no action to set. Fit it again with action=...")
        self._max_steps = max_steps or native.get_horizon()
        self._elapsed = np.zeros(batch_size, int)
        self._is_started = False
        native.open(batch_size, 0)
        self.observation_space = spaces.Box(-np.inf, np.inf, native.get_observations().shape[1:])
        self.action_space = _make_action_space(self._specs)

    def reset(self, random: np.random.Generator, reset_options: Info | None) -> Array:
        if unknown_keys := set(reset_options or {}) - {"state"}:
            raise InputError(f"reset has no options {sorted(unknown_keys)}. It takes only 'state'.")
        batch_size = len(self._elapsed)
        self.native.open(batch_size, int(random.integers(2**63)))
        for index in range(batch_size):
            self.reset_environment(index)
        self._is_started = True
        if reset_options:
            states = np.atleast_2d(np.asarray(reset_options["state"], float))
            if states.ndim > 2 or len(states) not in (1, batch_size):
                raise InputError("options['state']: give one state, or one per environment.")
            for index in range(batch_size):
                self.native.set_state(index, states[index % len(states)].tolist())
        return self.native.get_observations()

    def reset_environment(self, index: int) -> None:
        self.native.reset(index)
        self._elapsed[index] = 0

    def step(
        self, actions: ArrayLike, random: np.random.Generator
    ) -> tuple[Array, Array, Array, Info]:
        if not self._is_started:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        self.native.step(self._convert_to_logged_units(actions).ravel())
        self._elapsed += 1
        rewards, terminals, labels = self.native.get_outcomes()
        terminated = random.random(len(self._elapsed)) < terminals[0]
        info = {"labels": labels} if labels.size else {}
        if isinstance(self.native, _core.ModelBatch):
            info["measured"] = self.native.get_measurements()
        return rewards[0].astype(float), terminated, self._elapsed >= self._max_steps, info

    def _convert_to_logged_units(self, actions: ArrayLike) -> NDArray[np.float32]:
        values = np.array(actions, np.float32, order="C")
        if values.size != len(self._elapsed) * len(self._specs) or not np.isfinite(values).all():
            raise InputError(f"{actions!r} is not an action. Give one from {self.action_space}.")
        values = values.reshape(len(self._elapsed), -1)
        for column, spec in zip(values.T, self._specs, strict=True):
            levels = np.array(spec.levels)
            if not spec.levels:
                column[:] = np.clip(column, spec.low, spec.high)
            elif isinstance(self.action_space, spaces.Box):
                column[:] = levels[np.abs(column[:, None] - levels).argmin(axis=1)]
            elif ((column >= 0) & (column < len(levels)) & (column % 1 == 0)).all():
                column[:] = levels[column.astype(int)]
            else:
                raise InputError(
                    f"{actions!r} is not an action. Give one from {self.action_space}."
                )
        return values


def _make_action_space(specs: Sequence[_core.ActionSpec]) -> spaces.Space[Any]:
    sizes = [len(spec.levels) for spec in specs]
    if all(sizes):
        return spaces.Discrete(sizes[0]) if len(sizes) == 1 else spaces.MultiDiscrete(sizes)
    low, high = np.array([(spec.low, spec.high) for spec in specs], np.float32).T
    return spaces.Box(low, high)


def _make_simulator_batch(name: str, choice: options.Instances) -> _core.EnvironmentBatch:
    return _core.SimulatorBatch(name, make_arguments(options.Instances, choice))


def _make_model_batch(
    model: Model, individual: str | None, reward: str | None
) -> _core.EnvironmentBatch:
    if individual is not None and individual not in model.individuals:
        raise InputError(f"The model has no individual {individual!r}. Try {model.individuals}.")
    return _core.ModelBatch(model._native, individual or "", reward or "")


class _SingleEnv(gymnasium.Env[Array, Any], EzPickle):
    def __init__(self, native: _core.EnvironmentBatch, max_steps: int | None) -> None:
        self._batch = _Batch(native, 1, max_steps)
        self.observation_space = self._batch.observation_space
        self.action_space = self._batch.action_space
        self.dt = self._batch.step_s

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        super().reset(seed=seed)
        return self._batch.reset(self.np_random, options)[0], {}

    def step(self, action: ArrayLike) -> tuple[Array, float, bool, bool, Info]:
        rewards, terminated, truncated, info = self._batch.step(action, self.np_random)
        observation = self._batch.native.get_observations()[0]
        single_info = {key: values[0] for key, values in info.items()}
        return observation, float(rewards[0]), bool(terminated[0]), bool(truncated[0]), single_info


class _BatchedEnv(VectorEnv[Array, Any, Array], EzPickle):
    def __init__(
        self, native: _core.EnvironmentBatch, num_envs: int, max_steps: int | None
    ) -> None:
        self._batch = _Batch(native, num_envs, max_steps)
        self._is_done = np.zeros(num_envs, bool)
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.num_envs = num_envs
        self.single_observation_space = self._batch.observation_space
        self.single_action_space = self._batch.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        super().reset(seed=seed)
        self._is_done[:] = False
        return self._batch.reset(self.np_random, options), {}

    def step(self, actions: ArrayLike) -> tuple[Array, Array, Array, Array, Info]:
        rewards, terminated, truncated, info = self._batch.step(actions, self.np_random)
        # The whole batch steps together, so the step of a finished environment is discarded.
        for index in np.flatnonzero(self._is_done):
            self._batch.reset_environment(int(index))
            rewards[index] = terminated[index] = truncated[index] = 0
        info |= {f"_{key}": ~self._is_done for key in info}
        self._is_done = terminated | truncated
        return self._batch.native.get_observations(), rewards, terminated, truncated, info


class SimulatorEnv(_SingleEnv):
    """A built-in simulator, at the first instance that `instances`, `only` and `seed` select.

    An observation is the step's samples. `reset(options={"state": ...})` sets the true state.
    """

    def __init__(
        self, name: str, max_steps: int | None = None, **choice: Unpack[options.Instances]
    ) -> None:
        EzPickle.__init__(self, name, max_steps, **choice)
        super().__init__(_make_simulator_batch(name, choice), max_steps)


class SimulatorVectorEnv(_BatchedEnv):
    """As `SimulatorEnv`, with the selected instances assigned round-robin."""

    def __init__(
        self,
        name: str,
        num_envs: int,
        max_steps: int | None = None,
        **choice: Unpack[options.Instances],
    ) -> None:
        EzPickle.__init__(self, name, num_envs, max_steps, **choice)
        super().__init__(_make_simulator_batch(name, choice), num_envs, max_steps)


class ModelEnv(_SingleEnv):
    """A learned model. Each episode samples a member, an individual and a logged initial state.

    An observation is the embedded state, and `info["measured"]` has the channels in the logs'
    units. `reward` is an expression as for `learn`; by default the logged reward is predicted.
    """

    def __init__(
        self,
        model: Model,
        reward: str | None = None,
        individual: str | None = None,
        max_steps: int | None = None,
    ) -> None:
        EzPickle.__init__(self, model, reward, individual, max_steps)
        super().__init__(_make_model_batch(model, individual, reward), max_steps)


class ModelVectorEnv(_BatchedEnv):
    """As `ModelEnv`, with the members and individuals reassigned by each `reset`."""

    def __init__(
        self,
        model: Model,
        num_envs: int,
        reward: str | None = None,
        individual: str | None = None,
        max_steps: int | None = None,
    ) -> None:
        EzPickle.__init__(self, model, num_envs, reward, individual, max_steps)
        super().__init__(_make_model_batch(model, individual, reward), num_envs, max_steps)
