#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <new>
#include <span>
#include <type_traits>
#include <vector>

namespace kybern {

using Index = std::ptrdiff_t;

// Marks a value that was not measured.
inline constexpr float kMissing = std::numeric_limits<float>::quiet_NaN();

// Floats in the widest vector that the kernels use.
inline constexpr Index kLanes = 16;

constexpr Index PadToLanes(Index count) { return (count + kLanes - 1) / kLanes * kLanes; }

// Requests huge pages for a large, untouched allocation. Otherwise page faults take as long as
// decoding a file, and address translation takes a tenth of the training time.
void PreferHugePages(void* memory, std::size_t bytes);

// Aligns to the SIMD width and pads by one vector, so a kernel may read past the last element.
template <class T>
struct VectorAllocator {
  using value_type = T;
  static constexpr std::align_val_t kAlignment{kLanes * sizeof(float)};

  T* allocate(std::size_t count) {
    T* memory = static_cast<T*>(::operator new((count + kLanes) * sizeof(T), kAlignment));
    PreferHugePages(memory, count * sizeof(T));
    std::fill_n(memory + count, kLanes, T{});
    return memory;
  }
  void deallocate(T* memory, std::size_t /*count*/) { ::operator delete(memory, kAlignment); }
  bool operator==(const VectorAllocator&) const = default;
};

using Floats = std::vector<float, VectorAllocator<float>>;

// A non-owning, row-major view of the storage of a Matrix or Floats.
template <class T>
struct BasicView {
  T* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index stride = 0;

  T* operator[](Index row) const { return data + row * stride; }
  std::span<T> Row(Index row) const { return {(*this)[row], static_cast<std::size_t>(cols)}; }
  BasicView Rows(Index first, Index count) const { return {(*this)[first], count, cols, stride}; }
  BasicView Cols(Index first, Index count) const {
    // `data` may be null if `rows` is zero.
    return {rows > 0 ? data + first : data, rows, count, stride};
  }
  operator BasicView<const T>() const { return {data, rows, cols, stride}; }
};

using View = BasicView<float>;
using ConstView = BasicView<const float>;

// Views `values` as an unpadded single-column matrix: a batch of one.
template <class Values>
auto AsColumn(Values& values) {
  return BasicView<std::remove_reference_t<decltype(*values.data())>>{values.data(),
                                                                      std::ssize(values), 1, 1};
}

// A row is one quantity and a column is one sample, step or rollout, throughout the project. SIMD
// code runs along the columns, so its efficiency does not depend on the number of quantities.
class Matrix {
 public:
  Matrix() = default;
  Matrix(Index rows, Index cols, float value = 0)
      : rows_(rows), cols_(cols), stride_(PadToLanes(cols)), values_(rows * stride_, value) {}
  explicit Matrix(ConstView source);

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  float* operator[](Index row) { return values_.data() + row * stride_; }
  const float* operator[](Index row) const { return values_.data() + row * stride_; }

  View view() { return {values_.data(), rows_, cols_, stride_}; }
  ConstView view() const { return {values_.data(), rows_, cols_, stride_}; }
  operator View() { return view(); }
  operator ConstView() const { return view(); }
  std::span<float> Row(Index row) { return view().Row(row); }
  std::span<const float> Row(Index row) const { return view().Row(row); }
  View Rows(Index first, Index count) { return view().Rows(first, count); }
  ConstView Rows(Index first, Index count) const { return view().Rows(first, count); }
  View Cols(Index first, Index count) { return view().Cols(first, count); }
  ConstView Cols(Index first, Index count) const { return view().Cols(first, count); }

 private:
  Index rows_ = 0;
  Index cols_ = 0;
  Index stride_ = 0;
  Floats values_;
};

inline void Copy(ConstView from, View to) {
  if (from.cols == 1) {
    for (Index row = 0; row < from.rows; ++row) to[row][0] = from[row][0];
    return;
  }
  for (Index row = 0; row < from.rows; ++row) std::copy_n(from[row], from.cols, to[row]);
}

inline void Fill(View to, float value) {
  for (Index row = 0; row < to.rows; ++row) std::fill_n(to[row], to.cols, value);
}

inline Matrix::Matrix(ConstView source) : Matrix(source.rows, source.cols) { Copy(source, view()); }

}  // namespace kybern
