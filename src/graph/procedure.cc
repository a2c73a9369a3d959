#include "graph/procedure.h"

#include <cstring>
#include <stdexcept>

#include "nn/array_kernels.h"

namespace kybern {
namespace {

// An operation that overwrites `to` with a function of `from`.
struct UnaryOperation : Operation {
  UnaryOperation(Rows to, Rows from) : to(std::move(to)), from(std::move(from)) {}

  Rows to;
  Rows from;
};

bool IsConsecutive(const Rows& rows) {
  return rows.indices == Rows::MakeRange(0, rows.indices.front(), rows.size()).indices;
}

struct CopyOperation final : UnaryOperation {
  using UnaryOperation::UnaryOperation;

  void Run(const Frame& frame) const override {
    const Index count = frame.batch_size;
    if (is_block && frame.buffers[to.buffer].stride == count &&
        frame.buffers[from.buffer].stride == count) {
      std::memmove(to.GetRow(frame, 0), from.GetRow(frame, 0), to.size() * count * sizeof(float));
      return;
    }
    for (Index i = 0; i < to.size(); ++i)
      std::copy_n(from.GetRow(frame, GetRowIndex(i)), count, to.GetRow(frame, GetRowIndex(i)));
  }
  void Backpropagate(const Frame& /*values*/, const Frame& gradients) const override {
    for (Index i = to.size() - 1; i >= 0; --i) {
      float* output = to.GetRow(gradients, GetRowIndex(i));
      float* input = from.GetRow(gradients, GetRowIndex(i));
      for (Index b = 0; b < gradients.batch_size; ++b) input[b] += std::exchange(output[b], 0);
    }
  }
  void Trace(Tracer& tracer) const override { tracer.Write(to, tracer.Read(from)); }

  // The order in which overlapping rows are read before they are overwritten.
  Index GetRowIndex(Index i) const {
    return to.indices[0] > from.indices[0] ? to.size() - 1 - i : i;
  }

  bool is_block = to.size() > 0 && IsConsecutive(to) && IsConsecutive(from);
};

struct LogarithmOperation final : UnaryOperation {
  using UnaryOperation::UnaryOperation;

  void Run(const Frame& frame) const override {
    const std::size_t count = frame.batch_size;
    for (Index i = 0; i < to.size(); ++i)
      ComputeLog({from.GetRow(frame, i), count}, {to.GetRow(frame, i), count});
  }
  void Backpropagate(const Frame& values, const Frame& gradients) const override {
    for (Index i = 0; i < to.size(); ++i) {
      for (Index b = 0; b < values.batch_size; ++b)
        from.GetRow(gradients, i)[b] +=
            std::exchange(to.GetRow(gradients, i)[b], 0) / from.GetRow(values, i)[b];
    }
  }
  void Trace(Tracer& tracer) const override { tracer.Write(to, Log(tracer.Read(from))); }
};

struct MultiplyOperation final : UnaryOperation {
  MultiplyOperation(Rows to, Rows from, Matrix weights)
      : UnaryOperation(std::move(to), std::move(from)), weights(std::move(weights)) {}

  void Run(const Frame& frame) const override {
    const Index count = frame.batch_size;
    for (Index i = 0; i < to.size(); ++i) {
      float* output = to.GetRow(frame, i);
      std::fill_n(output, count, 0.0F);
      for (Index j = 0; j < from.size(); ++j) {
        const float weight = weights[i][j];
        const float* input = from.GetRow(frame, j);
        for (Index b = 0; b < count; ++b) output[b] += weight * input[b];
      }
    }
  }
  void Backpropagate(const Frame& values, const Frame& gradients) const override {
    for (Index i = 0; i < to.size(); ++i) {
      for (Index j = 0; j < from.size(); ++j) {
        for (Index b = 0; b < values.batch_size; ++b)
          from.GetRow(gradients, j)[b] += weights[i][j] * to.GetRow(gradients, i)[b];
      }
    }
    Operation::Backpropagate(values, gradients);
  }
  void Trace(Tracer& tracer) const override {
    Matrix transpose(from.size(), to.size());
    for (Index i = 0; i < to.size(); ++i)
      Copy({weights[i], from.size(), 1, 1}, transpose.Cols(i, 1));
    tracer.Write(to, tracer.Read(from).MatMul(transpose));
  }

  Matrix weights;
};

struct DenseLayerOperation final : UnaryOperation {
  DenseLayerOperation(Rows to, Rows from, ConstView weights, Activation activation)
      : UnaryOperation(std::move(to), std::move(from)), weights(weights), activation(activation) {}

  void Run(const Frame& frame) const override {
    DenseForward(weights, from.GetView(frame), activation, to.GetView(frame));
  }
  void Backpropagate(const Frame& values, const Frame& gradients) const override {
    Matrix sums(to.size(), values.batch_size);
    DenseForward(weights, from.GetView(values), Activation::kNone, sums);
    for (Index i = 0; i < to.size(); ++i) {
      for (Index b = 0; b < values.batch_size; ++b) {
        const float gradient =
            Activate(Dual(sums[i][b], std::exchange(to.GetRow(gradients, i)[b], 0))).tangent;
        for (Index j = 0; j < from.size(); ++j)
          from.GetRow(gradients, j)[b] += weights[j][i] * gradient;
      }
    }
  }
  void Trace(Tracer& tracer) const override {
    const Expression biases(weights.Row(from.size()) | std::ranges::to<std::vector<double>>());
    tracer.Write(to, Activate(tracer.Read(from).MatMul(weights.Rows(0, from.size())) + biases));
  }

  // The activation that DenseForward fuses into its product.
  template <class T>
  T Activate(const T& x) const {
    if (activation != Activation::kSmooth) return activation == Activation::kRelu ? Max(x, 0) : x;
    const T gate = Clip(x * 0.25F + 0.5F, 0, 1);
    return x * (gate * gate * (3 - 2 * gate));
  }

  ConstView weights;
  Activation activation;
};

// Its ring buffer has the index of the next write in the row after it.
struct DelayOperation final : UnaryOperation {
  DelayOperation(Rows to, Rows from, std::vector<Index> lags, Index first_row)
      : UnaryOperation(std::move(to), std::move(from)),
        lags(std::move(lags)),
        first_row(first_row) {}

  void Run(const Frame& frame) const override {
    const View ring = frame.buffers[0].Rows(first_row, length + 1);
    const float* input = from.GetRow(frame, 0);
    for (Index b = 0; b < frame.batch_size; ++b) {
      const auto head = static_cast<Index>(ring[length][b]);
      for (Index i = 0; i < to.size(); ++i)
        to.GetRow(frame, i)[b] =
            lags[i] == 0 ? input[b] : ring[head - lags[i] + (head < lags[i] ? length : 0)][b];
      ring[head][b] = input[b];
      ring[length][b] = head + 1 < length ? head + 1 : 0;
    }
  }
  void Trace(Tracer& tracer) const override {
    for (Index i = 0; i < to.size(); ++i)
      tracer.Write(to[i],
                   lags[i] == 0 ? tracer.Read(from) : tracer.ReadHistory(first_row, lags[i]));
    tracer.PushHistory(first_row, tracer.Read(from));
  }

  std::vector<Index> lags;
  Index first_row;
  Index length = std::max<Index>(1, std::ranges::max(lags));
};

struct CallOperation final : Operation {
  CallOperation(Procedure callee, std::vector<Rows> arguments, std::optional<Rows> condition)
      : callee(std::move(callee)),
        arguments(std::move(arguments)),
        condition(std::move(condition)) {}

  void Run(const Frame& frame) const override {
    if (!condition || *condition->GetRow(frame, 0) > 0) callee.Run(MakeCalleeFrame(frame));
  }
  void Bind(const Frame& frame, BoundOperations& bound) const override {
    BoundOperations operations = callee.Bind(MakeCalleeFrame(frame));
    if (!condition) return bound.append_range(operations);
    bound.emplace_back([flag = condition->GetRow(frame, 0), operations] {
      if (*flag > 0) RunBound(operations);
    });
  }
  void Backpropagate(const Frame& /*values*/, const Frame& /*gradients*/) const override {
    throw std::logic_error("Procedure::Call is not differentiable.");
  }
  void Trace(Tracer& tracer) const override {
    tracer.TraceCall(arguments, condition, [&] { callee.Trace(tracer); });
  }

  Frame MakeCalleeFrame(const Frame& frame) const {
    Frame result = frame;
    for (std::size_t i = 0; i < arguments.size(); ++i)
      result.buffers[i + 1] = arguments[i].GetView(frame);
    return result;
  }

  Procedure callee;
  std::vector<Rows> arguments;
  std::optional<Rows> condition;
};

}  // namespace

void Procedure::Add(const Rows& outputs, std::shared_ptr<Operation> operation) {
  operation->outputs = {outputs};
  if (outputs.size() > 0) operations_.push_back(std::move(operation));
}

void Procedure::Fill(const Rows& to, float value) {
  Map([=](auto& x) { x = value; }, to);
}
void Procedure::Fill(const DoubleRows& to, double value) {
  Map([=](auto& x) { x = value; }, to);
}
void Procedure::Copy(const Rows& to, const Rows& from) {
  Add(to, std::make_shared<CopyOperation>(to, from));
}
void Procedure::Logarithm(const Rows& to, const Rows& from) {
  Add(to, std::make_shared<LogarithmOperation>(to, from));
}
void Procedure::Multiply(const Rows& to, Matrix weights, const Rows& from) {
  Add(to, std::make_shared<MultiplyOperation>(to, from, std::move(weights)));
}

void Procedure::ApplyDenseLayer(const Rows& to, ConstView weights, Activation activation,
                                const Rows& from) {
  Add(to, std::make_shared<DenseLayerOperation>(to, from, weights, activation));
}

void Procedure::Delay(Program& program, const std::string& name, Variable::Kind kind,
                      const Rows& to, std::vector<Index> lags, const Rows& from) {
  const Index first_row =
      program.Allocate(name, kind, false, std::max<Index>(1, std::ranges::max(lags)));
  program.DeclareTemporary(1);
  Add(to, std::make_shared<DelayOperation>(to, from, std::move(lags), first_row));
}

void Procedure::Call(Procedure callee, std::vector<Rows> arguments, std::optional<Rows> condition) {
  operations_.push_back(std::make_shared<CallOperation>(std::move(callee), std::move(arguments),
                                                        std::move(condition)));
}

void Procedure::Record(const Frame& frame, Floats& tape) const {
  for (const auto& operation : operations_) {
    for (const Rows& rows : operation->outputs) {
      tape.resize(tape.size() + rows.size() * frame.batch_size);
      float* saved = tape.data() + tape.size() - rows.size() * frame.batch_size;
      for (Index i = 0; i < rows.size(); ++i)
        saved = std::copy_n(rows.GetRow(frame, i), frame.batch_size, saved);
    }
    operation->Run(frame);
  }
}

void Procedure::Backpropagate(const Frame& values, const Frame& gradients, Floats& tape) const {
  for (const auto& operation : operations_ | std::views::reverse) {
    for (const Rows& rows : operation->outputs | std::views::reverse) {
      const std::size_t first = tape.size() - rows.size() * values.batch_size;
      for (Index i = 0; i < rows.size(); ++i)
        std::copy_n(&tape[first + i * values.batch_size], values.batch_size,
                    rows.GetRow(values, i));
      tape.resize(first);
    }
    operation->Backpropagate(values, gradients);
  }
}

}  // namespace kybern
