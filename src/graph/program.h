// The variables of a program, and the memory that holds them for a batch.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <ranges>
#include <string>
#include <vector>

#include "core/matrix.h"

namespace kybern {

// The memory that a Procedure runs on, with a column per batch element. Buffer 0 and `doubles` hold
// the variables of a Program. The caller binds the other buffers.
struct Frame {
  Index batch_size;
  std::array<View, 4> buffers;
  BasicView<double> doubles = {};
};

// Binds an input that the procedure does not write.
inline View BindInput(ConstView input) {
  return {const_cast<float*>(input.data), input.rows, input.cols, input.stride};
}

// An operand: a list of rows of one buffer. Selecting rows costs nothing at run time.
template <class T>
struct BasicRows {
  int buffer = 0;
  std::vector<Index> indices;

  static BasicRows MakeRange(int buffer, Index first, Index count) {
    return {buffer, std::views::iota(first, first + count) | std::ranges::to<std::vector>()};
  }
  Index size() const { return std::ssize(indices); }
  BasicRows operator[](Index position) const { return Slice(position, 1); }
  BasicRows Slice(Index first, Index count) const {
    return {buffer, {indices.begin() + first, indices.begin() + first + count}};
  }
  BasicRows Gather(const std::vector<Index>& positions) const {
    BasicRows rows{buffer, {}};
    for (const Index position : positions) rows.indices.push_back(indices[position]);
    return rows;
  }
  // These rows, repeated until there are `count`.
  BasicRows Tile(Index count) const {
    BasicRows rows{buffer, {}};
    for (Index i = 0; i < count; ++i) rows.indices.push_back(indices[i % size()]);
    return rows;
  }
  void Append(const BasicRows& other) {
    buffer = other.buffer;
    indices.append_range(other.indices);
  }

  T* GetRow(const Frame& frame, Index position) const {
    if constexpr (std::is_same_v<T, double>) {
      return frame.doubles[indices[position]];
    } else {
      return frame.buffers[buffer][indices[position]];
    }
  }
  // The rows must be consecutive.
  BasicView<T> GetView(const Frame& frame) const {
    return {indices.empty() ? nullptr : GetRow(frame, 0), size(), frame.batch_size,
            std::is_same_v<T, double> ? frame.doubles.stride : frame.buffers[buffer].stride};
  }
};

using Rows = BasicRows<float>;
using DoubleRows = BasicRows<double>;

// A constant operand, with `project(item)` for each row.
template <class T = float>
std::vector<T> MakeConstants(const auto& items, const auto& project) {
  std::vector<T> values;
  for (const auto& item : items) values.push_back(std::invoke(project, item));
  return values;
}

struct Variable {
  enum class Kind : std::uint8_t {
    // Lasts between calls, and is zero before the first.
    kState,
    // Written before it is read, so an export does not store it.
    kTemporary,
    // Set by the caller.
    kArgument,
    // The ring buffer of a delay line, and one that holds only 0 and 1.
    kHistory,
    kPulseHistory,
  };

  std::string name;
  Kind kind;
  bool is_double;
  Index first_row;
  Index size;
};

class Program {
 public:
  // `name` must be a unique C identifier.
  template <class T = float>
  BasicRows<T> Declare(std::string name, Index size, Variable::Kind kind = Variable::Kind::kState) {
    return BasicRows<T>::MakeRange(
        0, Allocate(std::move(name), kind, std::is_same_v<T, double>, size), size);
  }
  template <class T = float>
  BasicRows<T> DeclareTemporary(Index size) {
    return Declare<T>("", size, Variable::Kind::kTemporary);
  }
  // Returns the first row.
  Index Allocate(std::string name, Variable::Kind kind, bool is_double, Index size) {
    Index& row_count = is_double ? double_row_count_ : float_row_count_;
    if (size > 0) variables_.push_back({std::move(name), kind, is_double, row_count, size});
    return (row_count += size) - size;
  }

  const std::vector<Variable>& variables() const { return variables_; }

 private:
  friend class ProgramState;

  std::vector<Variable> variables_;
  Index float_row_count_ = 0;
  Index double_row_count_ = 0;
};

// The values of a Program's variables for a batch, all zero at first.
class ProgramState {
 public:
  ProgramState(const Program& program, Index batch_size)
      : batch_size_(batch_size),
        stride_(batch_size == 1 ? 1 : PadToLanes(batch_size)),
        floats_(program.float_row_count_ * stride_),
        doubles_(program.double_row_count_ * stride_) {}

  // A frame of these variables, with buffers 1 and 2.
  Frame Bind(View first = {}, View second = {}) {
    return {
        batch_size_,
        {View{floats_.data(), std::ssize(floats_) / stride_, batch_size_, stride_}, first, second},
        {doubles_.data(), std::ssize(doubles_) / stride_, batch_size_, stride_}};
  }
  void Reset(Index batch_index) {
    for (Index i = batch_index; i < std::ssize(floats_); i += stride_) floats_[i] = 0;
    for (Index i = batch_index; i < std::ssize(doubles_); i += stride_) doubles_[i] = 0;
  }

 private:
  Index batch_size_;
  Index stride_;
  Floats floats_;
  std::vector<double> doubles_;
};

}  // namespace kybern
