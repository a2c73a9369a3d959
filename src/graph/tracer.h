// Symbolic execution: turns a Procedure into one Expression per variable that it changes.
#pragma once

#include <map>
#include <optional>

#include "graph/expression.h"
#include "graph/program.h"

namespace kybern {

// Assignments take effect together: a kVariable in any of them is the value before the call. An
// assignment to a history pushes one value.
struct Assignment {
  Variable variable;
  Expression value;
};

class Tracer {
 public:
  explicit Tracer(const Program& program);

  template <class T>
  Expression Read(const BasicRows<T>& rows) const {
    return ReadKeys(GetKeys(rows));
  }
  template <class T>
  void Write(const BasicRows<T>& rows, const Expression& value) {
    WriteKeys(GetKeys(rows),
              value.Cast(std::is_same_v<T, double> ? Precision::kDouble : Precision::kFloat));
  }
  // The value that was pushed `lag` calls ago, for a lag of at least 1.
  Expression ReadHistory(Index first_row, Index lag) const;
  void PushHistory(Index first_row, const Expression& value);

  // Runs `trace` with buffer i + 1 bound to `arguments[i]`. Its writes apply where `condition` > 0.
  void TraceCall(const std::vector<Rows>& arguments, const std::optional<Rows>& condition,
                 const std::function<void()>& trace);

  std::vector<Assignment> GetAssignments() const;

 private:
  // Whether a row holds doubles, and its index among the program's rows of that type.
  using Key = std::pair<bool, Index>;
  struct Element {
    Expression vector;
    Index index;
  };

  template <class T>
  std::vector<Key> GetKeys(const BasicRows<T>& rows) const {
    std::vector<Key> keys;
    for (const Index index : rows.indices)
      keys.emplace_back(std::is_same_v<T, double>, offsets_[rows.buffer] + index);
    return keys;
  }
  static std::vector<Key> GetKeys(const Variable& variable);
  const Variable& FindHistory(Index first_row) const;
  Expression ReadKeys(const std::vector<Key>& keys) const;
  void WriteKeys(const std::vector<Key>& keys, const Expression& value);

  const Program& program_;
  std::array<Index, 4> offsets_{};
  std::map<Key, Element> values_;
  std::vector<Assignment> pushes_;
};

}  // namespace kybern
