#include <array>
#include <boost/numeric/odeint/stepper/runge_kutta4.hpp>
#include <numbers>

#include "simulators/markov.h"

namespace kybern {
namespace {

// The equations of Sutton and Barto 1998, section 11.3, with both moments of inertia 1 and both
// centres of mass at 0.5.
struct AcrobotOde {
  using Motion = std::array<double, 4>;

  double length1;
  double mass1;
  double mass2;
  double torque;

  void operator()(const Motion& state, Motion& derivative, double /*time*/) const {
    constexpr double kGravity = 9.8;
    constexpr double kCenterOfMass = 0.5;
    const auto [theta1, theta2, speed1, speed2] = state;
    const double coupling = mass2 * length1 * kCenterOfMass;
    const double coupling_cos = coupling * std::cos(theta2);
    const double coupling_sin = coupling * std::sin(theta2);
    const double inertia2 = mass2 * kCenterOfMass * kCenterOfMass + 1;
    const double d1 = mass1 * kCenterOfMass * kCenterOfMass + 1 + mass2 * length1 * length1 +
                      inertia2 + 2 * coupling_cos;
    const double d2 = inertia2 + coupling_cos;
    const double phi2 = mass2 * kCenterOfMass * kGravity * std::sin(theta1 + theta2);
    const double phi1 = -coupling_sin * speed2 * (speed2 + 2 * speed1) +
                        (mass1 * kCenterOfMass + mass2 * length1) * kGravity * std::sin(theta1) +
                        phi2;
    const double acceleration2 = (torque + d2 / d1 * phi1 - coupling_sin * speed1 * speed1 - phi2) /
                                 (inertia2 - d2 * d2 / d1);
    derivative = {speed1, speed2, -(d2 * acceleration2 + phi1) / d1, acceleration2};
  }
};

class Acrobot : public MarkovSimulator {
 public:
  explicit Acrobot(const SimulatorChoice& choice) : MarkovSimulator(choice, 3, 0.2, 400) {
    schema.observations = {
        {"theta1", "", true}, {"theta2", "", true}, {"dtheta1", ""}, {"dtheta2", ""}};
    schema.has_terminal = true;
    for (const char* part : {"LENGTH_1", "LENGTH_2", "MASS_1", "MASS_2"}) {
      parameters.push_back({std::string("p_LINK_") + part, 0, -0.9, 10});
    }
    // The torque opposes the first joint's velocity.
    heuristic = [](ConstView observations, View actions) {
      for (Index i = 0; i < actions.cols; ++i) actions[0][i] = observations[2][i] > 0 ? 0 : 2;
    };
  }

  std::vector<double> DrawParameters(Index /*id*/, Random& random) const override {
    std::vector<double> values(parameters.size());
    for (double& perturbation : values) perturbation = 0.1 * random.DrawNormal();
    return values;
  }

  State Start(Random& random) const override {
    State state(4);
    for (double& value : state) value = random.DrawUniform(-0.1, 0.1);
    return state;
  }

  Outcome Advance(Hidden hidden, int action, Random& /*random*/, State& state) const override {
    constexpr double kPi = std::numbers::pi;
    const double length1 = 1 + hidden[0];
    AcrobotOde::Motion motion = {state[0], state[1], state[2], state[3]};
    boost::numeric::odeint::runge_kutta4<AcrobotOde::Motion>().do_step(
        AcrobotOde{length1, 1 + hidden[2], 1 + hidden[3], action - 1.0}, motion, 0, schema.step_s);
    state = {std::remainder(motion[0], 2 * kPi), std::remainder(motion[1], 2 * kPi),
             std::clamp(motion[2], -4 * kPi, 4 * kPi), std::clamp(motion[3], -9 * kPi, 9 * kPi)};
    const double height =
        -length1 * std::cos(state[0]) - (1 + hidden[1]) * std::cos(state[0] + state[1]);
    if (height >= length1) return {10, true};
    return {slides_variant_ ? -1 : -0.05 * (height - length1) * (height - length1), false};
  }
};

}  // namespace

// A domain of Killian et al. 2017.
const SimulatorEntry kAcrobotEntry{
    .name = "acrobot", .make = ConstructSimulator<Acrobot>, .has_slides_variant = true};

}  // namespace kybern
