// The .kyb container; docs/format.md specifies it.
#pragma once

#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>

#include "core/json.h"

namespace kybern {

std::string EncodeKyb(std::string_view kind, Json content);

// Validates `bytes` and passes the content to `restore`. Any error in the container, or thrown by
// `restore`, becomes an InputError that names `source`.
void DecodeKyb(std::string_view bytes, const std::string& source, std::string_view kind,
               const std::function<void(const Json&)>& restore);

std::string ReadKybBytes(const std::string& path);

// Whether `file` is a .kyb container of this `kind`. One that fails its checksum matches every
// kind, so that it can be overwritten.
bool MatchesKybKind(std::istream& file, std::string_view kind);

}  // namespace kybern
