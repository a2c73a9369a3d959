#include "report/axis_scale.h"

#include <algorithm>
#include <cmath>
#include <format>

namespace kybern {

AxisScale::AxisScale(const Axis& axis, std::vector<double> values, int target_tick_count)
    : log_(axis.log) {
  // Beyond this, the arithmetic on a range could overflow.
  constexpr double kMaxMagnitude = 1e150;
  values.insert(values.end(), axis.include.begin(), axis.include.end());
  std::erase_if(values, [&](double value) {
    return !(std::abs(value) < kMaxMagnitude) || (log_ && value < 1 / kMaxMagnitude);
  });
  if (!values.empty()) {
    low_ = std::ranges::min(values);
    high_ = std::ranges::max(values);
  }
  if (high_ - low_ <= 1e-12 * std::abs(high_) + 1 / kMaxMagnitude) {
    const double margin = std::abs(high_) < 1 / kMaxMagnitude ? 1 : 0.1 * std::abs(high_);
    low_ -= low_ == 0 ? 0 : margin;
    high_ += margin;
  }
  if (log_ && high_ > 4 * low_) {
    DivideByDecades(target_tick_count);
  } else {
    // Rounding a log axis outwards could reach zero.
    DivideEvenly(target_tick_count, axis.tight || log_);
  }
}

double AxisScale::Normalize(double value) const {
  return log_ ? std::log(value / low_) / std::log(high_ / low_) : (value - low_) / (high_ - low_);
}

void AxisScale::DivideEvenly(int target_tick_count, bool tight) {
  const double raw_step = (high_ - low_) / target_tick_count;
  const double decade = std::pow(10, std::floor(std::log10(raw_step)));
  const double ratio = raw_step / decade;
  const double step = decade * (ratio < 1.5 ? 1 : ratio < 3.2 ? 2 : ratio < 7 ? 5 : 10);
  if (!tight) {
    low_ = step * std::floor(low_ / step + 1e-6);
    high_ = step * std::ceil(high_ / step - 1e-6);
  }
  const double size = std::max(std::abs(low_), std::abs(high_));
  const int exponent = static_cast<int>(std::floor(std::log10(step) + 1e-9));
  const int digits = std::max(1, static_cast<int>(std::floor(std::log10(size))) - exponent + 1);
  for (long long i = std::llround(std::ceil(low_ / step - 1e-6)); i <= high_ / step + 1e-6; ++i) {
    const double value = i * step;
    ticks_.push_back({value, size >= 1e7 || size < 1e-4
                                 ? std::format("{:.{}g}", value, digits)
                                 : std::format("{:.{}f}", value, std::max(0, -exponent))});
  }
}

void AxisScale::DivideByDecades(int target_tick_count) {
  const double decades = std::log10(high_ / low_);
  const double margin = std::pow(10, 0.05 * decades);
  low_ /= margin;
  high_ *= margin;
  const int stride = static_cast<int>(std::ceil(decades / target_tick_count));
  for (int power = std::floor(std::log10(low_)); power <= std::log10(high_); power += stride) {
    for (const int digit : {1, 2, 5}) {
      const double value = digit * std::pow(10, power);
      if (value < low_ || value > high_ || (digit > 1 && 2 * decades > target_tick_count)) continue;
      ticks_.push_back({value, std::format("{:g}", value)});
    }
  }
}

}  // namespace kybern
