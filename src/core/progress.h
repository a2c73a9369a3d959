#pragma once

#include <atomic>
#include <format>
#include <string>
#include <string_view>

#include "core/matrix.h"
#include "kybern/context.h"

namespace kybern {

// Warn and Progress are thread-safe.
void Warn(const Context& context, std::string_view message);
template <class First, class... Rest>
void Warn(const Context& context, std::format_string<const First&, const Rest&...> message,
          const First& first, const Rest&... rest) {
  Warn(context, std::format(message, first, rest...));
}

class Progress {
 public:
  Progress(const Context& context, std::string task, Index total);
  void Advance(Index amount = 1);
  // A context for concurrent subtasks, whose progress callbacks report this task instead.
  Context MakeSubtaskContext() const;

 private:
  void ReportProgress() const;

  const Context& context_;
  std::string task_;
  Index total_;
  std::atomic<Index> completed_count_ = 0;
};

}  // namespace kybern
