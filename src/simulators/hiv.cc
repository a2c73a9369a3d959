#include <array>
#include <boost/numeric/odeint/integrate/integrate_adaptive.hpp>
#include <boost/numeric/odeint/stepper/generation/generation_controlled_runge_kutta.hpp>
#include <boost/numeric/odeint/stepper/generation/generation_runge_kutta_dopri5.hpp>

#include "simulators/markov.h"

namespace kybern {
namespace {

struct HivConstant {
  const char* name;
  double value;
  // Whether the constant is a hidden parameter that varies between sampled patients.
  bool hidden;
};

// Adams et al. 2004, table 1, in days and millilitres. e1 and e2 are the two drugs' efficacies.
constexpr HivConstant kHivConstants[] = {
    {"lambda1", 1e4, true}, {"d1", 0.01, false}, {"k1", 8e-7, true},   {"lambda2", 31.98, true},
    {"d2", 0.01, false},    {"f", 0.34, true},   {"k2", 1e-4, true},   {"delta", 0.7, false},
    {"m1", 1e-5, true},     {"m2", 1e-5, true},  {"NT", 100, false},   {"c", 13, false},
    {"rho1", 1, false},     {"rho2", 1, false},  {"lambdaE", 1, true}, {"bE", 0.3, true},
    {"Kb", 100, true},      {"d_E", 0.25, true}, {"Kd", 500, true},    {"deltaE", 0.1, false},
    {"e1", 0.7, false},     {"e2", 0.3, false}};
constexpr std::size_t kHivConstantCount = std::size(kHivConstants);

struct HivOde {
  using Counts = std::array<double, 6>;

  std::array<double, kHivConstantCount> constants;

  void operator()(const Counts& state, Counts& derivative, double /*day*/) const {
    const auto& [lambda1, d1, k1, lambda2, d2, f, k2, delta, m1, m2, nt, c, rho1, rho2, lambda_e,
                 b_e, k_b, d_e, k_d, delta_e, e1, e2] = constants;
    const auto [t1, t2, t1s, t2s, v, e] = state;
    const double i1 = (1 - e1) * k1 * v * t1;
    const double i2 = (1 - f * e1) * k2 * v * t2;
    const double infected = t1s + t2s;
    const double birth_denominator = infected + k_b;
    const double death_denominator = infected + k_d;
    derivative = {lambda1 - d1 * t1 - i1,
                  lambda2 - d2 * t2 - i2,
                  i1 - (delta + m1 * e) * t1s,
                  i2 - (delta + m2 * e) * t2s,
                  (1 - e2) * nt * delta * infected - c * v - rho1 * i1 - rho2 * i2,
                  lambda_e + (infected * (b_e * death_denominator - d_e * birth_denominator) /
                                  (birth_denominator * death_denominator) -
                              delta_e) *
                                 e};
  }
};

class Hiv : public MarkovSimulator {
 public:
  explicit Hiv(const SimulatorChoice& choice)
      : MarkovSimulator(choice, 4, kDays * 86'400, 200), blood_only_(choice.name == "hiv-blood") {
    const std::vector<std::string> all_channels = {"T1", "T2", "T1s", "T2s", "V", "E"};
    for (const std::string& channel :
         blood_only_ ? std::vector<std::string>{"CD4", "V", "E"} : all_channels) {
      schema.observations.push_back({channel, ""});
    }
    // The effective constant is NAME * (1 + p_NAME).
    for (const HivConstant& constant : kHivConstants) {
      parameters.push_back({constant.name, constant.value, 0, 20 * constant.value});
      parameters.push_back({std::string("p_") + constant.name, 0, -1, 10});
    }
  }

  std::vector<double> DrawParameters(Index /*id*/, Random& random) const override {
    std::vector<double> values;
    for (const HivConstant& constant : kHivConstants) {
      values.insert(values.end(),
                    {constant.value, constant.hidden ? 0.1 * random.DrawNormal() : 0});
    }
    return values;
  }

  State Start(Random& /*random*/) const override { return {163573, 5, 11945, 46, 63919, 24}; }

  // Flattened, so that the stages stay in registers.
  [[gnu::flatten]] Outcome Advance(Hidden hidden, int action, Random& /*random*/,
                                   State& state) const override {
    namespace ode = boost::numeric::odeint;
    HivOde infection{};
    for (std::size_t i = 0; i < kHivConstantCount; ++i)
      infection.constants[i] = hidden[2 * i] * (1 + hidden[2 * i + 1]);
    double& e1 = infection.constants[kHivConstantCount - 2];
    double& e2 = infection.constants[kHivConstantCount - 1];
    e1 = action % 2 == 1 ? std::min(e1, 1.0) : 0;
    e2 = action / 2 == 1 ? std::min(e2, 1.0) : 0;
    HivOde::Counts counts{};
    std::ranges::copy(state, counts.begin());
    // The system is stiff, but its fastest rates are only tens per day, so an explicit method with
    // error control needs fewer operations than an implicit one.
    ode::integrate_adaptive(
        ode::make_controlled<ode::runge_kutta_dopri5<HivOde::Counts>>(1e-14, 1e-6),
        std::cref(infection), counts, 0.0, kDays, 0.02);
    std::ranges::copy(counts, state.begin());
    return {-0.1 * state[4] - 20'000 * e1 * e1 - 2000 * e2 * e2 + 1000 * state[5], false};
  }

  double Observe(const State& state, Index channel, double gain) const override {
    const double count = !blood_only_   ? state[channel]
                         : channel == 0 ? state[0] + state[2]
                                        : state[3 + channel];
    return std::log10(std::max(gain * count, 1e-30));
  }

 private:
  static constexpr double kDays = 5;

  bool blood_only_;
};

}  // namespace

// A domain of Killian et al. 2017.
const SimulatorEntry kHivEntry{.name = "hiv", .make = ConstructSimulator<Hiv>};
// Only the quantities of a blood test are observed.
const SimulatorEntry kHivBloodEntry{.name = "hiv-blood", .make = ConstructSimulator<Hiv>};

}  // namespace kybern
