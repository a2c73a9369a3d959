// The checks on a session's two clocks: the stream's timestamps, and the wall clock.
#pragma once

#include <optional>

#include "data/schema.h"

namespace kybern {

// Detects gaps, duplicates and a wrong sample rate in a stream's timestamps.
class StreamClock {
 public:
  StreamClock(const Schema& schema, double jitter_s) : schema_(schema), jitter_s_(jitter_s) {}

  // Takes a row's time, or NaN. True if samples were lost before it, or the time went back.
  bool CheckJump(double time_s);
  // The whole steps that the last forward jump skipped.
  Index lost_step_count() const { return lost_step_count_; }
  // Call it at the end of each step. True if the rows are over half a step ahead of their times, as
  // with a repeated timestamp. Such a step is then not counted as time that has passed.
  bool CheckEarlyStep();
  void Restart() {
    last_s_ = kMissing;
    lead_s_ = 0;
  }
  // The stream's own rate, if its first rows showed that it is not the schema's.
  std::optional<double> wrong_rate_hz() const { return wrong_rate_hz_; }

 private:
  void MeasureRate(double interval_s, bool is_jump);
  double tolerance_s() const { return std::max(0.5 * schema_.step_s, jitter_s_); }

  const Schema& schema_;
  double jitter_s_;
  double last_s_ = kMissing;
  // The rows' nominal duration minus the time that they state, never below 0.
  double lead_s_ = 0;
  Index lost_step_count_ = 0;
  Index initial_jump_count_ = 0;
  bool is_rate_measured_ = false;
  Index interval_count_ = 0;
  double span_s_ = 0;
  std::optional<double> wrong_rate_hz_;
};

// Classifies each step's latency by the wall clock, relative to the lowest latency before it.
class LatencyMonitor {
 public:
  enum class Status {
    kFresh,
    kStale,
    // The stream continues but has not caught up, so samples were lost and not only buffered.
    kLost,
  };

  // Unless `is_live`, every step is fresh until steps are detected to arrive in real time.
  LatencyMonitor(double step_s, double max_delay_s, bool is_live)
      : step_s_(step_s), max_delay_s_(max_delay_s), is_live_(is_live) {}

  // Call it as each step's last sample comes.
  Status ClassifyStep(double wall_s);
  // The next step's latency is not measured against the last one's.
  void Restart() { last_wall_s_ = kMissing; }
  bool is_live() const { return is_live_; }

 private:
  void DetectRealTime(double interval_s);

  double step_s_;
  double max_delay_s_;
  bool is_live_;
  double last_wall_s_ = kMissing;
  double late_s_ = 0;
  double window_signal_s_ = 0;
  double window_wall_s_ = 0;
};

}  // namespace kybern
