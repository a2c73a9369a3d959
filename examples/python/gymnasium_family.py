"""A Gymnasium family: swing up a new pendulum, whose velocity is hidden, after one episode of it.

Usage: gymnasium_family.py [SEED [NEW_PENDULUMS]]
"""

import sys
from typing import Any

import gymnasium
import numpy as np

import kybern
import kybern.gym

seed = int(sys.argv[1]) if len(sys.argv) > 1 else 0
new_pendulum_count = int(sys.argv[2]) if len(sys.argv) > 2 else 1
random = np.random.default_rng(seed)
observe = ["cos", "sin"]


def make_pendulum() -> gymnasium.Env[Any, Any]:
    env = gymnasium.make("Pendulum-v1")
    physics: Any = env.unwrapped
    physics.m, physics.l = random.uniform(0.7, 1.3, 2)
    angle_space = gymnasium.spaces.Box(-1, 1, (2,))
    return gymnasium.wrappers.TransformObservation(env, lambda state: state[:2], angle_space)


# Ten pendulums, ten episodes of each, 200 steps in each.
logs = kybern.gym.log([make_pendulum() for _ in range(10)], 10, observe=observe, seed=seed)
model = kybern.fit(kybern.Dataset(logs, observe=observe), seed=seed)

returns = []
for index in range(new_pendulum_count):
    new_family = {"new": make_pendulum()}
    episode = kybern.gym.log(new_family, 1, observe=observe, seed=1000 * seed + 100 + index)
    policy = kybern.learn(kybern.adapt(model, episode, seed=seed), seed=seed)
    scores = kybern.gym.score(policy, new_family, 10, seed=1000 * seed + 500 + index)
    returns.append(scores["return"].mean())
    print(f"pendulum {index}: {returns[-1]:.0f}")
print(f"mean return: {np.mean(returns):.0f}")
