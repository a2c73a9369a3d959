"""The peers of paper_workloads.cc. Call `peers.configure` before importing this."""

import math

import numpy as np
import peers
from comparison import Array, Comparison, PeerCalls, Workload, flatten_all, get_layers, split_layers
from peers import Foreign


def select_peers(workload: str, shape: str, threads: int) -> PeerCalls:
    """Returns the peers that peers.py defines for `workload` and `shape`."""
    selected: PeerCalls = {}
    for peer, cases in peers.PEERS[workload].items():
        if peer == "torch":
            import torch

            torch.set_num_threads(threads)
            torch.set_flush_denormal(True)
        for name, _, count, run in cases():
            if name == shape:
                selected[peer] = run, count
    return selected


def bnn(shape: str, data: Workload, threads: int) -> Comparison:
    import jax

    normals, targets = data["normals"], data["targets"].T
    means, logs = data["parameters"][: 2 * normals.shape[1]].reshape(2, -1)
    weights = means + np.exp(logs) * normals
    residual = peers.jax_mlp(split_layers(data["widths"], weights), data["inputs"].T) - targets
    ratios = 0.5 * (weights**2 - normals**2).sum(1)
    energy = peers.compute_energy(jax.nn, 2 * logs.sum(), ratios, np.zeros(1), residual)
    constant = math.log(len(normals)) / peers.ALPHA + targets.shape[1] * math.log(2 * math.pi) / 2
    expected = energy + peers.DATA_SIZE * constant
    return Comparison(select_peers("bnn", shape, threads), expected, 1e-4)


def dqn(shape: str, data: Workload, threads: int) -> Comparison:
    import jax

    def compute_loss(layers: list[Array]) -> Array:
        return 0.5 * (peers.jax_mlp(layers, data["inputs"].T) ** 2).sum()

    batch = data["inputs"].shape[1]
    dqn_peers = select_peers("dqn", shape, threads)
    assert peers.DQN[shape] == (tuple(data["network"]["widths"]), batch)
    gradient = jax.grad(compute_loss)(get_layers(data["network"]))
    return Comparison(dqn_peers, flatten_all(gradient), 1e-4)


def rollout(shape: str, data: Workload, threads: int) -> Comparison:
    sample_count, _, resample = peers.ROLLOUT[shape]
    members = data["committee"]["members"]
    weights = np.stack([member["network"]["parameters"] for member in members])
    means, logs = data["parameters"][: 2 * weights.shape[1]].reshape(2, -1)
    state = data["start"].T
    for control in data["controls"].reshape(peers.HORIZON, -1, len(state)):
        inputs = np.concatenate([state, control.T], 1)
        if resample:
            weights = means + np.exp(logs) * np.random.default_rng().normal(size=weights.shape)
        layers = split_layers(list(peers.MODEL), weights)
        delta = peers.jax_mlp(layers, inputs if resample else inputs.reshape(sample_count, -1, 15))
        state = state + 0.01 * (delta.mean(0) if resample else delta.reshape(state.shape))
    # With resampled weights, the results agree only in distribution.
    return Comparison(select_peers("rollout", shape, threads), state.T, 1e-2 if resample else 1e-4)


def spectral(shape: str, data: Workload, threads: int) -> Comparison:
    expected = peers.scan_fft(data["signal"])
    return Comparison(select_peers("spectral", shape, threads), expected, 1e-6)


def knn(_shape: str, data: Workload, _threads: int) -> Comparison:
    """run.py times nanoflann, which is a separate program."""
    from scipy.spatial import cKDTree

    distances = cKDTree(data["points"]).query(data["queries"][:-1])[0] ** 2
    return Comparison({}, np.append(distances, 0), 1e-5)


def gp(_shape: str, data: Workload, threads: int) -> Comparison:
    """kybern's method: kernels by the exact likelihood of subsets, then the FITC posterior."""
    import gpytorch
    import torch
    from linear_operator import operators

    update_count, subset_size, candidate_count, point_count = 200, 128, 3000, 200
    torch.set_num_threads(threads)
    torch.set_default_dtype(torch.float64)
    inputs, targets = torch.tensor(data["inputs"]).double(), torch.tensor(data["targets"]).T
    targets, outputs = targets.double(), torch.Size([len(targets)])

    def make_rbf_kernel(batch: torch.Size) -> Foreign:
        scales = gpytorch.kernels.RBFKernel(ard_num_dims=inputs.shape[1], batch_shape=batch)
        return gpytorch.kernels.ScaleKernel(scales, batch_shape=batch)

    @torch.no_grad()
    def solve_fitc(kernel: Foreign, noise: Array, points: Array, y: Array) -> Array:
        prior = kernel(points).add_jitter(1e-9 * kernel.outputscale.item()).cholesky().to_dense()
        cross = kernel(points, inputs).to_dense()
        whitened = torch.linalg.solve_triangular(prior, cross, upper=False)
        scale = ((kernel.outputscale - whitened.square().sum(0)).clamp(min=0) + noise).rsqrt()
        whitened *= scale
        precision = operators.DenseLinearOperator(whitened @ whitened.T).add_jitter(1)
        solved = precision.solve(whitened @ (y * scale)[:, None])
        return torch.linalg.solve_triangular(prior.T, solved, upper=True)[:, 0]

    def make_output_kernel(scale: Array, lengths: Array) -> Foreign:
        kernel = make_rbf_kernel(torch.Size())
        kernel.outputscale, kernel.base_kernel.lengthscale = scale, lengths
        return kernel

    def fit_gp() -> Array:
        kernel = make_rbf_kernel(outputs)
        kernel.base_kernel.lengthscale = math.e
        likelihood = gpytorch.likelihoods.GaussianLikelihood(batch_shape=outputs)
        adam = torch.optim.Adam([*kernel.parameters(), *likelihood.parameters()], 0.06, fused=True)
        for _ in range(update_count):
            rows = torch.randint(len(inputs), (subset_size,))
            prior = gpytorch.distributions.MultivariateNormal(
                torch.zeros(*outputs, subset_size), kernel(inputs[rows])
            )
            adam.zero_grad()
            (-likelihood(prior).log_prob(targets[:, rows]).sum()).backward()
            adam.step()
        for i, y in enumerate(targets):
            trained = make_output_kernel(
                kernel.outputscale[i].detach(), kernel.base_kernel.lengthscale[i].detach()
            )
            with torch.no_grad():
                covariance = trained(inputs[:candidate_count])
                order = covariance.pivoted_cholesky(point_count, 1e-12, return_pivots=True)[1]
            fitted = solve_fitc(trained, likelihood.noise[i], inputs[order[:point_count]], y)
        return fitted

    logs = torch.tensor(data["logs"])
    kernel = make_output_kernel((2 * logs[0]).exp(), (-logs[2:]).exp())
    points = torch.tensor(data["pseudo_inputs"]).reshape(-1, inputs.shape[1])
    fitted = solve_fitc(kernel, (2 * logs[1]).exp(), points, targets[0])
    expected = (kernel(inputs[:100], points) @ fitted).detach().numpy()
    return Comparison({"gpytorch": (fit_gp, 1)}, expected, 1e-3)
