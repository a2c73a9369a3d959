#pragma once

#include "evaluation/forecast.h"

namespace kybern {

// The linear baseline, an autoregressive model with exogenous inputs (ARX). It predicts the next
// features from the last few features, actions and inputs by least squares. The order is selected
// on held-out segments.
class Arx {
 public:
  explicit Arx(const Dataset& dataset);

  // The windows passed to Forecast must refer to episodes encoded by this encoder.
  const Encoder& encoder() const { return encoder_; }
  std::vector<WindowForecast> Forecast(const std::vector<ForecastWindow>& windows) const;

 private:
  Matrix Run(const ForecastWindow& window, ConstView start) const;

  Encoder encoder_;
  Matrix weights_;
};

}  // namespace kybern
