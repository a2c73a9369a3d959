#include "data/assembly/dose_checks.h"

#include <cmath>
#include <ranges>
#include <utility>

#include "core/error.h"
#include "core/progress.h"
#include "core/text.h"
#include "data/units.h"

namespace kybern {
namespace {

// Above this rate, short nonzero runs are a stimulus waveform rather than entries in a dosing log.
constexpr double kMaxDosingLogRateHz = 1.001;
constexpr Index kMaxListedDoseCount = 10;

// Counts over consecutive cells. A run is a sequence of equal nonzero values, empty cells skipped.
struct CellCounts {
  void Add(float value) {
    ++cell_count;
    if (std::isnan(value)) {
      ++empty_count;
      return;
    }
    sum += value;
    zero_count += value == 0;
    if (value == previous) {
      single_cell_run_count -= value != 0 && ++run_length == 2;
      return;
    }
    change_count += !std::isnan(previous);
    run_count += value != 0;
    single_cell_run_count += value != 0;
    run_length = 1;
    previous = value;
  }

  bool IsMostlyOff() const { return 2 * (empty_count + zero_count) > cell_count; }
  bool IsMostlyEmptyWithoutZeros() const { return zero_count == 0 && 2 * empty_count > cell_count; }
  bool HasIsolatedValues() const {
    return 2 * zero_count > cell_count && 2 * single_cell_run_count > run_count;
  }

  Index cell_count = 0;
  Index empty_count = 0;
  Index zero_count = 0;
  Index change_count = 0;
  Index run_count = 0;
  Index single_cell_run_count = 0;
  Index run_length = 0;
  float previous = kMissing;
  double sum = 0;
};

// Counts the cells of column `name` in the tables that are not joined.
CellCounts CountCells(const std::vector<Source>& sources, const std::string& name) {
  CellCounts counts;
  for (const Source& source : sources) {
    const Channel* column = source.recording->Find(name);
    if (column && !source.joined)
      source.ForEachRow([&](Index row) { counts.Add(column->values[row]); });
  }
  return counts;
}

bool DescribesRate(const std::string& name, const std::string& unit) {
  const std::string lower = ToLowercase(name);
  return IsRateUnit(unit) || lower.starts_with("rate") || lower.contains("_rate") ||
         lower.contains(" rate") || lower.contains("basal");
}

bool DescribesAmount(const std::string& name, const std::string& unit) {
  return IsAmountUnit(unit) || (unit.empty() && ToLowercase(name).contains("bolus"));
}

[[noreturn]] void ThrowRuleRequired(const Source& source, const std::string& name,
                                    std::string_view flag) {
  const std::vector<float>& values = source.recording->Find(name)->values;
  const auto dose = std::ranges::find_if(values, [](float value) { return std::abs(value) > 0; });
  ThrowInputError(
      "{0}: a value of '{1}' could be a single dose or a rate that holds until the next value. "
      "Give {2} {1}:sum or {2} {1}:hold.",
      source.recording->FormatLocation(dose == values.end() ? 0 : dose - values.begin()), name,
      flag);
}

// The position in `segment` at which the action of step `step` of `episode` begins.
double GetActionPosition(const Segment& segment, const Episode& episode, const Schema& schema,
                         Index step) {
  return std::round((episode.start_s - segment.start_s) * schema.rate_hz) +
         static_cast<double>(schema.GetFirstSample(step + 1) - 1);
}

}  // namespace

DoseChecker::DoseChecker(const std::vector<Source>& sources, const AssemblyConfig& config)
    : sources_(sources), config_(config) {
  for (Index i = 0; i < std::ssize(config.roles.actions); ++i) AddAction(i);
  for (Index i = 0; i < std::ssize(config.roles.inputs); ++i) AddInput(i);
  // A joined file that overlaps no segment is never visited, and all its rows stay unused.
  for (const DoseColumn& column : columns_) {
    for (const Source& source : sources) {
      const Channel* channel = source.recording->Find(column.selector->name);
      if (channel && source.joined) used_rows_[channel].resize(channel->size());
    }
  }
}

void DoseChecker::AddAction(Index index) {
  const Selector& selector = config_.roles.actions[index];
  const ActionSpec& action = config_.schema.actions[index];
  if (!selector.text.empty() || !action.level_names.empty()) return;
  if (selector.combine == Combine::kSum) columns_.push_back({&selector, &action, index, true});
  if (selector.combine != Combine::kDefault) return;
  DoseColumn& column = columns_.emplace_back(&selector, &action, index);
  if (DescribesRate(action.name, action.unit)) return;

  const auto irregular = std::ranges::find_if(sources_, [&](const Source& source) {
    return source.irregular && !source.joined && source.recording->Find(action.name);
  });
  const bool is_held = irregular != sources_.end() && !action.pulse();
  const bool is_amount = DescribesAmount(action.name, action.unit);
  const bool may_be_amount =
      action.unit.empty() && !action.pulse() && (action.discrete() || is_held);
  const bool is_slow = config_.schema.rate_hz <= kMaxDosingLogRateHz;
  if (!is_amount && !(may_be_amount && is_slow)) return;
  const CellCounts counts = CountCells(sources_, action.name);
  column.holds_boluses = is_amount ? counts.IsMostlyOff() : counts.HasIsolatedValues();
  if (is_held && (column.holds_boluses || counts.IsMostlyEmptyWithoutZeros()))
    ThrowRuleRequired(*irregular, action.name, "--action");
}

void DoseChecker::AddInput(Index index) {
  const Selector& selector = config_.roles.inputs[index];
  const Quantity& input = config_.schema.inputs[index];
  if (selector.combine == Combine::kSum) columns_.push_back({&selector, nullptr, index, true});
  if (selector.combine != Combine::kDefault || DescribesRate(input.name, input.unit)) return;
  if (!DescribesAmount(input.name, input.unit)) return;
  const CellCounts counts = CountCells(sources_, input.name);
  for (const Source& source : sources_) {
    if (!source.recording->Find(input.name) || !source.recording->is_table()) continue;
    if (source.joined || counts.IsMostlyEmptyWithoutZeros() ||
        (source.irregular && counts.IsMostlyOff())) {
      ThrowRuleRequired(source, input.name, "--input");
    }
  }
}

void DoseChecker::AddSegment(const Segment& segment, std::span<const Episode> episodes) {
  const Schema& schema = config_.schema;
  for (DoseColumn& column : columns_) {
    const bool has_levels = column.action && column.action->discrete();
    if (!column.holds_boluses && !has_levels) continue;
    const ColumnTrack track = FindActionTrack(segment, config_.joined, column.selector->name,
                                              schema.rate_hz, config_.roles.action_before());
    if (!track.channel || track.channel->rate_hz > 0) continue;
    const bool has_multirow_steps = schema.samples_per_step() > 1 || track.runs.size() > 1;
    const bool uses_default_rule = column.action && column.selector->combine == Combine::kDefault &&
                                   (!track.sparse || column.action->pulse());
    for (const Episode& episode : episodes) {
      if (uses_default_rule && has_multirow_steps) CheckStepValues(column, track, segment, episode);
    }
    if (!column.holds_boluses && !track.joined) continue;
    std::vector<bool>& used = used_rows_[track.channel];
    used.resize(track.channel->size());
    for (const Episode& episode : episodes) {
      const auto values = (column.action ? episode.actions : episode.inputs).Row(column.index);
      const Index step_count = episode.step_count() - std::isnan(values.back());
      track.ForEachRow(GetActionPosition(segment, episode, schema, 0),
                       GetActionPosition(segment, episode, schema, step_count),
                       [&](double /*position*/, Index row) { used[row] = true; });
    }
  }
}

void DoseChecker::CheckStepValues(DoseColumn& column, const ColumnTrack& track,
                                  const Segment& segment, const Episode& episode) const {
  const ActionSpec& action = *column.action;
  const bool empty_is_zero = action.pulse() && config_.action_omits_zeros[column.index];
  const bool is_dosing_log = !action.pulse() && config_.schema.rate_hz <= kMaxDosingLogRateHz;
  for (const auto [step, step_value] : std::views::enumerate(episode.actions.Row(column.index))) {
    if (!(std::abs(step_value) > 0)) continue;
    CellCounts counts;
    Index first_dose_row = -1;
    track.ForEachRow(GetActionPosition(segment, episode, config_.schema, step),
                     GetActionPosition(segment, episode, config_.schema, step + 1),
                     [&](double /*position*/, Index row) {
                       const float value = track.channel->values[row];
                       if (first_dose_row < 0 && std::abs(value) > 0) first_dose_row = row;
                       counts.Add(empty_is_zero && std::isnan(value) ? 0 : value);
                     });
    // A level that is held for at least a step changes at most once within one.
    const bool has_several_doses = counts.run_count >= 2 && counts.change_count >= 2;
    const bool loses_amount = column.holds_boluses
                                  ? std::abs(counts.sum - step_value) > 1e-4 * std::abs(counts.sum)
                                  : is_dosing_log && has_several_doses;
    if (!loses_amount && (!has_several_doses || column.merged_step_count++ > 0)) continue;
    const Recording& table = *std::ranges::find(sources_, track.channel, [&](const Source& source) {
                                return std::as_const(*source.recording).Find(action.name);
                              })->recording;
    column.first_merged_location = table.FormatLocation(first_dose_row);
    if (!loses_amount) continue;
    ThrowInputError(
        "{0}: the values of '{1}' in this step add up to {2:.7g}, but would be read as {3:.7g}. "
        "Give --action {1}:sum if they are doses, or --action {1}:mean or {1}:hold if they are "
        "rates.",
        column.first_merged_location, action.name, counts.sum, step_value);
  }
}

void DoseChecker::Report(const Context& context) const {
  for (const DoseColumn& column : columns_) {
    for (const Source& source : sources_) ReportUnusedRows(column, source, context);
    if (column.merged_step_count == 0) continue;
    Warn(context,
         "{0}: several pulses of '{1}' in one step count as one ({2} such "
         "steps). To count each, give a shorter --step or --action {1}:sum.",
         column.first_merged_location, column.selector->name, column.merged_step_count);
  }
}

// Whether a row of column `name` lies in a step, in any file with an individual of `source`.
bool DoseChecker::HasUsedRowForIndividuals(const Source& source, const std::string& name) const {
  return std::ranges::any_of(sources_, [&](const Source& other) {
    const auto entry = used_rows_.find(other.recording->Find(name));
    return entry != used_rows_.end() && other.SharesIndividualWith(source) &&
           std::ranges::contains(entry->second, true);
  });
}

void DoseChecker::ReportUnusedRows(const DoseColumn& column, const Source& source,
                                   const Context& context) const {
  const Recording& table = *source.recording;
  const std::string& name = column.selector->name;
  const auto entry = used_rows_.find(table.Find(name));
  if (entry == used_rows_.end()) return;
  const auto& [channel, used] = *entry;
  const Description& description = config_.roles.description;
  const bool uses_part = description.from_s || description.to_s || !description.rows.empty();
  Index begin = 0;
  Index end = std::ssize(used);
  if (uses_part) {
    // The rows before and after the part are excluded on purpose.
    while (begin < end && !used[begin]) ++begin;
    while (begin < end && !used[end - 1]) --end;
  } else if (source.joined && !std::ranges::contains(used, true) &&
             !HasUsedRowForIndividuals(source, name)) {
    ThrowInputError(
        "{}: no row lies in a step of the files that it is joined to. Write all times from one "
        "origin or, if no dose was given then, add a row of 0 within the recording.",
        table.path);
  }
  Index dose_count = 0;
  double unlisted_sum = 0;
  const std::string unit = channel->unit.empty() ? "" : ' ' + channel->unit;
  for (Index row = begin; row < end; ++row) {
    const float dose = channel->values[row];
    if (used[row] || !(std::abs(dose) > 0)) continue;
    if (++dose_count > kMaxListedDoseCount) {
      unlisted_sum += dose;
      continue;
    }
    Warn(context,
         "{}: {}{} of '{}' lies in no step and is ignored. It is before the "
         "first observation, in a gap or after the last.",
         table.FormatLocation(row), dose, unit, name);
  }
  if (dose_count <= kMaxListedDoseCount) return;
  Warn(context, "{}: {} more values of '{}' lie in no step, {:.7g}{} in total.", table.path,
       dose_count - kMaxListedDoseCount, name, unlisted_sum, unit);
}

}  // namespace kybern
