#include "export/c_code.h"

#include <cmath>
#include <format>
#include <map>
#include <utility>

namespace kybern {
namespace {

const char* GetCType(Precision precision) {
  return precision == Precision::kBool    ? "unsigned char"
         : precision == Precision::kFloat ? "float"
                                          : "double";
}

// {0} is the suffix of a math function, and the operands follow.
const char* GetCPattern(Opcode opcode) {
  static const std::map<Opcode, const char*> patterns = {
      {Opcode::kAdd, "({1} + {2})"},      {Opcode::kSubtract, "({1} - {2})"},
      {Opcode::kMultiply, "({1} * {2})"}, {Opcode::kDivide, "({1} / {2})"},
      {Opcode::kLess, "({1} < {2})"},     {Opcode::kEqual, "({1} == {2})"},
      {Opcode::kAnd, "({1} && {2})"},     {Opcode::kOr, "({1} || {2})"},
      {Opcode::kNot, "(!{1})"},           {Opcode::kSelect, "({1} ? {2} : {3})"},
      {Opcode::kAbs, "fabs{0}({1})"},     {Opcode::kSqrt, "sqrt{0}({1})"},
      {Opcode::kLog, "log{0}({1})"},      {Opcode::kFloor, "floor{0}({1})"},
      {Opcode::kCos, "cos{0}({1})"},      {Opcode::kSin, "sin{0}({1})"}};
  return patterns.at(opcode);
}

// An expression that is used once is inlined into the loop that uses it, which keeps the stack
// small.
class CWriter {
 public:
  explicit CWriter(const TracedController& program) : program_(program) {}

  std::string Write(const std::vector<Assignment>& assignments) && {
    for (const auto& assignment : assignments) CountUses(*assignment.value.node());
    for (const auto& assignment : assignments) Store(*assignment.value.node());
    for (const auto& [variable, value] : assignments) {
      const std::string& name = variable.name;
      if (variable.kind == Variable::Kind::kState) {
        Assign("c->" + name, 0, *value.node());
        continue;
      }
      code_ += std::format(
          "  c->{0}_newest = (c->{0}_newest + {1}) % {2};\n  c->{0}[c->{0}_newest] = {3};\n", name,
          variable.size - 1, variable.size,
          FormatElement(*value.node(), "0") +
              (variable.kind == Variable::Kind::kPulseHistory ? " > 0.0f" : ""));
    }
    return tables_ + code_;
  }

 private:
  void CountUses(const ExpressionNode& node) {
    if (use_counts_[&node]++ > 0) return;
    for (const auto& operand : node.operands) CountUses(*operand);
  }

  std::string DeclareTable(const ExpressionNode& node, bool holds_indices) {
    const auto [entry, is_new] =
        table_names_.try_emplace(&node, std::format("t{}", table_names_.size()));
    if (is_new) {
      tables_ += std::format(
          "  static const {} {}[] = {};\n", holds_indices ? "long" : GetCType(node.precision),
          entry->second,
          FormatCArray(node.numbers, holds_indices ? Precision::kBool : node.precision));
    }
    return entry->second;
  }

  void Assign(const std::string& array, Index first, const ExpressionNode& node) {
    const std::string value = FormatElement(node, "i");
    code_ += node.size == 1
                 ? std::format("  {}[{}] = {};\n", array, first, value)
                 : std::format("  for (long i = 0; i < {}; ++i) {}[{}i] = {};\n", node.size, array,
                               first > 0 ? std::format("{} + ", first) : "", value);
  }

  // Evaluates an expression into a local array.
  void Store(const ExpressionNode& node) {
    if (locals_.contains(&node) || node.opcode == Opcode::kConstant) return;
    const std::string name = std::format("v{}", local_count_++);
    const std::string declaration =
        std::format("  {} {}[{}];\n", GetCType(node.precision), name, node.size);
    if (node.opcode == Opcode::kConcatenate) {
      code_ += declaration;
      Index first = 0;
      for (const auto& part : node.operands)
        Assign(name, std::exchange(first, first + part->size), *part);
    } else if (node.opcode == Opcode::kMatMul) {
      const ExpressionNode& input = *node.operands.front();
      Store(input);
      code_ +=
          declaration +
          std::format(
              "  for (long j = 0; j < {1}; ++j) {{\n    {0}[j] = 0.0f;\n"
              "    for (long i = 0; i < {2}; ++i) {0}[j] += {3} * {4}[i * {1} + j];\n  }}\n",
              name, node.size, input.size, FormatElement(input, "i"), DeclareTable(node, false));
    } else {
      const std::string value = FormatOperation(node, node.size == 1 ? "0" : "i");
      code_ +=
          node.size == 1
              ? std::format("  const {} {}[1] = {{{}}};\n", GetCType(node.precision), name, value)
              : declaration + std::format("  for (long i = 0; i < {}; ++i) {}[i] = {};\n",
                                          node.size, name, value);
    }
    locals_[&node] = name;
  }

  // May emit statements, so call it before emitting the statement that uses its result.
  std::string FormatElement(const ExpressionNode& node, std::string index) {
    if (node.size == 1) index = std::to_string(0);
    if (node.opcode == Opcode::kConcatenate || node.opcode == Opcode::kMatMul ||
        (use_counts_[&node] > 1 && !node.operands.empty())) {
      Store(node);
    }
    const auto local = locals_.find(&node);
    return local != locals_.end() ? std::format("{}[{}]", local->second, index)
                                  : FormatOperation(node, index);
  }

  std::string FormatOperation(const ExpressionNode& node, const std::string& index) {
    switch (node.opcode) {
      case Opcode::kConstant:
        return node.size == 1 ? FormatCNumber(node.numbers.front(), node.precision)
                              : std::format("{}[{}]", DeclareTable(node, false), index);
      case Opcode::kArgument:
        return std::format("{}[{}]", node.name, index);
      case Opcode::kVariable:
        return std::ranges::find(program_.variables, node.name, &Variable::name)->kind ==
                       Variable::Kind::kState
                   ? std::format("c->{}[{}]", node.name, index)
                   : std::format("(float)c->{0}[(c->{0}_newest + {1}) % {2}]", node.name, index,
                                 node.size);
      case Opcode::kCast:
        return std::format("({}){}", GetCType(node.precision),
                           FormatElement(*node.operands.front(), index));
      case Opcode::kGather:
        return FormatElement(*node.operands.front(), FormatGatherIndex(node, index));
      default:
        const char* suffix = node.precision == Precision::kFloat ? "f" : "";
        std::string parts[3];
        for (std::size_t i = 0; i < node.operands.size(); ++i)
          parts[i] = FormatElement(*node.operands[i], index);
        return std::vformat(GetCPattern(node.opcode),
                            std::make_format_args(suffix, parts[0], parts[1], parts[2]));
    }
  }

  std::string FormatGatherIndex(const ExpressionNode& node, const std::string& index) {
    const auto first = static_cast<Index>(node.numbers.front());
    if (node.size == 1 || node.operands.front()->size == 1) return std::to_string(first);
    if (!node.HasConsecutiveIndices())
      return std::format("{}[{}]", DeclareTable(node, true), index);
    return first == 0 ? index : std::format("{} + {}", first, index);
  }

  const TracedController& program_;
  std::map<const ExpressionNode*, Index> use_counts_;
  std::map<const ExpressionNode*, std::string> locals_;
  std::map<const ExpressionNode*, std::string> table_names_;
  Index local_count_ = 0;
  std::string tables_;
  std::string code_;
};

}  // namespace

std::string FormatCNumber(double value, Precision precision) {
  if (precision == Precision::kBool) return std::to_string(static_cast<Index>(value));
  const bool is_single = precision == Precision::kFloat;
  if (is_single) value = static_cast<float>(value);
  if (!std::isfinite(value)) {
    return std::format("({}){}", GetCType(precision),
                       std::isnan(value) ? "NAN"
                       : value > 0       ? "INFINITY"
                                         : "-INFINITY");
  }
  std::string text =
      is_single ? std::format("{}", static_cast<float>(value)) : std::format("{}", value);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return is_single ? text + 'f' : text;
}

std::string FormatCArray(std::span<const double> values, Precision precision) {
  constexpr std::size_t kValuesPerLine = 6;
  std::string text = "{";
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i > 0) text += ',';
    if (values.size() > kValuesPerLine && i % kValuesPerLine == 0) text += "\n     ";
    if (text.size() > 1) text += ' ';
    text += FormatCNumber(values[i], precision);
  }
  return text + '}';
}

std::string FormatCFields(const TracedController& program) {
  std::string fields;
  for (const Variable& variable : program.variables) {
    const Precision precision =
        variable.kind == Variable::Kind::kPulseHistory ? Precision::kBool : GetPrecision(variable);
    fields += std::format("  {} {}[{}];\n", GetCType(precision), variable.name, variable.size);
    if (variable.kind != Variable::Kind::kState)
      fields += std::format("  long {}_newest;\n", variable.name);
  }
  return fields;
}

std::string FormatCStatements(const TracedController& program,
                              const std::vector<Assignment>& assignments) {
  return CWriter(program).Write(assignments);
}

}  // namespace kybern
