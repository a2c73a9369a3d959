#pragma once

#include <string>
#include <vector>

#include "core/matrix.h"

namespace kybern {

// Input limits, set above realistic use, so that a wrong file is rejected early.
inline constexpr Index kMaxChannelCount = 4096;
inline constexpr Index kMaxValueCount = Index{1} << 31;

// Throws InputError if `value_count` exceeds kMaxValueCount.
void CheckValueCount(const std::string& path, double value_count);

// Resizes `values` to `count` missing values.
template <class T>
void AllocateColumn(std::vector<T>& values, Index count) {
  values.reserve(count);
  PreferHugePages(values.data(), count * sizeof(T));
  values.resize(count, kMissing);
}

// Thread-safe positional reads. A memory mapping would be simpler, but its pages count towards the
// resident memory, and truncating the file during the read would raise SIGBUS.
class InputFile {
 public:
  explicit InputFile(std::string path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  const std::string& path() const { return path_; }
  Index size() const { return size_; }
  // Returns `count` bytes, or fewer at the end of the file, followed by `padding` zeros.
  std::string Read(Index offset, Index count, Index padding = 0) const;

 private:
  std::string path_;
  int descriptor_ = -1;
  Index size_ = 0;
};

}  // namespace kybern
