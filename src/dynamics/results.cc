#include "dynamics/results.h"

#include "kybern/option_fields.h"

namespace kybern {
namespace {

// Calls `visit(key, member)` for each stored member of `options`.
template <class Visitor>
void ForEachStoredOption(FitOptions& options, const Visitor& visit) {
  for (const fields::OptionField& field : fields::ListFields(options)) {
    if (field.HasTrait(fields::kNotStored)) continue;
    const std::string key = field.stored_key.empty() ? field.GetKeyword() : field.stored_key;
    std::visit([&](auto* member) { visit(key, *member); }, field.member);
  }
}

}  // namespace

Json EncodeProvenance(const Json& result) { return Json::parse(SerializeJson(result)); }

Json DecodeProvenance(Json stored) {
  if (!stored.is_structured()) return stored;
  for (Json& child : stored)
    child =
        stored.is_array() && child.is_null() ? Json(kMissing) : DecodeProvenance(std::move(child));
  return stored;
}

void to_json(Json& json, const FitOptions& options) {
  FitOptions copy = options;
  ForEachStoredOption(copy, [&](const std::string& key, const auto& member) {
    if constexpr (requires { member.has_value(); }) {
      if (member) json[key] = *member;
    } else {
      json[key] = member;
    }
  });
}

void from_json(const Json& json, FitOptions& options) {
  ForEachStoredOption(options, [&](const std::string& key, auto& member) {
    if (!json.contains(key)) return;
    if constexpr (requires { member.has_value(); }) {
      json.at(key).get_to(member.emplace());
    } else {
      json.at(key).get_to(member);
    }
  });
}

}  // namespace kybern
