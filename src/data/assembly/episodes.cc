#include "data/assembly/episodes.h"

#include <utility>

#include "core/error.h"
#include "data/readers/events.h"

namespace kybern {
namespace {

// The default --max-gap is the longer of these.
constexpr double kDefaultGapSteps = 60;
constexpr double kDefaultGapObservationIntervals = 20;
// Event times are rounded, so an event within this many samples of a sample is assigned to it.
constexpr double kEventTolerance = 0.02;

// The range of an episode within its segment.
struct EpisodeRange {
  Index first_sample = 0;
  Index step_count = 0;
  Ending ending = Ending::kGap;
};

// An action or label comes from a column or, where there is none, from events.
struct StepSource {
  std::optional<StepReader> column;
  std::vector<Interval> spans;
  bool has_events = false;
};

class EpisodeBuilder {
 public:
  EpisodeBuilder(const Segment& segment, const AssemblyConfig& config)
      : segment_(segment),
        config_(config),
        schema_(config.schema),
        recording_(*segment.source->recording),
        samples_per_step_(schema_.samples_per_step()) {
    const ColumnRoles& roles = config.roles;
    CheckValueCount(recording_.path,
                    static_cast<double>(segment.sample_count) * schema_.observations.size());
    for (const std::string& name : roles.description.observe)
      observations_.push_back(RequireTrack(GetTrack(name), name, "--observe"));
    for (Index i = 0; i < std::ssize(roles.actions); ++i) actions_.push_back(MakeActionSource(i));
    for (Index i = 0; i < std::ssize(roles.labels); ++i) labels_.push_back(MakeLabelSource(i));
    for (const Selector& input : roles.inputs) {
      const Combine combine = input.combine == Combine::kDefault ? Combine::kHold : input.combine;
      const StepRule rule{.combine = combine, .empty_is_zero = combine == Combine::kSum};
      ColumnTrack track = RequireTrack(GetActionTrack(input.name), input.name, "--input");
      ExtendJoinedSpan(track, rule, samples_per_step_);
      inputs_.emplace_back(std::move(track), rule);
    }
  }

  std::vector<Episode> Build() && {
    StepReader rewards(schema_.has_reward ? GetActionTrack("reward") : ColumnTrack(),
                       {Combine::kSum});
    std::vector<Episode> episodes;
    for (const EpisodeRange& range : FindEpisodeRanges()) {
      Episode& episode = episodes.emplace_back();
      episode.source = recording_.path;
      episode.start_s =
          segment_.start_s + static_cast<double>(range.first_sample) / schema_.rate_hz;
      episode.ending = range.ending;
      episode.samples = ExtractSamples(range);
      episode.actions = Matrix(std::ssize(actions_), range.step_count);
      episode.inputs = Matrix(std::ssize(inputs_), range.step_count);
      episode.labels = Matrix(std::ssize(labels_), range.step_count, kMissing);
      episode.rewards = Matrix(1, range.step_count, kMissing);
      if (range.step_count == 0) continue;
      BlankArtefacts(range, episode.samples);
      for (Index i = 0; i < std::ssize(actions_); ++i)
        FillAction(actions_[i], range, episode.actions.Row(i));
      for (Index i = 0; i < std::ssize(inputs_); ++i)
        FillOverActionWindows(inputs_[i], range, episode.inputs.Row(i));
      for (Index i = 0; i < std::ssize(labels_); ++i)
        FillLabel(labels_[i], range, episode.labels.Row(i));
      if (schema_.has_reward) FillOverActionWindows(rewards, range, episode.rewards.Row(0));
      // The rows of the last step's action may be incomplete.
      if (range.ending == Ending::kTerminated ||
          GetStepBoundary(range, range.step_count + 1) - 1 > segment_.sample_count) {
        Fill(episode.actions.Cols(range.step_count - 1, 1), kMissing);
        episode.rewards[0][range.step_count - 1] = kMissing;
      }
    }
    return episodes;
  }

 private:
  Index GetStep(Index sample) const {
    return static_cast<Index>(std::floor((static_cast<double>(sample) + 1e-6) / samples_per_step_));
  }
  Index GetActionStep(Index sample) const { return GetStep(sample + 1) - 1; }
  Index GetStepBoundary(const EpisodeRange& range, Index step) const {
    return range.first_sample + schema_.GetFirstSample(step);
  }
  // `time_s` in samples from the start of `range`, clamped to fit an Index.
  double GetPosition(const EpisodeRange& range, double time_s) const {
    return std::clamp(
        (time_s - segment_.start_s) * schema_.rate_hz - static_cast<double>(range.first_sample),
        -1e15, 1e15);
  }

  ColumnTrack GetTrack(const std::string& name) const {
    return FindTrack(segment_, config_.joined, name, schema_.rate_hz);
  }

  ColumnTrack GetActionTrack(const std::string& name) const {
    return FindActionTrack(segment_, config_.joined, name, schema_.rate_hz,
                           config_.roles.action_before());
  }

  ColumnTrack RequireTrack(ColumnTrack track, const std::string& name,
                           std::string_view flag) const {
    if (!track.channel) recording_.ThrowMissingChannel(name, flag);
    return track;
  }

  StepSource MakeEventSource(const Selector& selector) const {
    return {std::nullopt, FindEventIntervals(recording_, selector),
            IsScoredFor(recording_, selector)};
  }

  StepSource MakeActionSource(Index i) const {
    const Selector& selector = config_.roles.actions[i];
    const ActionSpec& action = schema_.actions[i];
    if (!selector.text.empty()) {
      StepSource events = MakeEventSource(selector);
      if (events.has_events) return events;
      ThrowInputError(
          "{}: it has no events to take the action '{}' from. Give --events FILE; a file with only "
          "a header means that none happened.",
          recording_.path, selector.name);
    }
    ColumnTrack track = RequireTrack(GetActionTrack(selector.name), selector.name, "--action");
    const bool by_default = selector.combine == Combine::kDefault;
    const bool pulse = by_default && action.pulse() && action.level_names.empty();
    if (by_default && track.joined && !pulse && action.level_names.empty()) {
      ThrowInputError(
          "'{0}' comes from a separate file, where a row could be a dose or a new rate. Give "
          "--action {0}:sum or --action {0}:hold.",
          selector.name);
    }
    StepRule rule{selector.combine, action.discrete() && selector.combine != Combine::kSum,
                  by_default, selector.combine == Combine::kSum};
    const bool slower_signal = track.sparse && track.channel->rate_hz > 0;
    if (by_default && track.sparse && (slower_signal || !pulse)) rule.combine = Combine::kHold;
    if (pulse && !slower_signal) rule.empty_is_zero = config_.action_omits_zeros[i] || track.sparse;
    ExtendJoinedSpan(track, rule, samples_per_step_);
    return {StepReader(std::move(track), rule), {}};
  }

  StepSource MakeLabelSource(Index i) const {
    const Selector& selector = config_.roles.labels[i];
    ColumnTrack track = selector.text.empty() ? GetTrack(selector.name) : ColumnTrack();
    if (!track.channel) return MakeEventSource(selector);
    const bool omits_zeros = config_.label_omits_zeros[i];
    const StepRule rule{.combine = track.sparse && !omits_zeros ? Combine::kHold : Combine::kMean,
                        .empty_is_zero = omits_zeros};
    return {StepReader(std::move(track), rule), {}};
  }

  // Splits the segment at long gaps in the observations, preserving the phase of the steps.
  std::vector<EpisodeRange> FindEpisodeRanges() const {
    const bool terminated = segment_.ending == Ending::kTerminated;
    const Index samples = terminated ? std::min(segment_.sample_count, segment_.terminal_sample + 1)
                                     : segment_.sample_count;
    std::vector<char> is_observed(samples);
    for (const ColumnTrack& track : observations_) {
      track.ForEachObservation(0, samples,
                               [&](Index sample, float /*value*/) { is_observed[sample] = 1; });
    }
    const auto count = static_cast<double>(std::ranges::count(is_observed, 1));
    if (count == 0) return {EpisodeRange()};
    const auto max_gap_s = config_.roles.description.max_gap_s;
    const double max_gap_samples =
        max_gap_s
            ? *max_gap_s * schema_.rate_hz + kGridTolerance
            : std::max(kDefaultGapSteps * samples_per_step_,
                       kDefaultGapObservationIntervals * static_cast<double>(samples) / count);

    std::vector<EpisodeRange> episode_ranges;
    Index latest = 0;
    const auto exceeds_max_gap = [&](Index sample) {
      return static_cast<double>(sample - latest - 1) > max_gap_samples;
    };
    const auto close_at_latest = [&] {
      EpisodeRange& range = episode_ranges.back();
      range.step_count =
          std::min(GetStep(latest - range.first_sample) + 1, GetStep(samples - range.first_sample));
    };
    for (Index sample = 0; sample < samples; ++sample) {
      if (!is_observed[sample]) continue;
      if (episode_ranges.empty() ||
          (exceeds_max_gap(sample) && GetStep(sample) > GetStep(latest))) {
        if (!episode_ranges.empty()) close_at_latest();
        episode_ranges.push_back({schema_.GetFirstSample(GetStep(sample))});
      }
      latest = sample;
    }
    EpisodeRange& last = episode_ranges.back();
    if (exceeds_max_gap(samples)) {
      close_at_latest();
    } else {
      last.ending = segment_.ending;
      last.step_count = terminated ? GetActionStep(segment_.terminal_sample - last.first_sample) + 2
                                   : GetStep(samples - last.first_sample);
    }
    return episode_ranges;
  }

  Matrix ExtractSamples(const EpisodeRange& range) const {
    Matrix samples(std::ssize(observations_), schema_.GetFirstSample(range.step_count), kMissing);
    const Index end = std::min(segment_.sample_count, GetStepBoundary(range, range.step_count));
    for (Index i = 0; i < samples.rows(); ++i) {
      float* row = samples[i];
      observations_[i].ForEachObservation(range.first_sample, end, [&](Index sample, float value) {
        row[sample - range.first_sample] = value;
      });
    }
    return samples;
  }

  // Blanks from the sample after each pulse, at any phase of a step, as ControlLoop does.
  void BlankArtefacts(const EpisodeRange& range, Matrix& samples) const {
    const Index blanked = CountBlankedSamples(config_.roles.description, schema_);
    if (blanked == 0) return;
    if (std::ranges::none_of(schema_.actions, &ActionSpec::pulse) ||
        static_cast<double>(blanked) >= samples_per_step_) {
      ThrowInputError(
          "--blank {}: it needs a 0/1 action, and must leave a sample of each {:g} s step. "
          "Check --action and --step.",
          *config_.roles.description.blank_s, schema_.step_s);
    }
    const auto blank_after = [&](Index pulse) {
      const Index first = std::max<Index>(pulse + 1, 0);
      const Index end = std::min(pulse + 1 + blanked, samples.cols());
      if (first < end) Fill(samples.Cols(first, end - first), kMissing);
    };
    for (Index i = 0; i < std::ssize(actions_); ++i) {
      if (!schema_.actions[i].pulse()) continue;
      StepSource source = MakeActionSource(i);
      for (const Interval& span : source.spans)
        blank_after(
            static_cast<Index>(std::floor(GetPosition(range, span.begin) + kEventTolerance)));
      for (Index sample = 0; source.column && sample < samples.cols(); ++sample) {
        const Index row = range.first_sample + sample;
        if (source.column->Aggregate(row, row + 1) > 0) blank_after(sample);
      }
    }
  }

  void FillOverActionWindows(StepReader& reader, const EpisodeRange& range,
                             std::span<float> values) const {
    Index begin = GetStepBoundary(range, 1) - 1;
    for (Index step = 0; step < range.step_count; ++step) {
      const Index end = GetStepBoundary(range, step + 2) - 1;
      values[step] = reader.Aggregate(std::exchange(begin, end), end);
    }
  }

  // An event acts in the step of its onset, and in as many steps as it lasts.
  void FillAction(StepSource& source, const EpisodeRange& range, std::span<float> values) const {
    if (source.column) return FillOverActionWindows(*source.column, range, values);
    for (const Interval& span : source.spans) {
      const double begin = GetPosition(range, span.begin);
      const Index first = GetActionStep(static_cast<Index>(std::floor(begin + kEventTolerance)));
      const Index steps = std::max<Index>(
          1, std::llround((GetPosition(range, span.end) - begin) / samples_per_step_));
      for (Index step = std::max<Index>(first, 0); step < std::min(first + steps, range.step_count);
           ++step)
        values[step] = 1;
    }
  }

  // The fraction of each step's samples within `spans`. A zero-length span marks its whole step.
  void FillEventFractions(const std::vector<Interval>& spans, const EpisodeRange& range,
                          std::span<float> fractions) const {
    std::ranges::fill(fractions, 0);
    const Index samples = schema_.GetFirstSample(range.step_count);
    const auto sample_at = [&](double time_s) {
      return static_cast<Index>(std::ceil(GetPosition(range, time_s) - kEventTolerance));
    };
    Index counted = 0;
    for (const Interval& span : spans) {
      const Index onset = sample_at(span.begin);
      if (span.begin == span.end && onset >= 0 && onset < samples) fractions[GetStep(onset)] = 1;
      const Index end = std::min(sample_at(span.end), samples);
      for (Index sample = std::max(onset, counted); sample < end; sample = counted) {
        const Index step = GetStep(sample);
        const Index next = schema_.GetFirstSample(step + 1);
        counted = std::max(sample + 1, std::min(end, next));
        fractions[step] += static_cast<float>(counted - sample) /
                           static_cast<float>(next - schema_.GetFirstSample(step));
      }
    }
  }

  void FillLabel(StepSource& source, const EpisodeRange& range, std::span<float> values) const {
    if (source.has_events) FillEventFractions(source.spans, range, values);
    const Interval labelled = ParseInterval(config_.roles.description.labelled, "--labelled");
    const double first = GetPosition(range, labelled.begin) - kEventTolerance;
    const double last = GetPosition(range, labelled.end) + kEventTolerance;
    for (Index step = 0, begin = 0; step < range.step_count; ++step) {
      const Index end = schema_.GetFirstSample(step + 1);
      const float fraction = source.column ? source.column->Aggregate(range.first_sample + begin,
                                                                      range.first_sample + end)
                                           : values[step];
      const bool known = !std::isnan(fraction) && static_cast<double>(begin) >= first &&
                         static_cast<double>(end - 1) <= last;
      values[step] = known ? static_cast<float>(fraction >= 0.5F) : kMissing;
      begin = end;
    }
  }

  const Segment& segment_;
  const AssemblyConfig& config_;
  const Schema& schema_;
  const Recording& recording_;
  double samples_per_step_;
  std::vector<ColumnTrack> observations_;
  std::vector<StepSource> actions_;
  std::vector<StepReader> inputs_;
  std::vector<StepSource> labels_;
};

}  // namespace

std::vector<Episode> BuildEpisodes(const Segment& segment, const AssemblyConfig& config) {
  return EpisodeBuilder(segment, config).Build();
}

}  // namespace kybern
