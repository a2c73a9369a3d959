#include "control/transport/lsl_transport.h"

#include "control/transport/lsl.h"
#include "control/transport/signal_columns.h"
#include "core/error.h"
#include "core/progress.h"

namespace kybern {
namespace {

class LslTransport : public Transport {
 public:
  LslTransport(const LearnedPolicy& policy, const ControlOptions& options, const Context& context)
      : policy_(policy),
        name_(options.lsl),
        context_(context),
        disconnect_timeout_s_(options.pace == "batch" ? INFINITY
                                                      : std::max({10.0, 5 * policy.schema().step_s,
                                                                  options.stall_s.value_or(0)})),
        markers_(LslOutlet::Markers(GetMarkerStreamName(options.lsl, options.markers))) {}
  // liblsl calls throw only if the library is absent, which the constructor has ruled out.
  // NOLINTNEXTLINE(bugprone-exception-escape)
  ~LslTransport() override { markers_.Drain(); }

  ReadStatus Read(SampleRow& row) override {
    if (!inlet_ && !Connect()) return ReadStatus::kTimeout;
    double time_s = 0;
    ReadStatus status = inlet_->Pull(values_, time_s, kReadTimeoutSeconds);
    // A sender that loses power or its network never closes the connection.
    if (status == ReadStatus::kTimeout && GetWallSeconds() - last_sample_s_ > disconnect_timeout_s_)
      status = ReadStatus::kDisconnected;
    if (status == ReadStatus::kDisconnected) inlet_.reset();
    if (status != ReadStatus::kRow) return status;
    last_sample_s_ = GetWallSeconds();
    ++samples_;
    columns_->Read([this](Index column, const ActionSpec*) { return values_[column]; }, row);
    row.time_s = time_s;
    return status;
  }

  bool HasBacklog(Index rows) override { return inlet_ && inlet_->GetAvailableCount() >= rows; }
  void Send(const std::string& line) override { markers_.Push(line); }
  // liblsl is not async-signal-safe, so this is a best effort.
  // NOLINTNEXTLINE(bugprone-exception-escape)
  void SendBeforeExit(const std::string& line) noexcept override {
    markers_.Push(std::string_view(line).substr(0, line.size() - 1));
    markers_.Drain();
  }
  bool HasConsumer() override { return markers_.HasConsumer(); }
  bool is_live() const override { return true; }
  std::string FormatLocation() const override {
    return std::format("LSL stream `{}`, sample {}", name_, samples_);
  }
  bool reports_delivery() const override { return columns_ && columns_->reports_delivery(); }
  // Senders timestamp a chunk when their driver delivers it, not when it was sampled.
  double jitter_s() const override { return 0.05; }
  bool is_lockstep() const override { return false; }

 private:
  bool Connect() {
    const std::string location = std::format("LSL stream `{}`", name_);
    inlet_ = LslInlet::Find(name_);
    if (!inlet_) {
      if (!std::exchange(has_warned_, true))
        Warn(context_, location + ": waiting for it to appear.");
      return false;
    }
    if (source_id_ && *source_id_ != inlet_->source_id()) {
      ThrowInputError(
          "{}: it came back with source_id `{}` in place of `{}`, so it may be another rig. "
          "Start `control` again to use it.",
          location, inlet_->source_id(), *source_id_);
    }
    source_id_ = inlet_->source_id();
    has_warned_ = false;
    last_sample_s_ = GetWallSeconds();
    const Schema& schema = policy_.schema();
    if (inlet_->rate_hz() > 0 && std::abs(inlet_->rate_hz() / schema.rate_hz - 1) > 1e-3) {
      ThrowInputError(
          "{}: it runs at {:g} Hz, and the policy reads {:g} Hz. Send that rate, or fit again.",
          location, inlet_->rate_hz(), schema.rate_hz);
    }
    columns_.emplace(inlet_->headers(), location, schema, policy_.load_config.description);
    return true;
  }

  const LearnedPolicy& policy_;
  std::string name_;
  const Context& context_;
  double disconnect_timeout_s_;
  LslOutlet markers_;
  std::unique_ptr<LslInlet> inlet_;
  std::optional<std::string> source_id_;
  std::optional<SignalColumns> columns_;
  std::vector<double> values_;
  Index samples_ = 0;
  double last_sample_s_ = 0;
  bool has_warned_ = false;
};

}  // namespace

std::unique_ptr<Transport> OpenLslTransport(const LearnedPolicy& policy,
                                            const ControlOptions& options, const Context& context) {
  return std::make_unique<LslTransport>(policy, options, context);
}

}  // namespace kybern
