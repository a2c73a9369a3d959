#include "data/readers/input_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include "core/error.h"

namespace kybern {

void CheckValueCount(const std::string& path, double value_count) {
  if (value_count <= static_cast<double>(kMaxValueCount)) return;
  ThrowInputError(
      "{}: {:.3g} values are more than the limit of {}. Name fewer channels with --observe, or "
      "split the file.",
      path, value_count, kMaxValueCount);
}

InputFile::InputFile(std::string path) : path_(std::move(path)) {
  std::error_code error;
  size_ = static_cast<Index>(std::filesystem::file_size(path_, error));
  if (!error) descriptor_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor_ < 0) {
    ThrowInputError("{}: cannot be read ({}). Give the path of a regular file.", path_,
                    error ? error.message() : std::generic_category().message(errno));
  }
}

InputFile::~InputFile() { close(descriptor_); }

std::string InputFile::Read(Index offset, Index count, Index padding) const {
  count = std::max<Index>(0, std::min(count, size_ - offset));
  std::string bytes(count + padding, '\0');
  for (Index total_count = 0; total_count < count;) {
    const auto byte_count =
        pread(descriptor_, bytes.data() + total_count, count - total_count, offset + total_count);
    if (byte_count < 0 && errno == EINTR) continue;
    if (byte_count <= 0) {
      ThrowInputError("{}, byte {}: reading failed. Check that nothing is writing the file.", path_,
                      offset + total_count);
    }
    total_count += byte_count;
  }
  return bytes;
}

}  // namespace kybern
