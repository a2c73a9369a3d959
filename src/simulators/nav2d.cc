#include "simulators/markov.h"

namespace kybern {
namespace {

class Nav2d : public MarkovSimulator {
 public:
  explicit Nav2d(const SimulatorChoice& choice) : MarkovSimulator(choice, 4, 1, 100) {
    schema.observations = {{"x", ""}, {"y", ""}};
    schema.has_terminal = true;
    parameters = {{"latent_code", kMissing, 1, 2}, {"beta", kWindStrength, 0, 10}};
  }

  std::vector<double> DrawParameters(Index id, Random& /*random*/) const override {
    return {1.0 + static_cast<double>(id % 2), kWindStrength};
  }

  State Start(Random& random) const override {
    return {random.DrawUniform(-1.75, -1.25), random.DrawUniform(-1.75, -1.25)};
  }

  Outcome Advance(Hidden hidden, int action, Random& random, State& state) const override {
    constexpr double kDirections[4][2] = {{-1, 0}, {0, 1}, {1, 0}, {0, -1}};
    // The second class has reversed controls, and its wind and wall are on the other axis.
    const bool is_second_class = hidden[0] > 1.5;
    const int wind_axis = is_second_class ? 1 : 0;
    const double step_length = slides_variant_ ? random.DrawUniform(0.2, 0.4) : 0.3;
    double next[2];
    for (const int axis : {0, 1})
      next[axis] =
          state[axis] + (is_second_class ? -step_length : step_length) * kDirections[action][axis];
    next[wind_axis] -= step_length * hidden[1] * std::hypot(state[0] + 1.5, state[1] + 1.5);
    const bool at_goal = next[0] > 0 && next[1] > 0;
    if (std::abs(next[0]) > 2 || std::abs(next[1]) > 2 || (at_goal && state[1 - wind_axis] <= 0))
      return {-5, false};
    std::ranges::copy(next, state.begin());
    return {at_goal ? 1000 : -0.1, at_goal};
  }

 private:
  static constexpr double kWindStrength = 0.23;
};

}  // namespace

// A domain of Killian et al. 2017.
const SimulatorEntry kNav2dEntry{
    .name = "nav2d", .make = ConstructSimulator<Nav2d>, .has_slides_variant = true};

}  // namespace kybern
