#pragma once

#include <string>
#include <string_view>

#include "kybern/context.h"

namespace kybern::cli {

// Shows progress and warnings on standard error: a bar on a terminal, else a line per task.
class Terminal {
 public:
  // Sets the callbacks of `context`. `quiet` suppresses progress, but never a warning.
  void AttachCallbacks(Context& context, bool quiet);
  // Call it before printing anything else.
  void ClearProgressBar();

 private:
  void ShowProgress(std::string_view task, double fraction);

  std::string task_;
  int percent_ = -1;
  bool is_bar_visible_ = false;
};

}  // namespace kybern::cli
