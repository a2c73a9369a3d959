// Helpers for the fuzz targets. Any input must be either read or rejected with an InputError.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "kybern/kybern.h"

namespace kybern::fuzzing {

// A per-process temporary file that each input overwrites, because the readers take paths.
class ScratchFile {
 public:
  explicit ScratchFile(const char* extension)
      : path_(std::filesystem::temp_directory_path() /
              ("kybern-fuzz-" + std::to_string(getpid()) + extension)) {}
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { unlink(path_.c_str()); }

  const std::string& Write(std::string_view bytes) const {
    unlink(path_.c_str());
    std::ofstream(path_, std::ios::binary) << bytes;
    return path_;
  }

 private:
  std::string path_;
};

inline std::string_view AsText(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

// `inspect` reads a file, assembles its episodes and renders both.
inline void InspectFile(const std::string& path, const Description& description) {
  try {
    const Report report = Inspect({path}, description, {0, 1, {}, {}});
    report.json();
    report.html();
  } catch (const InputError&) {
    return;
  }
}

}  // namespace kybern::fuzzing
