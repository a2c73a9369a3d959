import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import kybern
from kybern import gym

# check_env warns that states have no bounds, and that actions have the units of the logs.
pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(value is -?infinity|symmetric and normalized):UserWarning"
)
SIMULATORS = ["slice", "nav2d", "acrobot", "hiv", "hiv-blood"]


@pytest.mark.parametrize("name", SIMULATORS)
def test_simulators_pass_check_env(name):
    check_env(gym.SimulatorEnv(name), skip_render_check=True)


@pytest.mark.filterwarnings("ignore::kybern.DataWarning")
@pytest.mark.parametrize("kind", ["ensemble", "bnn", "gp", "neighbors"])
def test_models_pass_check_env(kind, navigation, slices):
    if kind == "neighbors":
        env = gym.ModelEnv(
            kybern.fit(slices.data, model=kind, noise=0.01), reward="-stim - seizure"
        )
    else:
        env = gym.ModelEnv(kybern.fit(navigation.data, model=kind, max_updates=300, members=2))
    check_env(pickle.loads(pickle.dumps(env)), skip_render_check=True)


def test_a_model_of_continuous_actions_and_its_reward():
    logs = gym.log(gymnasium.make("Pendulum-v1"), 3, observe=["cos", "sin", "speed"])
    data = kybern.Dataset(logs, observe=["cos", "sin", "speed"])
    env = gym.ModelEnv(kybern.fit(data, members=2, hidden=16, max_updates=300), "cos - action")
    check_env(env, skip_render_check=True)
    env.reset(seed=0)
    _, reward, _, _, info = env.step([0.5])
    assert reward == pytest.approx(info["measured"][0] - 0.5, abs=1e-6)


def test_reset_sets_the_state():
    env = gym.SimulatorEnv("nav2d")
    assert env.reset(options={"state": [-1.5, -1.5]})[0].tolist() == [-1.5, -1.5]
    # There is no wind at this point.
    assert env.step(1)[0] == pytest.approx([-1.5, -1.2])
    with pytest.raises(kybern.InputError, match="2 finite numbers"):
        env.reset(options={"state": [0]})
    with pytest.raises(kybern.InputError, match="not an action"):
        env.step(4)

    slice_env = gym.SimulatorEnv("slice")
    resting, repeated, excited = (
        slice_env.reset(seed=0, options={"state": [potential, 1, potassium, 25, 0, 0]})[0]
        for potential, potassium in [(0, 3), (0, 3), (30, 9)]
    )
    assert (resting == repeated).all()
    assert (resting != excited).any()


def test_a_vector_restarts_only_finished_environments():
    envs = gym.SimulatorVectorEnv("nav2d", 2, only=0)
    envs.reset(seed=0, options={"state": [[-0.05, 0.5], [-1, -1]]})
    _, rewards, terminated, _, _ = envs.step([2, 2])
    assert (rewards[0], terminated.tolist()) == (1000, [True, False])
    observations, rewards, terminated, _, _ = envs.step([2, 2])
    assert (rewards[0], terminated.any()) == (0, False)
    assert observations[0, 0] <= -1.25 < -1 < observations[1, 0]


@pytest.mark.parametrize("name", [*SIMULATORS, "model"])
def test_vectors_respect_their_spaces_and_seeds(name, navigation):
    envs = (
        gym.ModelVectorEnv(navigation.model, 3, max_steps=4)
        if name == "model"
        else gym.SimulatorVectorEnv(name, 3, max_steps=4)
    )

    def run_trajectory(seed):
        envs.action_space.seed(seed)
        observations = [envs.reset(seed=seed)[0]]
        observations += [envs.step(envs.action_space.sample())[0] for _ in range(10)]
        assert all(batch in envs.observation_space for batch in observations)
        return np.array(observations)

    assert (run_trajectory(1) == run_trajectory(1)).all()
    assert (run_trajectory(1) != run_trajectory(2)).any()


def test_logs_and_scores_agree_with_the_environment():
    family = {"pole": gymnasium.make("CartPole-v1")}
    logs = gym.log(family, 3, lambda _: 1, seed=5)
    scores = gym.score(lambda _: 1, family, 3, seed=5)
    episodes = kybern.Dataset(logs, observe="observation2").to_frame()
    assert list(scores["return"]) == list(scores["steps"]) == list(episodes["steps"] - 1)
    assert set(episodes["ending"]) == {"terminated"}
    assert gym.log(family, 2, seed=1).equals(gym.log(family, 2, seed=1))
