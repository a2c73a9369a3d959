#include "control/control_loop.h"

#include <utility>

#include "core/error.h"

namespace kybern {

ControlLoop::ControlLoop(std::shared_ptr<const LearnedPolicy> policy, double hold_s)
    : policy_(std::move(policy)),
      program_(*policy_, hold_s),
      state_(program_.program, 1),
      frame_(state_.Bind()),
      actor_(program_.act ? nullptr : policy_->function->MakeActor(1)),
      step_end_sample_(policy_->schema().GetFirstSample(1)),
      command_(program_.actions.size()) {
  // Sets the ceilings and fallback values, which a stall may need before the first step.
  program_.limiter.clamp.Run(state_.Bind(AsColumn(command_)));
}

const Decision* ControlLoop::Observe(std::span<const float> sample) {
  if (sample.size() != sample_.size()) {
    ThrowInputError("A sample has {} values, and the policy reads {}.", sample.size(),
                    sample_.size());
  }
  float* argument = sample_.data();
  for (const float value : sample) *argument++ = value;
  RunBound(add_sample_);
  if (++sample_count_ < step_end_sample_) return nullptr;
  step_end_sample_ = policy_->schema().GetFirstSample(++step_count_ + 1);
  if (Get(program_.pending_fault)[0] == static_cast<float>(Reason::kEarly)) {
    SkipStep();
  } else {
    FinishStep();
  }
  return &decision_;
}

void ControlLoop::Delivered(Index action, float value) {
  if (action < 0 || action >= program_.delivered.size())
    throw std::out_of_range("Delivered: no such action.");
  if (!std::isfinite(value)) return;
  std::ranges::fill(Get(program_.delivered), kMissing);
  Get(program_.delivered)[action] = value;
  program_.add_delivered.Run(frame_);
  needs_record_ = true;
}

void ControlLoop::NewEpisode() {
  Get(program_.restart_kind)[0] = ControllerProgram::kNewEpisode;
  program_.restart.Run(frame_);
  sample_count_ = step_count_ = 0;
  step_end_sample_ = policy_->schema().GetFirstSample(1);
}

void ControlLoop::Gap(Index lost_step_count) {
  Get(program_.restart_kind)[0] = ControllerProgram::kGap;
  program_.restart.Run(frame_);
  CountIdleSteps(lost_step_count);
}

void ControlLoop::ReportFault(Reason reason) {
  float& fault = Get(program_.pending_fault)[0];
  fault = std::max(fault, static_cast<float>(reason));
  if (reason == Reason::kEarly || reason == Reason::kNoConsumer) Get(program_.can_hold)[0] = 0;
}

const Decision& ControlLoop::HandleStall(Index silent_step_count) {
  ReportFault(Reason::kStall);
  CountIdleSteps(silent_step_count - 1);
  has_sent_fallback_ = true;
  for (const auto& [a, last] : std::views::enumerate(Get(program_.actions))) {
    // The limiter has counted neither the last decision nor the silent steps.
    const float low = policy_->limits.constraints[a].low;
    const bool is_held =
        Get(program_.can_hold)[0] > 0 &&
        Get(program_.fallback_step_count)[0] + silent_step_count <=
            program_.fallbacks[a].hold_step_count &&
        (last - low) * (silent_step_count + 1) <= Get(program_.limiter.ceilings)[a] - low;
    command_[a] = is_held ? last : Get(program_.limiter.fallbacks)[a];
    has_sent_fallback_ &= !is_held;
  }
  if (has_sent_fallback_) Get(program_.can_hold)[0] = 0;
  return decision_ = {command_, Reason::kStall, false};
}

void ControlLoop::CountIdleSteps(Index step_count) {
  idle_step_count_ = std::max(idle_step_count_, step_count);
  if (!has_sent_fallback_) continued_step_count_ = idle_step_count_;
}

// No real time has passed, so neither the history nor the limits advance.
void ControlLoop::SkipStep() {
  program_.clear_window.Run(frame_);
  Get(program_.pending_fault)[0] = 0;
  std::ranges::copy(Get(program_.limiter.fallbacks), command_.begin());
  decision_ = {command_, Reason::kEarly, false};
}

void ControlLoop::FinishStep() {
  RunBound(resolve_);
  if (needs_record_) RunBound(record_);
  if (idle_step_count_ > 0) RecordIdleSteps();
  has_sent_fallback_ = false;
  const bool was_acting = Get(program_.fallback_step_count)[0] == 0;
  RunBound(observe_);
  const auto reason = decision_.reason = static_cast<Reason>(Get(program_.reason)[0]);
  RunBound(act_);
  if (actor_) RunActor(was_acting);
  RunBound(decide_);
  std::ranges::copy(Get(program_.actions), command_.begin());
  decision_.limited =
      reason == Reason::kPolicy && !std::ranges::equal(command_, Get(program_.requested));
  decision_.unfamiliar = Get(program_.any_far)[0] > 0;
  decision_.out_of_range = Get(program_.any_outside)[0] > 0;
  // A backlog's steps were already counted, as the idle time of the stall before it.
  needs_record_ = reason != Reason::kStale || precounted_step_count_ == 0;
  if (!needs_record_) --precounted_step_count_;
  if (reason != Reason::kStale && reason != Reason::kStall) precounted_step_count_ = 0;
}

// Counts the steps that passed with no samples against the limits. An action that is not an
// impulse lasted through them, until a fallback value replaced it.
void ControlLoop::RecordIdleSteps() {
  const Index idle_count = precounted_step_count_ = std::exchange(idle_step_count_, 0);
  const Index continued_count = std::exchange(continued_step_count_, 0);
  if (std::isnan(Get(program_.counted)[0])) return;
  Get(program_.fallback_step_count)[0] += idle_count;
  for (float& age : Get(program_.accepted_ages)) age += age > 0 ? idle_count : 0;
  for (Index step = std::max<Index>(0, idle_count - program_.limiter.memory_step_count);
       step < idle_count; ++step) {
    for (auto&& [counted, fallback] : std::views::zip(Get(program_.counted), program_.fallbacks)) {
      if (step >= continued_count || fallback.is_impulse) counted = fallback.value;
    }
    RunBound(record_);
  }
}

void ControlLoop::RunActor(bool was_acting) {
  if (Get(program_.is_embedded)[0] == 0) return;
  const bool is_valid_transition =
      was_acting && Get(program_.was_embedded)[0] > 0 && decision_.reason <= Reason::kHold;
  actor_->ObserveTransition(program_.embedding_state.GetView(frame_),
                            is_valid_transition ? program_.controls.GetView(frame_) : View{},
                            program_.applied.GetView(frame_));
  if (decision_.reason == Reason::kPolicy)
    actor_->Act(program_.state.GetView(frame_), program_.requested.GetView(frame_));
}

const char* Explain(Reason reason) {
  switch (reason) {
    case Reason::kPolicy:
      return "The policy is acting";
    case Reason::kHold:
      return "The episode's first --hold seconds are only observed";
    case Reason::kUnfamiliar:
      return "The signal is far from the training data";
    case Reason::kClipped:
      return "The signal is clipped or flat";
    case Reason::kStale:
      return "The samples came too late to act on";
    case Reason::kStall:
      return "The signal has stalled";
    case Reason::kMissingSample:
      return "A sample is missing, not finite or implausible";
    case Reason::kGap:
      return "The signal has a gap";
    case Reason::kEarly:
      return "The stream's time has not advanced by a step";
    case Reason::kNoConsumer:
      return "No program is receiving the actions";
  }
  return "";
}

}  // namespace kybern
