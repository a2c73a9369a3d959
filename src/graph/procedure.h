#pragma once

#include <memory>

#include "graph/operation.h"
#include "nn/dense_kernels.h"

namespace kybern {

// A sequence of in-place operations on rows. This one definition runs on a batch of any size with
// no allocation, backpropagates (reverse-mode differentiation), and is traced for export. It is
// immutable once built, so threads may share it.
class Procedure {
 public:
  // See MapOperation.
  template <std::size_t kOutputCount = 1, class Kernel, class... Operands>
  void Map(Kernel kernel, const Operands&... operands) {
    if (std::min({static_cast<Index>(operands.size())...}) == 0) return;
    operations_.push_back(std::make_shared<MapOperation<kOutputCount, Kernel, Operands...>>(
        std::move(kernel), std::max({static_cast<Index>(operands.size())...}), operands...));
  }
  void Fill(const Rows& to, float value);
  void Fill(const DoubleRows& to, double value);
  // The operands may overlap only if each is a range of consecutive rows.
  void Copy(const Rows& to, const Rows& from);
  // The natural logarithm, by the SIMD kernel.
  void Logarithm(const Rows& to, const Rows& from);
  // to = weights * from, for rows in any order.
  void Multiply(const Rows& to, Matrix weights, const Rows& from);
  // DenseForward, on consecutive rows. `weights` must outlive the procedure.
  void ApplyDenseLayer(const Rows& to, ConstView weights, Activation activation, const Rows& from);
  // A delay line: row i of `to` becomes what the row `from` held `lags[i]` runs ago. It stops the
  // gradient, and must not be conditional.
  void Delay(Program& program, const std::string& name, Variable::Kind kind, const Rows& to,
             std::vector<Index> lags, const Rows& from);
  // Runs `callee` with buffer i + 1 bound to the consecutive rows `arguments[i]`, if there is no
  // `condition` or it is positive. Only for a batch of one, and not differentiable.
  void Call(Procedure callee, std::vector<Rows> arguments, std::optional<Rows> condition = {});
  void Append(const Procedure& other) { operations_.append_range(other.operations_); }

  void Run(const Frame& frame) const {
    for (const auto& operation : operations_) operation->Run(frame);
  }
  // For a frame of one element that is run many times, where finding the operands would dominate.
  BoundOperations Bind(const Frame& frame) const {
    BoundOperations bound;
    for (const auto& operation : operations_) operation->Bind(frame, bound);
    return bound;
  }
  // As Run, and pushes the values that it overwrites on `tape`.
  void Record(const Frame& frame, Floats& tape) const;
  // Undoes the last Record on `tape`, which restores `values`. `gradients` has the layout of
  // `values`, and goes from the gradient after that run to the gradient before it.
  void Backpropagate(const Frame& values, const Frame& gradients, Floats& tape) const;
  void Trace(Tracer& tracer) const {
    for (const auto& operation : operations_) operation->Trace(tracer);
  }

 private:
  void Add(const Rows& outputs, std::shared_ptr<Operation> operation);

  std::vector<std::shared_ptr<const Operation>> operations_;
};

}  // namespace kybern
