#include "control/timekeeping.h"

#include <utility>

namespace kybern {
namespace {

// The relative error allowed in the rate of a rig's clock.
constexpr double kClockTolerance = 0.05;

}  // namespace

bool StreamClock::CheckJump(double time_s) {
  const double period_s = 1 / schema_.rate_hz;
  const double due_s = last_s_ + period_s;
  const double late_s = time_s - due_s;
  // A row with no timestamp is assumed to be on time, so that the next row still reveals a gap.
  last_s_ = std::isnan(time_s) ? due_s : time_s;
  // Half a step of lateness, or half a sample where a step is one, is still jitter.
  const bool is_jump = late_s > std::max(0.5 * schema_.step_s + 0.25 * period_s, jitter_s_) ||
                       late_s < -std::max(1.5 * period_s, jitter_s_);
  if (std::isnan(late_s)) return false;
  lost_step_count_ = std::lround(std::clamp(late_s / schema_.step_s, 0.0, 1e15));
  lead_s_ = is_jump ? 0 : std::max(0.0, lead_s_ - late_s - kClockTolerance * period_s);
  if (!is_rate_measured_) MeasureRate(period_s + late_s, is_jump);
  return is_jump;
}

bool StreamClock::CheckEarlyStep() {
  if (lead_s_ <= tolerance_s()) return false;
  lead_s_ = std::max(0.0, lead_s_ - schema_.step_s);
  return true;
}

// Only at the start: later, an error would end a running experiment, where a fallback suffices.
void StreamClock::MeasureRate(double interval_s, bool is_jump) {
  constexpr Index kMaxInitialJumpCount = 3;
  const double period_s = 1 / schema_.rate_hz;
  if (is_jump) {
    if (interval_count_ == 0 && interval_s > 0 && ++initial_jump_count_ == kMaxInitialJumpCount)
      wrong_rate_hz_ = 1 / interval_s;
    return;
  }
  // Where one row is longer than the tolerance, a repeated time is a duplicate and not rounding.
  if (interval_s <= 0 && period_s > tolerance_s()) return;
  span_s_ += interval_s;
  const double expected_s = static_cast<double>(++interval_count_) * period_s;
  is_rate_measured_ =
      interval_count_ >= 50 && expected_s >= 10 * std::max(schema_.step_s, jitter_s_);
  // A gross error shows within the first step, before a second action is taken.
  const bool is_first_step = interval_count_ <= schema_.GetFirstSample(1);
  if ((is_rate_measured_ || (is_first_step && span_s_ < expected_s)) &&
      std::abs(span_s_ - expected_s) > kClockTolerance * expected_s + tolerance_s())
    wrong_rate_hz_ = static_cast<double>(interval_count_) / span_s_;
}

LatencyMonitor::Status LatencyMonitor::ClassifyStep(double wall_s) {
  const double interval_s = wall_s - std::exchange(last_wall_s_, wall_s);
  if (std::isnan(interval_s)) {
    late_s_ = 0;
    return Status::kFresh;
  }
  if (!is_live_) {
    DetectRealTime(interval_s);
    return Status::kFresh;
  }
  const bool was_late = late_s_ > max_delay_s_;
  // The tolerance is for clock drift, so it does not apply during a backlog.
  late_s_ = std::max(0.0, late_s_ + interval_s - (was_late ? 1 : 1 + kClockTolerance) * step_s_);
  if (late_s_ <= max_delay_s_) return Status::kFresh;
  if (!was_late || interval_s < 0.5 * step_s_) return Status::kStale;
  late_s_ = 0;
  return Status::kLost;
}

void LatencyMonitor::DetectRealTime(double interval_s) {
  window_wall_s_ += interval_s;
  window_signal_s_ += step_s_;
  if (window_signal_s_ < std::max(1.0, 3 * step_s_) - 1e-9) return;
  is_live_ = std::abs(window_wall_s_ / window_signal_s_ - 1) < 2 * kClockTolerance;
  window_wall_s_ = window_signal_s_ = 0;
}

}  // namespace kybern
