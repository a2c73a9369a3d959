#include "core/statistics.h"

#include <ranges>
#include <utility>

#include "core/serial.h"

namespace kybern {
namespace {

// The 97.5% point of Student's t: exact for one and two degrees of freedom, and otherwise by the
// expansion of Abramowitz and Stegun 26.7.5.
double ComputeStudentQuantile(Index degrees_of_freedom) {
  if (degrees_of_freedom <= 2) return degrees_of_freedom == 1 ? 12.706 : 4.303;
  const double n = degrees_of_freedom;
  return 1.959964 + (2.372272 + (2.822499 + (2.555849 + 1.589534 / n) / n) / n) / n;
}

}  // namespace

Scaler Scaler::Fit(const Moments& moments) {
  const auto mean = static_cast<float>(moments.mean());
  const auto scale = static_cast<float>(moments.standard_deviation());
  return {mean, scale > 1e-7F * std::abs(mean) ? scale : std::max(std::abs(mean), 1.0F)};
}

void to_json(Json& json, const Scaler& scaler) { json = {scaler.mean, scaler.standard_deviation}; }

void from_json(const Json& json, Scaler& scaler) {
  scaler = {json.at(0), json.at(1)};
  Require(std::isfinite(scaler.mean) && scaler.standard_deviation > 0, "a scale is not positive");
}

Estimate EstimateMean(std::span<const double> values) {
  Moments moments;
  moments.AddAll(values);
  const Index count = moments.count();
  const double mean = count > 0 ? moments.mean() : kMissing;
  const double half_width = count > 1 ? ComputeStudentQuantile(count - 1) *
                                            moments.standard_deviation() / std::sqrt(count)
                                      : kMissing;
  return {mean, mean - half_width, mean + half_width};
}

void to_json(Json& json, const Estimate& estimate) {
  json = {{"mean", estimate.mean}, {"low", estimate.low}, {"high", estimate.high}};
}

double ComputeQuantile(std::vector<double> values, double fraction) {
  if (values.empty()) return kMissing;
  const double position = fraction * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<Index>(position);
  std::nth_element(values.begin(), below, values.end());
  if (below + 1 == values.end()) return *below;
  return std::lerp(*below, *std::min_element(below + 1, values.end()),
                   position - std::floor(position));
}

double ComputeRocAuc(std::span<const float> scores, std::span<const float> labels) {
  std::vector<std::pair<float, bool>> cases;
  for (const auto [score, label] : std::views::zip(scores, labels)) {
    if (!std::isnan(label + score)) cases.emplace_back(score, label > 0.5F);
  }
  std::ranges::sort(cases);
  double negatives = 0;
  double concordant_count = 0;
  for (const auto tie :
       cases | std::views::chunk_by([](auto a, auto b) { return a.first == b.first; })) {
    const double positive = std::ranges::count(tie | std::views::values, true);
    const double negative = static_cast<double>(tie.size()) - positive;
    concordant_count += positive * (negatives + negative / 2);
    negatives += negative;
  }
  return concordant_count / (negatives * (static_cast<double>(cases.size()) - negatives));
}

}  // namespace kybern
