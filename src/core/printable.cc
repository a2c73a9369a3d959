#include <format>

#include "kybern/output.h"

namespace kybern {
namespace {

// The byte length of the first character, or zero for a control character or invalid UTF-8.
std::size_t GetPrintableLength(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  const std::size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  char32_t code = lead & (0x7F >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3F);
  }
  // Smaller code points are C1 controls or overlong encodings.
  constexpr char32_t kMinCodePoints[] = {0xA0, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  const bool reorders_text =
      (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return code < kMinCodePoints[length - 2] || code > 0x10FFFF || surrogate || reorders_text
             ? 0
             : length;
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string printable;
  while (!text.empty()) {
    const std::size_t length = GetPrintableLength(text);
    if (length > 0)
      printable += text.substr(0, length);
    else
      printable += std::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    text.remove_prefix(length > 0 ? length : 1);
  }
  return printable;
}

}  // namespace kybern
