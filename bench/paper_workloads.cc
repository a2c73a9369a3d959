// The inner loops of the two papers' methods, at the sizes of peers.py.
#include "dynamics/bnn/bnn_training.h"
#include "dynamics/gp/gp_training.h"
#include "features/delay_gram.h"
#include "features/neighbor_index.h"
#include "nn/posterior_mean.h"
#include "policy/ddqn/double_q.h"
#include "systems.h"
#include "workload.h"

namespace kybern {
namespace {

using testing::NormalMatrix;
using Widths = std::vector<Index>;

Transitions SineTransitions(Index count, Index inputs, Index outputs, Random& random) {
  Transitions transitions{inputs,
                          0,
                          outputs,
                          0,
                          NormalMatrix(count, inputs + outputs + 2, random),
                          std::vector<Transitions::Origin>(count)};
  for (Index i = 0; i < count; ++i) {
    float* row = transitions.table[i];
    for (Index f = 0; f < outputs; ++f) row[inputs + f] = std::sin(row[f]) + 0.1F * row[inputs + f];
  }
  return transitions;
}

WeightPosterior ReluPosterior(const Widths& widths, Random& random) {
  const Network means = InitializeNetwork({widths, Activation::kRelu}, random, 1);
  WeightPosterior posterior{means.shape, means.parameters};
  posterior.parameters.resize(2 * means.parameters.size(), -4.5F);
  posterior.parameters.resize(2 * means.parameters.size() + widths.back(), 0);
  return posterior;
}

void Bnn(benchmark::State& state, const Widths& widths, Index draws, Index batch) {
  constexpr Index kExampleCount = 10'000;
  Random random(1);
  const Transitions transitions =
      SineTransitions(kExampleCount, widths.front(), widths.back(), random);
  WeightPosterior posterior = ReluPosterior(widths, random);
  const Index weights = posterior.weight_count();
  const BnnTraining training{0.5F, draws, batch, 50, 2.5e-4F, 2.5e-4F};
  Latents none{Matrix(0, 1)};
  TimeWorkload(state, "updates/s", [&] {
    TrainBnn(transitions, WeightPrior::MakeStandardNormal(weights), training, random, {}, "",
             posterior, none);
    return training.updates;
  });
  CountTrainingFlops(state, posterior.shape, draws * batch);
  const Matrix inputs = NormalMatrix(widths.front(), batch, random);
  const Matrix targets = NormalMatrix(widths.back(), batch, random);
  std::fill(posterior.parameters.begin() + 2 * weights, posterior.parameters.end(), 0);
  Matrix normals(draws, weights);
  for (Index k = 0; k < draws; ++k) FillNormal(k * AlphaEnergy::kKeyStride, normals.Row(k));
  AlphaEnergy energy(posterior, WeightPrior::MakeStandardNormal(weights),
                     {0.5F, draws, batch, kExampleCount});
  ExportReferenceData({{"widths", widths},
                       {"parameters", posterior.parameters},
                       {"normals", normals},
                       {"inputs", inputs},
                       {"targets", targets},
                       {"result", energy.Evaluate(posterior, inputs, targets, 0)}});
}

// With prioritised replay and Pop-Art, which the peers leave out.
void Dqn(benchmark::State& state, const Widths& hidden, Index batch) {
  constexpr Index kStepCount = 2500;
  constexpr Index kUpdates = 50;
  Random random(1);
  DoubleQ learner(
      {testing::MakeDiscreteAction({0, 1, 2, 3})}, 6, 1,
      {.hidden = hidden, .return_steps = 1, .batch_size = batch, .learning_rate = 2.5e-4F}, random);
  const Matrix states = NormalMatrix(6, kStepCount + 1, random);
  Matrix actions(1, kStepCount);
  for (Index i = 0; i < kStepCount; ++i) {
    actions[0][i] = random.DrawIndex(4);
    learner.AddTransition(
        0, {states.Cols(i, 1), actions.Cols(i, 1), static_cast<float>(random.DrawNormal()), 0,
            states.Cols(i + 1, 1), false});
  }
  TimeWorkload(state, "updates/s", [&] {
    for (Index i = 0; i < kUpdates; ++i) learner.Update(0);
    return kUpdates;
  });
  const Network network = learner.Snapshot()->network();
  CountTrainingFlops(state, network.shape, batch);
  CountProductFlops(state, network.shape, 2 * batch);
  MlpWorkspace pass(network.shape, batch, MlpWorkspace::Use::kTrain);
  const ConstView scores = pass.Forward(network.parameters.data(), states.Cols(0, batch));
  Copy(scores, pass.output_gradient());
  Floats gradient(network.parameters.size());
  pass.Backward(network.parameters.data(), gradient.data());
  ExportReferenceData(
      {{"network", network}, {"inputs", Matrix(states.Cols(0, batch))}, {"result", gradient}});
}

// Through a Bayesian network: with a fixed draw for each `rollouts_per_draw` rollouts, or, if that
// is zero, one rollout of means over fresh draws.
void Rollout(benchmark::State& state, Index draws, Index rollouts_per_draw) {
  constexpr Index kStepCount = 200;
  constexpr Index kStateSize = 6;
  Random random(1);
  const WeightPosterior posterior = ReluPosterior({15, 32, 32, kStateSize}, random);
  const Index batch_size = std::max<Index>(1, draws * rollouts_per_draw);
  MlpEnsemble mlp_ensemble{{}, {}, Matrix(2, 15, 100)};
  Fill(mlp_ensemble.input_bounds.Rows(0, 1), -100);
  for (Index k = 0; k < draws; ++k)
    mlp_ensemble.members.push_back({posterior.Draw(random), {0, 1}});
  const Matrix start = NormalMatrix(kStateSize, batch_size, random);
  const Matrix controls = NormalMatrix(kStepCount * (15 - kStateSize), batch_size, random);
  Matrix reached = start;
  // As in CEM, each task has rollouts of its own.
  const Index tasks = rollouts_per_draw > 0 ? 4 : 1;
  const Index share = batch_size / tasks;
  TimeWorkload(state, "steps/s", [&] {
    ParallelFor(tasks, [&](Index task) {
      std::vector<ModelSample> model_samples(share);
      for (Index i = 0; i < share; ++i)
        model_samples[i].member = (task * share + i) * draws / batch_size;
      MlpEnsembleEvaluator run(mlp_ensemble, model_samples);
      PosteriorMean mean(posterior, draws);
      Matrix inputs(15, share);
      Matrix change(kStateSize, 1);
      Copy(start.Cols(task * share, share), inputs);
      const auto advance = [&](ConstView changes, Index first) {
        for (Index row = 0; row < kStateSize; ++row) {
          for (Index i = 0; i < changes.cols; ++i)
            inputs[row][first + i] += 0.01F * changes[row][i];
        }
      };
      for (Index step = 0; step < kStepCount; ++step) {
        Copy(controls.Rows(step * 9, 9).Cols(task * share, share), inputs.Rows(kStateSize, 9));
        if (rollouts_per_draw > 0) {
          run.Forward(inputs, advance);
        } else {
          mean.Forward(inputs, random, change);
          advance(change, 0);
        }
      }
      Copy(inputs.Rows(0, kStateSize), reached.Cols(task * share, share));
    });
    return kStepCount * batch_size;
  });
  CountProductFlops(state, posterior.shape, rollouts_per_draw > 0 ? 1 : 2 * draws);
  ExportReferenceData({{"parameters", posterior.parameters},
                       {"committee", mlp_ensemble},
                       {"start", start},
                       {"controls", controls},
                       {"result", reached}});
}

// The recipe of peers.py.
Floats NoisyLorenz(Index count, Random& random) {
  Floats signal(count);
  std::array<double, 3> at = {1, 1, 25};
  for (float& value : signal) {
    const auto [x, y, z] = at;
    at = {x + 0.1 * (y - x), y + 0.01 * (x * (28 - z) - y), z + 0.01 * (x * y - 8.0 / 3 * z)};
    value = at[0] / 8 + 0.02 * random.DrawNormal();
  }
  return signal;
}

void Spectral(benchmark::State& state, Index samples) {
  constexpr Index kWindows = 100;
  Random random(1);
  const Floats signal = NoisyLorenz(samples, random);
  std::vector<std::vector<double>> values(kWindows);
  TimeWorkload(state, "windows/s", [&] {
    const DelayGram gram({signal}, (kTaps - 1) * kWindows);
    ParallelFor(kWindows, [&](Index i) { values[i] = gram.SingularValues((kTaps - 1) * (i + 1)); });
    return kWindows;
  });
  ExportReferenceData({{"signal", signal}, {"result", values}});
}

// The walk of knn_walk.cpp.
void Knn(benchmark::State& state, Index count) {
  constexpr Index kAxes = 5;
  constexpr Index kLag = 8;
  constexpr Index kStepCount = 1500;
  constexpr Index kWalks = 40;
  Random random(1);
  const Floats signal = NoisyLorenz(count + kAxes * kLag, random);
  Matrix points(count, kAxes);
  for (Index i = 0; i < count; ++i) {
    for (Index axis = 0; axis < kAxes; ++axis) points[i][axis] = signal[i + axis * kLag];
  }
  const SequentialNeighborIndex index(points);
  const Matrix noise = NormalMatrix(kWalks, kStepCount * kAxes, random);
  Matrix queries(kStepCount, kAxes);
  Floats distances(kStepCount);
  TimeWorkload(state, "steps/s", [&] {
    for (Index walk = 0; walk < kWalks; ++walk) {
      Index point = random.DrawIndex(count);
      Copy(points.Rows(point, 1), queries);
      for (Index step = 0; step + 1 < kStepCount; ++step) {
        const PointMatch match = index.Nearest(queries[step], point);
        point = match.point;
        distances[step] = match.squared_distance;
        for (Index axis = 0; axis < kAxes; ++axis) {
          const float* moved = &signal[point + axis * kLag];
          queries[step + 1][axis] =
              queries[step][axis] + moved[1] - moved[0] + 0.002F * noise[walk][step * kAxes + axis];
        }
      }
    }
    return kWalks * (kStepCount - 1);
  });
  ExportReferenceData({{"points", points}, {"queries", queries}, {"result", distances}});
}

void Gp(benchmark::State& state, Index count) {
  constexpr Index kInputs = 11;
  constexpr Index kOutputs = 2;
  Random random(1);
  const Transitions transitions = SineTransitions(count, kInputs, kOutputs, random);
  std::vector<GpTerm> terms;
  TimeWorkload(state, "fits/s", [&] {
    Latents none{Matrix(0, 1)};
    terms = TrainGp(transitions, transitions.feature_deltas(), {}, Random(2), {}, "", none);
    return 1;
  });
  const GpTerm& term = terms.front();
  Eigen::MatrixXd points(kInputs, count);
  Eigen::VectorXd targets(count);
  for (Index i = 0; i < count; ++i) {
    std::copy_n(transitions.table[i], kInputs, &points(0, i));
    targets[i] = transitions.feature_deltas()[i][0];
  }
  const auto listed = [](const Eigen::MatrixXd& values) {
    return std::vector(values.data(), values.data() + values.size());
  };
  const SparseGp posterior(term.kernel, term.pseudo_inputs, points, targets);
  ExportReferenceData(
      {{"inputs", Matrix(transitions.model_inputs())},
       {"targets", Matrix(transitions.feature_deltas())},
       {"logs", listed(term.kernel.logs)},
       {"pseudo_inputs", listed(term.pseudo_inputs)},
       {"result", listed(term.kernel.ComputeCovariance(points.leftCols(100), term.pseudo_inputs) *
                         posterior.weights())}});
}

KYBERN_WORKLOAD(Bnn, nav, Widths{11, 25, 25, 25, 2}, 50, 32);
KYBERN_WORKLOAD(Bnn, hiv, Widths{15, 32, 32, 6}, 50, 100);
KYBERN_WORKLOAD(Bnn, wide, Widths{24, 128, 128, 8}, 20, 256);
KYBERN_WORKLOAD(Dqn, 256x512, Widths{256, 512}, 50);
KYBERN_WORKLOAD(Dqn, 64x64, Widths{64, 64}, 64);
KYBERN_WORKLOAD(Rollout, mean50, 50, 0);
KYBERN_WORKLOAD(Rollout, particles1000, 20, 50);
KYBERN_WORKLOAD(Spectral, 100x1e6, 1'000'000);
KYBERN_WORKLOAD(Knn, 25k, 25'000);
KYBERN_WORKLOAD(Knn, 1m, 1'000'000);
KYBERN_WORKLOAD(Gp, 2000, 2000);
KYBERN_WORKLOAD(Gp, 20000, 20'000);

}  // namespace
}  // namespace kybern
