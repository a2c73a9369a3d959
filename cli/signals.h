#pragma once

namespace kybern::cli {

// Handles every catchable signal that would end or suspend the process, so that `control` sends
// the fallback action first.
void InstallControlSignalHandlers();

// Whether a signal has requested an orderly stop.
bool IsStopRequested();

}  // namespace kybern::cli
