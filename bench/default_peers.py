"""The work of default_workloads.cc in JAX. Call `peers.configure` before importing this."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from comparison import Array, Comparison, PeerCalls, Workload, flatten_all, get_layers
from peers import Tree, jax_adam, jax_adam_state

UPDATES_PER_AVERAGE, UPDATES_PER_CHECK = 4, 100


@jax.custom_jvp
def apply_activation(x: Array) -> Array:
    inner = jnp.clip(x, -2, 2)
    return x * (0.5 + inner * (3 / 8 - inner * inner * (1 / 32)))


@apply_activation.defjvp
def differentiate_activation(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """In closed form, which avoids storing the masks of the clip's derivative."""
    (x,), (tangent,) = primals, tangents
    inner = jnp.clip(x, -2, 2)
    return apply_activation(x), tangent * (0.5 + inner * (3 / 4 - inner * inner * (1 / 8)))


def forward(layers: list[Array], x: Array) -> Array:
    for weights, biases in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        x = apply_activation(x @ weights + biases)
    return x @ layers[-2] + layers[-1]


def split_mixture(outputs: Array, component_count: int) -> tuple[Array, Array, Array]:
    """Returns logits, means and log scales, with the batch axis last so that loops vectorise."""
    outputs = outputs.T
    moments = outputs[component_count:].reshape(component_count, 2, -1, outputs.shape[-1])
    means, raw = moments.swapaxes(0, 1)
    return outputs[:component_count], means, raw * jax.lax.rsqrt(1 + raw * raw / 49)


def list_members(ensemble: Workload) -> list[Tree]:
    """Returns each member's layers, and its latent for the first individual."""
    return [(get_layers(m["network"]), m["latents"][:, :1]) for m in ensemble["members"]]


def run_member(member: Tree, bounds: Array, x: Array) -> Array:
    """`x` has a column per batch element."""
    layers, latent = member
    latents = jnp.broadcast_to(latent, (len(latent), x.shape[1]))
    return forward(layers, jnp.concatenate([latents, jnp.clip(x, *bounds[..., None])]).T)


def compute_mixture_mean(outputs: Array, component_count: int) -> Array:
    logits, means, _ = split_mixture(outputs, component_count)
    return (jax.nn.softmax(logits, 0)[:, None] * means).sum(0)


def select_training_members(members: list[Tree]) -> list[Tree]:
    return members[: len(members) - len(members) // 4]


def stack_trees(trees: list[Tree]) -> Tree:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)


def make_jax_peers(
    run: Callable[[Tree], Array], tasks: list[Tree], units: int, threads: int
) -> PeerCalls:
    """Runs `tasks` by vmap or in a thread pool, since XLA barely parallelises small products."""
    stacked_tasks, mapped = stack_trees(tasks), jax.jit(jax.vmap(run))
    separate_tasks, single = jax.device_put(tasks), jax.jit(run)
    pool = ThreadPoolExecutor(threads)

    def run_in_pool() -> Array:
        return list(pool.map(lambda task: single(task).block_until_ready(), separate_tasks))

    return {
        "jax-vmap": (lambda: mapped(stacked_tasks).block_until_ready(), units),
        "jax-pool": (run_in_pool, units),
    }


def train(_shape: str, workload: Workload, threads: int) -> Comparison:
    ensemble, batch = workload["committee"], workload["batch"]
    members, example_count = ensemble["members"], len(workload["inputs"])
    individuals = np.arange(example_count) % members[0]["latents"].shape[1]
    data = jax.device_put((workload["inputs"], workload["targets"], individuals))
    held_out_count = example_count // len(members)

    def compute_loss(params: list[Array], x: Array, y: Array, individuals: Array) -> Array:
        outputs = forward(params[:-1], jnp.concatenate([params[-1].T[individuals], x], 1))
        logits, means, log_scales = split_mixture(outputs, ensemble["head"]["modes"])
        z = (y.T - means) * jnp.exp(-log_scales)
        joint = logits - (0.5 * z * z + log_scales).sum(1)
        return (jax.nn.logsumexp(logits, 0) - jax.nn.logsumexp(joint, 0)).mean()

    def update(state: Tree, rows: Array) -> tuple[Tree, None]:
        params, moments = state
        grads = jax.grad(compute_loss)(params, *(table[rows] for table in data))
        grads = [g + 10 / example_count * p for g, p in zip(grads, params, strict=True)]
        scale = jnp.minimum(1, 5 * jax.lax.rsqrt(sum(jnp.vdot(g, g) for g in grads)))
        return jax_adam(params, [scale * g for g in grads], moments), None

    def update_and_average(carry: Tree, rows: Array) -> tuple[Tree, None]:
        state, _ = jax.lax.scan(update, carry[0], rows)
        return (state, [a + 0.06 * (p - a) for a, p in zip(carry[1], state[0], strict=True)]), None

    def update_and_check(carry: Tree, rows: Array) -> tuple[Tree, Array]:
        carry, _ = jax.lax.scan(update_and_average, carry, rows)
        return carry, compute_loss(carry[1], *(table[:held_out_count] for table in data))

    def run(member: Tree) -> Array:
        params, rows = member
        return jax.lax.scan(update_and_check, ((params, jax_adam_state(params)), params), rows)[1]

    params = [*get_layers(members[0]["network"]), members[0]["latents"]]
    nested = (-1, UPDATES_PER_CHECK // UPDATES_PER_AVERAGE, UPDATES_PER_AVERAGE, batch)
    generator = np.random.default_rng(0)
    sample_rows = partial(generator.integers, held_out_count, example_count, dtype=np.int32)
    tasks = [(params, sample_rows(workload["updates"] * batch).reshape(nested)) for _ in members]
    gradient = jax.grad(compute_loss)(params, *(table[:batch] for table in data))
    jax_peers = make_jax_peers(run, tasks, len(members) * workload["updates"], threads)
    return Comparison(jax_peers, batch * flatten_all(gradient), 1e-3)


class Dynamics:
    """One step of a fitted ensemble, with a column per batch element."""

    def __init__(self, model: Workload) -> None:
        self.parts = model["dynamics"]
        self.ensemble = self.parts["committee"]
        self.units = np.array(model["encoder"]["change_units"], np.float32).reshape(-1, 1)
        scalers = np.array(model["encoder"]["embedding"]["state"], np.float32)
        self.mean, self.inverse_scale = scalers[:, :1], 1 / scalers[:, 1:]

    def normalize(self, state: Array) -> Array:
        return (state - self.mean) * self.inverse_scale

    def compute_outputs(self, member: Tree, model_inputs: Array) -> Array:
        return run_member(member, self.ensemble["input_bounds"], model_inputs)

    def advance(self, current: Array, model_inputs: Array, residual: Array) -> tuple[Array, Array]:
        """Returns the next features, and the inputs of the outcome networks."""
        linear = self.parts["linear"]
        delta = linear[:-1].T @ model_inputs + linear[-1:].T
        delta += self.parts["residual_units"][:, None] * residual
        features = jnp.clip(current + self.units * delta, *self.parts["bounds"][..., None])
        return features, jnp.concatenate([model_inputs, (features - current) / self.units])


def unroll(_shape: str, workload: Workload, threads: int) -> Comparison:
    """For one channel, with a level and an amplitude, and one 0/1 action."""
    dynamics, step_count, feature_count = Dynamics(workload["model"]), workload["steps"], 2
    config = workload["model"]["encoder"]["embedding"]["plan"]
    labels, mode_count = dynamics.parts["outcomes"]["flags"], dynamics.ensemble["head"]["modes"]
    networks = list(zip(list_members(dynamics.ensemble), list_members(labels), strict=True))
    networks = select_training_members(networks)
    batch_size = workload["rollout_count"] // len(networks)
    rates = 1 / np.array(config["averages"], np.float32)[:, None, None]
    debias_mask = np.array([[1], [1], [1], [0]], np.float32)
    schedule = np.zeros((step_count, 1, batch_size), np.float32)
    schedule[::7] = 1

    def sample_mixture(outputs: Array, uniform: Array, noise: Array) -> Array:
        logits, means, log_scales = split_mixture(outputs, mode_count)
        weights = jax.nn.softmax(logits, 0)
        mean, log_scale, cumulative_weight = means[0], log_scales[0], jnp.zeros(batch_size)
        for mode in range(1, mode_count):
            cumulative_weight += weights[mode - 1]
            mean = jnp.where(uniform > cumulative_weight, means[mode], mean)
            log_scale = jnp.where(uniform > cumulative_weight, log_scales[mode], log_scale)
        return mean + jnp.exp(log_scale) * noise

    def step(networks: Tree, embedding_state: Tree, step_inputs: Tree) -> tuple[Tree, Array]:
        delays, pulses, averages, pulse_age, inverse_count = embedding_state
        pulse, *noise = step_inputs
        latest, older = delays[:feature_count], delays[:-feature_count]
        parts = [latest, older - delays[feature_count:], pulses, averages.reshape(-1, batch_size)]
        state = dynamics.normalize(jnp.concatenate([*parts, jnp.log(pulse_age)]))
        x = jnp.concatenate([state, pulse])
        head = dynamics.compute_outputs(networks[0], x)
        residual = sample_mixture(head, *noise) if noise else compute_mixture_mean(head, mode_count)
        features, outcome_inputs = dynamics.advance(latest, x, residual)
        logits = run_member(networks[1], labels["input_bounds"], outcome_inputs)[:, 0]
        inverse_count = inverse_count / (1 + inverse_count)
        averaged = jnp.concatenate([features[:1], abs(features[:1]), features[1:], pulse])
        embedding_state = (
            jnp.concatenate([features, older]),
            jnp.concatenate([pulse, pulses[:-1]]),
            averages + jnp.maximum(rates, debias_mask * inverse_count) * (averaged - averages),
            jnp.where(pulse > 0, 1, jnp.minimum(pulse_age + 1, 500)),
            inverse_count,
        )
        return embedding_state, -pulse[0] - 20 * jax.nn.sigmoid(logits)

    ends = np.cumsum([config["delays"] * feature_count, config["drive_delays"], 4 * len(rates), 1])
    delays, pulses, averages, *counters = np.split(workload["start"].repeat(batch_size, 1), ends)
    start = delays, pulses, averages.reshape(len(rates), 4, batch_size), *counters

    def run(member: Tree) -> Array:
        networks, key = member
        # One draw for the whole rollout is much faster than one per step.
        uniform = jax.random.uniform(key, (step_count, batch_size))
        noise_shape = step_count, feature_count, batch_size
        noise = jax.random.normal(jax.random.fold_in(key, 1), noise_shape)
        return jax.lax.scan(partial(step, networks), start, (schedule, uniform, noise))[1]

    tasks = [(pair, jax.random.key(i)) for i, pair in enumerate(networks)]
    rewards = jax.lax.scan(partial(step, networks[0]), start, (schedule,))[1]
    jax_peers = make_jax_peers(run, tasks, step_count * workload["rollout_count"], threads)
    return Comparison(jax_peers, rewards[-1, 0], 1e-3)


def plan(_shape: str, workload: Workload, threads: int) -> Comparison:
    """For a state that is the present features, one discrete action and a logged reward."""
    policy, states = workload["policy"], workload["embedding_states"][:-1]
    dynamics, settings, value = Dynamics(policy["model"]), policy["settings"], policy["value"]
    outcomes = dynamics.parts["outcomes"]
    members = list_members(dynamics.ensemble)
    pairs = list(zip(members, list_members(outcomes["reward"]), strict=True))
    member_count = len(select_training_members(pairs))
    networks = stack_trees(pairs[:member_count])
    critic = get_layers(value["network"]), members[0][1]
    channel_count, beam_width = len(dynamics.units), settings["width"]
    action_count = len(states) - channel_count
    unbounded = np.array([[-np.inf] * channel_count, [np.inf] * channel_count], np.float32)

    def step(networks: Tree, current: Array) -> tuple[Array, Array, Array]:
        one_hot = np.tile(np.eye(action_count, dtype=np.float32), current.shape[1])
        current = current.repeat(action_count, 1)
        x = jnp.concatenate([dynamics.normalize(current), one_hot])
        residual = split_mixture(dynamics.compute_outputs(networks[0], x), 1)[1][0]
        features, outcome_inputs = dynamics.advance(current, x, residual)
        head = run_member(networks[1], outcomes["reward"]["input_bounds"], outcome_inputs)
        raw = run_member(critic, unbounded, dynamics.normalize(features))[:, 0]
        mean, scale = outcomes["reward_scaler"]
        reward = mean + scale * compute_mixture_mean(head, 2)[0]
        return features, reward, value["unit"] * (raw + raw * abs(raw) / 4)

    def plan_action(state: Array) -> Array:
        features = jnp.broadcast_to(state[:channel_count, None], (member_count, channel_count, 1))
        totals, first_actions = jnp.zeros((member_count, 1)), jnp.arange(action_count)
        for depth in range(settings["depth"]):
            features, rewards, values = jax.vmap(step)(networks, features)
            totals = totals.repeat(action_count, 1) + value["discount"] ** depth * rewards
            returns = totals + value["discount"] ** (depth + 1) * values
            scores = returns.mean(0) - settings["caution"] * returns.std(0)
            best = jax.lax.top_k(scores, min(beam_width, len(scores)))[1]
            features, totals = features[..., best], totals[:, best]
            first_actions = first_actions[best].repeat(action_count)
        return first_actions[0]

    # A controller makes one decision at a time, so decisions must not be batched.
    jax_peers = make_jax_peers(plan_action, list(states.T), states.shape[1], threads)
    del jax_peers["jax-vmap"]
    return Comparison(jax_peers, jax_peers["jax-pool"][0](), 0)
