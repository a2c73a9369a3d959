#include "graph/expression.h"

#include <stdexcept>

namespace kybern {
namespace {

Precision GetCommonPrecision(const ExpressionNode& a, const ExpressionNode& b) {
  const bool a_is_constant = a.opcode == Opcode::kConstant;
  if (a_is_constant == (b.opcode == Opcode::kConstant)) return std::max(a.precision, b.precision);
  return std::max((a_is_constant ? b : a).precision, Precision::kFloat);
}

Index GetBroadcastSize(Index a, Index b) {
  if (a != b && a != 1 && b != 1) throw std::logic_error("Expression sizes do not match.");
  return a == 1 ? b : a;
}

}  // namespace

bool ExpressionNode::HasConsecutiveIndices() const {
  return std::ranges::adjacent_find(numbers, [](double a, double b) { return b != a + 1; }) ==
         numbers.end();
}

Expression::Expression(std::vector<double> numbers)
    : Expression(ExpressionNode{
          Opcode::kConstant, Precision::kFloat, std::ssize(numbers), {}, std::move(numbers)}) {}

Expression Expression::Cast(Precision precision) const {
  if (precision == node_->precision) return *this;
  if (node_->opcode != Opcode::kConstant)
    return Expression(ExpressionNode{Opcode::kCast, precision, size(), {node_}});
  return Expression(ExpressionNode{Opcode::kConstant, precision, size(), {}, node_->numbers});
}

Expression Expression::Gather(std::span<const Index> indices) const {
  ExpressionNode gather{Opcode::kGather,
                        node_->precision,
                        std::ssize(indices),
                        {node_},
                        {indices.begin(), indices.end()}};
  return gather.size == size() && gather.HasConsecutiveIndices() ? *this
                                                                 : Expression(std::move(gather));
}

Expression Expression::MatMul(ConstView matrix) const {
  ExpressionNode product{Opcode::kMatMul, Precision::kFloat, matrix.cols, {node_}};
  for (Index row = 0; row < matrix.rows; ++row) product.numbers.append_range(matrix.Row(row));
  return Expression(std::move(product));
}

Expression Expression::Concatenate(const std::vector<Expression>& parts) {
  if (parts.size() == 1) return parts.front();
  ExpressionNode result{Opcode::kConcatenate, parts.front().node_->precision, 0};
  for (const Expression& part : parts) {
    result.size += part.size();
    result.operands.push_back(part.node_);
  }
  return Expression(std::move(result));
}

Expression Select(const Expression& condition, const Expression& if_true,
                  const Expression& if_false) {
  const Precision precision = GetCommonPrecision(*if_true.node_, *if_false.node_);
  return Expression(ExpressionNode{
      Opcode::kSelect,
      precision,
      GetBroadcastSize(condition.size(), GetBroadcastSize(if_true.size(), if_false.size())),
      {condition.node_, if_true.Cast(precision).node_, if_false.Cast(precision).node_}});
}

Expression Expression::Apply(Opcode opcode) const {
  return Expression(ExpressionNode{opcode, node_->precision, size(), {node_}});
}

Expression Expression::Apply(Opcode opcode, const Expression& other) const {
  const Precision precision = GetCommonPrecision(*node_, *other.node_);
  const bool is_comparison = opcode == Opcode::kLess || opcode == Opcode::kEqual;
  return Expression(ExpressionNode{opcode,
                                   is_comparison ? Precision::kBool : precision,
                                   GetBroadcastSize(size(), other.size()),
                                   {Cast(precision).node_, other.Cast(precision).node_}});
}

}  // namespace kybern
