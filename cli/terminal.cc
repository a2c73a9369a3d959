#include "terminal.h"

#include <unistd.h>
#include <print>

#include <cstdio>

#include "kybern/output.h"

namespace kybern::cli {

void Terminal::AttachCallbacks(Context& context, bool quiet) {
  context.on_warning = [this](std::string_view message) {
    ClearProgressBar();
    std::print(stderr, "warning: {}\n", Printable(message));
  };
  if (quiet) return;
  context.on_progress = [this](std::string_view task, double fraction) {
    ShowProgress(task, fraction);
  };
}

void Terminal::ClearProgressBar() {
  if (is_bar_visible_) std::fputs("\r\033[K", stderr);
  is_bar_visible_ = false;
}

void Terminal::ShowProgress(std::string_view task, double fraction) {
  constexpr int kBarWidth = 30;
  const int percent = static_cast<int>(100 * fraction);
  const bool is_new_task = task != task_;
  if (!is_new_task && percent == percent_) return;
  task_ = task;
  percent_ = percent;
  if (isatty(STDERR_FILENO) == 0) {
    if (is_new_task) std::print(stderr, "{}...\n", task);
    return;
  }
  std::print(stderr, "\r\033[K{:<32} [{:<{}}] {:3}%", task,
             std::string(percent * kBarWidth / 100, '#'), kBarWidth, percent);
  is_bar_visible_ = true;
}

}  // namespace kybern::cli
