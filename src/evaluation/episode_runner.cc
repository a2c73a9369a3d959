#include "evaluation/episode_runner.h"

#include "control/control_loop.h"
#include "core/error.h"
#include "core/parallel.h"
#include "core/progress.h"
#include "core/text.h"
#include "data/units.h"

namespace kybern {
namespace {

constexpr Index kMaxStepCount = 5'000'000;

// Maps a simulator's channels to one agent's inputs, and runs the agent.
class AgentAdapter {
 public:
  AgentAdapter(const Simulator& simulator, const EpisodeSpec& episode_spec, Index warmup_steps)
      : samples_per_step_(simulator.schema.GetFirstSample(1)),
        warmup_steps_(warmup_steps),
        epsilon_(episode_spec.agent.epsilon),
        random_(episode_spec.seeded_instance.random.Fork("epsilon")),
        random_policy_(ParseScript("random", simulator.schema)
                           .function->MakeSeededActor(1, random_.Fork("blind"))) {
    if (episode_spec.agent.policy == nullptr) {
      baseline_ = episode_spec.agent.baseline->MakeSeededActor(
          1, episode_spec.seeded_instance.random.Fork("script"));
      return;
    }
    MapChannels(simulator, episode_spec.agent.policy->schema());
    loop_.emplace(
        episode_spec.agent.has_range_guards
            ? episode_spec.agent.policy
            : std::make_shared<LearnedPolicy>(RemoveRangeGuards(*episode_spec.agent.policy)),
        static_cast<double>(warmup_steps) * simulator.schema.step_s);
  }

  void Act(ConstView samples, View action) {
    const bool acting = step_++ >= warmup_steps_;
    if (loop_) {
      RunControlLoop(samples, action);
    } else if (acting) {
      baseline_->Act(samples, action);
    }
    if (!acting || random_.DrawUniform() >= epsilon_) return;
    random_policy_->Act({}, action);
    for (Index row = 0; loop_ && row < action.rows; ++row) loop_->Delivered(row, action[row][0]);
  }

 private:
  void RunControlLoop(ConstView samples, View action) {
    const Decision* decision = nullptr;
    for (Index i = 0; i < samples_per_step_; ++i) {
      for (std::size_t c = 0; c < sample_.size(); ++c) {
        sample_[c] = gains_[c] * samples[channels_[c] * samples_per_step_ + i][0] - offsets_[c];
      }
      decision = loop_->Observe(sample_);
    }
    Copy(AsColumn(decision->actions), action);
  }

  void MapChannels(const Simulator& simulator, const Schema& required) {
    const Schema& provided = simulator.schema;
    const auto throw_mismatch = [&](const std::string& reason) {
      ThrowInputError(
          "The policy does not fit the simulator `{}`: {}. Learn it from that simulator's logs.",
          simulator.name, reason);
    };
    for (const Quantity& channel : required.observations) {
      const auto match =
          std::ranges::find(provided.observations, ToLowercase(channel.name),
                            [](const Quantity& quantity) { return ToLowercase(quantity.name); });
      if (match == provided.observations.end())
        throw_mismatch(std::format("it reads `{}`", channel.name));
      channels_.push_back(match - provided.observations.begin());
      const auto gain = channel.unit.empty() || match->unit.empty()
                            ? 1
                            : GetUnitFactor(match->unit, channel.unit);
      if (!gain) throw_mismatch(std::format("it reads `{}` in {}", channel.name, channel.unit));
      gains_.push_back(*gain);
      offsets_.push_back(channel.offset);
    }
    sample_.resize(channels_.size());
    if (!required.inputs.empty() || !required.covariates.empty())
      throw_mismatch("it reads inputs or covariates");
    // Logs with one row per step may count time in any unit.
    if ((samples_per_step_ > 1 && std::abs(required.step_s / provided.step_s - 1) > 1e-4) ||
        required.samples_per_step() != provided.samples_per_step()) {
      throw_mismatch(
          std::format("it decides every {:g} s at {:g} Hz, not every {:g} s (--step) at {:g} Hz",
                      required.step_s, required.rate_hz, provided.step_s, provided.rate_hz));
    }
    if (!std::ranges::equal(required.actions, provided.actions,
                            [](const auto& policy_action, const auto& simulator_action) {
                              return policy_action.discrete() == simulator_action.discrete() &&
                                     std::ranges::includes(simulator_action.levels,
                                                           policy_action.levels);
                            })) {
      throw_mismatch("its actions are of another kind");
    }
  }

  Index samples_per_step_;
  Index warmup_steps_;
  double epsilon_;
  Random random_;
  std::unique_ptr<Actor> random_policy_;
  Index step_ = 0;
  std::unique_ptr<Actor> baseline_;
  std::optional<ControlLoop> loop_;
  std::vector<Index> channels_;
  std::vector<float> gains_;
  std::vector<double> offsets_;
  std::vector<float> sample_;
};

std::vector<Trajectory> RunBatch(const Simulator& simulator,
                                 std::span<const EpisodeSpec> episode_specs, Index warmup_steps,
                                 Index steps) {
  const Schema& schema = simulator.schema;
  std::vector<SeededInstance> seeded_instances;
  std::vector<AgentAdapter> adapters;
  std::vector trajectories(episode_specs.size(), Trajectory::Allocate(schema, steps));
  adapters.reserve(episode_specs.size());
  for (const EpisodeSpec& episode_spec : episode_specs) {
    seeded_instances.push_back(episode_spec.seeded_instance);
    adapters.emplace_back(simulator, episode_spec, warmup_steps);
  }
  const auto environment = simulator.Open(std::move(seeded_instances));
  const StepResult& step_result = environment->step_result();
  Matrix actions(std::ssize(schema.actions), environment->batch_size());
  environment->ResetAll();
  for (Index step = 0;; ++step) {
    bool any_running = false;
    for (Index batch_index = 0; batch_index < environment->batch_size(); ++batch_index) {
      Trajectory& trajectory = trajectories[batch_index];
      if (trajectory.terminated) continue;
      trajectory.AppendStep(step_result, batch_index);
      if (trajectory.terminated || trajectory.steps == steps) continue;
      adapters[batch_index].Act(step_result.observations.Cols(batch_index, 1),
                                actions.Cols(batch_index, 1));
      Copy(actions.Cols(batch_index, 1), trajectory.actions.Cols(step, 1));
      any_running = true;
    }
    if (!any_running) return trajectories;
    environment->Step(actions);
  }
}

}  // namespace

AgentSpec MakeScriptAgent(const Simulator& simulator, const std::string& script) {
  return {.name = script, .baseline = ParseScript(script, simulator.schema).function};
}

AgentSpec MakeHeuristicAgent(const Simulator& simulator) {
  return {.name = "rule", .baseline = MakeFeedbackBaseline("rule", simulator.heuristic).function};
}

SeededInstance SeedInstance(const Instance& instance, Index episode, const Random& random) {
  return {instance, random.Fork(instance.id).Fork(episode)};
}

void RunEpisodes(const Simulator& simulator, const std::vector<EpisodeSpec>& episode_specs,
                 Index warmup_steps, Index control_steps, const Context& context,
                 const std::string& progress_label,
                 const std::function<void(Index, Trajectory&)>& receive) {
  const Index count = std::ssize(episode_specs);
  // A planner costs far more than a simulator, so each of its episodes is a separate batch.
  const auto plans = [&](Index i) {
    return episode_specs[i].agent.policy && episode_specs[i].agent.policy->function->plans();
  };
  std::vector<Index> batch_starts;
  for (Index i = 0; i < count; ++i) {
    if (i == 0 || i - batch_starts.back() == kLanes || plans(i) || plans(i - 1))
      batch_starts.push_back(i);
  }
  batch_starts.push_back(count);
  Progress progress(context, progress_label, count);
  ParallelFor(std::ssize(batch_starts) - 1, [&](Index batch) {
    const Index first = batch_starts[batch];
    std::vector<Trajectory> trajectories = RunBatch(
        simulator, std::span(episode_specs).subspan(first, batch_starts[batch + 1] - first),
        warmup_steps, warmup_steps + control_steps + 1);
    for (Index i = 0; i < std::ssize(trajectories); ++i) {
      simulator.RelabelTrajectory(trajectories[i]);
      receive(first + i, trajectories[i]);
    }
    progress.Advance(std::ssize(trajectories));
  });
}

std::vector<Trajectory> CollectTrajectories(const Simulator& simulator,
                                            const std::vector<EpisodeSpec>& episode_specs,
                                            Index steps, const Context& context,
                                            const std::string& progress_label) {
  std::vector<Trajectory> trajectories(episode_specs.size());
  RunEpisodes(simulator, episode_specs, 0, steps, context, progress_label,
              [&](Index i, Trajectory& trajectory) { trajectories[i] = std::move(trajectory); });
  return trajectories;
}

Index ConvertDurationToSteps(const Schema& schema, double duration_s) {
  RequireWithin("--duration", duration_s, 2 * schema.step_s, kMaxStepCount * schema.step_s);
  return std::lround(duration_s / schema.step_s);
}

}  // namespace kybern
