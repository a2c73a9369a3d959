#include "task/reward.h"

#include <muParser.h>

#include <array>
#include <cctype>
#include <mutex>

#include "core/error.h"
#include "core/text.h"

namespace kybern {
namespace {

constexpr Index kCacheCapacity = 16;

// muparser would parse `stim = 1` as an assignment, and silently evaluate it to 1.
void RejectAssignment(const std::string& text) {
  for (auto at = text.find('='); at != std::string::npos; at = text.find('=', at + 1)) {
    if (text[at + 1] == '=') {
      ++at;
    } else if (at == 0 || std::string_view("<>!").find(text[at - 1]) == std::string_view::npos) {
      ThrowInputError("--reward \"{}\", position {}: write == to compare.", text, at);
    }
  }
}

}  // namespace

struct RewardExpression::Parser : mu::Parser {};

std::string VariableName(const std::string& name) {
  std::string identifier =
      name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 ? "_" : "";
  for (const unsigned char letter : name) {
    identifier += letter < 128 && std::isalnum(letter) != 0 ? static_cast<char>(letter) : '_';
  }
  return identifier;
}

RewardExpression::RewardExpression(const std::string& text, const Schema& schema) : text_(text) {
  if (text.size() > kMaxLength) {
    ThrowInputError("--reward: the expression has {} characters. Keep it to {}.", text.size(),
                    kMaxLength);
  }
  RejectAssignment(text);
  std::vector<std::string> names;
  for (const ActionSpec& action : schema.actions) names.push_back(VariableName(action.name));
  for (const Quantity& channel : schema.observations) {
    names.push_back(VariableName(channel.name));
    offsets_.push_back(channel.offset);
  }
  const Index first_label = std::ssize(names);
  for (const std::string& label : schema.labels) names.push_back(VariableName(label));
  variables_.resize(names.size());
  if (std::ranges::all_of(schema.actions, &ActionSpec::discrete) && !schema.actions.empty())
    cache_capacity_ = kCacheCapacity;

  // Parsers share a locale, which they copy while they parse.
  static std::mutex parser_mutex;
  const std::scoped_lock lock(parser_mutex);
  parser_ = std::make_unique<Parser>();
  try {
    for (std::size_t i = 0; i < names.size(); ++i) parser_->DefineVar(names[i], &variables_[i]);
    parser_->SetExpr(text);
    for (const auto& [name, address] : parser_->GetUsedVar()) {
      const auto match_count = std::ranges::count(names, name);
      if (match_count != 1) {
        ThrowInputError("--reward \"{}\": `{}` names {}. The names are: {}.", text, name,
                        match_count == 0 ? "nothing in the model" : "several columns; rename one",
                        Join(names, ", "));
      }
      const Index label = address - variables_.data() - first_label;
      if (label >= 0) used_labels_.push_back(label);
      if (label < 0 && label >= -std::ssize(schema.observations)) cache_capacity_ = 0;
    }
    parser_->Eval();
  } catch (const mu::ParserError& error) {
    ThrowInputError("--reward \"{}\": {} Write arithmetic over: {}.", text, error.GetMsg(),
                    Join(names, ", "));
  }
  if (parser_->GetNumResults() != 1) {
    ThrowInputError(
        "--reward \"{}\": a comma splits this into several. Write decimals with a point.", text);
  }
  if (used_labels_.size() > kMaxLabels) {
    ThrowInputError("--reward \"{}\": use at most {} labels.", text, kMaxLabels);
  }
  for (const Index label : used_labels_)
    label_variables_.push_back(&variables_[first_label + label]);
  corners_.resize((cache_capacity_ + 1) << used_labels_.size());
}

RewardExpression::~RewardExpression() = default;

const double* RewardExpression::EvaluateCorners(ConstView actions, ConstView observations,
                                                Index batch_index) {
  const Index count = Index{1} << used_labels_.size();
  Index slot = 0;
  for (auto cached = cached_actions_.begin(); cached != cached_actions_.end();
       cached += actions.rows) {
    Index equal_count = 0;
    while (equal_count < actions.rows && cached[equal_count] == actions[equal_count][batch_index])
      ++equal_count;
    if (equal_count == actions.rows) return &corners_[slot * count];
    ++slot;
  }
  for (Index i = 0; i < actions.rows; ++i) variables_[i] = actions[i][batch_index];
  for (Index i = 0; i < observations.rows; ++i)
    variables_[actions.rows + i] = offsets_[i] + observations[i][batch_index];
  double* corners = &corners_[slot * count];
  for (Index corner = 0; corner < count; ++corner) {
    for (std::size_t bit = 0; bit < used_labels_.size(); ++bit)
      *label_variables_[bit] = corner >> bit & 1;
    corners[corner] = parser_->Eval();
    if (!std::isfinite(static_cast<float>(corners[corner]))) {
      ThrowInputError(
          "--reward \"{}\" is not finite at the values {}. Guard its logs, roots and "
          "divisions.",
          text_, Join(variables_, ", "));
    }
  }
  if (slot < cache_capacity_)
    cached_actions_.insert(cached_actions_.end(), variables_.begin(),
                           variables_.begin() + actions.rows);
  return corners;
}

void RewardExpression::Evaluate(ConstView actions, ConstView observations, ConstView labels,
                                float* rewards) {
  std::array<double, (1 << kMaxLabels) / 2> marginalized;
  for (Index batch_index = 0; batch_index < actions.cols; ++batch_index) {
    const double* corners = EvaluateCorners(actions, observations, batch_index);
    Index count = Index{1} << used_labels_.size();
    for (const Index label : used_labels_) {
      count /= 2;
      for (Index i = 0; i < count; ++i)
        marginalized[i] =
            corners[2 * i] + labels[label][batch_index] * (corners[2 * i + 1] - corners[2 * i]);
      corners = marginalized.data();
    }
    rewards[batch_index] = static_cast<float>(*corners);
  }
}

}  // namespace kybern
