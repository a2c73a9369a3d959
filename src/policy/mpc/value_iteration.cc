#include "policy/mpc/value_iteration.h"

#include <numeric>

#include "core/parallel.h"
#include "core/progress.h"
#include "dynamics/model_environment.h"
#include "nn/adam.h"

namespace kybern {
namespace {

constexpr Index kWorkerCount = 6;
constexpr Index kRolloutsPerWorker = 16;
constexpr Index kStepsPerIteration = 32;
constexpr Index kExamplesPerWorker = kRolloutsPerWorker * kStepsPerIteration;
constexpr Index kValueBatchSize = 128;
constexpr Index kUpdatesPerIteration = 48;
constexpr Index kTuningUpdateCount = 16;
constexpr float kTuningRate = 1e-3F;
// The tuning buffer spans this many iterations, so that no single member's errors dominate.
constexpr Index kTuningBufferIterationCount = 6;
constexpr double kPopulationIterationCount = 300;
// A single individual's planner relies on these values, and with fewer iterations some are
// overestimated in states outside the data.
constexpr double kIndividualIterationCount = 900;
constexpr double kEpsilon = 0.1;
constexpr float kTraceDecay = 0.85F;

// The value rescaling of Pohlen et al. 2018, since values can span orders of magnitude.
float CompressValue(float x) { return std::copysign(2 * (std::sqrt(1 + std::abs(x)) - 1), x); }
float DecompressValue(float y) { return y + y * std::abs(y) / 4; }

}  // namespace

// A batch of rollouts in one ensemble member. Each step evaluates every action in `action_grid`,
// and continues from the epsilon-greedy one.
class RolloutWorker {
 public:
  RolloutWorker(const FittedModel& model, const ActionGrid& action_grid, const Task& task,
                Index member, Random random)
      : model_(model),
        action_grid_(action_grid),
        task_(task),
        member_(member),
        random_(random),
        actions_(std::ssize(model.schema().actions), kRolloutsPerWorker * action_grid.size()),
        last_actions_(actions_.rows(), kRolloutsPerWorker),
        sources_(actions_.cols()) {
    ResampleModels();
  }

  // Samples new latents and initial states.
  void ResampleModels() {
    std::vector<ModelSample> model_samples;
    for (ModelSample model_sample : model_.DrawRandomizedModelSamples(
             kRolloutsPerWorker, random_.DrawIndex(1 << 20), Random(random_.DrawBits()))) {
      model_sample.member = member_;
      model_samples.insert(model_samples.end(), action_grid_.size(), model_sample);
    }
    context_latents_ = GetContextLatents(model_, model_samples);
    environment_.emplace(model_, model_samples, task_, Random(random_.DrawBits()), false);
    for (Index rollout = 0; rollout < kRolloutsPerWorker; ++rollout)
      Restart(rollout, rollout * action_grid_.size());
    environment_->GatherRollouts(sources_);
  }

  // Like ResampleModels, but in `member`, and every second rollout starts at `embedding_state`.
  void ResampleModelsAt(Index member, ConstView embedding_state) {
    member_ = member;
    ResampleModels();
    for (Index rollout = 0; rollout < kRolloutsPerWorker; rollout += 2)
      environment_->Resume(rollout * action_grid_.size(), embedding_state);
    environment_->GatherRollouts(sources_);
  }

  Index input_size() const {
    return context_latents_.rows() + environment_->step_result().observations.rows();
  }

  // Fills one row of `examples` per step and rollout: the value function's inputs, then the
  // lambda-return. Returns the mean absolute reward.
  double CollectExamples(const ValueFunction& value, View examples) {
    ValueEvaluator values(value, context_latents_);
    const StepResult& step_result = environment_->step_result();
    const Index target = examples.cols - 1;
    // Per example, the trace coefficient that weights the next step's TD error.
    std::vector<float> traces(kExamplesPerWorker);
    std::vector<float> expected(kExamplesPerWorker);
    double reward_magnitude = 0;
    for (Index step = 0; step < kStepsPerIteration; ++step) {
      for (Index rollout = 0; rollout < kRolloutsPerWorker; ++rollout)
        PrepareStep(rollout, examples[step * kRolloutsPerWorker + rollout]);
      environment_->Step(actions_);
      const auto next = values.Evaluate(step_result.observations);
      const auto q_value = [&](Index batch_index) {
        return step_result.rewards[batch_index] +
               value.discount * (1 - step_result.terminals[batch_index]) * next[batch_index];
      };
      for (Index rollout = 0; rollout < kRolloutsPerWorker; ++rollout) {
        const Index first = rollout * action_grid_.size();
        Index best = first;
        for (Index batch_index = first + 1; batch_index < first + action_grid_.size();
             ++batch_index) {
          if (q_value(batch_index) > q_value(best)) best = batch_index;
        }
        const Index row = step * kRolloutsPerWorker + rollout;
        examples[row][target] = q_value(best);
        expected[row] = next[best];
        reward_magnitude += std::abs(step_result.rewards[best]) / kExamplesPerWorker;
        const Index taken = random_.DrawUniform() < kEpsilon
                                ? first + random_.DrawIndex(action_grid_.size())
                                : best;
        if (step_result.terminals[taken] > 0.5F) {
          Restart(rollout, first);
          continue;
        }
        if (taken == best)
          traces[row] = kTraceDecay * value.discount * (1 - step_result.terminals[best]);
        std::fill_n(&sources_[first], action_grid_.size(), taken);
        Copy(actions_.Cols(taken, 1), last_actions_.Cols(rollout, 1));
      }
      environment_->GatherRollouts(sources_);
    }
    for (Index row = kExamplesPerWorker - kRolloutsPerWorker - 1; row >= 0; --row) {
      examples[row][target] +=
          traces[row] * (examples[row + kRolloutsPerWorker][target] - expected[row]);
    }
    return reward_magnitude;
  }

 private:
  void Restart(Index rollout, Index batch_index) {
    const Matrix& logged_states = model_.initial_states.logged_states;
    environment_->Reset(batch_index);
    // Only initial states have logged inputs to replay.
    if (model_.schema().inputs.empty() && random_.DrawUniform() < 0.8)
      environment_->Resume(batch_index,
                           logged_states.Cols(random_.DrawIndex(logged_states.cols()), 1));
    std::fill_n(&sources_[batch_index], action_grid_.size(), batch_index);
    Fill(last_actions_.Cols(rollout, 1), kMissing);
  }

  void PrepareStep(Index rollout, float* example) {
    const Index first = rollout * action_grid_.size();
    const ConstView state = environment_->step_result().observations.Cols(first, 1);
    Copy(context_latents_.Cols(first, 1), {example, context_latents_.rows(), 1, 1});
    Copy(state, {example + context_latents_.rows(), state.rows, 1, 1});
    const auto shift = static_cast<float>(random_.DrawUniform(-0.5, 0.5));
    for (Index grid_index = 0; grid_index < action_grid_.size(); ++grid_index) {
      action_grid_.Write(grid_index, shift, last_actions_.Cols(rollout, 1),
                         actions_.Cols(first + grid_index, 1));
    }
  }

  const FittedModel& model_;
  const ActionGrid& action_grid_;
  const Task& task_;
  Index member_;
  Random random_;
  Matrix actions_;
  Matrix last_actions_;
  std::vector<Index> sources_;
  Matrix context_latents_;
  std::optional<ModelEnvironment> environment_;
};

// Least squares on the compressed returns in the last column of `examples`.
class ValueFitter {
 public:
  ValueFitter(ValueFunction& value, Random random)
      : value_(value),
        random_(random),
        workspace_(value.network.shape, kValueBatchSize, MlpWorkspace::Use::kTrain),
        adam_(value.network.shape.parameter_count(), {.max_norm = 10}),
        batch_(value.network.shape.input_count() + 1, kValueBatchSize),
        gradient_(value.network.parameters.size()) {}

  void Fit(ConstView examples, float rate, Index updates) {
    adam_.set_rate(rate);
    std::vector<Index> rows(kValueBatchSize);
    const Index target = examples.cols - 1;
    for (Index update = 0; update < updates; ++update) {
      for (Index& row : rows) row = random_.DrawIndex(examples.rows);
      GatherColumns(examples, rows, batch_);
      const float* outputs =
          workspace_.Forward(value_.network.parameters.data(), batch_.Rows(0, target))[0];
      float* errors = workspace_.output_gradient()[0];
      for (Index i = 0; i < kValueBatchSize; ++i)
        errors[i] = outputs[i] - CompressValue(batch_[target][i] / value_.unit);
      workspace_.Backward(value_.network.parameters.data(), gradient_.data());
      if (!adam_.Step(gradient_, 1.0F / kValueBatchSize, value_.network.parameters)) {
        throw std::runtime_error(
            "Learning diverged: the values are not finite. Nothing was saved.");
      }
    }
  }

 private:
  ValueFunction& value_;
  Random random_;
  MlpWorkspace workspace_;
  Adam adam_;
  Matrix batch_;
  Floats gradient_;
};

Matrix GetContextLatents(const FittedModel& model, const std::vector<ModelSample>& model_samples) {
  const ConstView latents = model.dynamics->GetContextLatents();
  if (latents.rows == 0 || model.individuals.size() == 1) return {0, std::ssize(model_samples)};
  Matrix context_latents(latents.rows, std::ssize(model_samples));
  for (Index batch_index = 0; batch_index < context_latents.cols(); ++batch_index)
    WriteLatent(latents, model_samples[batch_index], context_latents.Cols(batch_index, 1));
  return context_latents;
}

ValueEvaluator::ValueEvaluator(const ValueFunction& value, ConstView context_latents)
    : value_(value),
      inputs_(value.network.shape.input_count(), context_latents.cols),
      workspace_(value.network.shape, context_latents.cols, MlpWorkspace::Use::kPredict),
      values_(context_latents.cols) {
  Copy(context_latents, inputs_);
}

std::span<const float> ValueEvaluator::Evaluate(ConstView states) {
  Copy(states, inputs_.Rows(inputs_.rows() - states.rows, states.rows));
  std::ranges::transform(
      workspace_.Forward(value_.network.parameters.data(), inputs_).Row(0), values_.begin(),
      [unit = value_.unit](float output) { return unit * DecompressValue(output); });
  return values_;
}

struct ValueTuner::Parts {
  ValueFunction& value;
  RolloutWorker worker;
  ValueFitter fitter;
  Matrix examples;
  Index iteration_count = 0;
};

ValueTuner::ValueTuner(const FittedModel& model, const ActionGrid& action_grid, const Task& task,
                       ValueFunction& value)
    : parts_(new Parts{value, RolloutWorker(model, action_grid, task, 0, Random(1)),
                       ValueFitter(value, Random(2)),
                       Matrix(kTuningBufferIterationCount * kExamplesPerWorker,
                              value.network.shape.input_count() + 1)}) {}

ValueTuner::~ValueTuner() = default;

void ValueTuner::RunIteration(Index member, ConstView embedding_state) {
  Parts& p = *parts_;
  p.worker.ResampleModelsAt(member, embedding_state);
  p.worker.CollectExamples(
      p.value,
      p.examples.Rows(p.iteration_count++ % kTuningBufferIterationCount * kExamplesPerWorker,
                      kExamplesPerWorker));
  if (p.iteration_count >= kTuningBufferIterationCount)
    p.fitter.Fit(p.examples, kTuningRate, kTuningUpdateCount);
}

ValueFunction LearnValue(const FittedModel& model, const Limits& limits, const Task& task,
                         double effort, const Random& random, const Context& context,
                         Json& report) {
  const ActionGrid action_grid(model.schema(), limits);
  std::vector<std::unique_ptr<RolloutWorker>> workers;
  for (Index c = 0; c < kWorkerCount; ++c)
    workers.push_back(std::make_unique<RolloutWorker>(
        model, action_grid, task, c % model.training_member_count(), random.Fork(c)));
  Random initial = random.Fork("network");
  const Index inputs = workers.front()->input_size();
  ValueFunction value{InitializeNetwork(MakeMlpArchitecture(inputs, {64, 64}, 1), initial, 0), 1,
                      std::clamp(1 - 2.0F / model.initial_states.horizon, 0.9F, 0.99F)};
  ValueFitter fitter(value, random.Fork("batches"));
  Matrix examples(kWorkerCount * kExamplesPerWorker, inputs + 1);
  std::vector<double> reward_magnitudes(kWorkerCount);
  std::vector<double> curve;
  const double base_iteration_count =
      model.individuals.size() == 1 ? kIndividualIterationCount : kPopulationIterationCount;
  const Index iteration_count = std::max<Index>(2, std::lround(base_iteration_count * effort));
  Progress progress(context, "Learning the value of states", iteration_count);
  for (Index iteration = 0; iteration < iteration_count; ++iteration) {
    ParallelFor(kWorkerCount, [&](Index c) {
      // Rollouts last about half an episode, so that they reach the greedy policy's state
      // distribution.
      if ((iteration + c) %
              std::max<Index>(2, std::min(model.initial_states.horizon, kMaxEpisodicSteps) /
                                     (2 * kStepsPerIteration)) ==
          0)
        workers[c]->ResampleModels();
      reward_magnitudes[c] = workers[c]->CollectExamples(
          value, examples.Rows(c * kExamplesPerWorker, kExamplesPerWorker));
    });
    if (iteration == 0) {
      const double size =
          std::accumulate(reward_magnitudes.begin(), reward_magnitudes.end(), 0.0) / kWorkerCount;
      value.unit = size > 0 ? 0.3 * size / (1 - value.discount) : 1;
    }
    fitter.Fit(examples, std::lerp(2e-3F, 1e-4F, static_cast<float>(iteration) / iteration_count),
               kUpdatesPerIteration);
    Moments returns;
    for (Index row = 0; row < examples.rows(); ++row) returns.Add(examples[row][inputs]);
    curve.push_back(returns.mean());
    progress.Advance();
  }
  report["discount"] = value.discount;
  report["plot"] = {{"mean_return", curve}};
  return value;
}

}  // namespace kybern
