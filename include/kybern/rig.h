// Live control, a simulated rig, and export. option_fields.h gives each option's flag and help
// text, and docs/rig.md and docs/export.md the details.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "kybern/kybern.h"

namespace kybern {

struct ControlOptions {
  double hold_s = 0;
  std::string lsl;  // empty for standard input and output
  std::string markers;
  std::string log;
  // "live" checks samples against wall time, and "batch" does not. "auto" is live on LSL, and on
  // standard input once samples arrive in real time.
  std::string pace = "auto";
  std::optional<double> max_delay_s;  // by default the longer of one step and 0.1 s
  std::optional<double> stall_s;      // by default the longer of two steps and 1 s
  std::optional<double> duration_s;
  bool keep_actions = false;  // writes the actions to the report instead of standard output
  // Polled several times a second. True ends the session with the fallback action.
  std::function<bool()> should_stop;
};

struct StandInOptions {
  SimulatorChoice simulator{"slice", "1"};  // must select exactly one instance
  std::string lsl;
  std::string markers;
  double speed = 1;
  std::optional<double> duration_s;  // by default, the simulator's log duration
};

struct ExportOptions {
  std::string prefix = "kybern";
  double hold_s = 0;
};

// Runs `policy` on a rig until the input ends, `duration_s` elapses or `should_stop` returns true.
Report Control(const Policy& policy, const ControlOptions& options, const Context& context = {});
// Sends the fallback action to the rig of a running Control call. Call it from the handler of a
// signal that is about to end the process. It is async-signal-safe on standard output, and a best
// effort on Lab Streaming Layer.
void SendRestFromSignalHandler() noexcept;
// Reports the decisions of `policy` on recordings. The recorded actions enter its history only if
// `description` names them.
Report Replay(const Policy& policy, const std::vector<std::string>& paths,
              const Description& description, const ControlOptions& options = {},
              const Context& context = {});

// Returns an open-loop policy for data collection: none, random, explore, fixed:HZ or
// constant:VALUE. It cannot be saved or exported. `description` names the observations, the
// actions, the rate and the step; `limits` and `rest` are as in LearnOptions, and must bound every
// action.
Policy ScriptedPolicy(const std::string& script, const Description& description,
                      const std::vector<std::string>& limits, const std::vector<std::string>& rest,
                      const Context& context = {});
// As above, with the columns, guards and limits of `like`.
Policy ScriptedPolicy(const std::string& script, const Policy& like, const Context& context = {});
// Returns a copy that falls back when a feature is `widths` range widths outside its training
// range.
Policy WithTolerance(const Policy& policy, double widths);

// Emulates a rig with a simulator: samples out, actions in.
Report StandIn(const StandInOptions& options, const Context& context = {});

// Writes a C99 header or an ONNX model, by the suffix of `path`: .h or .onnx. Distils a planner.
Report Export(const Policy& policy, const std::string& path, const ExportOptions& options = {},
              const Context& context = {});

}  // namespace kybern
