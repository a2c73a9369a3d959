#pragma once

#include <string>
#include <vector>

#include "report/chart.h"

namespace kybern {

// Selects an axis's range and ticks, and maps values to positions.
class AxisScale {
 public:
  struct Tick {
    double value;
    std::string label;
  };

  AxisScale(const Axis& axis, std::vector<double> values, int target_tick_count);

  // Maps `value` to 0 at the low end and 1 at the high end. Not finite if the axis cannot show it.
  double Normalize(double value) const;
  double low() const { return low_; }
  double high() const { return high_; }
  const std::vector<Tick>& ticks() const { return ticks_; }

 private:
  void DivideEvenly(int target_tick_count, bool tight);
  void DivideByDecades(int target_tick_count);

  bool log_;
  double low_ = 1;
  double high_ = 1;
  std::vector<Tick> ticks_;
};

}  // namespace kybern
