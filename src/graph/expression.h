// Symbolic vector expressions. Tracing a Procedure gives these, and the C and ONNX back ends
// translate them.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/matrix.h"

namespace kybern {

enum class Precision : std::uint8_t { kBool, kFloat, kDouble };

enum class Opcode : std::uint8_t {
  // `numbers`; the argument `name`; the variable `name`.
  kConstant,
  kArgument,
  kVariable,
  // Element-wise. An operand of one element is broadcast.
  kCast,
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kLess,
  kEqual,
  kAnd,
  kOr,
  kNot,
  kSelect,
  kAbs,
  kSqrt,
  kLog,
  kFloor,
  kCos,
  kSin,
  // The operand's elements at the indices in `numbers`.
  kGather,
  kConcatenate,
  // The operand times the row-major matrix in `numbers`, which has a row per element.
  kMatMul,
};

struct ExpressionNode {
  Opcode opcode;
  Precision precision;
  Index size;
  std::vector<std::shared_ptr<const ExpressionNode>> operands = {};
  std::vector<double> numbers = {};
  std::string name = {};

  // For kGather.
  bool HasConsecutiveIndices() const;
};

// An immutable expression. A constant takes the precision of the operand that it is combined with.
class Expression {
 public:
  explicit Expression(ExpressionNode node)
      : node_(std::make_shared<ExpressionNode>(std::move(node))) {}
  explicit Expression(std::vector<double> numbers);
  Expression(double number) : Expression(std::vector<double>{number}) {}

  const std::shared_ptr<const ExpressionNode>& node() const { return node_; }
  Index size() const { return node_->size; }

  Expression Cast(Precision precision) const;
  Expression Gather(std::span<const Index> indices) const;
  Expression MatMul(ConstView matrix) const;
  static Expression Concatenate(const std::vector<Expression>& parts);

  using Operand = const Expression&;
  friend Expression Select(Operand condition, Operand if_true, Operand if_false);
  friend Expression operator+(Operand a, Operand b) { return a.Apply(Opcode::kAdd, b); }
  friend Expression operator-(Operand a, Operand b) { return a.Apply(Opcode::kSubtract, b); }
  friend Expression operator*(Operand a, Operand b) { return a.Apply(Opcode::kMultiply, b); }
  friend Expression operator/(Operand a, Operand b) { return a.Apply(Opcode::kDivide, b); }
  friend Expression operator<(Operand a, Operand b) { return a.Apply(Opcode::kLess, b); }
  friend Expression operator>(Operand a, Operand b) { return b < a; }
  friend Expression operator&&(Operand a, Operand b) { return a.Apply(Opcode::kAnd, b); }
  friend Expression operator||(Operand a, Operand b) { return a.Apply(Opcode::kOr, b); }
  Expression operator==(Operand other) const { return Apply(Opcode::kEqual, other); }
  Expression operator!() const { return Apply(Opcode::kNot); }
  friend Expression AsFloat(Operand x) { return x.Cast(Precision::kFloat); }
  friend Expression AsDouble(Operand x) { return x.Cast(Precision::kDouble); }
  friend Expression Abs(Operand x) { return x.Apply(Opcode::kAbs); }
  friend Expression Sqrt(Operand x) { return x.Apply(Opcode::kSqrt); }
  friend Expression Log(Operand x) { return x.Apply(Opcode::kLog); }
  friend Expression Floor(Operand x) { return x.Apply(Opcode::kFloor); }
  friend Expression Cos(Operand x) { return x.Apply(Opcode::kCos); }
  friend Expression Sin(Operand x) { return x.Apply(Opcode::kSin); }

 private:
  Expression Apply(Opcode opcode) const;
  Expression Apply(Opcode opcode, Operand other) const;

  std::shared_ptr<const ExpressionNode> node_;
};

}  // namespace kybern
