#include "control/controller_program.h"

#include "core/error.h"
#include "data/description_fields.h"
#include "kybern/controller.h"

namespace kybern {
namespace {

// In standard deviations from the training mean. A sample beyond it would dominate the moving
// averages long after it had passed.
constexpr float kMaxSampleDeviation = 1e4F;
// A change per step of over this multiple of the largest logged one is implausible.
constexpr float kMaxChangeFactor = 2;

// Reasons are stored as their values, of which the highest wins.
auto RaiseFault(const auto& fault, const auto& condition, Reason reason) {
  return Select(condition, Max(fault, static_cast<float>(reason)), fault);
}

Limits GetResolvedLimits(Limits limits, const std::vector<FallbackAction>& fallbacks) {
  for (auto&& [config, fallback] : std::views::zip(limits.rest, fallbacks))
    config.value = fallback.value;
  return limits;
}

class ControllerBuilder {
 public:
  ControllerBuilder(const LearnedPolicy& policy, ControllerProgram& controller)
      : policy_(policy), c_(controller) {}

  void Define(double hold_step_count) {
    DefineDelivery();
    DefineSampling();
    DefineFeatures();
    DefineFeatureChecks();
    DefineReason(hold_step_count);
    DefineEmbedding();
    DefineDecision();
    DefineRestart();
  }

 private:
  // Merges the rig's reports with the last decision.
  void DefineDelivery() {
    const Rows count = program_.Declare("delivered_count", action_count_);
    const Rows last = program_.Declare("delivered_last", action_count_);
    const DoubleRows sum = program_.Declare<double>("delivered_sum", action_count_);
    c_.add_delivered.Map<4>(
        [](auto& n, auto& total, auto& newest, auto& just_applied, auto value) {
          const auto is_reported = IsFinite(value);
          n = n + is_reported;
          total = total + Select(is_reported, value, 0);
          newest = Select(is_reported, value, newest);
          just_applied = Select(is_reported, value, just_applied);
        },
        count, sum, last, just_applied_, c_.delivered);
    c_.resolve.Map<6>(
        [](auto& applied, auto& counted, auto& action, auto& has_acted, auto& n, auto& total,
           auto newest, auto step, auto is_pulse, auto is_discrete) {
          const auto decided = Select(has_acted > 0, action, kMissing);
          const auto mean = AsFloat(total / n);
          applied = Select(
              n > 0, Select(is_pulse > 0, AsFloat(mean > 0), Select(is_discrete > 0, newest, mean)),
              decided);
          // A pulse that is reported as dropped may still have been given, so it counts. In an
          // episode's first step, the report cannot undo the previous episode's last action.
          counted = Select(is_pulse > 0 || step == 0, Max(applied, decided), applied);
          has_acted = IsFinite(counted);
          action = Select(IsFinite(counted), counted, action);
          n = 0;
          total = 0;
        },
        c_.applied, c_.counted, c_.actions, has_acted_, count, sum, last, step_count_,
        MakeConstants(schema_.actions, &ActionSpec::pulse),
        MakeConstants(schema_.actions, &ActionSpec::discrete));
    c_.record.Call(c_.limiter.record, {c_.counted});
  }

  // Ignores the observations in the stimulation artefact after each pulse. Returns the flag.
  Rows DefineBlanking(float blanked_count) {
    Rows is_blanked = program_.DeclareTemporary(1);
    for (Index a = 0; a < action_count_; ++a) {
      if (!schema_.actions[a].pulse()) continue;
      c_.add_sample.Map<2>(
          [=](auto& left, auto& pulse) {
            left = Select(pulse > 0, blanked_count, left);
            pulse = 0;
          },
          blanked_left_, just_applied_[a]);
    }
    c_.add_sample.Map<2>(
        [](auto& blanked, auto& left) {
          blanked = left > 0;
          left = Max(left - 1, 0);
        },
        is_blanked, blanked_left_);
    return is_blanked;
  }

  void DefineSampling() {
    // Like an action, an input acts after its row's observation, so it is added one sample late.
    c_.add_sample.Map<4>(
        [](auto& n, auto& total, auto& pending, auto& has_pending, auto value) {
          n = n + has_pending;
          total = total + Select(has_pending > 0, pending, 0);
          pending = value;
          has_pending = IsFinite(value);
        },
        input_count_, input_sum_, program_.Declare("pending_inputs", input_count_.size()),
        has_pending_input_, c_.sample.Slice(channel_count_, input_count_.size()));
    c_.add_sample.Copy(covariates_,
                       c_.sample.Slice(channel_count_ + input_count_.size(), covariates_.size()));

    const Index blanked_count = CountBlankedSamples(policy_.load_config.description, schema_);
    // With no blanking, the count of samples left to blank stays 0.
    const Rows is_blanked = blanked_count > 0 ? DefineBlanking(blanked_count) : blanked_left_;
    const auto levels = extractor_.features | std::views::take(channel_count_);
    c_.add_sample.Map<7>(
        [](auto& n, auto& first, auto& last, auto& sum, auto& squares, auto& repeats, auto& fault,
           auto x, auto blanked, auto mean, auto max_deviation, auto max_repeats) {
          const auto is_usable = Abs(x - mean) < max_deviation;
          const auto is_added = is_usable && blanked == 0;
          repeats = Select(is_added, Select(x == last, repeats + 1, 1), repeats);
          fault = RaiseFault(fault, is_added && max_repeats > 0 && repeats > max_repeats,
                             Reason::kClipped);
          fault = RaiseFault(fault, !is_usable && blanked == 0, Reason::kMissingSample);
          BasicWindowAccumulator<decltype(n), decltype(sum)>{n, first, last, sum, squares}.AddIf(
              is_added, x);
        },
        count_, first_, last_, sum_, squares_, repeat_count_, channel_faults_,
        c_.sample.Slice(0, channel_count_), is_blanked,
        MakeConstants(levels, [](const Feature& level) { return level.scaler.mean; }),
        MakeConstants(levels,
                      [](const Feature& level) {
                        return kMaxSampleDeviation * level.scaler.standard_deviation;
                      }),
        MakeConstants(levels, &Feature::max_repeat_count));
    c_.clear_window.Map<4>([](auto&... values) { ((values = 0), ...); }, count_, sum_, squares_,
                           channel_faults_);
  }

  void DefineFeatures() {
    for (const auto kind :
         {Feature::Kind::kMean, Feature::Kind::kAngle, Feature::Kind::kAmplitude}) {
      std::vector<Index> indices;
      for (Index f = 0; f < extractor_.size(); ++f) {
        if (extractor_.features[f].kind == kind) indices.push_back(f);
      }
      const auto features =
          indices | std::views::transform([&](Index f) { return extractor_.features[f]; });
      const auto channels = MakeConstants<Index>(features, &Feature::channel);
      c_.observe.Map(
          [kind](auto& y, auto n, auto first, auto last, auto sum, auto squares, auto floor,
                 auto mean, auto scale) {
            const BasicWindowAccumulator<decltype(n), decltype(sum)> window{n, first, last, sum,
                                                                            squares};
            y = AsFloat((Feature::ComputeUnscaled(kind, floor, window) - mean) / scale);
          },
          features_.Gather(indices), count_.Gather(channels), first_.Gather(channels),
          last_.Gather(channels), sum_.Gather(channels), squares_.Gather(channels),
          MakeConstants(features, &Feature::floor),
          MakeConstants(features, [](const Feature& feature) { return feature.scaler.mean; }),
          MakeConstants(features,
                        [](const Feature& feature) { return feature.scaler.standard_deviation; }));
    }
    c_.observe.Map([](auto& fault, auto channel_fault) { fault = Max(fault, channel_fault); },
                   c_.pending_fault, channel_faults_);
    c_.observe.Append(c_.clear_window);
    c_.observe.Map<3>(
        [](auto& mean, auto& n, auto& total) {
          mean = AsFloat(total / n);
          n = 0;
          total = 0;
        },
        inputs_, input_count_, input_sum_);
  }

  // A feature that is far from the training data or implausible becomes missing, which keeps it
  // out of the history.
  void DefineFeatureChecks() {
    const Index count = extractor_.size();
    const auto& features = extractor_.features;
    // Per feature, and then over all of them: far, implausible, outside the range, accepted.
    const Rows flags = program_.DeclareTemporary(4 * count);
    const auto flag = [&](Index i) { return flags.Slice(i * count, count); };
    c_.observe.Map<7>(
        [](auto& x, auto& last, auto& age, auto& is_far, auto& is_implausible, auto& is_outside,
           auto& is_accepted, auto low, auto high, auto far_low, auto far_high, auto change) {
          // The plausible interval widens with the age of the last accepted value, but never
          // further than one change beyond the training range, so a stuck sensor stays rejected.
          is_implausible = age > 0 && (x < Max(last - age * change, Min(last, low) - change) ||
                                       x > Min(last + age * change, Max(last, high) + change));
          is_far = x < far_low || x > far_high;
          is_outside = x < low || x > high;
          x = Select(is_far > 0 || is_implausible > 0, kMissing, x);
          is_accepted = IsFinite(x);
          last = Select(IsFinite(x), x, last);
          age = Select(IsFinite(x), 1, age + (age > 0));
        },
        features_, program_.Declare("accepted_features", count), c_.accepted_ages, flag(0), flag(1),
        flag(2), flag(3),
        MakeConstants(features,
                      [](const Feature& feature) { return GetGuardedRange(feature).first; }),
        MakeConstants(features,
                      [](const Feature& feature) { return GetGuardedRange(feature).second; }),
        MakeConstants(features,
                      [&](const Feature& feature) {
                        return extractor_.GetInDistributionRange(feature).first;
                      }),
        MakeConstants(features,
                      [&](const Feature& feature) {
                        return extractor_.GetInDistributionRange(feature).second;
                      }),
        MakeConstants(features, [](const Feature& feature) {
          return kMaxChangeFactor * feature.max_change;
        }));
    c_.observe.Fill(flag_counts_, 0);
    c_.observe.Map<4>(
        [](auto& far, auto& implausible, auto& outside, auto& accepted, auto a, auto b, auto c,
           auto d) {
          far = far + a;
          implausible = implausible + b;
          outside = outside + c;
          accepted = accepted + d;
        },
        flag_counts_[0], flag_counts_[1], flag_counts_[2], flag_counts_[3], flag(0), flag(1),
        flag(2), flag(3));
    c_.any_far = flag_counts_[0];
    c_.any_outside = flag_counts_[2];
    c_.observe.Call(c_.limiter.observe, {features_});
  }

  void DefineReason(double hold_step_count) {
    c_.observe.Map<9>(
        [=](auto& reason, auto& fault, auto& step, auto& is_started, auto& is_embedded,
            auto& was_embedded, auto& needs_reset, auto& fallback_steps, auto& can_hold, auto far,
            auto implausible, auto outside, auto accepted) {
          reason = RaiseFault(fault, far > 0, Reason::kUnfamiliar);
          // An episode begins with its first valid observation, as in training.
          const auto has_no_history = is_embedded == 0 && accepted == 0 && far == 0;
          reason = RaiseFault(reason, (implausible > 0 && reason == 0) || has_no_history,
                              Reason::kMissingSample);
          reason = RaiseFault(reason, step < hold_step_count, Reason::kHold);
          fault = 0;
          is_started = step > 0;
          step = step + 1;
          was_embedded = is_embedded;
          needs_reset = is_embedded == 0;
          is_embedded = is_embedded > 0 || accepted > 0;
          fallback_steps = Select(reason > 0, fallback_steps + 1, 0);
          can_hold = (reason == 0 || can_hold > 0) && outside == 0;
        },
        c_.reason, c_.pending_fault, step_count_, c_.limiter.is_started, c_.is_embedded,
        c_.was_embedded, needs_reset_, c_.fallback_step_count, c_.can_hold, flag_counts_[0],
        flag_counts_[1], flag_counts_[2], flag_counts_[3]);
  }

  void DefineEmbedding() {
    const Embedding::Procedures& embedding = policy_.encoder.embedding.procedures();
    c_.observe.Call(embedding.encode, {c_.controls, c_.applied, inputs_});
    c_.observe.Call(embedding.step, {c_.embedding_state, features_, c_.controls});
    c_.observe.Call(embedding.reset, {c_.embedding_state, features_, covariates_}, needs_reset_);
    c_.observe.Call(embedding.project, {c_.embedding_state, c_.state});
  }

  void DefineDecision() {
    if (auto policy = policy_.function->Define(program_)) {
      c_.act.emplace().Call(std::move(policy->act), {c_.state, c_.requested});
      c_.scores = policy->scores;
    }
    const Rows limited = program_.DeclareTemporary(action_count_);
    c_.decide.Map([](auto& y, auto reason, auto last,
                     auto requested) { y = Select(reason > 0, last, requested); },
                  limited, c_.reason, c_.actions, c_.requested);
    c_.decide.Call(c_.limiter.clamp, {limited});
    c_.decide.Map<3>(
        [](auto& action, auto& has_acted, auto& just_applied, auto value, auto fallback,
           auto reason, auto can_hold, auto fallback_steps, auto max_hold_steps) {
          // A hold never raises an action, as the limits would after one below its minimum.
          const auto is_held = can_hold > 0 && !(fallback_steps > max_hold_steps);
          action = Select(reason > 0, Select(is_held, Min(value, action), fallback), value);
          has_acted = 1;
          just_applied = action;
        },
        c_.actions, has_acted_, just_applied_, limited, c_.limiter.fallbacks, c_.reason,
        c_.can_hold, c_.fallback_step_count,
        MakeConstants<double>(c_.fallbacks, &FallbackAction::hold_step_count));
  }

  // Both kinds forget the history. Neither resets the limits' counters.
  void DefineRestart() {
    Procedure forget = c_.clear_window;
    Procedure start_episode = c_.resolve;
    for (const Rows& rows : {input_count_, has_pending_input_, c_.is_embedded})
      forget.Fill(rows, 0);
    forget.Fill(input_sum_, 0);
    forget.Fill(c_.pending_fault, static_cast<float>(Reason::kGap));
    for (const Rows& rows : {repeat_count_, blanked_left_, just_applied_, c_.accepted_ages,
                             c_.limiter.sides, c_.can_hold, c_.pending_fault})
      start_episode.Fill(rows, 0);
    start_episode.Fill(step_count_, 0);
    const Rows is_new_episode = program_.DeclareTemporary(1);
    c_.restart.Map([](auto& y, auto kind) { y = kind == ControllerProgram::kNewEpisode; },
                   is_new_episode, c_.restart_kind);
    c_.restart.Call(std::move(forget), {}, c_.restart_kind);
    c_.restart.Call(std::move(start_episode), {}, is_new_episode);
  }

  const LearnedPolicy& policy_;
  ControllerProgram& c_;
  Program& program_ = c_.program;
  const Schema& schema_ = policy_.schema();
  const FeatureExtractor& extractor_ = policy_.encoder.extractor;
  Index channel_count_ = std::ssize(schema_.observations);
  Index action_count_ = std::ssize(schema_.actions);

  DoubleRows step_count_ = program_.Declare<double>("episode_step_count", 1);
  Rows has_acted_ = program_.Declare("has_acted", action_count_);
  // What acted since the previous sample: as the rig reported it, or else as decided.
  Rows just_applied_ = program_.Declare("just_applied", action_count_);
  Rows blanked_left_ = program_.Declare("blanked_left", 1);

  // Per channel: a WindowAccumulator, the consecutive equal samples, and the highest Reason.
  Rows count_ = program_.Declare("count", channel_count_);
  Rows first_ = program_.Declare("first", channel_count_);
  Rows last_ = program_.Declare("last", channel_count_);
  DoubleRows sum_ = program_.Declare<double>("sum", channel_count_);
  DoubleRows squares_ = program_.Declare<double>("squares", channel_count_);
  Rows repeat_count_ = program_.Declare("repeat_count", channel_count_);
  Rows channel_faults_ = program_.Declare("channel_faults", channel_count_);

  Rows input_count_ = program_.Declare("input_count", std::ssize(schema_.inputs));
  DoubleRows input_sum_ = program_.Declare<double>("input_sum", input_count_.size());
  Rows has_pending_input_ = program_.Declare("has_pending_input", input_count_.size());
  Rows covariates_ = program_.Declare("covariates", std::ssize(schema_.covariates));

  Rows inputs_ = program_.DeclareTemporary(input_count_.size());
  Rows features_ = program_.DeclareTemporary(extractor_.size());
  Rows flag_counts_ = program_.DeclareTemporary(4);
  Rows needs_reset_ = program_.DeclareTemporary(1);
};

}  // namespace

ControllerProgram::ControllerProgram(const LearnedPolicy& policy, double hold_s)
    : schema(policy.schema()),
      fallbacks(GetFallbackActions(policy)),
      limiter(program, schema, GetResolvedLimits(policy.limits, fallbacks),
              &policy.encoder.extractor) {
  RequireWithin("--hold", hold_s, 0, 1e12);
  const Embedding& embedding = policy.encoder.embedding;
  const Index action_count = std::ssize(schema.actions);
  sample = program.Declare(
      "sample", schema.observations.size() + schema.inputs.size() + schema.covariates.size(),
      Variable::Kind::kArgument);
  delivered = program.Declare("delivered", action_count, Variable::Kind::kArgument);
  restart_kind = program.Declare("restart", 1, Variable::Kind::kArgument);
  actions = program.Declare("actions", action_count);
  reason = program.Declare("reason", 1);
  pending_fault = program.Declare("pending_fault", 1);
  fallback_step_count = program.Declare<double>("fallback_step_count", 1);
  can_hold = program.Declare("can_hold", 1);
  accepted_ages = program.Declare("accepted_ages", embedding.feature_size());
  embedding_state = program.Declare("memory", embedding.embedding_state_size());
  is_embedded = program.Declare("is_embedded", 1);
  for (Rows* rows : {&applied, &counted, &requested})
    *rows = program.DeclareTemporary(action_count);
  controls = program.DeclareTemporary(embedding.control_input_size());
  state = program.DeclareTemporary(embedding.state_size());
  was_embedded = program.DeclareTemporary(1);
  ControllerBuilder(policy, *this).Define(std::floor(hold_s / schema.step_s + 1e-6));
}

}  // namespace kybern
