// The scalar operations that a kernel may use. A kernel is a generic lambda, instantiated with
// float and double to run, with Dual to differentiate, and with Expression to export.
#pragma once

#include <cmath>
#include <concepts>
#include <limits>
#include <type_traits>

namespace kybern {

template <class T>
concept Arithmetic = std::is_arithmetic_v<T>;

template <class A, class B>
std::common_type_t<A, B> Select(bool condition, const A& if_true, const B& if_false) {
  return condition ? std::common_type_t<A, B>(if_true) : std::common_type_t<A, B>(if_false);
}
inline float AsFloat(Arithmetic auto x) { return static_cast<float>(x); }
inline double AsDouble(Arithmetic auto x) { return x; }
inline auto Abs(Arithmetic auto x) { return std::abs(x); }
inline auto Sqrt(Arithmetic auto x) { return std::sqrt(x); }
inline auto Log(Arithmetic auto x) { return std::log(x); }
inline auto Floor(Arithmetic auto x) { return std::floor(x); }
inline auto Cos(Arithmetic auto x) { return std::cos(x); }
inline auto Sin(Arithmetic auto x) { return std::sin(x); }

// As std::min and std::max: `a` if either is NaN.
inline auto Min(const auto& a, const auto& b) { return Select(b < a, b, a); }
inline auto Max(const auto& a, const auto& b) { return Select(a < b, b, a); }
inline auto Clip(const auto& x, const auto& low, const auto& high) {
  return Min(Max(x, low), high);
}
inline auto IsFinite(const auto& x) { return Abs(x) < std::numeric_limits<float>::infinity(); }

// A dual number: a value and its derivative in one direction (forward-mode differentiation).
struct Dual {
  Dual(Arithmetic auto constant) : value(static_cast<float>(constant)) {}
  Dual(float value, float tangent) : value(value), tangent(tangent) {}

  friend Dual operator+(Dual a, Dual b) { return {a.value + b.value, a.tangent + b.tangent}; }
  friend Dual operator-(Dual a, Dual b) { return {a.value - b.value, a.tangent - b.tangent}; }
  friend Dual operator*(Dual a, Dual b) {
    return {a.value * b.value, a.tangent * b.value + a.value * b.tangent};
  }
  friend Dual operator/(Dual a, Dual b) {
    return {a.value / b.value, (a.tangent - a.value / b.value * b.tangent) / b.value};
  }
  friend bool operator<(Dual a, Dual b) { return a.value < b.value; }
  friend bool operator>(Dual a, Dual b) { return a.value > b.value; }
  friend bool operator==(Dual a, Dual b) { return a.value == b.value; }
  friend Dual AsFloat(Dual x) { return x; }
  friend Dual AsDouble(Dual x) { return x; }
  friend Dual Abs(Dual x) { return {std::abs(x.value), x.value < 0 ? -x.tangent : x.tangent}; }
  friend Dual Sqrt(Dual x) {
    return {Sqrt(x.value), x.tangent == 0 ? 0 : x.tangent / (2 * Sqrt(x.value))};
  }
  friend Dual Log(Dual x) { return {Log(x.value), x.tangent / x.value}; }
  friend Dual Floor(Dual x) { return Floor(x.value); }
  friend Dual Cos(Dual x) { return {Cos(x.value), -Sin(x.value) * x.tangent}; }
  friend Dual Sin(Dual x) { return {Sin(x.value), Cos(x.value) * x.tangent}; }

  float value;
  float tangent = 0;
};

}  // namespace kybern
