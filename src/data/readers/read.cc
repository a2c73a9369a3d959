#include "data/readers/read.h"

#include <filesystem>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "data/assembly/load.h"
#include "data/readers/lab_formats.h"

namespace kybern {

ReadOptions SelectAllChannels(Storage storage, std::string decimal) {
  return {
      [storage](const Recording& header) { return std::vector(header.channels.size(), storage); },
      std::move(decimal)};
}

Recording ReadRecording(const std::string& path, const ReadOptions& options) {
  if (IsLabFormat(path)) return ReadLabFormat(path, options);
  const InputFile file(path);
  const std::string start = file.Read(0, 256);
  const std::string extension = ToLowercase(std::filesystem::path(path).extension().string());
  const bool edf = extension == ".edf" || extension == ".bdf" || start.starts_with("\377BIOSEMI") ||
                   (start.starts_with("0       ") && start.find('\n') == std::string::npos);
  return edf ? ReadEdf(file, options) : ReadDelimited(file, options);
}

Recording ReadTable(const std::string& path) {
  return ReadDelimited(InputFile(path), SelectAllChannels(Storage::kBoth));
}

}  // namespace kybern
