#include "nn/adam.h"

#include "core/serial.h"

namespace kybern {

Json Adam::Save() const { return Json::array({mean_, square_, beta1_power_, beta2_power_}); }

void Adam::Restore(const Json& json) {
  RestoreSameSize(json.at(0), mean_);
  RestoreSameSize(json.at(1), square_);
  beta1_power_ = json.at(2);
  beta2_power_ = json.at(3);
}

}  // namespace kybern
