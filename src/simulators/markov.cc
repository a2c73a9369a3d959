#include "simulators/markov.h"

#include <numeric>

#include "core/error.h"

namespace kybern {

MarkovSimulator::MarkovSimulator(const SimulatorChoice& choice, int actions, double step_s,
                                 Index steps)
    : slides_variant_(choice.slides_variant), observation_noise_(choice.observation_noise) {
  RequireWithin("--observation-noise", observation_noise_, 0, 1);
  name = choice.name;
  std::vector<float> levels(actions);
  std::ranges::iota(levels, 0);
  schema.actions = {{"action", "", levels, {}, 0, levels.back()}};
  schema.has_reward = true;
  schema.rate_hz = 1 / step_s;
  schema.step_s = step_s;
  schedule.scored = steps;
  log_steps = steps + 1;
  baselines = {"random"};
  for (int action = 0; action < actions; ++action)
    baselines.push_back(std::format("constant:{}", action));
}

std::unique_ptr<SimulatorEnvironment> MarkovSimulator::Open(
    std::vector<SeededInstance> instances) const {
  return std::make_unique<MarkovBatch>(*this, std::move(instances));
}

MarkovBatch::MarkovBatch(const MarkovSimulator& simulator, std::vector<SeededInstance> instances)
    : SimulatorEnvironment(std::ssize(simulator.schema.observations), 0, std::ssize(instances)),
      simulator_(simulator),
      instances_(std::move(instances)),
      states_(instances_.size()) {}

void MarkovBatch::Reset(Index batch_index) {
  SetState(batch_index, simulator_.Start(instances_[batch_index].random));
}

void MarkovBatch::SetState(Index batch_index, MarkovSimulator::State state) {
  states_[batch_index] = std::move(state);
  step_result_.rewards[batch_index] = step_result_.terminals[batch_index] = 0;
  UpdateObservation(batch_index);
}

void MarkovBatch::Step(ConstView actions) {
  const ActionSpec& spec = simulator_.schema.actions.front();
  for (Index batch_index = 0; batch_index < batch_size(); ++batch_index) {
    const float action = actions[0][batch_index];
    if (!std::ranges::binary_search(spec.levels, action) || std::isnan(action)) {
      ThrowInputError("{} has no action {}. Give a whole number from 0 to {}.", simulator_.name,
                      action, spec.high);
    }
    SeededInstance& seeded = instances_[batch_index];
    const auto outcome = simulator_.Advance(seeded.instance.parameters, static_cast<int>(action),
                                            seeded.random, states_[batch_index]);
    step_result_.rewards[batch_index] = outcome.reward;
    step_result_.terminals[batch_index] = static_cast<float>(outcome.terminal);
    UpdateObservation(batch_index);
  }
}

void MarkovBatch::UpdateObservation(Index batch_index) {
  const double noise = simulator_.observation_noise_;
  for (Index channel = 0; channel < step_result_.observations.rows(); ++channel) {
    const double gain =
        noise > 0 ? std::exp(noise * instances_[batch_index].random.DrawNormal()) : 1;
    step_result_.observations[channel][batch_index] =
        simulator_.Observe(states_[batch_index], channel, gain);
  }
}

}  // namespace kybern
