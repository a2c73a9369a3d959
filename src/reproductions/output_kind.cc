#include "kybern/output_kind.h"

#include <istream>
#include <iterator>

#include "core/kyb_file.h"
#include "core/replaceable.h"
#include "kybern/output.h"
#include "reproductions/simulation_log.h"

namespace kybern {
namespace {

bool ConsumePrefix(std::istream& file, std::string_view prefix) {
  std::string bytes(prefix.size(), '\0');
  return file.read(bytes.data(), std::ssize(bytes)) && bytes == prefix;
}

bool IsKybernReport(std::istream& file) {
  return ConsumePrefix(file, "<!DOCTYPE html>\n") &&
         std::string(std::istreambuf_iterator<char>(file), {}).contains("<footer>kybern ");
}

bool IsExportedCHeader(std::istream& file) {
  return ConsumePrefix(file, "/* A controller exported by kybern ");
}

// ModelProto field 1, `ir_version`, with any one-byte value, then field 2, `producer_name`.
bool IsExportedOnnxModel(std::istream& file) {
  return ConsumePrefix(file, "\x08") && file.ignore() && ConsumePrefix(file, "\x12\x06kybern");
}

}  // namespace

void CheckOutput(const std::string& path, OutputKind kind) {
  switch (kind) {
    case OutputKind::kModel:
      return CheckReplaceable(path, "a kybern model",
                              [](std::istream& file) { return MatchesKybKind(file, "model"); });
    case OutputKind::kPolicy:
      return CheckReplaceable(path, "a kybern policy",
                              [](std::istream& file) { return MatchesKybKind(file, "policy"); });
    case OutputKind::kReport:
      return CheckReplaceable(path, "a kybern report", IsKybernReport);
    case OutputKind::kCHeader:
      return CheckReplaceable(path, "a C header that kybern exported", IsExportedCHeader);
    case OutputKind::kOnnxModel:
      return CheckReplaceable(path, "an ONNX model that kybern exported", IsExportedOnnxModel);
    case OutputKind::kSimulationLog:
      return CheckReplaceable(path, "a log that `simulate` wrote", IsSimulationLog);
  }
}

void WriteOutput(const std::string& path, OutputKind kind, std::string_view bytes) {
  CheckOutput(path, kind);
  WriteAtomically(path, bytes);
}

}  // namespace kybern
