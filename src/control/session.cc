#include "control/session.h"

#include <atomic>

#include "control/session_log.h"
#include "control/timekeeping.h"
#include "control/transport/lines.h"
#include "core/error.h"
#include "core/progress.h"

namespace kybern {
namespace {

class ControlSession;

// The session that has sent a command and not yet its final fallback.
std::atomic<ControlSession*> active_session = nullptr;

class ControlSession {
 public:
  ControlSession(ControlLoop& loop, Transport& transport, const ControlOptions& options,
                 const Context& context)
      : loop_(loop),
        transport_(transport),
        options_(options),
        context_(context),
        schema_(loop.policy().schema()),
        max_delay_s_(options.max_delay_s.value_or(std::max(schema_.step_s, 0.1))),
        stall_s_(options.stall_s.value_or(std::max(2 * schema_.step_s, 1.0))),
        clock_(schema_, transport.jitter_s()) {
    if (options.pace != "auto" && options.pace != "live" && options.pace != "batch")
      ThrowInputError("--pace {}: choose auto, live or batch.", options.pace);
    RequireWithin("--max-delay", max_delay_s_, 1e-6, 1e9);
    RequireWithin("--stall", stall_s_, 1 / schema_.rate_hz, 1e10);
    if (options.duration_s) RequireWithin("--duration", *options.duration_s, schema_.step_s, 1e12);
    if (options.pace != "batch")
      latency_monitor_.emplace(schema_.step_s, max_delay_s_,
                               options.pace == "live" || !options.lsl.empty());
    if (!options.log.empty()) log_.emplace(options.log, loop.policy());
    for (const FallbackAction& fallback : loop.program().fallbacks)
      fallback_values_.push_back(fallback.value);
    fallback_line_ = FormatActions(fallback_values_) + '\n';
  }
  ControlSession(const ControlSession&) = delete;
  ControlSession& operator=(const ControlSession&) = delete;
  ~ControlSession() {
    ControlSession* self = this;
    active_session.compare_exchange_strong(self, nullptr);
  }

  void SendFallbackBeforeExit() const noexcept { transport_.SendBeforeExit(fallback_line_); }

  SessionResult Run() && {
    try {
      while (!ShouldStop() && ReadOnce()) {
      }
    } catch (...) {
      SendFinalFallback(/*is_interrupted=*/true);
      throw;
    }
    if (ShouldStop() || (transport_.is_live() && !options_.keep_actions))
      SendFinalFallback(options_.should_stop && options_.should_stop());
    if (log_) {
      log_->NewEpisode();
      log_->Flush();
    }
    return std::move(result_);
  }

 private:
  bool ShouldStop() const {
    return (options_.should_stop && options_.should_stop()) ||
           (options_.duration_s && static_cast<double>(result_.step_count) >=
                                       *options_.duration_s / schema_.step_s - 1e-6);
  }

  // False once the input has ended.
  bool ReadOnce() {
    const ReadStatus status = transport_.Read(row_);
    try {
      if (status == ReadStatus::kRow) HandleRow();
      // A new episode also cancels a hold, which could not be timed while reconnecting.
      if (status == ReadStatus::kNewEpisode || status == ReadStatus::kDisconnected) NewEpisode();
      if (status == ReadStatus::kDisconnected) loop_.Gap();
      if (status == ReadStatus::kDisconnected || status == ReadStatus::kTimeout)
        HandleReadTimeout(status == ReadStatus::kDisconnected);
    } catch (const InputError& error) {
      ThrowInputError("{}: {}", transport_.FormatLocation(), error.what());
    }
    return status != ReadStatus::kEnd;
  }

  void NewEpisode() {
    loop_.NewEpisode();
    clock_.Restart();
    if (latency_monitor_) latency_monitor_->Restart();
    if (log_) log_->NewEpisode();
    episode_sample_count_ = episode_step_count_ = 0;
  }

  void Gap(Index lost_step_count = 0) {
    loop_.Gap(lost_step_count);
    if (latency_monitor_) latency_monitor_->Restart();
    if (log_) log_->NewEpisode();
    is_log_misaligned_ = episode_sample_count_ > schema_.GetFirstSample(episode_step_count_);
  }

  void HandleRow() {
    last_row_s_ = GetWallSeconds();
    is_stalled_ = false;
    // Where the wall clock times the stalls, a jump in the stream's time cannot free the limits.
    if (clock_.CheckJump(row_.time_s))
      Gap(latency_monitor_ && latency_monitor_->is_live() ? 0 : clock_.lost_step_count());
    if (const auto rate_hz = clock_.wrong_rate_hz()) {
      ThrowInputError(
          "the times show {:.4g} samples a second, and the policy reads {:g}. Send that rate, with "
          "times in seconds.",
          *rate_hz, schema_.rate_hz);
    }
    const bool step_ends =
        ++episode_sample_count_ >= schema_.GetFirstSample(episode_step_count_ + 1);
    const bool is_early = step_ends && clock_.CheckEarlyStep();
    if (is_early) loop_.ReportFault(Reason::kEarly);
    if (is_early && log_) log_->NewEpisode();
    if (step_ends && !is_early && !transport_.HasConsumer()) loop_.ReportFault(Reason::kNoConsumer);
    const LatencyMonitor::Status latency = step_ends && !is_early && latency_monitor_
                                               ? ClassifyLatency()
                                               : LatencyMonitor::Status::kFresh;
    if (latency != LatencyMonitor::Status::kFresh) loop_.ReportFault(Reason::kStale);
    for (Index a = 0; a < std::ssize(row_.delivered); ++a) loop_.Delivered(a, row_.delivered[a]);
    const Decision* decision = loop_.Observe(row_.sample);
    if (decision != nullptr) Send(decision->actions);
    if (log_) log_->Add(row_, decision, transport_.reports_delivery());
    if (decision == nullptr) return;
    ++episode_step_count_;
    CountDecision(*decision);
    // A loader counts steps from an episode's first row, so each logged episode starts at a step
    // boundary.
    if (log_ && (std::exchange(is_log_misaligned_, false) || is_early)) log_->NewEpisode();
    if (latency == LatencyMonitor::Status::kLost) Gap();
  }

  LatencyMonitor::Status ClassifyLatency() {
    const LatencyMonitor::Status latency = latency_monitor_->ClassifyStep(last_row_s_);
    const auto backlog = static_cast<Index>(std::ceil(max_delay_s_ * schema_.rate_hz - 1e-6));
    return latency == LatencyMonitor::Status::kFresh && latency_monitor_->is_live() &&
                   transport_.HasBacklog(std::max<Index>(backlog, 1))
               ? LatencyMonitor::Status::kStale
               : latency;
  }

  void HandleReadTimeout(bool is_disconnected) {
    if (log_) log_->Flush();
    const double silent_s = GetWallSeconds() - last_row_s_;
    // An action that lasts is monitored from the first step, before real time is detected.
    const bool is_monitored =
        latency_monitor_ &&
        (latency_monitor_->is_live() || (transport_.is_live() && !IsEveryActionAnImpulse()));
    const double timeout_s =
        is_holding_ ? std::min(stall_s_, schema_.step_s + max_delay_s_ / 2) : stall_s_;
    if (result_.step_count == 0 ||
        !(is_disconnected || is_stalled_ || (is_monitored && silent_s > timeout_s)))
      return;
    // Polled throughout the stall, because a hold expires.
    const Decision& rest =
        loop_.HandleStall(std::max<Index>(1, std::floor(silent_s / schema_.step_s)));
    const bool was_stalled = std::exchange(is_stalled_, true);
    if (was_stalled && FormatActions(rest.actions) == last_line_) return;
    if (NeedsUnrequestedLine()) Send(rest.actions);
    if (was_stalled) return;
    ++result_.stall_count;
    WarnOnChange(Reason::kStall);
  }

  bool IsEveryActionAnImpulse() const {
    return std::ranges::all_of(loop_.program().fallbacks, &FallbackAction::is_impulse);
  }

  // A rig that counts lines gets an extra one unless every action is a pulse, which ends by itself.
  bool NeedsUnrequestedLine() const {
    return !transport_.is_lockstep() || !IsEveryActionAnImpulse() ||
           !std::ranges::all_of(schema_.actions, &ActionSpec::pulse);
  }

  void SendFinalFallback(bool is_interrupted) noexcept {
    try {
      const bool is_at_fallback = last_line_ == FormatActions(fallback_values_);
      if (result_.step_count == 0 || (is_stalled_ && is_at_fallback)) return;
      if (NeedsUnrequestedLine() || (is_interrupted && !is_at_fallback)) Send(fallback_values_);
    } catch (const std::exception&) {
      Warn(context_, "The rest action could not be sent. Stop the rig yourself.");
    }
  }

  std::string FormatActions(std::span<const float> actions) const {
    std::string line;
    for (std::size_t a = 0; a < actions.size(); ++a) {
      if (a > 0) line += ',';
      AppendAction(schema_.actions[a], actions[a], line);
    }
    return line;
  }

  void Send(std::span<const float> actions) {
    active_session = this;
    last_line_ = FormatActions(actions);
    transport_.Send(last_line_);
  }

  void CountDecision(const Decision& decision) {
    ++result_.step_count;
    result_.limited_count += static_cast<Index>(decision.limited);
    result_.unfamiliar_count += static_cast<Index>(decision.unfamiliar);
    result_.out_of_range_count += static_cast<Index>(decision.out_of_range);
    is_holding_ = decision.reason != Reason::kPolicy &&
                  !std::ranges::equal(decision.actions, fallback_values_);
    WarnOnChange(decision.reason);
    if (decision.reason != Reason::kPolicy) {
      ++result_.fallback_count;
      ++result_.fallback_counts[GetReasonName(decision.reason)];
    } else if (decision.out_of_range && result_.step_count >= next_range_warning_step_) {
      constexpr Index kWarningIntervalSteps = 1000;
      next_range_warning_step_ = result_.step_count + kWarningIntervalSteps;
      Warn(context_, std::format("{}: The signal is outside the training range, so actions that "
                                 "would push it further out are withheld.",
                                 transport_.FormatLocation()));
    }
  }

  void WarnOnChange(Reason reason) {
    if (std::exchange(last_reason_, reason) == reason) return;
    Warn(context_, std::format("{}: {}{}.", transport_.FormatLocation(), Explain(reason),
                               reason == Reason::kPolicy ? " again" : ", so the controller rests"));
  }

  ControlLoop& loop_;
  Transport& transport_;
  const ControlOptions& options_;
  const Context& context_;
  const Schema& schema_;
  double max_delay_s_;
  double stall_s_;
  StreamClock clock_;
  std::optional<LatencyMonitor> latency_monitor_;
  std::optional<SessionLog> log_;

  SampleRow row_;
  std::vector<float> fallback_values_;
  // With its newline, ready for a signal handler.
  std::string fallback_line_;
  std::string last_line_;
  bool is_holding_ = false;
  Index next_range_warning_step_ = 0;
  Index episode_sample_count_ = 0;
  Index episode_step_count_ = 0;
  double last_row_s_ = 0;
  bool is_stalled_ = false;
  bool is_log_misaligned_ = false;
  Reason last_reason_ = Reason::kPolicy;

  SessionResult result_;
};

}  // namespace

void SendSessionFallback() noexcept {
  if (const ControlSession* session = active_session.exchange(nullptr))
    session->SendFallbackBeforeExit();
}

SessionResult RunSession(ControlLoop& loop, Transport& transport, const ControlOptions& options,
                         const Context& context) {
  return ControlSession(loop, transport, options, context).Run();
}

}  // namespace kybern
