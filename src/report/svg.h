#pragma once

#include <string>
#include <vector>

#include "report/chart.h"

namespace kybern {

// Each returns one <svg> element, whose text and grid are styled by the page.
std::string DrawChart(const std::string& title, const Axis& x, const Axis& y, Chart::Shape shape,
                      const std::vector<Chart::Layer>& layers);
std::string DrawLegendSwatch(const Chart::Layer& layer);

}  // namespace kybern
