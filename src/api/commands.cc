#include <filesystem>
#include <ranges>

#include "api/command_result.h"
#include "control/transport/signal_columns.h"
#include "core/error.h"
#include "core/text.h"
#include "data/inspect.h"
#include "data/write_table.h"
#include "evaluation/adaptation.h"
#include "evaluation/embedding_analysis.h"
#include "evaluation/evaluate.h"
#include "evaluation/logs.h"
#include "evaluation/validate.h"
#include "kybern/output_kind.h"
#include "reproductions/bush2009.h"
#include "reproductions/demo.h"
#include "reproductions/killian2017.h"

namespace kybern {
namespace {

AgentSpec LoadAgent(const SimulateOptions& options) {
  const std::string& name = options.policy;
  if (IsScript(name)) return MakeScriptAgent(*MakeSimulator(options.simulator), name);
  if (!std::filesystem::exists(name)) {
    ThrowInputError(
        "--policy {}: choose none, random, explore, fixed:HZ, constant:VALUE or an existing .kyb "
        "file.",
        name);
  }
  return {std::filesystem::path(name).filename(), Policy::Load(name).learned()};
}

void RequireLoadedFor(const Model& model, const Data& data) {
  const Schema& expected = model.fitted().schema();
  const Schema& actual = data.dataset().schema;
  const auto describe = [](const Schema& schema) {
    return std::format(
        "observations: {}, actions: {}, inputs: {}, covariates: {}, labels: {}, samples per step: "
        "{}, offsets: {}",
        schema.observations.size(), schema.actions.size(), schema.inputs.size(),
        schema.covariates.size(), schema.labels.size(), schema.samples_per_step(),
        Join(GetSampleColumns(schema) | std::views::transform(&Quantity::offset), " "));
  };
  if (describe(actual) != describe(expected)) {
    ThrowInputError(
        "Schema mismatch: `data` has ({}), but `model` expects ({}). Load the data for this model, "
        "with `Data::Load(model, paths)`.",
        describe(actual), describe(expected));
  }
}

// Creates `output_directory`, and returns the checked path of the report in it.
std::string PrepareReportPath(const std::string& output_directory) {
  MakeFolder(output_directory);
  std::string path = std::filesystem::path(output_directory) / "report.html";
  CheckOutput(path, OutputKind::kReport);
  return path;
}

}  // namespace

Report Inspect(const std::vector<std::string>& paths, const Description& description,
               const Context& context) {
  return RunCommand(MakeInspectPage, context,
                    [&] { return InspectFiles(paths, description, context); });
}

Report Simulate(const SimulateOptions& options, const std::string& csv_path,
                const Context& context) {
  CheckOutput(csv_path, OutputKind::kSimulationLog);
  return RunCommand(MakeSimulatePage, context, [&] {
    SimulatedLogs logs = SimulateLogs(options, LoadAgent(options), context);
    WriteOutput(csv_path, OutputKind::kSimulationLog, FormatCsv(logs.table));
    logs.result.output_path = csv_path;
    return logs.result;
  });
}

Report Embed(const Data& data, const EmbedOptions& options, const Context& context) {
  return RunCommand(MakeEmbedPage, context,
                    [&] { return AnalyzeEmbedding(data.dataset(), options, context); });
}

Model Adapt(const Model& model, const Data& data, const AdaptOptions& options,
            const Context& context) {
  RequireLoadedFor(model, data);
  return Model(MakeShared(
      context, [&] { return AdaptModel(model.fitted(), data.dataset(), options, context); }));
}

Model Fit(const Data& data, const FitOptions& options, const Context& context) {
  return Model(MakeShared(context, [&] { return FitModel(data.dataset(), options, context); }));
}

Report Validate(const Model& model, const Data& data, const ValidateOptions& options,
                const Context& context) {
  RequireLoadedFor(model, data);
  return RunCommand(MakeValidatePage, context, [&] {
    return ValidateModel(model.fitted(), data.dataset(), options, context);
  });
}

Policy Learn(const Model& model, const LearnOptions& options, const Context& context) {
  return Policy(
      MakeShared(context, [&] { return LearnAndPredict(model.fitted(), options, context); }));
}

Policy Learn(const Model& model, const Policy& like, const Context& context) {
  return Policy(
      MakeShared(context, [&] { return LearnLike(*like.learned(), model.fitted(), context); }));
}

Report Evaluate(const Policy& policy, const SimulatorChoice& simulator,
                const EvaluateOptions& options, const Context& context) {
  return RunCommand(MakeEvaluatePage, context, [&] {
    const AgentSpec agent{"policy", policy.learned()};
    if (!options.label_weights.empty())
      ThrowInputError("--label-weights goes with --model, and not with --sim.");
    return options.adapt ? EvaluateWithAdaptation(agent, nullptr, simulator, options, context)
                         : EvaluateOnSimulator(agent, simulator, options, context);
  });
}

Report Evaluate(const Policy& policy, const SimulatorChoice& simulator, const Model& model,
                const EvaluateOptions& options, const Context& context) {
  if (!options.adapt) ThrowInputError("Give --sim or --model, or both with --adapt.");
  return RunCommand(MakeEvaluatePage, context, [&] {
    return EvaluateWithAdaptation({"policy", policy.learned()}, &model.fitted(), simulator, options,
                                  context);
  });
}

Report Evaluate(const Policy& policy, const Model& model, const EvaluateOptions& options,
                const Context& context) {
  return RunCommand(MakeEvaluatePage, context, [&] {
    if (options.adapt) ThrowInputError("--adapt needs a simulator to explore. Add --sim NAME.");
    EvaluationResult result = EvaluateInModel(*policy.learned(), model.fitted(), options, context);
    if (!options.label_weights.empty())
      result.label_weights = SweepLabelWeights(*policy.learned(), model.fitted(), options, context);
    return result;
  });
}

Report Reproduce(ReproduceOptions options, const Context& context) {
  if (options.study != "bush2009" && options.study != "killian2017") {
    ThrowInputError("There is no study `{}`. Choose bush2009 or killian2017.", options.study);
  }
  if (options.folder.empty()) options.folder = "kybern-" + options.study;
  const std::string report_path = PrepareReportPath(options.folder);
  Report report =
      options.study == "bush2009"
          ? RunCommand(MakeBushPage, context, [&] { return ReproduceBush(options, context); })
          : RunCommand(MakeKillianPage, context,
                       [&] { return ReproduceKillian(options, context); });
  WriteOutput(report_path, OutputKind::kReport, report.html());
  return report;
}

Report Demo(const std::string& output_directory, const Context& context) {
  const std::string report_path = PrepareReportPath(output_directory);
  Report report =
      RunCommand(MakeDemoPage, context, [&] { return RunDemo(output_directory, context); });
  WriteOutput(report_path, OutputKind::kReport, report.html());
  return report;
}

}  // namespace kybern
