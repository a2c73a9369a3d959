#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace kybern {

// Replaces `path` atomically: after a crash or on a full disk the old file is intact.
// Symbolic links are followed. A pipe or device is written in place, and the file behind an open
// descriptor is appended to. Any file is replaced; output_kind.h has the guarded form.
void WriteAtomically(const std::string& path, std::string_view bytes);

// Throws InputError if WriteAtomically could not write `path`. Call it before a long computation.
void CheckWritable(const std::string& path);

// Returns this process's descriptor that `path` names, such as 1 for /dev/stdout or 3 for
// /dev/fd/3.
std::optional<int> GetFileDescriptor(const std::string& path);

// Creates the directory `path` and its parents, if they do not exist.
void MakeFolder(const std::string& path);

// Escapes control characters and invalid UTF-8 bytes, as in \x1b. Messages quote names from users'
// files, which could otherwise inject terminal escape sequences.
std::string Printable(std::string_view text);

}  // namespace kybern
