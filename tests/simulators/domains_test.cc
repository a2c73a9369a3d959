// nav2d, acrobot and hiv against transitions recorded from the HiP-MDP authors' simulators.
#include "data/assembly/load.h"
#include "simulators/markov.h"
#include "support.h"

namespace kybern {
namespace {

using testing::SharedPath;

class GoldenTransitions {
 public:
  explicit GoldenTransitions(const std::string& domain)
      : path_(SharedPath("reference/" + domain + "_transitions.csv")),
        table_(ReadTable(path_)),
        simulator_(MakeSimulator({domain})),
        instances_(SelectInstances(*simulator_, path_, "", Random(0))) {}

  Index rows() const { return std::ssize(instances_); }
  double At(const std::string& column, Index row) const { return table_.Find(column)->At(row); }

  // Checks one row's next state and reward against the columns named with these prefixes.
  void Check(Index row, const std::string& next, const std::string& reward, double absolute,
             double relative) const {
    MarkovSimulator::State state;
    const auto& channels = simulator_->schema.observations;
    for (const Quantity& channel : channels) state.push_back(At(channel.name, row));
    Random random(0);
    const auto outcome = dynamic_cast<const MarkovSimulator&>(*simulator_)
                             .Advance(instances_[row].parameters,
                                      static_cast<int>(At("action", row)), random, state);
    for (std::size_t i = 0; i < state.size(); ++i) {
      const double expected = At(next + channels[i].name, row);
      if (relative > 0 && expected < 1e-6) continue;
      ASSERT_NEAR(state[i], expected, absolute + relative * std::abs(expected))
          << "row " << row << ", " << channels[i].name;
    }
    // The reward is a difference of terms of about 10,000, which sets its tolerance.
    const double expected = At(reward + "reward", row);
    ASSERT_NEAR(outcome.reward, expected, absolute + relative * (1e4 + std::abs(expected)))
        << "row " << row;
    ASSERT_EQ(outcome.terminal, At("terminal", row) != 0) << "row " << row;
  }

 private:
  std::string path_;
  Recording table_;
  std::unique_ptr<Simulator> simulator_;
  std::vector<Instance> instances_;
};

TEST(Domains, Nav2dAndAcrobotMatchTheAuthorsSimulators) {
  KYBERN_NEEDS_SHARED();
  for (const char* domain : {"nav2d", "acrobot"}) {
    const GoldenTransitions golden(domain);
    ASSERT_GT(golden.rows(), 500);
    for (Index row = 0; row < golden.rows(); ++row)
      ASSERT_NO_FATAL_FAILURE(golden.Check(row, "next_", "", 1e-9, 0)) << domain;
  }
}

TEST(Domains, HivMatchesHighAccuracyIntegration) {
  KYBERN_NEEDS_SHARED();
  const GoldenTransitions golden("hiv");
  ASSERT_GT(golden.rows(), 500);
  for (Index row = 0; row < golden.rows(); ++row)
    ASSERT_NO_FATAL_FAILURE(golden.Check(row, "tight_", "tight_", 0, 1e-4));
}

TEST(Domains, AnUntreatedPatientStaysAtTheUnhealthyEquilibrium) {
  const auto simulator = MakeSimulator({"hiv"});
  const auto& hiv = dynamic_cast<const MarkovSimulator&>(*simulator);
  std::vector<double> defaults;
  for (const Parameter& parameter : hiv.parameters) defaults.push_back(parameter.default_value);
  Random random(0);
  MarkovSimulator::State state = hiv.Start(random);
  for (int step = 0; step < 200; ++step) hiv.Advance(defaults, 0, random, state);
  EXPECT_NEAR(state[0], 163573, 50);
  EXPECT_NEAR(state[4], 63919, 50);
}

TEST(Domains, SlidesAcrobotHasUnitStepCost) {
  const auto simulator = MakeSimulator({.name = "acrobot", .slides_variant = true});
  Random random(0);
  MarkovSimulator::State state(4);
  EXPECT_EQ(dynamic_cast<const MarkovSimulator&>(*simulator)
                .Advance(std::vector<double>(4), 2, random, state)
                .reward,
            -1);
}

}  // namespace
}  // namespace kybern
