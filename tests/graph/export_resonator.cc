// Writes controller.h and controller.onnx of a policy that uses the resonator stage, in the working
// directory. Prints a sample and the library's action for it on each line.
#include <print>

#include "export/c_header.h"
#include "export/onnx.h"
#include "graph/resonator_stage.h"
#include "kybern/output.h"
#include "policy/mlp_policy.h"

int main() try {
  using namespace kybern;
  const Dataset logs =
      testing::MakeNoiseLogs(testing::MakeSchema({testing::MakeContinuousAction(-1, 1)}), 1, 200);
  const auto policy = std::make_shared<LearnedPolicy>();
  policy->encoder = testing::MakeResonatorEncoder(logs, {});
  policy->limits = Limits::MakeDefault(logs.schema, MeasureActionConstraints(logs));
  // The network reads only the resonator's outputs, so the actions depend on nothing else.
  Random random(1);
  Network network = InitializeNetwork(
      MakeMlpArchitecture(policy->encoder.embedding.state_size(), {8}, 1), random, 0.5);
  Fill(network.shape.GetWeights(network.parameters.data(), 0)
           .Rows(0, network.shape.input_count() - 2),
       0);
  policy->function = std::make_shared<MlpPolicy>(logs.schema.actions, std::move(network));

  ControlLoop self_test_loop(policy, 0);
  const TracedController traced(self_test_loop.program());
  WriteAtomically("controller.h", GenerateCHeader(traced, self_test_loop, "kybern"));
  WriteAtomically("controller.onnx", GenerateOnnxModel(traced, logs.schema));
  ControlLoop loop(policy, 0);
  for (const float sample : logs.episodes[0].samples.Row(0))
    std::println("{} {}", sample, loop.Observe({&sample, 1})->actions[0]);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
