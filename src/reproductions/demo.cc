#include "reproductions/demo.h"

#include <algorithm>
#include <filesystem>
#include <istream>
#include <iterator>

#include "core/kyb_file.h"
#include "core/replaceable.h"
#include "data/assembly/load.h"
#include "data/write_table.h"
#include "kybern/output.h"
#include "kybern/output_kind.h"

namespace kybern {
namespace {

// The slices that docs/results.md is measured on. #embed is an extension before C++26.
constexpr char kDemoSliceTable[] = {
#embed "../../examples/slice/slice_instances.csv"
    , '\0'};

}  // namespace

DemoResult RunDemo(const std::string& output_directory, const Context& context) {
  MakeFolder(output_directory);
  const auto get_path = [&](const char* name) {
    return (std::filesystem::path(output_directory) / name).string();
  };
  const std::string slices = get_path("slices.csv");
  CheckReplaceable(slices, "the demo's table of slices", [](std::istream& file) {
    const std::string_view expected = kDemoSliceTable;
    return std::equal(expected.begin(), expected.end(), std::istreambuf_iterator<char>(file), {});
  });
  CheckOutput(get_path("logs.csv"), OutputKind::kSimulationLog);
  CheckOutput(get_path("model.kyb"), OutputKind::kModel);
  CheckOutput(get_path("policy.kyb"), OutputKind::kPolicy);
  WriteAtomically(slices, kDemoSliceTable);
  SimulateOptions simulate_options;
  simulate_options.simulator = {"slice", slices, "0-4"};
  const auto simulator = MakeSimulator({"slice"});
  const SimulatedLogs logs =
      SimulateLogs(simulate_options, MakeScriptAgent(*simulator, "explore"), context);
  WriteOutput(get_path("logs.csv"), OutputKind::kSimulationLog, FormatCsv(logs.table));

  const Dataset dataset =
      LoadDataset({get_path("logs.csv")}, MakeLogDescription(*simulator), context);
  const FittedModel model = FitModel(dataset, {}, context);
  WriteOutput(get_path("model.kyb"), OutputKind::kModel, EncodeKyb("model", model));

  LearnOptions learn_options;
  learn_options.reward = "-stim - 20*seizure";
  const auto policy =
      std::make_shared<LearnedPolicy>(LearnAndPredict(model, learn_options, context));
  WriteOutput(get_path("policy.kyb"), OutputKind::kPolicy, EncodeKyb("policy", *policy));

  return {EvaluateOnSimulator({"policy", policy}, {"slice", slices, "5-24"}, {}, context),
          output_directory, logs.result, policy->result};
}

}  // namespace kybern
