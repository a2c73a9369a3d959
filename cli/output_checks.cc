#include "output_checks.h"

#include <unistd.h>
#include <format>

#include <filesystem>

#include "kybern/output_kind.h"

namespace kybern::cli {
namespace {

// Also true for two spellings of a path that does not exist yet.
bool IsSameFile(const std::string& output, const std::string& other) {
  namespace fs = std::filesystem;
  if (other.empty()) return false;
  std::error_code ignored;
  if (output == other || fs::equivalent(output, other, ignored)) return true;
  return !fs::exists(output, ignored) && fs::weakly_canonical(fs::absolute(output), ignored) ==
                                             fs::weakly_canonical(fs::absolute(other), ignored);
}

void RequireDistinctFiles(const Arguments& a) {
  std::vector<std::string> used_paths = a.files;
  used_paths.append_range(a.description.events);
  used_paths.insert(used_paths.end(),
                    {a.model, a.policy, a.simulator.instances, a.simulate.simulator.instances,
                     a.simulate.policy, a.stand_in.simulator.instances});
  for (const std::string& path : {a.command == "demo" ? "" : a.output, a.report, a.control.log}) {
    if (path.empty()) continue;
    CheckWritable(path);
    for (const std::string& other : used_paths) {
      if (!IsSameFile(path, other)) continue;
      throw InputError(std::format(
          "{}: this command also uses that file, and would overwrite it. Choose another name.",
          path));
    }
    used_paths.push_back(path);
  }
}

}  // namespace

void CheckOutputs(const Arguments& arguments) {
  RequireDistinctFiles(arguments);
  if (arguments.json && WritesFileToStandardOutput(arguments)) {
    throw InputError(
        "--json: -o or --report already writes to standard output. Name a file there, or omit "
        "--json.");
  }
  if (!arguments.report.empty()) CheckOutput(arguments.report, OutputKind::kReport);
  // The library functions behind the other commands check their own outputs.
  if (arguments.command == "fit" || arguments.command == "adapt")
    CheckOutput(arguments.output, OutputKind::kModel);
  if (arguments.command == "learn") CheckOutput(arguments.output, OutputKind::kPolicy);
}

bool WritesFileToStandardOutput(const Arguments& arguments) {
  return GetFileDescriptor(arguments.output) == STDOUT_FILENO ||
         GetFileDescriptor(arguments.report) == STDOUT_FILENO;
}

}  // namespace kybern::cli
