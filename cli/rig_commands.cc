#include "rig_commands.h"

#include <cmath>
#include <csignal>
#include <format>

#include "signals.h"

namespace kybern::cli {
namespace {

Policy LoadGuardedPolicy(const Arguments& a) {
  const Policy policy = Policy::Load(a.policy).WithLimits(a.learn.limits, a.learn.rest);
  return a.tolerance ? WithTolerance(policy, *a.tolerance) : policy;
}

Policy MakeControlPolicy(const Arguments& a) {
  if (a.policy.empty()) {
    if (a.script.empty()) throw InputError("Give a policy's .kyb file, or a script with --policy.");
    if (!a.files.empty()) throw InputError("--replay: give a policy's .kyb file.");
    return ScriptedPolicy(a.script, a.description, a.learn.limits, a.learn.rest, a.context);
  }
  return a.script.empty() ? LoadGuardedPolicy(a)
                          : ScriptedPolicy(a.script, LoadGuardedPolicy(a), a.context);
}

// --rate and --step are accepted if they match `policy`, so a config file for `fit` can be reused.
void RequireSameTiming(const Policy& policy, const Description& description) {
  const Controller controller(policy);
  const auto is_mismatch = [](const std::optional<double>& given, double expected) {
    return given && std::abs(*given / expected - 1) > 1e-3;
  };
  if (is_mismatch(description.rate_hz, controller.rate_hz()) ||
      is_mismatch(description.step_s, controller.step_s())) {
    throw InputError(
        std::format("--rate, --step: the policy reads {:g} Hz and decides every {:g} s. Send that, "
                    "or fit again.",
                    controller.rate_hz(), controller.step_s()));
  }
}

}  // namespace

Report RunControl(const Arguments& a) {
  const Policy policy = MakeControlPolicy(a);
  RequireSameTiming(policy, a.description);
  ControlOptions options = a.control;
  options.keep_actions = a.json;
  if (!a.files.empty()) return Replay(policy, a.files, a.description, options, a.context);
  options.should_stop = IsStopRequested;
  InstallControlSignalHandlers();
  return Control(policy, options, a.context);
}

Report RunStandIn(const Arguments& a) {
  if (a.json && a.stand_in.lsl.empty())
    throw InputError("--json: standard output carries the samples. Use --report, or --lsl.");
  std::signal(SIGPIPE, SIG_IGN);
  return StandIn(a.stand_in, a.context);
}

Report RunExport(const Arguments& a) {
  return Export(LoadGuardedPolicy(a), a.output, a.export_options, a.context);
}

}  // namespace kybern::cli
