#include "core/progress.h"

#include <mutex>
#include <utility>

namespace kybern {
namespace {

std::mutex callback_mutex;

}  // namespace

void Warn(const Context& context, std::string_view message) {
  if (!context.on_warning) return;
  const std::scoped_lock lock(callback_mutex);
  context.on_warning(message);
}

Progress::Progress(const Context& context, std::string task, Index total)
    : context_(context), task_(std::move(task)), total_(std::max<Index>(total, 1)) {
  Advance(0);
}

void Progress::Advance(Index amount) {
  completed_count_ += amount;
  if (!context_.on_progress) return;
  const std::scoped_lock lock(callback_mutex);
  ReportProgress();
}

Context Progress::MakeSubtaskContext() const {
  Context subtask_context = context_;
  if (subtask_context.on_progress)
    subtask_context.on_progress = [this](std::string_view, double) { ReportProgress(); };
  return subtask_context;
}

void Progress::ReportProgress() const {
  context_.on_progress(task_, std::min(1.0, static_cast<double>(completed_count_) / total_));
}

}  // namespace kybern
