#include "kybern/rig.h"

#include <iostream>
#include <sstream>

#include "api/command_result.h"
#include "control/scripted_policy.h"
#include "control/session.h"
#include "control/transport/csv_transport.h"
#include "control/transport/lsl_transport.h"
#include "control/transport/replay_transport.h"
#include "core/error.h"
#include "core/text.h"
#include "data/readers/table_cells.h"
#include "evaluation/evaluate.h"
#include "evaluation/stand_in.h"
#include "export/c_header.h"
#include "export/onnx.h"
#include "export/traced_controller.h"
#include "kybern/output_kind.h"

namespace kybern {
namespace {

Json ParseActionLines(const std::string& text) {
  Json lines = Json::array();
  for (const std::string& line : Split(text, '\n')) {
    if (line.empty()) continue;
    Json cells = Json::array();
    for (const std::string& cell : SplitCells(line, ',')) {
      const Json number = Json::parse(cell, nullptr, false);
      cells.push_back(number.is_number() ? number : Json(cell));
    }
    lines.push_back(cells.size() == 1 ? cells.front() : cells);
  }
  return lines;
}

// `open` makes the link, given where lines of actions should go.
Report RunSessionReport(const Policy& policy, const ControlOptions& options, std::ostream& out,
                        const Context& context,
                        const std::function<std::unique_ptr<Transport>(std::ostream&)>& open) {
  return RunCommand(MakeControlPage, context, [&] {
    ControlLoop loop(policy.learned(), options.hold_s);
    std::ostringstream captured;
    SessionResult result =
        RunSession(loop, *open(options.keep_actions ? captured : out), options, context);
    if (options.keep_actions && options.lsl.empty())
      result.actions.emplace(ParseActionLines(captured.str()));
    return result;
  });
}

OutputKind GetExportKind(const std::string& path) {
  return path.ends_with(".h") ? OutputKind::kCHeader : OutputKind::kOnnxModel;
}

void RequireExportable(const LearnedPolicy& policy, const std::string& path,
                       const std::string& prefix) {
  if (!path.ends_with(".h") && !path.ends_with(".onnx"))
    ThrowInputError("{}: end the name in .h for a C header, or in .onnx.", path);
  CheckOutput(path, GetExportKind(path));
  if (prefix.empty() || std::isdigit(static_cast<unsigned char>(prefix.front())) != 0 ||
      ToLowercase(prefix).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") !=
          std::string::npos) {
    ThrowInputError("--prefix {}: give a C name, of letters, digits and underscores.", prefix);
  }
  if (Program program; !policy.function->plans() && !policy.function->Define(program)) {
    ThrowInputError(
        "A `{}` policy cannot be exported: only a network or a planner can. Learn one with "
        "--learner search.",
        policy.function->kind());
  }
  GetFallbackActions(policy);
}

}  // namespace

Report Control(const Policy& policy, double hold_s, std::istream& samples, std::ostream* actions,
               const Context& context) {
  ControlOptions options;
  options.hold_s = hold_s;
  options.pace = "batch";
  options.keep_actions = actions == nullptr;
  return RunSessionReport(
      policy, options, actions != nullptr ? *actions : std::cout, context,
      [&](std::ostream& out) { return OpenCsvTransport(*policy.learned(), &samples, out); });
}

Report Control(const Policy& policy, const ControlOptions& options, const Context& context) {
  return RunSessionReport(policy, options, std::cout, context, [&](std::ostream& out) {
    return options.lsl.empty()
               ? OpenCsvTransport(*policy.learned(), nullptr, out, options.pace == "batch")
               : OpenLslTransport(*policy.learned(), options, context);
  });
}

void SendRestFromSignalHandler() noexcept { SendSessionFallback(); }

Report Replay(const Policy& policy, const std::vector<std::string>& paths,
              const Description& description, const ControlOptions& options,
              const Context& context) {
  if (!options.log.empty())
    ThrowInputError(
        "--log: replayed actions were never given, and would mislead `fit`. Redirect the output "
        "instead.");
  ControlOptions batch_options = options;
  batch_options.pace = "batch";
  return RunSessionReport(policy, batch_options, std::cout, context, [&](std::ostream& out) {
    return OpenReplayTransport(*policy.learned(), paths, description, out, context);
  });
}

Policy ScriptedPolicy(const std::string& script, const Description& description,
                      const std::vector<std::string>& limits, const std::vector<std::string>& rest,
                      const Context& context) {
  return ScriptedPolicy(
      script,
      Policy(std::make_shared<LearnedPolicy>(MakeUntrainedPolicy(description, limits, rest))),
      context);
}

Policy ScriptedPolicy(const std::string& script, const Policy& like, const Context& context) {
  auto policy = std::make_shared<LearnedPolicy>(*like.learned());
  policy->function =
      ParseScript(script, policy->schema(), Random(context.seed).Fork("script")).function;
  return Policy(policy);
}

Policy WithTolerance(const Policy& policy, double widths) {
  RequireWithin("--tolerance", widths, 0, 1e9);
  auto changed = std::make_shared<LearnedPolicy>(*policy.learned());
  changed->encoder.extractor.tolerance = static_cast<float>(widths);
  return Policy(changed);
}

Report StandIn(const StandInOptions& options, const Context& context) {
  return MakeReport(MakeStandInPage, ServeStandIn(options, context));
}

Report Export(const Policy& policy, const std::string& path, const ExportOptions& options,
              const Context& context) {
  const LearnedPolicy& learned = *policy.learned();
  RequireExportable(learned, path, options.prefix);
  return RunCommand(MakeExportPage, context, [&] {
    const auto reactive = std::make_shared<LearnedPolicy>(DistillPolicy(learned, context));
    ControlLoop loop(reactive, options.hold_s);
    const TracedController program(loop.program());
    const bool header = path.ends_with(".h");
    const std::string bytes = header ? GenerateCHeader(program, loop, options.prefix)
                                     : GenerateOnnxModel(program, learned.schema());
    ExportResult result{path, header ? "C99 header" : "ONNX", std::ssize(bytes),
                        learned.limits.Describe(learned.schema())};
    if (const FittedModel* model = learned.function->GetPlanningModel()) {
      result.distillation.emplace(
          reactive->result.distillation->agreement,
          EvaluateInModel(learned, *model, {}, context).mean.total_reward,
          EvaluateInModel(*reactive, *model, {}, context).mean.total_reward);
    }
    WriteOutput(path, GetExportKind(path), bytes);
    return result;
  });
}

}  // namespace kybern
