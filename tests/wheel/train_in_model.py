"""Trains PPO inside a model of CartPole, and prints its return there before and after."""

import gymnasium
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import kybern
import kybern.gym

torch.set_num_threads(1)
names = ["position", "speed", "angle", "spin"]
logs = kybern.gym.log(gymnasium.make("CartPole-v1"), 300, observe=names)
model = kybern.fit(kybern.Dataset(logs, observe=names), members=2, max_updates=3000)
env = Monitor(kybern.gym.ModelEnv(model, max_steps=200))
agent = PPO("MlpPolicy", env, n_steps=512, seed=0)
print(evaluate_policy(agent, env, 30, deterministic=False)[0])
agent.learn(10_000)
print(evaluate_policy(agent, env, 30, deterministic=False)[0])
