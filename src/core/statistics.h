#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "core/json.h"
#include "core/matrix.h"

namespace kybern {

// Running mean and standard deviation (Welford 1962) of the finite values added.
class Moments {
 public:
  void Add(double value) {
    if (!std::isfinite(value)) return;
    const double step = value - mean_;
    mean_ += step / static_cast<double>(++count_);
    squared_deviation_sum_ += step * (value - mean_);
    low_ = std::min(low_, value);
    high_ = std::max(high_, value);
  }
  template <class Range>
  void AddAll(const Range& values) {
    for (const double value : values) Add(value);
  }

  Index count() const { return count_; }
  double mean() const { return mean_; }
  double standard_deviation() const {
    return count_ > 1 ? std::sqrt(squared_deviation_sum_ / (count_ - 1)) : 0;
  }
  double low() const { return low_; }
  double high() const { return high_; }

 private:
  Index count_ = 0;
  double mean_ = 0;
  double squared_deviation_sum_ = 0;
  double low_ = std::numeric_limits<double>::infinity();
  double high_ = -std::numeric_limits<double>::infinity();
};

// Standardizes a quantity to zero mean and unit variance. A constant quantity maps to zero.
struct Scaler {
  float mean = 0;
  float standard_deviation = 1;

  static Scaler Fit(const Moments& moments);
  float Apply(double value) const {
    return static_cast<float>((value - mean) / standard_deviation);
  }
  float InverseTransform(float scaled) const { return mean + standard_deviation * scaled; }
};

void to_json(Json& json, const Scaler& scaler);
void from_json(const Json& json, Scaler& scaler);

// A mean with its 95% Student's t confidence interval. NaN if there are too few values.
struct Estimate {
  double mean;
  double low;
  double high;
};

Estimate EstimateMean(std::span<const double> values);
void to_json(Json& json, const Estimate& estimate);

// The quantile at `fraction`, interpolated between order statistics. NaN if `values` is empty.
double ComputeQuantile(std::vector<double> values, double fraction);

// The area under the ROC curve: the probability that a positive case outscores a negative one, with
// ties counting half. Skips missing `labels`, and is NaN if either class is absent.
double ComputeRocAuc(std::span<const float> scores, std::span<const float> labels);

}  // namespace kybern
