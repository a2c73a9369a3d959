#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>

#include "core/matrix.h"

namespace kybern {

// Interns the cells of an identifier column: each distinct text gets the next index.
class IdentifierPool {
 public:
  Index Intern(std::string_view text) {
    // Most cells equal the previous one, and are too short to benefit from memcmp.
    if (text.size() != last_text_.size() || text.empty()) return FindOrInsert(text);
    for (std::size_t i = 0; i < text.size(); ++i) {
      if (text[i] != last_text_[i]) return FindOrInsert(text);
    }
    return last_index_;
  }

  const std::deque<std::string>& texts() const { return texts_; }

 private:
  [[gnu::noinline]] Index FindOrInsert(std::string_view text) {
    auto entry = indices_.find(text);
    if (entry == indices_.end()) {
      const Index index = std::ssize(texts_);
      entry = indices_.emplace(texts_.emplace_back(text), index).first;
    }
    last_text_ = entry->first;
    return last_index_ = entry->second;
  }

  // A deque keeps the views in `indices_` valid as it grows.
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, Index> indices_;
  std::string_view last_text_;
  Index last_index_ = 0;
};

// Removes a zero fraction, which data frames append to integers: "7.0" is "7". Any other spelling
// is a different identifier, so "1.1", "1.10" and "01" stay as they are.
inline std::string_view NormalizeIdentifier(std::string_view text) {
  const auto point = text.find_first_not_of("0123456789");
  const bool has_zero_fraction = point != std::string_view::npos && point > 0 &&
                                 (text[point] == '.' || text[point] == ',') &&
                                 text.find_first_not_of('0', point + 1) == std::string_view::npos;
  return has_zero_fraction ? text.substr(0, point) : text;
}

}  // namespace kybern
