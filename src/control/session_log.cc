#include "control/session_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <condition_variable>
#include <filesystem>
#include <ranges>
#include <system_error>

#include "control/transport/lines.h"
#include "control/transport/signal_columns.h"
#include "core/error.h"
#include "core/text.h"
#include "data/description_fields.h"
#include "data/write_table.h"
#include "kybern/output.h"

namespace kybern {
namespace {

void SyncPeriodically(const std::stop_token& stop, int file) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any timer;
  do {
    timer.wait_for(lock, stop, std::chrono::seconds(1), [] { return false; });
    fdatasync(file);
  } while (!stop.stop_requested());
}

}  // namespace

const char* GetReasonName(Reason reason) {
  constexpr const char* kNames[] = {"policy", "hold",  "unfamiliar", "clipped", "missing",
                                    "stale",  "stall", "gap",        "early",   "no_consumer"};
  static_assert(std::size(kNames) == static_cast<std::size_t>(Reason::kNoConsumer) + 1);
  return kNames[static_cast<int>(reason)];
}

SessionLog::SessionLog(std::string path, const LearnedPolicy& policy)
    : path_(std::move(path)),
      schema_(policy.schema()),
      actions_before_(policy.load_config.description.action_timing == "before"),
      actions_(schema_.actions.size(), kMissing) {
  CheckWritable(path_);
  if (std::filesystem::exists(path_))
    ThrowInputError(
        "--log {}: this file exists, and a log never replaces one. Choose another name.", path_);
  for (const std::string& entry : policy.load_config.description.action)
    is_summed_.push_back(ParseSelector(entry).combine == Combine::kSum);
  is_summed_.resize(actions_.size());
  buffer_ = "episode,time,decision";
  for (const Quantity& column : GetSampleColumns(schema_)) {
    buffer_ += ',' + FormatCsvCell(FormatHeader(column.name, column.unit));
    offsets_.push_back(column.offset);
  }
  for (const ActionSpec& action : schema_.actions)
    buffer_ += ',' + FormatCsvCell(FormatHeader(action.name, action.unit));
  buffer_ += '\n';
  size_ = buffer_.size();
}

SessionLog::~SessionLog() {
  try {
    CloseRow();
    Flush();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // A successful session has already flushed, and a failed one is reporting its own error.
  }
  if (file_ < 0) return;
  sync_thread_ = {};
  fdatasync(file_);
  close(file_);
}

void SessionLog::Add(const SampleRow& row, const Decision* decision, bool await_delivery) {
  for (std::size_t a = 0; a < actions_.size(); ++a) {
    if (std::isfinite(row.delivered[a]) && (after_decision_ || !is_summed_[a]))
      actions_[a] = row.delivered[a];
  }
  CloseRow();
  if (episode_row_count_ == 0 && std::isfinite(row.time_s)) origin_s_ = row.time_s;
  // Times are counted, not copied, so that a loader finds exactly the steps that the controller
  // used.
  auto text = std::back_inserter(pending_row_);
  std::format_to(
      text, "{},{},{}", episode_,
      FormatShortest(std::round((origin_s_ + episode_row_count_++ / schema_.rate_hz) * 1e7) / 1e7),
      decision != nullptr ? GetReasonName(decision->reason) : "");
  for (const auto [value, offset] : std::views::zip(row.sample, offsets_)) {
    pending_row_ += ',';
    if (!std::isfinite(value)) continue;
    pending_row_ += offset == 0 ? FormatShortest(value) : FormatShortest(offset + value);
  }
  if (actions_before_) {
    AppendActions();
    Commit();
  }
  after_decision_ = decision != nullptr;
  for (std::size_t a = 0; a < actions_.size(); ++a)
    actions_[a] = after_decision_              ? decision->actions[a]
                  : schema_.actions[a].pulse() ? 0
                                               : kMissing;
  // With no consumer the rig got no command: no pulse was given, and any other action is unknown.
  for (std::size_t a = 0; a < actions_.size(); ++a) {
    if (after_decision_ && decision->reason == Reason::kNoConsumer && !schema_.actions[a].pulse())
      actions_[a] = is_summed_[a] ? 0 : kMissing;
  }
  if (!await_delivery) CloseRow();
  if (GetWallSeconds() - flushed_s_ > 0.25 || buffer_.size() > 1 << 16) Flush();
}

void SessionLog::NewEpisode() {
  CloseRow();
  if (episode_row_count_ == 0) return;
  ++episode_;
  origin_s_ += static_cast<double>(std::exchange(episode_row_count_, 0)) / schema_.rate_hz;
}

void SessionLog::CloseRow() {
  if (pending_row_.empty()) return;
  AppendActions();
  Commit();
}

void SessionLog::AppendActions() {
  for (std::size_t a = 0; a < actions_.size(); ++a)
    AppendAction(schema_.actions[a], actions_[a], pending_row_ += ',');
}

// SIGKILL can truncate a write, but only at a page boundary. Rows are padded with leading spaces,
// which readers skip, so that none spans two pages.
void SessionLog::Commit() {
  constexpr std::size_t kPageSize = 4096;
  pending_row_ += '\n';
  const std::size_t remaining = kPageSize - size_ % kPageSize;
  if (pending_row_.size() > remaining && pending_row_.size() <= kPageSize)
    pending_row_.insert(0, remaining, ' ');
  size_ += pending_row_.size();
  buffer_ += pending_row_;
  pending_row_.clear();
}

void SessionLog::Flush() {
  flushed_s_ = GetWallSeconds();
  if (buffer_.empty() || (episode_ == 0 && episode_row_count_ == 0)) return;
  if (file_ < 0) {
    file_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666);
    if (file_ >= 0) sync_thread_ = std::jthread(SyncPeriodically, file_);
  }
  for (std::size_t written = 0; written < buffer_.size();) {
    const ssize_t count =
        file_ < 0 ? -1 : write(file_, &buffer_[written], buffer_.size() - written);
    written += std::max<ssize_t>(count, 0);
    if (count >= 0 || errno == EINTR) continue;
    const int cause = errno;
    // A full disk must not leave half a row.
    [[maybe_unused]] const int ignored = ftruncate(file_, size_ - buffer_.size());
    throw std::system_error(cause, std::generic_category(),
                            path_ + ": the log could not be written");
  }
  buffer_.clear();
}

}  // namespace kybern
