#include "data/readers/lab_formats.h"

#include <filesystem>

#include "core/error.h"
#include "core/text.h"

namespace kybern {
namespace {

LabReader lab_reader = nullptr;

bool IsOpenEphysDirectory(const std::string& path) {
  std::error_code ignored;
  return std::ranges::any_of(std::filesystem::directory_iterator(path, ignored),
                             [](const auto& entry) {
                               const std::string name = entry.path().filename();
                               return name == "structure.oebin" || name.ends_with(".continuous") ||
                                      name.starts_with("Record Node");
                             });
}

}  // namespace

void SetLabReader(LabReader reader) { lab_reader = reader; }

bool IsLabFormat(const std::string& path) {
  const std::string extension = ToLowercase(std::filesystem::path(path).extension().string());
  constexpr std::string_view kExtensions[] = {".abf", ".smr", ".rhd", ".rhs", ".nwb"};
  return std::ranges::contains(kExtensions, extension) || IsOpenEphysDirectory(path);
}

Recording ReadLabFormat(const std::string& path, const ReadOptions& options) {
  if (lab_reader != nullptr) return lab_reader(path, options);
  ThrowInputError(
      "{}: this build does not read ABF, Spike2, Intan, Open Ephys or NWB. Run `pip install "
      "'.[neo,nwb]'` in kybern's source directory, and use the `kybern` command that it installs.",
      path);
}

}  // namespace kybern
