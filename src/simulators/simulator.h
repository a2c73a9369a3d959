#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "core/random.h"
#include "data/dataset.h"
#include "kybern/options.h"
#include "task/environment.h"

namespace kybern {

// One setting of a simulator's hidden parameters.
struct Instance {
  Index id = 0;
  std::vector<double> parameters;
};

// An instance with its noise stream. With the actions, these determine a trajectory.
struct SeededInstance {
  Instance instance;
  Random random;
};

// One observed episode. Unlike in an Episode, labels are per sample.
struct Trajectory {
  // Returns an empty trajectory with room for `max_step_count` steps.
  static Trajectory Allocate(const Schema& schema, Index max_step_count);
  // Appends the samples and labels at `batch_index`, and the outcome of the previous step.
  void AppendStep(const StepResult& result, Index batch_index);

  Matrix samples;
  Matrix labels;
  Matrix actions;
  Floats rewards;
  // The last step has samples, but no action or reward.
  Index steps = 0;
  bool terminated = false;
};

// The phases of an evaluation, in steps: warm-up without actions, unscored burn-in under the
// policy, and scoring.
struct EvaluationSchedule {
  Index warmup_steps = 0;
  Index burn_in_steps = 0;
  Index scored = 0;
};

struct Parameter {
  std::string name;
  // The value if an instance table has no such column; NaN if the column is required.
  double default_value;
  double low;
  double high;
};

// An Environment whose hidden state can be set, for tests and tools. Learners see only Environment.
class SimulatorEnvironment : public Environment {
 public:
  virtual Index GetStateSize(Index batch_index) const = 0;
  // Like Reset, but starts from `state`.
  virtual void SetState(Index batch_index, std::vector<double> state) = 0;

 protected:
  using Environment::Environment;
};

// A parameterized family of simulated systems.
class Simulator {
 public:
  virtual ~Simulator() = default;

  virtual std::vector<double> DrawParameters(Index id, Random& random) const = 0;
  virtual std::unique_ptr<SimulatorEnvironment> Open(
      std::vector<SeededInstance> instances) const = 0;
  // Applies the non-causal corrections to labels and rewards, after an episode ends.
  virtual void RelabelTrajectory(Trajectory& /*trace*/) const {}

  std::string name;
  Schema schema;
  std::vector<Parameter> parameters;
  EvaluationSchedule schedule;
  // The open-loop scripts that are evaluated beside a learned policy.
  std::vector<std::string> baselines;
  // A feedback law that is evaluated after them, or null. Each column is one system.
  void (*heuristic)(ConstView observations, View actions) = nullptr;
  // The default length of a logged episode.
  Index log_steps = 0;
};

struct SimulatorEntry {
  const char* name;
  std::unique_ptr<Simulator> (*make)(const SimulatorChoice& choice);
  bool has_slides_variant = false;
};

// The registry of simulators. Each is defined in its own file; docs/simulators.md has the
// equations.
#define KYBERN_SIMULATORS kSliceEntry, kNav2dEntry, kAcrobotEntry, kHivEntry, kHivBloodEntry
extern const SimulatorEntry KYBERN_SIMULATORS;
inline auto ListSimulators() { return std::array{KYBERN_SIMULATORS}; }

template <class Type>
std::unique_ptr<Simulator> ConstructSimulator(const SimulatorChoice& choice) {
  return std::make_unique<Type>(choice);
}

std::unique_ptr<Simulator> MakeSimulator(const SimulatorChoice& choice);

// `source` is a count to draw or a table's path; `only` lists ids and ranges, or is empty for all.
std::vector<Instance> SelectInstances(const Simulator& simulator, const std::string& source,
                                      const std::string& only, const Random& random);

}  // namespace kybern
