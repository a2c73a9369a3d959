"""Exposes simulators and models as Gymnasium environments, and runs policies on any environment.

A family maps each individual's name to its environment. One observation is one sample.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ._artifacts import Policy
from ._call import ProgressBar
from ._controller import Controller
from ._core import InputError
from ._tables import make_episode_frame

try:
    import gymnasium
    from gymnasium import spaces
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "kybern.gym needs kybern's extra `gym`. Run `pip install gymnasium`."
    ) from error

from ._environments import ModelEnv, ModelVectorEnv, SimulatorEnv, SimulatorVectorEnv

__all__ = ["ModelEnv", "ModelVectorEnv", "SimulatorEnv", "SimulatorVectorEnv", "log", "score"]

Env: TypeAlias = gymnasium.Env[Any, Any]
Family: TypeAlias = Mapping[str, Env] | Sequence[Env] | Env
Actor: TypeAlias = Callable[[Any], Any]

# An action that changes at every step averages out before a slow system can show its effect.
EXPLORATION_HOLD_STEPS = (1, 2, 4, 8)


def log(
    family: Family,
    episodes: int = 1,
    policy: Policy | Actor | None = None,
    *,
    observe: Sequence[str] | None = None,
    max_steps: int = 100_000,
    seed: int = 0,
    quiet: bool = False,
) -> pd.DataFrame:
    """Runs `episodes` of each individual, and returns a table for `Dataset`.

    `policy` is a `Policy` or a function from observation to action. By default, random actions
    are held for one to eight steps. The columns are `individual`, `episode`, `time`, the names in
    `observe` (or `observation0`, ...), `action` (or `action0`, ...), `reward` and `terminal`.
    """
    if episodes < 1 or max_steps < 1:
        raise InputError("Give at least 1 for both episodes and max_steps.")
    envs = _list_environments(family)
    frames: list[pd.DataFrame] = []
    bar = ProgressBar(quiet)
    try:
        for env_index, (name, env) in enumerate(envs.items()):
            actors = _generate_actors(env, policy)
            for episode in range(episodes):
                bar.update("Running episodes", len(frames) / (episodes * len(envs)))
                reset_seed, action_seed = np.random.SeedSequence(
                    [seed, env_index, episode]
                ).generate_state(2)
                env.action_space.seed(int(action_seed))
                frame = _run_episode(env, next(actors), int(reset_seed), max_steps, observe)
                frame.insert(0, "time", frame.index * getattr(env.unwrapped, "dt", 1))
                frame.insert(0, "episode", episode)
                frame.insert(0, "individual", name)
                frames.append(frame)
    finally:
        bar.close()
    return pd.concat(frames, ignore_index=True)


def score(
    policy: Policy | Actor | None,
    family: Family,
    episodes: int = 1,
    *,
    max_steps: int = 100_000,
    seed: int = 0,
    quiet: bool = False,
) -> pd.DataFrame:
    """The `return` and `steps` of each episode. With one seed, all policies get the same resets.

    Each individual uses one `Controller` for all its episodes, as on a rig.
    """
    logs = log(family, episodes, policy, max_steps=max_steps, seed=seed, quiet=quiet)
    rewards = logs.groupby(["individual", "episode"], sort=False)["reward"]
    return pd.DataFrame({"return": rewards.sum(), "steps": rewards.count()}).reset_index()


def _list_environments(family: Family) -> dict[str, Env]:
    if isinstance(family, gymnasium.Env):
        family = [family]
    items = family.items() if isinstance(family, Mapping) else enumerate(family)
    envs = {str(name): env for name, env in items}
    if not envs:
        raise InputError("The family is empty. Give at least one environment.")
    for name, env in envs.items():
        if not isinstance(
            env.action_space,
            spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary,
        ):
            raise InputError(
                f"{name}: its actions are {env.action_space}. Wrap it to take an array."
            )
    return envs


def _generate_actors(env: Env, policy: Policy | Actor | None) -> Iterator[Actor]:
    """Yields an actor for each episode."""
    if isinstance(policy, Policy):
        controller = Controller(policy)
        while True:
            controller.new_episode()
            yield lambda observation: _compute_action(controller, env, observation)
    while True:
        yield policy or _make_explorer(env.action_space)


def _make_explorer(space: spaces.Space[Any]) -> Actor:
    def generate_actions() -> Iterator[Any]:
        while True:
            yield from [space.sample()] * int(space.np_random.choice(EXPLORATION_HOLD_STEPS))

    actions = generate_actions()
    return lambda _observation: next(actions)


def _compute_action(controller: Controller, env: Env, observation: object) -> object:
    decision = controller.observe(spaces.flatten(env.observation_space, observation))
    if decision is None:
        raise InputError(
            "The policy takes several samples per step, and an environment gives one. "
            "Fit its model without step=..."
        )
    space = env.action_space
    action = np.array(decision.actions, space.dtype).reshape(space.shape or ())
    return int(action) if isinstance(space, spaces.Discrete) else action


def _run_episode(
    env: Env, actor: Actor, seed: int, max_steps: int, observe: Sequence[str] | None
) -> pd.DataFrame:
    observation, _ = env.reset(seed=seed)
    observations = [spaces.flatten(env.observation_space, observation)]
    actions: list[Any] = []
    rewards: list[float] = []
    terminated = truncated = False
    while not (terminated or truncated) and len(actions) < max_steps:
        action = actor(observation)
        actions.append(np.array(action))
        observation, reward, terminated, truncated, _ = env.step(action)
        observations.append(spaces.flatten(env.observation_space, observation))
        rewards.append(float(reward))
    return make_episode_frame(np.array(observations), actions, rewards, terminated, observe)
