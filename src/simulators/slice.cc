// Rat hippocampal slices under low-frequency stimulation, seen through one electrode: the
// Epileptor-2 model (Chizhov et al. 2018) as modified by Girier et al. See docs/simulators.md.
#include <numeric>

#include "core/error.h"
#include "simulators/simulator.h"
#include "simulators/slice_kernels.h"

namespace kybern {
namespace {

constexpr float kPulseMillivolts = 20;
constexpr float kSeizureMillivolts = 10;
// Three seconds.
constexpr Index kMinSeizureSampleCount = 150;
constexpr float kSeizurePenalty = 20;

class SliceEnvironment : public SimulatorEnvironment {
 public:
  explicit SliceEnvironment(std::vector<SeededInstance> instances)
      : SimulatorEnvironment(kSliceSamplesPerStep, kSliceSamplesPerStep, std::ssize(instances)),
        instances_(std::move(instances)),
        slices_(kSliceRows, batch_size()),
        potentials_(kSliceSamplesPerStep, batch_size()),
        keys_low_(batch_size() + kLanes),
        keys_high_(batch_size() + kLanes),
        run_lengths_(batch_size()) {}

  void Reset(Index batch_index) override { SetState(batch_index, {}); }
  Index GetStateSize(Index /*batch_index*/) const override { return kBathPotassium; }

  // `state` overrides the first rows of SliceRow.
  void SetState(Index batch_index, std::vector<double> state) override {
    Fill(slices_.Cols(batch_index, 1), 0);
    slices_[kSynapticResource][batch_index] = 1;
    slices_[kPotassium][batch_index] = 3;
    slices_[kSodium][batch_index] = 25;
    slices_[kBathPotassium][batch_index] = instances_[batch_index].instance.parameters[0];
    slices_[kExcitation][batch_index] = instances_[batch_index].instance.parameters[1];
    for (Index row = 0; row < std::ssize(state); ++row) slices_[row][batch_index] = state[row];
    run_lengths_[batch_index] = 0;
    Advance(batch_index, 1);
  }

  void Step(ConstView actions) override {
    for (Index batch_index = 0; batch_index < batch_size(); ++batch_index) {
      slices_[kPotential][batch_index] += kPulseMillivolts * actions[0][batch_index];
    }
    Advance(0, batch_size());
    for (Index batch_index = 0; batch_index < batch_size(); ++batch_index)
      step_result_.rewards[batch_index] -= actions[0][batch_index];
  }

 private:
  void Advance(Index first, Index count) {
    for (Index batch_index = first; batch_index < first + count; ++batch_index) {
      const std::uint64_t key = instances_[batch_index].random.DrawBits();
      keys_low_[batch_index] = key;
      keys_high_[batch_index] = key >> 32;
    }
    IntegrateSlices(slices_.Cols(first, count), &keys_low_[first], &keys_high_[first],
                    potentials_.Cols(first, count), step_result_.observations.Cols(first, count));
    for (Index batch_index = first; batch_index < first + count; ++batch_index) {
      // A depolarization counts as a seizure once it lasts 3 s, and those 3 s are penalized then.
      Index penalized_count = 0;
      for (Index sample = 0; sample < kSliceSamplesPerStep; ++sample) {
        Index& run_length = run_lengths_[batch_index];
        run_length = potentials_[sample][batch_index] > kSeizureMillivolts ? run_length + 1 : 0;
        step_result_.labels[sample][batch_index] =
            static_cast<float>(run_length >= kMinSeizureSampleCount);
        penalized_count += run_length == kMinSeizureSampleCount
                               ? run_length
                               : static_cast<Index>(run_length > kMinSeizureSampleCount);
      }
      step_result_.rewards[batch_index] = -kSeizurePenalty * penalized_count / kSliceSamplesPerStep;
    }
  }

  std::vector<SeededInstance> instances_;
  Matrix slices_;
  Matrix potentials_;
  std::vector<std::uint32_t> keys_low_;
  std::vector<std::uint32_t> keys_high_;
  std::vector<Index> run_lengths_;
};

class SliceSimulator : public Simulator {
 public:
  explicit SliceSimulator(const SimulatorChoice& choice) {
    if (choice.observation_noise != 0)
      ThrowInputError("--observation-noise: the slice's electrode has its own. Leave it out.");
    name = "slice";
    schema.observations = {{"field", "mV"}};
    schema.actions = {{"stim", "", {0, 1}, {}, 0, 1}};
    schema.labels = {"seizure"};
    schema.has_reward = true;
    schema.rate_hz = 50;
    schema.step_s = 0.2;
    parameters = {{"k_bath", kMissing, 1, 20}, {"g_exc", kMissing, 0, 1}};
    schedule = {600, 600, 18'000};
    baselines = {"none",        "fixed:0.2",   "fixed:0.357", "fixed:0.5",
                 "fixed:0.625", "fixed:0.714", "fixed:0.833", "fixed:1"};
    log_steps = 4650;
  }

  std::vector<double> DrawParameters(Index /*id*/, Random& random) const override {
    return {random.DrawUniform(6.5, 8.7), random.DrawUniform(0.27, 0.33)};
  }

  std::unique_ptr<SimulatorEnvironment> Open(std::vector<SeededInstance> instances) const override {
    return std::make_unique<SliceEnvironment>(std::move(instances));
  }

  void RelabelTrajectory(Trajectory& trajectory) const override {
    float* seizure = trajectory.labels[0];
    for (Index sample = 1; sample < trajectory.steps * kSliceSamplesPerStep; ++sample) {
      if (seizure[sample] <= seizure[sample - 1]) continue;
      std::fill_n(seizure + sample + 1 - kMinSeizureSampleCount, kMinSeizureSampleCount, 1.0F);
    }
    for (Index step = 0; step + 1 < trajectory.steps; ++step) {
      const float* next = seizure + (step + 1) * kSliceSamplesPerStep;
      const bool seizing =
          2 * std::accumulate(next, next + kSliceSamplesPerStep, 0.0F) > kSliceSamplesPerStep;
      trajectory.rewards[step] = 0 - trajectory.actions[0][step] - (seizing ? kSeizurePenalty : 0);
    }
  }
};

}  // namespace

const SimulatorEntry kSliceEntry{"slice", ConstructSimulator<SliceSimulator>};

}  // namespace kybern
