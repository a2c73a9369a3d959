// Learns a dosing policy from logs such as those of examples/dosing/make_logs.py.
// Usage: learn_policy POLICY.kyb LOG.csv...
#include <kybern/kybern.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc < 3) throw kybern::InputError("Usage: learn_policy POLICY.kyb LOG.csv...");
  kybern::Context context;
  context.on_warning = [](std::string_view message) { std::cerr << message << '\n'; };
  kybern::Description description;
  description.observe = {"pressure"};
  description.action = {"dose"};
  const auto data = kybern::Data::Load({argv + 2, argv + argc}, description, context);
  const kybern::Model model = kybern::Fit(data, {}, context);

  kybern::LearnOptions options;
  options.reward = "-abs(pressure - 90)";
  const kybern::Policy policy = kybern::Learn(model, options, context);
  policy.Save(argv[1]);
  std::cout << policy.report().text();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
