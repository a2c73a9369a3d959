#include "signals.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

#include "kybern/rig.h"

namespace kybern::cli {
namespace {

std::atomic<bool> stop_requested = false;

void HandleFatalSignal(int signal) {
  // The alarm ends the process if the transport blocks.
  std::signal(SIGALRM, SIG_DFL);
  alarm(2);
  SendRestFromSignalHandler();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

// A second signal does not wait for the orderly stop.
void HandleStopSignal(int signal) {
  if (stop_requested.exchange(true)) HandleFatalSignal(signal);
}

void InstallHandler(int signal, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_ONSTACK | SA_RESTART;
  sigaction(signal, &action, nullptr);
}

}  // namespace

void InstallControlSignalHandlers() {
  // The handler of a stack overflow needs a stack of its own.
  static std::array<char, 1 << 16> handler_stack;
  const stack_t stack{
      .ss_sp = handler_stack.data(), .ss_flags = 0, .ss_size = handler_stack.size()};
  sigaltstack(&stack, nullptr);
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS})
    InstallHandler(signal, HandleFatalSignal);
  for (const int signal : {SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGVTALRM, SIGPROF,
                           SIGXCPU, SIGIO, SIGPWR, SIGSTKFLT, SIGTSTP, SIGTTIN, SIGTTOU})
    InstallHandler(signal, HandleStopSignal);
  for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal)
    InstallHandler(signal, HandleStopSignal);
  // Under nohup SIGHUP is ignored, and the session continues.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) InstallHandler(SIGHUP, HandleStopSignal);
  // A rig that disconnects is then a write error, after which the log is closed.
  std::signal(SIGPIPE, SIG_IGN);
}

bool IsStopRequested() { return stop_requested; }

}  // namespace kybern::cli
