#include "dynamics/diagnostics/step_response.h"

#include "core/error.h"
#include "core/parallel.h"
#include "core/progress.h"
#include "core/text.h"
#include "dynamics/model_environment.h"

namespace kybern {
namespace {

constexpr Index kResponseStepCount = 60;
constexpr Index kRolloutsPerMember = 64;

double ComputeRowMean(const Matrix& table, Index row) {
  Moments moments;
  moments.AddAll(table.Row(row));
  return moments.mean();
}

template <class Named>
Index FindByName(const std::vector<Named>& all, const std::string& name, const char* kind,
                 const std::string& expectation) {
  std::string names;
  for (Index i = 0; i < std::ssize(all); ++i) {
    if (ToLowercase(all[i].name) == ToLowercase(Trim(name))) return i;
    names += (i > 0 ? ", " : "") + all[i].name;
  }
  ThrowInputError("--expect {}: the model has no {} `{}`. Choose from: {}.", expectation, kind,
                  name, names);
}

struct ExpectedEffect {
  Index channel;
  Index action;
  bool is_positive;
};

ExpectedEffect ParseExpectedEffect(const Schema& schema, const std::string& expectation) {
  const std::vector<std::string> parts = Split(expectation, ':');
  if (parts.size() != 3 || (parts[2] != "up" && parts[2] != "down")) {
    ThrowInputError("--expect {}: write OBSERVATION:ACTION:up or OBSERVATION:ACTION:down.",
                    expectation);
  }
  return {FindByName(schema.observations, parts[0], "observation", expectation),
          FindByName(schema.actions, parts[1], "action", expectation), parts[2] == "up"};
}

// Runs noise-free rollouts from logged states with `action` held at `low_value` and at
// `high_value`, and calls `visit(step, low_rollouts, high_rollouts)` after each step.
template <class Visitor>
void CompareConstantActions(const FittedModel& model, Index action, float low_value,
                            float high_value, const Visitor& visit) {
  const Index batch_size = model.dynamics->member_count() * kRolloutsPerMember;
  const std::vector<ModelSample> model_samples =
      model.AssignModelSamples(batch_size, model.GetLatentIndices(""));
  const Matrix& logged_states = model.initial_states.logged_states;
  ModelEnvironment low(model, model_samples, Task::MakeUnrewarded(), Random(0), false);
  ModelEnvironment high(model, model_samples, Task::MakeUnrewarded(), Random(0), false);
  for (Index batch_index = 0; batch_index < batch_size; ++batch_index) {
    const Index start =
        batch_index % kRolloutsPerMember * logged_states.cols() / kRolloutsPerMember;
    for (ModelEnvironment* environment : {&low, &high})
      environment->Resume(batch_index, logged_states.Cols(start, 1));
  }
  Matrix actions(std::ssize(model.identifiability), batch_size);
  for (Index a = 0; a < actions.rows(); ++a)
    Fill(actions.Rows(a, 1), model.identifiability[a].action_quantiles[1]);
  for (Index step = 0; step < std::min(kResponseStepCount, model.initial_states.horizon); ++step) {
    Fill(actions.Rows(action, 1), low_value);
    low.Step(actions);
    Fill(actions.Rows(action, 1), high_value);
    high.Step(actions);
    visit(step, low, high);
  }
}

std::vector<EffectSign> EstimateActionSigns(const FittedModel& model, Index action) {
  // |sum| / sum of magnitudes, over members and states, from which the sign counts as known.
  constexpr double kMinAgreement = 0.7;
  // The mean magnitude, in standard deviations of the feature, below which an effect of
  // inconsistent sign counts as none.
  constexpr double kNegligibleEffect = 0.1;
  const ActionSpec& spec = model.schema().actions[action];
  const auto& quantiles = model.identifiability[action].action_quantiles;
  const bool is_choice = IsCategorical(spec);
  const std::vector<float> values =
      is_choice ? spec.levels : std::vector{quantiles.front(), quantiles.back()};
  const Index feature_count = model.encoder.extractor.size();
  const Index step_count = std::min(kResponseStepCount, model.initial_states.horizon);
  std::vector<Moments> responses(feature_count);
  std::vector<Moments> magnitudes(feature_count);
  for (const float value : std::span(values).subspan(1)) {
    Matrix sums(feature_count, model.dynamics->member_count() * kRolloutsPerMember);
    CompareConstantActions(model, action, values.front(), value,
                           [&](Index, const ModelEnvironment& low, const ModelEnvironment& high) {
                             for (Index f = 0; f < feature_count; ++f) {
                               for (Index i = 0; i < sums.cols(); ++i)
                                 sums[f][i] += high.features()[f][i] - low.features()[f][i];
                             }
                           });
    for (Index f = 0; f < feature_count; ++f) {
      for (const float sum : sums.Row(f)) {
        responses[f].Add(sum / step_count);
        magnitudes[f].Add(std::abs(sum) / step_count);
      }
    }
  }
  std::vector<EffectSign> signs(feature_count, EffectSign::kUnknown);
  for (Index f = 0; f < feature_count; ++f) {
    if (std::abs(responses[f].mean()) > kMinAgreement * magnitudes[f].mean()) {
      signs[f] = responses[f].mean() > 0 ? EffectSign::kPositive : EffectSign::kNegative;
    } else if (magnitudes[f].mean() < kNegligibleEffect) {
      signs[f] = EffectSign::kNone;
    }
  }
  return signs;
}

}  // namespace

double StepResponse::Mean(Index channel) const {
  Moments moments;
  for (const Matrix& member : members) moments.Add(ComputeRowMean(member, channel));
  return moments.mean();
}

StepResponse ComputeStepResponse(const FittedModel& model, Index action) {
  const Index channel_count = std::ssize(model.schema().observations);
  const Index step_count = std::min(kResponseStepCount, model.initial_states.horizon);
  const auto& quantiles = model.identifiability[action].action_quantiles;
  StepResponse response{
      std::vector(model.dynamics->member_count(), Matrix(channel_count, step_count))};
  CompareConstantActions(
      model, action, quantiles.front(), quantiles.back(),
      [&](Index step, const ModelEnvironment& low, const ModelEnvironment& high) {
        for (Index c = 0; c < channel_count; ++c) {
          for (Index batch_index = 0; batch_index < low.batch_size(); ++batch_index) {
            response.members[low.model_samples()[batch_index].member][c][step] +=
                LevelDifference(model.encoder, c, high.levels()[c][batch_index],
                                low.levels()[c][batch_index]) /
                kRolloutsPerMember;
          }
        }
      });
  return response;
}

EffectSigns EstimateEffectSigns(const FittedModel& model, const std::vector<std::string>& expect) {
  EffectSigns signs(model.schema().actions.size());
  ParallelFor(std::ssize(signs),
              [&](Index action) { signs[action] = EstimateActionSigns(model, action); });
  for (const std::string& expectation : expect) {
    const auto [channel, action, is_positive] = ParseExpectedEffect(model.schema(), expectation);
    signs[action][channel] = is_positive ? EffectSign::kPositive : EffectSign::kNegative;
  }
  return signs;
}

void CheckConfounding(FittedModel& model) {
  const Schema& schema = model.schema();
  for (Index action = 0; action < std::ssize(model.identifiability); ++action) {
    IdentifiabilityResult& identifiability = model.identifiability[action];
    if (!identifiability.failure_reason.empty() || identifiability.is_randomized ||
        !identifiability.HasFeedback())
      continue;
    const StepResponse response = ComputeStepResponse(model, action);
    for (Index c = 0; c < std::ssize(identifiability.feedback_correlations) &&
                      identifiability.failure_reason.empty();
         ++c) {
      if (identifiability.feedback_correlations[c] * response.Mean(c) <= 0) continue;
      const bool up = identifiability.feedback_correlations[c] > 0;
      identifiability.failure_reason = std::format(
          "`{0}` is raised when `{1}` is {2}, and the model says that it {3} `{1}`. That is how a "
          "treatment looks when it is given for a condition that the logs show only in part, so "
          "the effect cannot be trusted. Add logs in which it is varied at random or on a schedule "
          "fixed in advance, or --observe what prompts it.",
          schema.actions[action].name, schema.observations[c].name, up ? "high" : "low",
          up ? "raises" : "lowers");
    }
  }
}

void RequireExpectedEffects(const FittedModel& model, const std::vector<std::string>& expect,
                            const Context& context) {
  const Schema& schema = model.schema();
  std::vector<bool> stated(model.identifiability.size());
  for (const std::string& expectation : expect) {
    const auto [channel, action, is_positive] = ParseExpectedEffect(schema, expectation);
    stated[action] = true;
    const double sign = is_positive ? 1 : -1;
    const StepResponse response = ComputeStepResponse(model, action);
    if (!(sign * response.Mean(channel) > 0)) {
      ThrowInputError(
          "--expect {}: the model says otherwise. Raising `{}` from {:.4g} to {:.4g} changes `{}` "
          "by {:+.3g} on average over the next {:.4g} s. See the step response in `kybern validate "
          "--report`, and add logs in which the action is varied at random or on a fixed schedule.",
          expectation, schema.actions[action].name,
          model.identifiability[action].action_quantiles.front(),
          model.identifiability[action].action_quantiles.back(), schema.observations[channel].name,
          response.Mean(channel),
          static_cast<double>(response.members.front().cols()) * schema.step_s);
    }
    const auto opposing_count = std::ranges::count_if(response.members, [&](const Matrix& member) {
      return sign * ComputeRowMean(member, channel) <= 0;
    });
    if (opposing_count > 0) {
      Warn(context,
           std::format("--expect {}: the model agrees on average, but {} of its {} members "
                       "do not, so the logs say little about this effect.",
                       expectation, opposing_count, response.members.size()));
    }
  }
  for (std::size_t action = 0; action < stated.size(); ++action) {
    if (model.identifiability[action].expect_suffices && !stated[action])
      ThrowInputError("{}", model.identifiability[action].failure_reason);
  }
}

}  // namespace kybern
