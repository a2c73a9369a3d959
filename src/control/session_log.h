#pragma once

#include <string>
#include <thread>

#include "control/transport/transport.h"
#include "kybern/controller.h"
#include "policy/policy.h"

namespace kybern {

// The name used in logs and reports.
const char* GetReasonName(Reason reason);

// A session's samples and actions, as a table that `fit` and `adapt` read. The file is a valid
// table at every moment, and at most a quarter of a second behind.
class SessionLog {
 public:
  // Throws an InputError if `path` exists, because an experiment cannot be repeated. The file is
  // created with the first row.
  SessionLog(std::string path, const LearnedPolicy& policy);
  SessionLog(const SessionLog&) = delete;
  SessionLog& operator=(const SessionLog&) = delete;
  ~SessionLog();

  // If `await_delivery`, the row's action is known only from the next row, and it waits for that.
  void Add(const SampleRow& row, const Decision* decision, bool await_delivery);
  void NewEpisode();
  void Flush();

 private:
  // Writes the pending row, with the actions that followed it.
  void CloseRow();
  void AppendActions();
  void Commit();

  std::string path_;
  const Schema& schema_;
  bool actions_before_;
  // For each action: a step's rows add up to its value, so only one of them may hold it.
  std::vector<bool> is_summed_;
  // Quantity::offset of each sample column.
  std::vector<double> offsets_;
  int file_ = -1;
  // Syncs the file once a second, so that the control thread never waits for the disk.
  std::jthread sync_thread_;

  Index episode_ = 0;
  Index episode_row_count_ = 0;
  double origin_s_ = 0;
  // What followed the last row: as decided, until the rig reports otherwise.
  std::vector<float> actions_;
  bool after_decision_ = false;
  std::string pending_row_;
  std::string buffer_;
  std::size_t size_ = 0;
  double flushed_s_ = 0;
};

}  // namespace kybern
