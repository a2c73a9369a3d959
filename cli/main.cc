#include <csignal>
#include <cstdio>
#include <filesystem>
#include <iostream>

#include "arguments.h"
#include "kybern/output_kind.h"
#include "output_checks.h"
#include "rig_commands.h"
#include "terminal.h"

namespace kybern::cli {
namespace {

template <class Artifact>
Report SaveAndReport(const Artifact& artifact, const std::string& path) {
  artifact.Save(path);
  return artifact.report();
}

Report RunCommand(Arguments& a) {
  const Context& context = a.context;
  if (a.command == "demo") return Demo(a.output.empty() ? "kybern-demo" : a.output, context);
  if (a.command == "reproduce") return Reproduce(a.reproduce, context);
  if (a.command == "embed")
    return Embed(Data::Load(a.files, a.description, context), a.fit.spectral, context);
  if (a.command == "inspect") return Inspect(a.files, a.description, context);
  if (a.command == "simulate") return Simulate(a.simulate, a.output, context);
  if (a.command == "fit") {
    if (a.fit.checkpoint.empty() && !std::filesystem::is_other(a.output) &&
        !GetFileDescriptor(a.output))
      a.fit.checkpoint = a.output + ".checkpoint";
    return SaveAndReport(Fit(Data::Load(a.files, a.description, context), a.fit, context),
                         a.output);
  }
  if (a.command == "learn") {
    const Model model = Model::Load(a.model);
    return SaveAndReport(a.policy.empty() ? Learn(model, a.learn, context)
                                          : Learn(model, Policy::Load(a.policy), context),
                         a.output);
  }
  if (a.command == "validate" || a.command == "adapt") {
    const Model model = Model::Load(a.model);
    const Data data = Data::Load(model, a.files, a.description, context);
    return a.command == "adapt" ? SaveAndReport(Adapt(model, data, a.adapt, context), a.output)
                                : Validate(model, data, a.validate, context);
  }
  if (a.command == "control") return RunControl(a);
  if (a.command == "rig") return RunStandIn(a);
  if (a.command == "export") return RunExport(a);
  const Policy policy = Policy::Load(a.policy);
  if (!a.model.empty() && !a.simulator.name.empty())
    return Evaluate(policy, a.simulator, Model::Load(a.model), a.evaluate, context);
  if (!a.model.empty()) return Evaluate(policy, Model::Load(a.model), a.evaluate, context);
  if (a.simulator.name.empty())
    throw InputError("evaluate needs an environment. Give --sim NAME or --model FILE.");
  return Evaluate(policy, a.simulator, a.evaluate, context);
}

void PrintReport(const Arguments& arguments, const Report& report) {
  if (!arguments.report.empty()) WriteOutput(arguments.report, OutputKind::kReport, report.html());
  if (arguments.json) {
    std::cout << report.json() << '\n';
  } else if (arguments.command != "control" && arguments.command != "rig" &&
             !WritesFileToStandardOutput(arguments)) {
    std::cout << report.text();
  } else if (!arguments.quiet) {
    std::cerr << report.text();
  }
  // For `rig`, a controller that closes the pipe ends the episode normally.
  if (!std::cout.flush() && arguments.command != "rig")
    throw std::runtime_error("Standard output could not be written.");
}

}  // namespace
}  // namespace kybern::cli

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  // Exceeding the file size limit then raises a write error, which removes temporary files.
  std::signal(SIGXFSZ, SIG_IGN);
  kybern::cli::Terminal terminal;
  const auto report_error = [&](const std::exception& error, int status) {
    terminal.ClearProgressBar();
    std::cerr << "error: " << kybern::Printable(error.what()) << '\n';
    return status;
  };
  try {
    auto arguments = kybern::cli::ParseArguments(argc, argv);
    if (!arguments) return 0;
    terminal.AttachCallbacks(arguments->context, arguments->quiet);
    for (const std::string& warning : arguments->config_warnings)
      arguments->context.on_warning(warning);
    kybern::cli::CheckOutputs(*arguments);
    const kybern::Report report = kybern::cli::RunCommand(*arguments);
    terminal.ClearProgressBar();
    kybern::cli::PrintReport(*arguments, report);
    return 0;
  } catch (const kybern::InputError& error) {
    return report_error(error, 2);
  } catch (const std::bad_alloc&) {
    return report_error(
        std::runtime_error("Out of memory, and nothing was written. Use fewer channels, a "
                           "shorter span (--from, --to) or a smaller model."),
        1);
  } catch (const std::exception& error) {
    return report_error(error, 1);
  }
}
