#pragma once

#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>

namespace kybern {

// CheckWritable, and throws InputError if writing to `path` would replace a nonempty file whose
// content `is_expected_kind` rejects. `kind_name` is a noun phrase, such as "a kybern model".
void CheckReplaceable(const std::string& path, std::string_view kind_name,
                      const std::function<bool(std::istream&)>& is_expected_kind);

}  // namespace kybern
