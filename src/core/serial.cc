#include "core/serial.h"

#include <stdexcept>

namespace kybern {

void Require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

std::string SerializeJson(const Json& json, int indent) {
  // ASCII output escapes any control character in a name.
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

void to_json(Json& json, const Floats& values) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(values.data());
  json = Json::binary(std::vector<std::uint8_t>(bytes, bytes + values.size() * sizeof(float)));
}

void from_json(const Json& json, Floats& values) {
  const auto& bytes = json.get_binary();
  Require(bytes.size() % sizeof(float) == 0, "an array is truncated");
  values.resize(bytes.size() / sizeof(float));
  std::ranges::copy(bytes, reinterpret_cast<std::uint8_t*>(values.data()));
}

void RestoreSameSize(const Json& json, Floats& values) {
  const Floats stored = json;
  Require(stored.size() == values.size(), "an array has the wrong size");
  std::ranges::copy(stored, values.begin());
}

void to_json(Json& json, const Matrix& matrix) {
  Floats packed(matrix.rows() * matrix.cols());
  Copy(matrix, {packed.data(), matrix.rows(), matrix.cols(), matrix.cols()});
  json = {{"rows", matrix.rows()}, {"cols", matrix.cols()}, {"values", packed}};
}

void from_json(const Json& json, Matrix& matrix) {
  const Index rows = json.at("rows");
  const Index cols = json.at("cols");
  const Floats packed = json.at("values");
  constexpr Index kMaxMatrixDimension = Index{1} << 30;
  Require(rows >= 0 && cols >= 0 && rows <= kMaxMatrixDimension && cols <= kMaxMatrixDimension &&
              rows * cols == std::ssize(packed),
          "a matrix does not have its stated size");
  matrix = Matrix(ConstView{packed.data(), rows, cols, cols});
}

}  // namespace kybern
