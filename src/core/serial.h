// Serialization of arrays, and validation of deserialized objects.
#pragma once

#include <bit>
#include <boost/preprocessor/control/iif.hpp>
#include <boost/preprocessor/facilities/expand.hpp>
#include <boost/preprocessor/punctuation/is_begin_parens.hpp>
#include <boost/preprocessor/seq/for_each.hpp>
#include <boost/preprocessor/variadic/to_seq.hpp>
#include <nlohmann/json.hpp>

#include "core/json.h"
#include "core/matrix.h"

namespace kybern {

static_assert(std::endian::native == std::endian::little, "stored arrays are little-endian");

// No layer, state or other width may exceed this.
inline constexpr Index kMaxDimension = 1 << 16;

// Throws `message` unless `condition` holds. DecodeKyb converts it to an InputError.
void Require(bool condition, const char* message);

// Replaces invalid UTF-8 in user-supplied names, which JSON cannot represent.
std::string SerializeJson(const Json& json, int indent = -1);

void to_json(Json& json, const Floats& values);
void from_json(const Json& json, Floats& values);
void to_json(Json& json, const Matrix& matrix);
void from_json(const Json& json, Matrix& matrix);

// As `get_to`, but requires the stored array to have the size of `values`.
void RestoreSameSize(const Json& json, Floats& values);

}  // namespace kybern

// As NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE, which supports only the unordered JSON type. A field whose
// stored key differs from its name is listed as KYBERN_KEY(key, field).
#define KYBERN_JSON_FIELDS(Type, ...)                            \
  inline void to_json(Json& json, const Type& object) {          \
    BOOST_PP_SEQ_FOR_EACH(KYBERN_JSON_APPLY, KYBERN_JSON_WRITE,  \
                          BOOST_PP_VARIADIC_TO_SEQ(__VA_ARGS__)) \
  }                                                              \
  inline void from_json(const Json& json, Type& object) {        \
    BOOST_PP_SEQ_FOR_EACH(KYBERN_JSON_APPLY, KYBERN_JSON_READ,   \
                          BOOST_PP_VARIADIC_TO_SEQ(__VA_ARGS__)) \
  }
#define KYBERN_KEY(key, field) (key, field)
#define KYBERN_JSON_APPLY(r, macro, field) \
  BOOST_PP_EXPAND(macro BOOST_PP_IIF(BOOST_PP_IS_BEGIN_PARENS(field), field, (field, field)))
#define KYBERN_JSON_WRITE(key, field) json[#key] = object.field;
#define KYBERN_JSON_READ(key, field) json.at(#key).get_to(object.field);
