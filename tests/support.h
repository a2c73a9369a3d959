// Test helpers: temporary files, the optional shared data, and a matcher for InputError.
#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "kybern/error.h"

namespace kybern::testing {

inline std::filesystem::path SharedPath(std::string_view relative) {
  return std::filesystem::path(KYBERN_SOURCE_DIR) / ".." / "shared" / relative;
}

#define KYBERN_NEEDS_SHARED()                                      \
  if (!std::filesystem::exists(kybern::testing::SharedPath(""))) { \
    GTEST_SKIP() << "needs the directory ../shared";               \
  }

// A temporary directory that the destructor removes.
class TemporaryDirectory {
 public:
  TemporaryDirectory() {
    std::string name = std::filesystem::temp_directory_path() / "kybern-test-XXXXXX";
    path_ = mkdtemp(name.data());
  }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() { std::filesystem::remove_all(path_); }

  std::string Path(std::string_view name) const { return path_ / name; }
  std::string Write(std::string_view name, std::string_view bytes) const {
    std::ofstream(Path(name), std::ios::binary) << bytes;
    return Path(name);
  }

 private:
  std::filesystem::path path_;
};

// Matches a callable that throws an InputError whose message holds all of `parts`.
template <class... Parts>
auto ThrowsInputError(const Parts&... parts) {
  return ::testing::ThrowsMessage<InputError>(::testing::AllOf(::testing::HasSubstr(parts)...));
}

}  // namespace kybern::testing
