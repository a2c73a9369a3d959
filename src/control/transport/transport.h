#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "core/matrix.h"

namespace kybern {

inline double GetWallSeconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// One sample from the rig, in the policy's order and units. NaN marks an absent value.
struct SampleRow {
  double time_s = kMissing;
  std::vector<float> sample;
  // For each action, what was applied since the previous row.
  std::vector<float> delivered;
};

enum class ReadStatus {
  kRow,
  kNewEpisode,
  // The connection was lost, and may be restored.
  kDisconnected,
  kTimeout,
  kEnd,
};

// A transport between a controller and a rig.
class Transport {
 public:
  virtual ~Transport() = default;

  // Times out after kReadTimeoutSeconds, if the transport supports a timeout.
  virtual ReadStatus Read(SampleRow& row) = 0;
  // Whether at least this many further rows are buffered.
  virtual bool HasBacklog(Index /*rows*/) { return false; }
  // One decision, as a line of CSV without its newline.
  virtual void Send(const std::string& line) = 0;
  // As Send, from a signal handler, as the process dies. `line` ends in a newline.
  virtual void SendBeforeExit(const std::string& /*line*/) noexcept {}
  // Whether a program is connected to receive what is sent.
  virtual bool HasConsumer() { return true; }
  // False for a file or a simulator, whose input ends with no rig left to stop.
  virtual bool is_live() const { return false; }
  // The location of the last row, for messages.
  virtual std::string FormatLocation() const = 0;
  // Whether rows can report the delivered actions.
  virtual bool reports_delivery() const = 0;
  // The timestamp error that does not indicate a lost sample.
  virtual double jitter_s() const { return 0; }
  // Whether the rig counts lines to match them to its steps.
  virtual bool is_lockstep() const { return true; }
};

inline constexpr double kReadTimeoutSeconds = 0.1;

}  // namespace kybern
