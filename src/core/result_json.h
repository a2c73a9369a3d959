// JSON serialization of the structs that commands return.
#pragma once

#include <algorithm>
#include <boost/preprocessor/stringize.hpp>
#include <optional>
#include <stdexcept>
#include <type_traits>

#include "core/bounds.h"
#include "core/serial.h"

namespace kybern {

// A map in insertion order, serialized as a JSON object.
template <class Value>
struct NamedValues : std::vector<std::pair<std::string, Value>> {
  // Appends a default value if `name` is absent.
  Value& operator[](const std::string& name) {
    const auto entry = Find(*this, name);
    return (entry != this->end() ? *entry : this->emplace_back(name, Value())).second;
  }
  const Value& at(const std::string& name) const {
    if (!contains(name)) throw std::out_of_range("No value is named " + name);
    return Find(*this, name)->second;
  }
  bool contains(const std::string& name) const { return Find(*this, name) != this->end(); }

 private:
  static auto Find(auto& entries, const std::string& name) {
    return std::ranges::find(entries, name, &std::pair<std::string, Value>::first);
  }
};

// An optional field that is written as null when empty. An empty std::optional is omitted instead.
template <class Value>
struct Nullable : std::optional<Value> {};

// A struct for which KYBERN_RESULT_FIELDS is declared.
template <class Type>
concept ResultStruct =
    requires(Type object) { VisitFields(std::type_identity<Type>(), object, 0); };

inline void to_json(Json& json, const Bounds& interval) { json = {interval.low, interval.high}; }
inline void from_json(const Json& json, Bounds& interval) {
  if (!json.at(0).is_null()) interval.low = json.at(0);
  if (!json.at(1).is_null()) interval.high = json.at(1);
}

template <class Value>
void to_json(Json& json, const NamedValues<Value>& values) {
  json = Json::object();
  for (const auto& [name, value] : values) json[name] = value;
}
template <class Value>
void from_json(const Json& json, NamedValues<Value>& values) {
  for (const auto& entry : json.items()) entry.value().get_to(values[entry.key()]);
}

template <class Value>
void to_json(Json& json, const Nullable<Value>& value) {
  json = value ? Json(*value) : Json();
}
template <class Value>
void from_json(const Json& json, Nullable<Value>& value) {
  json.get_to(value.emplace());
}

template <class Value>
inline constexpr bool kIsOptional = false;
template <class Value>
inline constexpr bool kIsOptional<std::optional<Value>> = true;

template <ResultStruct Type>
void to_json(Json& json, const Type& object) {
  json = Json::object();
  VisitFields(std::type_identity<Type>(), object,
              [&]<class Field>(const char* key, const Field& field) {
                if constexpr (!kIsOptional<Field>) {
                  json[key] = field;
                } else if (field) {
                  json[key] = *field;
                }
              });
}

// A field whose key is absent or null keeps its default. NaN is written as null, so a double that
// can be NaN must default to kMissing.
template <ResultStruct Type>
void from_json(const Json& json, Type& object) {
  VisitFields(std::type_identity<Type>(), object, [&]<class Field>(const char* key, Field&& field) {
    if (!json.contains(key) || json.at(key).is_null()) return;
    if constexpr (kIsOptional<std::remove_cvref_t<Field>>) {
      json.at(key).get_to(field.emplace());
    } else {
      json.at(key).get_to(field);
    }
  });
}

// The two kinds of entry in KYBERN_RESULT_FIELDS: a field, and a base class.
void VisitEntry(const auto& visit, const char* key, auto&& field) { visit(key, field); }
template <class Base>
void VisitEntry(const auto& visit, std::type_identity<Base> base, auto& object) {
  VisitFields(base, object, visit);
}

}  // namespace kybern

// Lists the serialized fields of `Type`, in order. `Type` must be declared directly in namespace
// kybern, for argument-dependent lookup. Each entry is one of:
//   field               written under its own name
//   ("key", field)      written under `key`; `field` may also be a call of a const method
//   KYBERN_BASE(Base)   the fields of a base class, in the same JSON object
// Unlike KYBERN_JSON_FIELDS, it accepts absent keys, and compiles a reader only where one is used.
#define KYBERN_RESULT_FIELDS(Type, ...)                                                 \
  void VisitFields(std::type_identity<Type>, auto& object, const auto& visit) {         \
    BOOST_PP_SEQ_FOR_EACH(KYBERN_RESULT_VISIT, , BOOST_PP_VARIADIC_TO_SEQ(__VA_ARGS__)) \
  }
#define KYBERN_BASE(Base) (std::type_identity<Base>())
#define KYBERN_RESULT_VISIT(r, unused, entry)                                              \
  BOOST_PP_EXPAND(KYBERN_RESULT_ENTRY BOOST_PP_IIF(BOOST_PP_IS_BEGIN_PARENS(entry), entry, \
                                                   (BOOST_PP_STRINGIZE(entry), entry)))
#define KYBERN_RESULT_ENTRY(key, ...) VisitEntry(visit, key, object __VA_OPT__(.) __VA_ARGS__);
