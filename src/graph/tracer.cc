#include "graph/tracer.h"

#include <utility>

namespace kybern {
namespace {

Expression MakeVariableExpression(const Variable& variable) {
  return Expression(ExpressionNode{
      variable.kind == Variable::Kind::kArgument ? Opcode::kArgument : Opcode::kVariable,
      variable.is_double ? Precision::kDouble : Precision::kFloat,
      variable.size,
      {},
      {},
      variable.name});
}

}  // namespace

Tracer::Tracer(const Program& program) : program_(program) {
  for (const Variable& variable : program.variables()) {
    if (variable.kind == Variable::Kind::kState || variable.kind == Variable::Kind::kArgument)
      WriteKeys(GetKeys(variable), MakeVariableExpression(variable));
    if (variable.kind == Variable::Kind::kTemporary) WriteKeys(GetKeys(variable), 0);
  }
}

std::vector<Tracer::Key> Tracer::GetKeys(const Variable& variable) {
  std::vector<Key> keys;
  for (Index i = 0; i < variable.size; ++i)
    keys.emplace_back(variable.is_double, variable.first_row + i);
  return keys;
}

// One gather per source vector keeps the result vectorized however the rows interleave.
Expression Tracer::ReadKeys(const std::vector<Key>& keys) const {
  std::vector<Expression> parts;
  std::vector<std::vector<Index>> part_indices;
  std::vector<std::pair<Index, Index>> locations;
  for (const Key& key : keys) {
    const auto& [vector, index] = values_.at(key);
    const Index part = std::ranges::find(parts, vector.node(), &Expression::node) - parts.begin();
    if (part == std::ssize(parts)) {
      parts.push_back(vector);
      part_indices.emplace_back();
    }
    locations.emplace_back(part, std::ssize(part_indices[part]));
    part_indices[part].push_back(index);
  }
  std::vector<Index> part_offsets = {0};
  for (auto&& [part, indices] : std::views::zip(parts, part_indices)) {
    part = part.Gather(indices);
    part_offsets.push_back(part_offsets.back() + part.size());
  }
  return Expression::Concatenate(parts).Gather(MakeConstants<Index>(
      locations,
      [&](const auto& location) { return part_offsets[location.first] + location.second; }));
}

void Tracer::WriteKeys(const std::vector<Key>& keys, const Expression& value) {
  for (const auto& [i, key] : std::views::enumerate(keys))
    values_.insert_or_assign(key, Element{value, value.size() == 1 ? 0 : i});
}

const Variable& Tracer::FindHistory(Index first_row) const {
  return *std::ranges::find_if(program_.variables(), [&](const Variable& variable) {
    return !variable.is_double && variable.first_row == first_row;
  });
}

Expression Tracer::ReadHistory(Index first_row, Index lag) const {
  return MakeVariableExpression(FindHistory(first_row)).Gather(std::array{lag - 1});
}

void Tracer::PushHistory(Index first_row, const Expression& value) {
  pushes_.push_back({FindHistory(first_row), value});
}

void Tracer::TraceCall(const std::vector<Rows>& arguments, const std::optional<Rows>& condition,
                       const std::function<void()>& trace) {
  const Expression is_taken = condition ? Read(*condition) > 0 : Expression(1);
  const auto caller_offsets = offsets_;
  auto other_values = values_;
  for (const auto& [i, rows] : std::views::enumerate(arguments))
    offsets_[i + 1] = rows.size() > 0 ? caller_offsets[rows.buffer] + rows.indices.front() : 0;
  trace();
  offsets_ = caller_offsets;
  if (!condition) return;
  for (const Variable& variable : program_.variables()) {
    if (variable.kind > Variable::Kind::kArgument) continue;
    std::vector<Key> keys = GetKeys(variable);
    std::erase_if(keys, [&](const Key& key) {
      return other_values.at(key).vector.node() == values_.at(key).vector.node();
    });
    if (keys.empty()) continue;
    const Expression if_taken = ReadKeys(keys);
    std::swap(values_, other_values);
    const Expression if_skipped = ReadKeys(keys);
    std::swap(values_, other_values);
    WriteKeys(keys, Select(is_taken, if_taken, if_skipped));
  }
}

std::vector<Assignment> Tracer::GetAssignments() const {
  std::vector<Assignment> assignments = pushes_;
  for (const Variable& variable : program_.variables()) {
    if (variable.kind != Variable::Kind::kState) continue;
    const Expression value = ReadKeys(GetKeys(variable));
    if (value.node()->opcode != Opcode::kVariable || value.node()->name != variable.name)
      assignments.push_back({variable, value});
  }
  return assignments;
}

}  // namespace kybern
