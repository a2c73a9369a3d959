#include "policy/action_grid.h"

#include "core/error.h"

namespace kybern {
namespace {

constexpr Index kMaxGridSize = 256;

}  // namespace

ActionGrid::ActionGrid(const Schema& schema, const Limits& limits) {
  for (std::size_t action = 0; action < schema.actions.size(); ++action) {
    const ActionConstraints& constraints = limits.constraints[action];
    Axis& axis = axes_.emplace_back(Axis{{}, schema.actions.size() == 1 ? 5 : 3, constraints});
    std::ranges::copy_if(
        schema.actions[action].levels, std::back_inserter(axis.levels),
        [&](float level) { return level >= constraints.low && level <= constraints.high; });
    if (!axis.levels.empty()) axis.count = std::ssize(axis.levels);
    has_continuous_ = has_continuous_ || axis.levels.empty();
    size_ *= axis.count;
    if (size_ > kMaxGridSize) {
      ThrowInputError(
          "The actions combine in more than {} ways, too many to plan over. Use --learner search.",
          kMaxGridSize);
    }
  }
}

void ActionGrid::Write(Index index, float shift, ConstView last, View action) const {
  for (Index row = 0; row < action.rows; ++row) {
    const Axis& axis = axes_[row];
    const Index position = index % axis.count;
    index /= axis.count;
    const float previous = last[row][0];
    if (!axis.levels.empty()) {
      const float level = axis.levels[position];
      action[row][0] = std::abs(level - previous) > axis.constraints.change ? previous : level;
      continue;
    }
    // fmax and fmin ignore a missing previous action.
    const float low = std::fmax(axis.constraints.low, previous - axis.constraints.change);
    const float high = std::fmin(axis.constraints.high, previous + axis.constraints.change);
    action[row][0] =
        std::lerp(low, high, std::clamp((position + shift) / (axis.count - 1), 0.0F, 1.0F));
  }
}

}  // namespace kybern
