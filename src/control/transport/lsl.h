// Lab Streaming Layer. Debian has no liblsl, so it is loaded when first needed, and everything else
// works without it.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "control/transport/transport.h"
#include "data/schema.h"

namespace kybern {

using LslHandle = std::unique_ptr<void, void (*)(void*)>;

// The clock of LSL's time stamps.
double GetLslSeconds();

// `markers` or, if that is empty, `signal` + "-actions".
std::string GetMarkerStreamName(const std::string& signal, const std::string& markers);

class LslOutlet {
 public:
  static LslOutlet Signal(const std::string& name, const std::vector<Quantity>& channels,
                          double rate_hz);
  static LslOutlet Markers(const std::string& name);

  bool WaitForConsumer(double timeout_s);
  bool HasConsumer() const;
  // A push only enqueues, and liblsl cannot report when a sample has left. This gives its sender
  // threads time to drain their queues before the outlet closes.
  void Drain() const;
  void Push(std::span<const float> sample, double time_s);
  void Push(std::string_view marker);

 private:
  LslOutlet(const std::string& name, const LslHandle& info);

  LslHandle outlet_;
};

class LslInlet {
 public:
  // Null if no stream of this name answers within 1.5 s. Throws an InputError if several do.
  static std::unique_ptr<LslInlet> Find(const std::string& name);

  const std::string& source_id() const { return source_id_; }
  // Each channel's label, with its unit in brackets if it states one.
  const std::vector<std::string>& headers() const { return headers_; }
  // Zero if the stream states none.
  double rate_hz() const { return rate_hz_; }

  // Both return kRow, kTimeout or kDisconnected. A disconnected inlet cannot be reused.
  ReadStatus Pull(std::vector<double>& sample, double& time_s, double timeout_s);
  ReadStatus Pull(std::string& marker, double timeout_s);
  Index GetAvailableCount() const;

 private:
  LslHandle inlet_{nullptr, nullptr};
  std::vector<std::string> headers_;
  std::string source_id_;
  double rate_hz_ = 0;
};

}  // namespace kybern
