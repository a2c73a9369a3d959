#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

namespace kybern {

class ControlLoop;
class Policy;

// The cause of a decision. All but kPolicy give the fallback action. If several apply, the last
// is reported.
enum class Reason {
  kPolicy,
  kHold,
  kUnfamiliar,
  kClipped,
  kMissingSample,
  kStale,
  kStall,
  kGap,
  kEarly,
  kNoConsumer
};

const char* Explain(Reason reason);

struct Decision {
  // In the order of Controller::actions, and the units of the training logs.
  std::span<const float> actions;
  Reason reason;
  // A limit changed the policy's action.
  bool limited;
  // The signal is far from the training data, so the fallback action applies.
  bool unfamiliar = false;
  // The signal is outside the training range, so no action may push it further out.
  bool out_of_range = false;
};

// A policy with its embedding and limits: samples in, actions out. With a reactive policy, Observe
// does not allocate, lock or do I/O. It is not thread-safe.
class Controller {
 public:
  // For the first `hold_s` seconds of each episode it observes but applies the fallback action.
  // Throws InputError if an action has no fallback value.
  explicit Controller(const Policy& policy, double hold_s = 0);
  Controller(Controller&& other) noexcept;
  Controller& operator=(Controller&& other) noexcept;
  ~Controller();

  // The names of a sample's values, in order: the observations, the inputs and the covariates.
  std::vector<std::string> columns() const;
  std::vector<std::string> actions() const;
  double rate_hz() const;
  double step_s() const;

  // Takes one sample, with NaN for a missing value. After a step's last sample it returns the
  // decision, which is valid until the next call; otherwise null.
  const Decision* Observe(std::span<const float> sample);
  // As above, for signals whose offset is too large for float to resolve their changes.
  const Decision* Observe(std::span<const double> sample);
  // Records the `value` that the rig applied since the previous sample, if not the decided one.
  void Delivered(int action, float value);
  // Clears the history. The limit counters are not reset.
  void NewEpisode();
  // Reports lost samples: clears the history, and ends this step with the fallback action.
  void Gap();

 private:
  template <class Value>
  const Decision* ObserveRelative(std::span<const Value> sample);

  std::unique_ptr<ControlLoop> loop_;
  std::vector<double> offsets_;
  std::vector<float> relative_sample_;
};

}  // namespace kybern
