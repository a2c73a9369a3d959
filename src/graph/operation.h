#pragma once

#include <array>
#include <tuple>
#include <utility>

#include "graph/scalar.h"
#include "graph/tracer.h"

namespace kybern {

// Operations bound to one frame of one element, with their operands' addresses resolved.
using BoundOperations = std::vector<std::function<void()>>;

inline void RunBound(const BoundOperations& operations) {
  for (const auto& run : operations) run();
}

// One instruction of a Procedure.
class Operation {
 public:
  virtual ~Operation() = default;

  virtual void Run(const Frame& frame) const = 0;
  // Appends the equivalent of Run. This operation must outlive `bound`.
  virtual void Bind(const Frame& frame, BoundOperations& bound) const {
    bound.emplace_back([this, frame] { Run(frame); });
  }
  // Moves the gradient from the outputs to the inputs. `values` are as they were before Run. By
  // default the operation stops the gradient.
  virtual void Backpropagate(const Frame& /*values*/, const Frame& gradients) const {
    for (const Rows& rows : outputs) {
      for (Index i = 0; i < rows.size(); ++i)
        std::fill_n(rows.GetRow(gradients, i), gradients.batch_size, 0.0F);
    }
  }
  virtual void Trace(Tracer& tracer) const = 0;

  // The float rows that Run overwrites.
  std::vector<Rows> outputs;
};

// Applies `kernel` to row i of every operand, for each i. The first kOutputCount operands are
// passed by reference and stored. An operand is a BasicRows, or a std::vector of one constant per
// row. An operand of one row is broadcast, and an output of one row then makes the operation a
// reduction. Reductions and operations with a double operand stop the gradient.
template <std::size_t kOutputCount, class Kernel, class... Operands>
class MapOperation final : public Operation {
 public:
  MapOperation(Kernel kernel, Index row_count, const Operands&... operands)
      : kernel_(std::move(kernel)),
        row_count_(row_count),
        operands_(Broadcast(operands, row_count)...) {
    ForEachOutput([&](auto k) {
      const auto& rows = std::get<k>(std::tie(operands...));
      is_reduction_ |= rows.size() < row_count;
      if constexpr (std::is_same_v<decltype(rows), const Rows&>) outputs.push_back(rows);
    });
  }

  [[gnu::flatten]] void Run(const Frame& frame) const override {
    const Index batch_size = frame.batch_size;
    if (batch_size == 1) {
      for (Index row = 0; row < row_count_; ++row) RunElement(GetCursors(frame, row), 0);
      return;
    }
    for (Index row = 0; row < row_count_; ++row) {
      const auto cursors = GetCursors(frame, row);
#pragma GCC ivdep
      for (Index i = 0; i < batch_size; ++i) RunElement(cursors, i);
    }
  }

  void Bind(const Frame& frame, BoundOperations& bound) const override {
    std::vector<decltype(GetCursors(frame, 0))> rows;
    for (Index row = 0; row < row_count_; ++row) rows.push_back(GetCursors(frame, row));
    bound.emplace_back([this, rows] [[gnu::flatten]] () {
      for (const auto& cursors : rows) RunElement(cursors, 0);
    });
  }

  [[gnu::flatten]] void Backpropagate(const Frame& values, const Frame& gradients) const override {
    if constexpr (!kHasDoubles) {
      for (Index row = 0; row < row_count_ && !is_reduction_; ++row) {
        const auto value_cursors = GetCursors(values, row);
        const auto gradient_cursors = GetCursors(gradients, row);
#pragma GCC ivdep
        for (Index i = 0; i < values.batch_size; ++i)
          BackpropagateElement(value_cursors, gradient_cursors, i, kIndices);
      }
    }
    if (kHasDoubles || is_reduction_) Operation::Backpropagate(values, gradients);
  }

  void Trace(Tracer& tracer) const override {
    const Index count = is_reduction_ ? 1 : row_count_;
    for (Index first = 0; first < row_count_; first += count) {
      auto values = std::apply(
          [&](const auto&... operands) {
            return std::array{ReadSymbolic(tracer, operands, first, count)...};
          },
          operands_);
      std::apply(kernel_, values);
      ForEachOutput(
          [&](auto k) { tracer.Write(std::get<k>(operands_).Slice(first, count), values[k]); });
    }
  }

 private:
  static constexpr std::size_t kOperandCount = sizeof...(Operands);
  static constexpr std::index_sequence_for<Operands...> kIndices{};
  static constexpr bool kHasDoubles =
      ((std::is_same_v<Operands, DoubleRows> || std::is_same_v<Operands, std::vector<double>>) ||
       ...);

  template <class T>
  static BasicRows<T> Broadcast(const BasicRows<T>& rows, Index count) {
    return rows.Tile(count);
  }
  template <class T>
  static std::vector<T> Broadcast(const std::vector<T>& values, Index /*count*/) {
    return values;
  }
  template <class T>
  static Expression ReadSymbolic(const Tracer& tracer, const BasicRows<T>& rows, Index first,
                                 Index count) {
    return tracer.Read(rows.Slice(first, count));
  }
  template <class T>
  static Expression ReadSymbolic(const Tracer&, const std::vector<T>& values, Index first,
                                 Index count) {
    return Expression(std::vector<double>(&values[first], &values[first] + count));
  }
  // A cursor is a pointer to a row, or a constant.
  template <class T>
  static T* GetCursor(const BasicRows<T>& rows, const Frame& frame, Index row) {
    return rows.GetRow(frame, row);
  }
  template <class T>
  static T GetCursor(const std::vector<T>& values, const Frame&, Index row) {
    return values[row];
  }
  static auto Load(auto* row, Index i) { return row[i]; }
  static auto Load(Arithmetic auto constant, Index /*i*/) { return constant; }
  static void Accumulate(float* row, Index i, float value) { row[i] += value; }
  static void Accumulate(float /*constant*/, Index /*i*/, float /*value*/) {}

  static void ForEachOutput(const auto& visit) {
    [&]<std::size_t... k>(std::index_sequence<k...>) {
      (visit(std::integral_constant<std::size_t, k>()), ...);
    }(std::make_index_sequence<kOutputCount>());
  }
  auto GetCursors(const Frame& frame, Index row) const {
    return std::apply(
        [&](const auto&... operands) { return std::tuple(GetCursor(operands, frame, row)...); },
        operands_);
  }

  void RunElement(const auto& cursors, Index i) const {
    auto values =
        std::apply([&](auto... cursor) { return std::tuple(Load(cursor, i)...); }, cursors);
    std::apply(kernel_, values);
    ForEachOutput([&](auto k) { std::get<k>(cursors)[i] = std::get<k>(values); });
  }

  // The vector-Jacobian product, with one dual-number pass per operand.
  template <std::size_t... k>
  void BackpropagateElement(const auto& values, const auto& gradients, Index i,
                            std::index_sequence<k...>) const {
    std::array<float, kOutputCount> output_gradients;
    ForEachOutput(
        [&](auto o) { output_gradients[o] = std::exchange(std::get<o>(gradients)[i], 0); });
    const auto differentiate = [&](std::size_t seed) {
      std::array duals{Dual(Load(std::get<k>(values), i), k == seed)...};
      std::apply(kernel_, duals);
      float sum = 0;
      ForEachOutput([&](auto o) { sum += output_gradients[o] * duals[o].tangent; });
      return sum;
    };
    // Unrolling lets small kernels vectorize, but would bloat large ones.
    std::array<float, kOperandCount> sums;
    if constexpr (kOperandCount <= 6) {
      sums = {differentiate(k)...};
    } else {
      for (std::size_t seed = 0; seed < kOperandCount; ++seed) sums[seed] = differentiate(seed);
    }
    (Accumulate(std::get<k>(gradients), i, sums[k]), ...);
  }

  Kernel kernel_;
  Index row_count_;
  std::tuple<Operands...> operands_;
  bool is_reduction_ = false;
};

}  // namespace kybern
