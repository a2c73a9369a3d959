// Runs a policy on samples read from standard input as plain numbers, and prints its decisions.
// On a rig, the amplifier and the stimulator replace the two streams.
#include <kybern/kybern.h>

#include <iostream>
#include <vector>

namespace {

bool ReadSample(std::vector<float>& sample) {
  for (float& value : sample) std::cin >> value;
  return !std::cin.fail();
}

void PrintDecision(const kybern::Decision& decision) {
  const char* separator = "";
  for (const float action : decision.actions) {
    std::cout << separator << action;
    separator = ",";
  }
  std::cout << '\n' << std::flush;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: run_policy POLICY.kyb < SAMPLES\n";
    return 2;
  }
  try {
    kybern::Controller controller(kybern::Policy::Load(argv[1]));
    std::vector<float> sample(controller.columns().size());
    while (ReadSample(sample)) {
      if (const kybern::Decision* decision = controller.Observe(sample)) PrintDecision(*decision);
    }
  } catch (const kybern::InputError& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
