#include "data/assembly/timing.h"

#include <cmath>
#include <utility>

#include "core/error.h"
#include "core/progress.h"
#include "core/text.h"

namespace kybern {
namespace {

// Clocks of the same nominal rate differ by less than this.
constexpr double kRateTolerance = 1e-3;

struct MeasuredRate {
  double hz = 0;
  // The relative error of `hz`, from the precision of the times.
  double error = 0;
  double span_s = 0;
  const Source* source = nullptr;
};

double RoundToDigits(double value, int digits) {
  return ParseNumber(std::format("{:.{}g}", value, digits)).value_or(value);
}

// The rate within relative `error` of `hz` whose value or period has the fewest digits.
double RoundRate(double hz, double error) {
  for (int digits = 1; digits <= 9; ++digits) {
    for (const double candidate : {RoundToDigits(hz, digits), 1 / RoundToDigits(1 / hz, digits)}) {
      if (std::abs(candidate / hz - 1) <= error) return candidate;
    }
  }
  return hz;
}

void ForEachInterval(const Source& source, const auto& visit) {
  for (const RowGroup& group : source.groups) {
    double previous = kMissing;
    group.ForEachRow([&](Index row) {
      visit(source.time->precise[row] - previous);  // not a number at a group's first row
      previous = source.time->precise[row];
    });
  }
}

// As ForEachInterval, but adds up intervals until they reach one period, which skips extra rows.
// Calls `visit(interval, skipped_row_count)`.
void ForEachGridInterval(const Source& source, const auto& visit) {
  double sum = 0;
  Index skipped_row_count = 0;
  ForEachInterval(source, [&](double interval) {
    sum += interval;
    if (sum < (1 - kOnGridTolerance) * source.interval_s) {
      skipped_row_count += interval > 0;
    } else {
      visit(std::exchange(sum, 0), std::exchange(skipped_row_count, 0));
    }
  });
}

// Extra rows divide whole periods into parts. Jittered or rounded times do so only by chance.
bool HasExtraRows(const Source& source) {
  Index divided_count = 0;
  Index off_grid_count = 0;
  ForEachGridInterval(source, [&](double interval, Index skipped_row_count) {
    const double periods = interval / source.interval_s;
    if (std::abs(periods - 1) <= kOnGridTolerance) {
      divided_count += skipped_row_count > 0;
    } else {
      // A long gap may end at any phase.
      off_grid_count += periods < 3 && std::abs(periods - std::round(periods)) > kOnGridTolerance;
    }
  });
  return divided_count > off_grid_count;
}

// Of two observations at one time only the later is used. Rejects a file that loses many that way.
void CheckRepeatedTimes(const Source& source, const ColumnRoles& roles, const Context& context) {
  const Recording& table = *source.recording;
  for (const std::string& name : roles.description.observe) {
    const Channel* column = table.Find(name);
    if (!column) continue;
    Index value_count = 0;
    Index repeat_count = 0;
    Index conflict_count = 0;
    Index first_repeat = 0;
    for (const RowGroup& group : source.groups) {
      Index previous = -1;
      group.ForEachRow([&](Index row) {
        if (std::isnan(column->values[row])) return;
        ++value_count;
        if (previous >= 0 && source.time->precise[row] == source.time->precise[previous]) {
          if (repeat_count++ == 0) first_repeat = row;
          conflict_count += column->values[row] != column->values[previous];
        }
        previous = row;
      });
    }
    if (3 * repeat_count > 2 * value_count || 4 * conflict_count > value_count + 4) {
      ThrowInputError(
          "{}: {} of {} values of '{}' repeat the time of the row before. If they are different "
          "individuals or episodes, give --individual or --episode; if the table is in long "
          "format, name its columns 'variable' and 'value'; if the times are too coarse, give "
          "--time none "
          "and --rate HZ.",
          table.FormatLocation(first_repeat), repeat_count, value_count, name);
    }
    if (repeat_count == 0) continue;
    Warn(context, "{}: {} rows repeat a time. The later observation is used.",
         table.FormatLocation(first_repeat), repeat_count);
    return;
  }
}

// Returns whether any row repeats the time of the row before.
bool ClassifySpacing(Source& source) {
  // An odd stride avoids aliasing with a periodic rounding pattern in the times.
  const Index stride = source.time->size() / 100'000 * 2 + 1;
  std::vector<double> sample;
  double min_interval = Interval().end;
  Index repeat_count = 0;
  Index countdown = 1;
  ForEachInterval(source, [&](double interval) {
    repeat_count += interval == 0;
    if (!(interval > 0)) return;
    min_interval = std::min(min_interval, interval);
    if (--countdown > 0) return;
    countdown = stride;
    sample.push_back(interval);
  });
  if (sample.empty()) return repeat_count > 0;
  const auto middle = sample.begin() + (std::ssize(sample) - 1) / 2;
  std::ranges::nth_element(sample, middle);
  source.interval_s = *middle;
  double near_count = 0;
  double whole = 0;
  for (const double interval : sample) {
    const double periods = interval / source.interval_s;
    near_count += std::abs(periods - 1) < 0.6;
    whole += periods > 0.5 && std::abs(periods - std::round(periods)) < 0.1;
  }
  source.irregular = near_count < 0.8 * sample.size() && whole < 0.95 * sample.size();
  source.has_extra_rows =
      !source.irregular && min_interval < 0.55 * source.interval_s && HasExtraRows(source);
  return repeat_count > 0;
}

// Within a contiguous run of rows the timestamp errors cancel, except for the first and last.
MeasuredRate MeasureTableRate(const Source& source) {
  double span_s = 0;
  double count = 0;
  double runs = 0;
  double min_interval = source.interval_s;
  double max_interval = source.interval_s;
  bool in_run = false;
  const double tolerance = source.has_extra_rows ? kOnGridTolerance : 0.75;
  const auto add = [&](double interval, Index /*skipped_row_count*/ = 0) {
    const bool is_regular = interval > (1 - tolerance) * source.interval_s &&
                            interval < (1 + tolerance) * source.interval_s;
    runs += is_regular && !in_run;
    in_run = is_regular;
    if (!is_regular) return;
    span_s += interval;
    ++count;
    min_interval = std::min(min_interval, interval);
    max_interval = std::max(max_interval, interval);
  };
  if (source.has_extra_rows) {
    ForEachGridInterval(source, add);
  } else {
    ForEachInterval(source, add);
  }
  const double error = std::clamp(runs * (max_interval - min_interval) / span_s, 1e-9, 0.02);
  return {RoundRate(count / span_s, error), error, span_s, &source};
}

MeasuredRate FindMaxObservedRate(const Source& source, const ColumnRoles& roles) {
  MeasuredRate rate{.span_s = Interval().end, .source = &source};
  for (const std::string& name : roles.description.observe) {
    if (const Channel* channel = source.recording->Find(name))
      rate.hz = std::max(rate.hz, channel->rate_hz);
  }
  return rate;
}

// Irregular times have no rate, so the grid is chosen to divide `step_s`.
double ChooseIrregularRate(double interval_s, std::optional<double> step_s) {
  if (!step_s) return 1 / RoundToDigits(interval_s, 2);
  return std::max(1.0, std::round(*step_s / interval_s)) / *step_s;
}

void RequireRate(const MeasuredRate& measured, double hz, std::string_view rate_origin,
                 std::string_view remedy) {
  if (std::abs(measured.hz / hz - 1) <= kRateTolerance + measured.error) return;
  ThrowInputError("{}: it is sampled at {:.7g} Hz, but {} {:.7g} Hz. {}",
                  measured.source->recording->path, measured.hz, rate_origin, hz, remedy);
}

void ChooseStep(std::optional<double> step_s, Schema& schema) {
  schema.step_s = step_s.value_or(1 / schema.rate_hz);
  if (schema.samples_per_step() >= 1 && schema.samples_per_step() <= kMaxValueCount) return;
  ThrowInputError(
      "--step {} s is {:.3g} samples at {:.7g} Hz. Give a step of at least {:.7g} s, and shorter "
      "than the data.",
      schema.step_s, schema.samples_per_step(), schema.rate_hz, 1 / schema.rate_hz);
}

}  // namespace

std::optional<double> EstimateRowRate(Source& source) {
  ClassifySpacing(source);
  if (source.irregular || source.interval_s == 0) return std::nullopt;
  return MeasureTableRate(source).hz;
}

void ChooseTiming(std::vector<Source>& sources, const ColumnRoles& roles, const Context& context,
                  Schema& schema) {
  const Description& description = roles.description;
  std::vector<MeasuredRate> measured;
  const Source* untimed = nullptr;
  double irregular_interval_s = Interval().end;
  for (Source& source : sources) {
    if (source.joined) continue;
    if (!source.recording->is_table()) {
      measured.push_back(FindMaxObservedRate(source, roles));
    } else if (!source.time) {
      untimed = &source;
    } else {
      if (ClassifySpacing(source)) CheckRepeatedTimes(source, roles, context);
      if (source.irregular) {
        irregular_interval_s = std::min(irregular_interval_s, source.interval_s);
      } else if (source.interval_s > 0) {
        measured.push_back(MeasureTableRate(source));
      }
    }
  }
  // If any file is irregular, a file whose few rows are evenly spaced is treated as irregular too.
  const bool irregular = std::isfinite(irregular_interval_s);
  if (irregular) {
    for (Source& source : sources) source.irregular = source.time != nullptr;
    std::erase_if(measured, [](const MeasuredRate& rate) { return rate.source->irregular; });
  }

  std::string rate_origin = "--rate says";
  std::string remedy = "Omit --rate, or give --time none to ignore a time column.";
  if (roles.expected) {
    schema.rate_hz = roles.expected->schema.rate_hz;
    rate_origin = "the model was fitted at";
    remedy = "Resample the file to that rate, or fit a model at this one.";
    if (description.rate_hz)
      RequireRate({*description.rate_hz, 0, 0, sources.data()}, schema.rate_hz, rate_origin,
                  remedy);
  } else if (description.rate_hz) {
    schema.rate_hz = *description.rate_hz;
  } else if (!measured.empty()) {
    const MeasuredRate& best = *std::ranges::max_element(measured, {}, &MeasuredRate::span_s);
    schema.rate_hz = best.hz;
    rate_origin = best.source->recording->path + " at";
    remedy = "Resample the files to one rate.";
  } else if (irregular) {
    schema.rate_hz = ChooseIrregularRate(irregular_interval_s, description.step_s);
  }
  for (const MeasuredRate& rate : measured) RequireRate(rate, schema.rate_hz, rate_origin, remedy);
  if (untimed && !description.rate_hz &&
      !(roles.expected && roles.expected->load_config.description.time.empty())) {
    Warn(context,
         "{}: there is no time column, so the rate is taken as {:.7g} Hz. Give "
         "--rate HZ or --time COLUMN.",
         untimed->recording->path, schema.rate_hz);
  }
  if (irregular) {
    Warn(context, "The times are irregular, so rows are placed on a grid of {:.4g} s.",
         1 / schema.rate_hz);
  }
  if (const auto extra = std::ranges::find_if(sources, &Source::has_extra_rows);
      extra != sources.end() && !irregular) {
    Warn(context,
         "{}: some rows lie between the samples, which are {:.4g} s apart. "
         "Their observations are used only where the next sample has none.",
         extra->recording->path, 1 / schema.rate_hz);
  }
  ChooseStep(description.step_s, schema);
}

}  // namespace kybern
