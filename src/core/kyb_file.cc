#include "core/kyb_file.h"

#include <zlib.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "core/error.h"
#include "core/serial.h"

namespace kybern {
namespace {

// As in PNG, the signature detects a transfer in text mode.
constexpr std::string_view kSignature = "\x89KYB\r\n\x1a\n";
constexpr std::uint32_t kFormatVersion = 2;
constexpr std::uintmax_t kMaxKybBytes = std::uintmax_t{1} << 31;
constexpr std::string_view kRestoreRemedy = "Restore it from a copy, or regenerate it.";

struct KybHeader {
  char signature[kSignature.size()];
  std::uint32_t version;
  std::uint32_t checksum;
  std::uint64_t size;
};

std::uint32_t ComputeChecksum(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

// The CBOR parser is recursive, so unbounded nesting would overflow the stack.
class DepthLimitedParser : public nlohmann::detail::json_sax_dom_parser<Json> {
 public:
  using json_sax_dom_parser::json_sax_dom_parser;

  // The SAX interface is resolved at compile time, so these replace the methods of the base class.
  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method)
  bool start_object(std::size_t size) { return Enter() && json_sax_dom_parser::start_object(size); }
  bool start_array(std::size_t size) { return Enter() && json_sax_dom_parser::start_array(size); }
  bool end_object() { return --depth_ >= 0 && json_sax_dom_parser::end_object(); }
  bool end_array() { return --depth_ >= 0 && json_sax_dom_parser::end_array(); }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  bool Enter() { return ++depth_ <= 32; }

  int depth_ = 0;
};

Json ParseCbor(std::string_view payload) {
  Json content;
  DepthLimitedParser parser(content);
  Require(Json::sax_parse(payload, &parser, Json::input_format_t::cbor), "nested too deeply");
  return content;
}

}  // namespace

std::string EncodeKyb(std::string_view kind, Json content) {
  content["kind"] = kind;
  content["written_by"] = "kybern " KYBERN_VERSION;
  std::string payload;
  Json::to_cbor(content, payload);
  KybHeader header{{}, kFormatVersion, ComputeChecksum(payload), payload.size()};
  kSignature.copy(header.signature, kSignature.size());
  return std::string(reinterpret_cast<const char*>(&header), sizeof header) + payload;
}

void DecodeKyb(std::string_view bytes, const std::string& source, std::string_view kind,
               const std::function<void(const Json&)>& restore) {
  if (!bytes.starts_with(kSignature.substr(0, bytes.size()))) {
    ThrowInputError(
        "{}, byte 0: this is not a .kyb file, or its start is damaged. Give a {} that kybern "
        "wrote.",
        source, kind);
  }
  KybHeader header{};
  if (bytes.size() < sizeof header) {
    ThrowInputError("{}, byte {}: the file is cut off in its header. {}", source, bytes.size(),
                    kRestoreRemedy);
  }
  std::memcpy(&header, bytes.data(), sizeof header);
  const std::string_view payload = bytes.substr(sizeof header);
  if (header.version < 1 || header.version > kFormatVersion) {
    ThrowInputError(
        "{}, byte 8: format version {} is newer than this program's {}, or damaged. Upgrade "
        "kybern, or restore the file.",
        source, header.version, kFormatVersion);
  }
  if (payload.size() != header.size) {
    ThrowInputError(
        "{}, byte {}: the file is {}: its header declares {} bytes of content and it has {}. {}",
        source, bytes.size(), payload.size() < header.size ? "cut off" : "damaged", header.size,
        payload.size(), kRestoreRemedy);
  }
  if (ComputeChecksum(payload) != header.checksum) {
    ThrowInputError("{}, bytes {}-{}: the content is damaged and fails its checksum. {}", source,
                    sizeof header, bytes.size(), kRestoreRemedy);
  }
  const auto throw_malformed = [&](const std::exception& error) {
    ThrowInputError("{}, content: damaged ({}). {}", source, error.what(), kRestoreRemedy);
  };
  bool is_restoring = false;
  try {
    const Json content = ParseCbor(payload);
    const std::string found = content.at("kind");
    if (found != kind) {
      ThrowInputError(
          "{}: this is a {}, and a {} is needed. `fit` writes models and `learn` policies.", source,
          found, kind);
    }
    is_restoring = true;
    restore(content);
  } catch (const Json::exception& error) {
    throw_malformed(error);
  } catch (const InputError& error) {
    if (!is_restoring) throw;
    throw_malformed(error);
  } catch (const std::logic_error& error) {
    throw_malformed(error);
  }
}

std::string ReadKybBytes(const std::string& path) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error) ThrowInputError("{}: cannot be read ({}). Check the path.", path, error.message());
  if (size > kMaxKybBytes)
    ThrowInputError("{}: over 2 GiB, so not a .kyb file. Check the path.", path);
  std::string bytes(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes)))
    ThrowInputError("{}: cannot be read. Check its permissions.", path);
  return bytes;
}

bool MatchesKybKind(std::istream& file, std::string_view kind) {
  KybHeader header{};
  file.read(reinterpret_cast<char*>(&header), sizeof header);
  if (std::string_view(header.signature, sizeof header.signature) != kSignature) return false;
  const std::string payload(std::istreambuf_iterator<char>(file), {});
  if (ComputeChecksum(payload) != header.checksum) return true;
  try {
    return ParseCbor(payload).at("kind").get<std::string>() == kind;
  } catch (const std::exception&) {
    // The checksum is valid, but this version cannot parse the content.
    return false;
  }
}

}  // namespace kybern
