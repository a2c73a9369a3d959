#pragma once

#include <memory>
#include <span>

#include "control/controller_program.h"
#include "kybern/controller.h"

namespace kybern {

// The implementation of kybern::Controller: runs a ControllerProgram one sample at a time, and adds
// what needs a clock or a native policy. With a reactive policy, only the constructor allocates.
class ControlLoop {
 public:
  ControlLoop(std::shared_ptr<const LearnedPolicy> policy, double hold_s);

  // As the members of Controller with these names.
  const Decision* Observe(std::span<const float> sample);
  void Delivered(Index action, float value);
  void NewEpisode();
  // `lost_step_count` is how many steps of real time passed with no samples, if that is known.
  void Gap(Index lost_step_count = 0);

  // Makes this step a fallback, for a reason that only the transport can detect.
  void ReportFault(Reason reason);
  // Returns the command for when no sample has come for `silent_step_count` steps.
  const Decision& HandleStall(Index silent_step_count);

  const LearnedPolicy& policy() const { return *policy_; }
  const ControllerProgram& program() const { return program_; }
  // The values of some consecutive rows of the program.
  template <class T>
  std::span<T> Get(const BasicRows<T>& rows) const {
    return {rows.size() > 0 ? rows.GetRow(frame_, 0) : nullptr, rows.indices.size()};
  }

 private:
  void FinishStep();
  void SkipStep();
  void RecordIdleSteps();
  void RunActor(bool was_acting);
  void CountIdleSteps(Index step_count);

  std::shared_ptr<const LearnedPolicy> policy_;
  ControllerProgram program_;
  ProgramState state_;
  Frame frame_;
  // The procedures that run at every sample or step.
  BoundOperations add_sample_ = program_.add_sample.Bind(frame_);
  BoundOperations resolve_ = program_.resolve.Bind(frame_);
  BoundOperations record_ = program_.record.Bind(frame_);
  BoundOperations observe_ = program_.observe.Bind(frame_);
  BoundOperations act_ = program_.act.value_or({}).Bind(frame_);
  BoundOperations decide_ = program_.decide.Bind(frame_);
  std::span<float> sample_ = Get(program_.sample);
  // Null if the policy is a procedure.
  std::unique_ptr<Actor> actor_;

  // Within the episode.
  Index sample_count_ = 0;
  Index step_count_ = 0;
  Index step_end_sample_;
  // The last decision is counted against the limits only once the rig has been able to report.
  bool needs_record_ = false;
  // The steps that passed with no samples since the last decision, and how many of them passed
  // before a fallback value replaced that decision.
  Index idle_step_count_ = 0;
  Index continued_step_count_ = 0;
  bool has_sent_fallback_ = false;
  // The idle steps that the limiter has counted, and that a backlog may yet supply.
  Index precounted_step_count_ = 0;

  std::vector<float> command_;
  Decision decision_{command_, Reason::kPolicy, false};
};

}  // namespace kybern
