#include "kybern/output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "core/error.h"
#include "core/replaceable.h"

namespace kybern {
namespace {

namespace fs = std::filesystem;

bool WriteAll(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return true;
}

// The target of a path after resolving symbolic links, including dangling ones.
struct OutputTarget {
  fs::path path;
  std::optional<int> descriptor = std::nullopt;
};

OutputTarget ResolveOutputTarget(const std::string& path) {
  constexpr int kMaxLinkCount = 40;
  std::error_code ignored;
  fs::path target = fs::absolute(path, ignored);
  for (int link_count = 0; link_count < kMaxLinkCount; ++link_count) {
    if (!fs::is_symlink(target, ignored)) return {target};
    if (fs::equivalent(target.parent_path(), "/proc/self/fd", ignored))
      return {target, std::stoi(target.filename())};
    target = target.parent_path() / fs::read_symlink(target);
  }
  ThrowInputError("{}: its symbolic links form a loop. Remove the link, or choose another path.",
                  path);
}

[[noreturn]] void ThrowWriteError(int error_number, const std::string& message) {
  throw std::system_error(error_number, std::generic_category(), message);
}

// Returns false, with errno set, if `operation` or opening or closing the file fails.
bool RunWithOpenFile(const fs::path& path, int flags, const std::function<bool(int)>& operation) {
  const int file = open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (file < 0) return false;
  const bool succeeded = operation(file);
  return close(file) == 0 && succeeded;
}

void ReplaceRegularFile(const std::string& path, const fs::path& target, std::string_view bytes) {
  struct stat old{};
  const bool exists = stat(target.c_str(), &old) == 0;
  static std::atomic<int> serial = 0;
  const std::string temporary_path =
      std::format("{}.{}-{}.part", target.string(), getpid(), serial++);
  const bool written = RunWithOpenFile(temporary_path, O_WRONLY | O_CREAT | O_TRUNC, [&](int file) {
    return (!exists || fchmod(file, old.st_mode) == 0) && WriteAll(file, bytes) && fsync(file) == 0;
  });
  if (!written || rename(temporary_path.c_str(), target.c_str()) != 0) {
    const int error_number = errno;
    unlink(temporary_path.c_str());
    ThrowWriteError(error_number, path + ": not written, and any earlier file is unchanged");
  }
  // The rename is durable only once its directory is synced. A directory without read permission
  // (EACCES) and some file systems (EINVAL) do not allow that.
  const bool synced = RunWithOpenFile(target.parent_path(), O_RDONLY | O_DIRECTORY,
                                      [](int directory) { return fsync(directory) == 0; });
  if (const int error_number = errno; !synced && error_number != EACCES && error_number != EINVAL)
    ThrowWriteError(error_number, path + ": written, but its directory could not be synced");
}

}  // namespace

std::optional<int> GetFileDescriptor(const std::string& path) {
  return ResolveOutputTarget(path).descriptor;
}

void CheckWritable(const std::string& path) {
  if (path.empty()) ThrowInputError("The output path is empty. Name a file.");
  std::error_code ignored;
  if (fs::is_directory(path, ignored))
    ThrowInputError("{}: this is a directory. Name a file.", path);
  const auto [target, descriptor] = ResolveOutputTarget(path);
  if (descriptor) {
    if ((fcntl(*descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY)
      ThrowInputError("{}: this descriptor is open for reading only. Choose another path.", path);
    return;
  }
  if (fs::exists(path, ignored) && access(path.c_str(), W_OK) != 0)
    ThrowInputError("{}: no permission to write here. Choose another path.", path);
  if (fs::is_other(path, ignored)) return;
  const fs::path directory = target.parent_path();
  if (!fs::is_directory(directory, ignored)) {
    ThrowInputError("{}: the directory {} does not exist. Create it, or choose another.", path,
                    directory.string());
  }
  // Also for an existing file, which is replaced by renaming a temporary one beside it.
  if (access(directory.c_str(), W_OK | X_OK) != 0) {
    ThrowInputError("{}: no permission to write in the directory {}. Choose another.", path,
                    directory.string());
  }
}

void CheckReplaceable(const std::string& path, std::string_view kind_name,
                      const std::function<bool(std::istream&)>& is_expected_kind) {
  CheckWritable(path);
  std::error_code ignored;
  if (GetFileDescriptor(path) || !fs::is_regular_file(path, ignored) || fs::is_empty(path, ignored))
    return;
  if (std::ifstream file(path, std::ios::binary); !is_expected_kind(file)) {
    ThrowInputError(
        "{}: this file exists and is not {}, so it is not replaced. Choose another output path, "
        "or move the file away.",
        path, kind_name);
  }
}

void MakeFolder(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error)
    ThrowInputError("{}: cannot create this directory ({}). Choose another path.", path,
                    error.message());
}

void WriteAtomically(const std::string& path, std::string_view bytes) {
  CheckWritable(path);
  const auto [target, descriptor] = ResolveOutputTarget(path);
  const auto write_bytes = [&](int file) { return WriteAll(file, bytes); };
  bool written = false;
  if (std::error_code ignored; fs::is_other(path, ignored)) {
    // A pipe or a device has no contents to protect, and must not be replaced by a file.
    written = RunWithOpenFile(path, O_WRONLY, write_bytes);
  } else if (descriptor) {
    // Through the descriptor itself, so that later writes to it follow these bytes.
    written = lseek(*descriptor, 0, SEEK_END) >= 0 && write_bytes(*descriptor);
  } else {
    return ReplaceRegularFile(path, target, bytes);
  }
  if (const int error_number = errno; !written)
    ThrowWriteError(error_number, path + ": not written completely");
}

}  // namespace kybern
