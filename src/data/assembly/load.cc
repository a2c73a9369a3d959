#include "data/assembly/load.h"

#include <filesystem>
#include <map>
#include <ranges>

#include "core/error.h"
#include "core/parallel.h"
#include "core/progress.h"
#include "data/assembly/columns.h"
#include "data/assembly/dose_checks.h"
#include "data/assembly/episodes.h"
#include "data/assembly/long_format.h"
#include "data/assembly/quantities.h"
#include "data/assembly/timing.h"
#include "data/assembly/value_offset.h"
#include "data/readers/events.h"

namespace kybern {
namespace {

void RejectDuplicateFiles(const std::vector<std::string>& paths) {
  std::map<std::filesystem::path, const std::string*> first_spellings;
  for (const std::string& path : paths) {
    std::error_code error;
    const std::filesystem::path canonical = std::filesystem::canonical(path, error);
    if (error) continue;  // The reader reports it.
    const auto [entry, is_new] = first_spellings.try_emplace(canonical, &path);
    if (!is_new)
      ThrowInputError("{}: this file is given twice, first as {}. Give it once.", path,
                      *entry->second);
  }
}

// A file that cannot be joined to any other probably lacks the column `observed`.
void MarkJoinedFiles(std::vector<Source>& sources, const std::string& observed) {
  for (Source& source : sources) {
    source.joined = !source.recording->Find(observed);
    if (source.joined && !source.time) source.recording->ThrowMissingChannel(observed, "--observe");
  }
  for (const Source& source : sources) {
    if (!source.joined || source.groups.empty()) continue;
    const auto shares_individual = [&](const Source& other) {
      return !other.joined && other.SharesIndividualWith(source);
    };
    if (std::ranges::any_of(sources, shares_individual)) continue;
    source.recording->ThrowMissingChannel(
        observed, "--individual-from to join this file to another, or --observe");
  }
}

void CheckEvents(const std::vector<Source>& sources, const ColumnRoles& roles, const Schema& schema,
                 const Context& context) {
  for (const auto* selectors : {&roles.actions, &roles.labels}) {
    for (const Selector& selector : *selectors) {
      const auto has_column = [&](const Source& source) {
        return FindSelectedColumn(*source.recording, selector);
      };
      if (std::ranges::any_of(sources, has_column)) continue;
      std::vector<std::string> unscored_paths;
      for (const Source& source : sources) {
        if (source.joined) continue;
        CheckEventTimes(source, selector, schema.rate_hz, context);
        if (!IsScoredFor(*source.recording, selector))
          unscored_paths.push_back(source.recording->path);
      }
      if (unscored_paths.empty() || roles.expected || selectors == &roles.actions) continue;
      Warn(context,
           "'{}' is unknown in the files without events: {}. If one was scored "
           "and has none, give it an events file with only a header.",
           selector.name, FormatNameList(unscored_paths));
    }
  }
}

AssemblyConfig MakeAssemblyConfig(const std::vector<Recording>& recordings,
                                  const std::vector<Source>& sources, const ColumnRoles& roles,
                                  const Schema& schema) {
  AssemblyConfig config{roles, schema, {}, {}, {}};
  for (const Source& source : sources) {
    if (source.joined) config.joined.push_back(&source);
  }
  for (const Selector& action : roles.actions)
    config.action_omits_zeros.push_back(!ContainsZero(recordings, action));
  for (const Selector& label : roles.labels)
    config.label_omits_zeros.push_back(!ContainsZero(recordings, label));
  return config;
}

// A covariate is the first value given for the individual, in any file.
void FillCovariates(const std::vector<Source>& sources,
                    const std::map<std::string, Index>& individual_indices, const Context& context,
                    Dataset& dataset) {
  for (const Quantity& covariate : dataset.schema.covariates) {
    for (Individual& individual : dataset.individuals) individual.covariates.push_back(kMissing);
    bool varies = false;
    for (const Source& source : sources) {
      const Channel* column = source.recording->Find(covariate.name);
      for (const RowGroup& group : source.groups) {
        const auto entry = individual_indices.find(group.individual);
        if (!column || entry == individual_indices.end()) continue;
        float& value = dataset.individuals[entry->second].covariates.back();
        if (std::isnan(value) && group.ranges.empty() && column->size() > 0)
          value = column->values[0];
        group.ForEachRow([&](Index row) {
          if (std::isnan(value)) value = column->values[row];
          varies |= std::abs(value - column->values[row]) > 0;
        });
      }
    }
    for (const Individual& individual : dataset.individuals) {
      if (!std::isnan(individual.covariates.back())) continue;
      ThrowInputError(
          "No file gives '{}' for individual '{}'. Fill it in, or remove it from --covariate.",
          covariate.name, individual.name);
    }
    if (varies) {
      Warn(context,
           "'{}' changes within an individual, and its first value is used. If "
           "the changes matter, give it as --input.",
           covariate.name);
    }
  }
}

void WarnOnRowsAfterTerminal(const std::vector<Segment>& segments, const Schema& schema,
                             const Context& context) {
  const auto overrun = std::ranges::find_if(segments, [&](const Segment& segment) {
    return segment.ending == Ending::kTerminated &&
           segment.sample_count - segment.terminal_sample - 1 > schema.GetFirstSample(1);
  });
  if (overrun == segments.end()) return;
  const RowRun& last = overrun->runs.back();
  Warn(context,
       "{}: this row is ignored, like all that follow the outcome of a "
       "terminal row. To use them, give them another episode.",
       overrun->source->recording->FormatLocation(last.row + last.count - 1));
}

void CollectEpisodes(std::vector<Source>& sources, const AssemblyConfig& config,
                     const Context& context, Dataset& dataset) {
  std::map<std::string, Index> individual_indices;
  Index dropped_count = 0;
  std::string first_dropped;
  DoseChecker doses(sources, config);
  for (const Source& source : sources) {
    if (source.joined) continue;
    const std::vector<Segment> segments = BuildSegments(source, config.roles, config.schema);
    WarnOnRowsAfterTerminal(segments, config.schema, context);
    // Frees the times, which use twice the memory of the samples that are about to be copied.
    if (source.time) source.time->precise = std::vector<double>();
    std::vector<std::vector<Episode>> episodes(segments.size());
    ParallelFor(std::ssize(segments),
                [&](Index i) { episodes[i] = BuildEpisodes(segments[i], config); });
    for (const auto& [segment, segment_episodes] : std::views::zip(segments, episodes)) {
      const std::size_t first_episode = dataset.episodes.size();
      for (Episode& episode : segment_episodes) {
        if (episode.step_count() < 2) {
          if (dropped_count++ == 0)
            first_dropped = std::format("{}, at {:.7g} s", episode.source, episode.start_s);
          continue;
        }
        const std::string& name = segment.group->individual;
        const auto [entry, is_new] =
            individual_indices.try_emplace(name, std::ssize(dataset.individuals));
        if (is_new) dataset.individuals.push_back({name, {}});
        episode.individual = entry->second;
        dataset.episodes.push_back(std::move(episode));
      }
      doses.AddSegment(segment, std::span(dataset.episodes).subspan(first_episode));
    }
  }
  if (dataset.episodes.empty()) {
    ThrowInputError(
        "{}: no episode has two steps of {:.7g} s with observations. Check --observe, --step, "
        "--from, --to and --rows.",
        sources.front().recording->path, config.schema.step_s);
  }
  if (dropped_count > 0) {
    Warn(context, "{}: an episode with fewer than two observed steps was dropped ({} in all).",
         first_dropped, dropped_count);
  }
  doses.Report(context);
  FillCovariates(sources, individual_indices, context, dataset);
}

void SummarizeAction(Index i, const ColumnRoles& roles, const Context& context, Dataset& dataset) {
  ActionSpec& action = dataset.schema.actions[i];
  const bool summed = roles.actions[i].combine == Combine::kSum;
  LevelFinder finder;
  float low = kMissing;
  float high = kMissing;
  Index transition_count = 0;
  Index unknown_count = 0;
  for (const Episode& episode : dataset.episodes) {
    const auto values = episode.actions.Row(i);
    finder.Add(values);
    transition_count += episode.step_count() - 1;
    for (const auto [step, value] : std::views::enumerate(values)) {
      low = std::fmin(low, value);
      high = std::fmax(high, value);
      unknown_count += std::isnan(value) && step + 1 < episode.step_count();
      if (summed && action.discrete() && !std::isnan(value) &&
          !std::ranges::contains(action.levels, value)) {
        ThrowInputError(
            "{}: '{}' sums to {} in one step, which is not a level of the model. Fit again with "
            "this "
            "file among the data.",
            episode.source, action.name, value);
      }
    }
  }
  if (std::isnan(low)) {
    ThrowInputError(
        "{}: the action '{}' is empty throughout. Fill it in, or name another with --action.",
        dataset.episodes.front().source, action.name);
  }
  if (2 * unknown_count > transition_count) {
    const bool has_rule = roles.actions[i].combine != Combine::kDefault;
    std::string message = std::format("'{}' is unknown in {} of {} steps.", action.name,
                                      unknown_count, transition_count);
    if (!has_rule) {
      message += std::format(
          " If an empty cell means no dose, give --action {0}:sum; if it means no change, --action "
          "{0}:hold; if it is unknown, --action {0}:mean.",
          action.name);
    }
    // With no zero anywhere, the empty cells are most likely the untreated steps.
    if (!has_rule && low > 0 && action.level_names.empty() && !roles.expected)
      ThrowInputError("{}: {}", dataset.episodes.front().source, message);
    Warn(context, message);
  }
  if (roles.expected) return;
  if (summed) action.levels = finder.GetLevels();
  action.low = low;
  action.high = high;
}

// Scoring often covers only part of a recording, and the rest would be labelled event-free.
void WarnOnUnscoredEnds(const Recording& recording, const Selector& label, const Dataset& dataset,
                        const Context& context) {
  if (FindSelectedColumn(recording, label)) return;
  const std::vector<Interval> spans = FindEventIntervals(recording, label);
  if (spans.size() < 3) return;
  double begin_s = Interval().end;
  double end_s = Interval().begin;
  for (const Episode& episode : dataset.episodes) {
    if (episode.source != recording.path) continue;
    begin_s = std::min(begin_s, episode.start_s);
    end_s = std::max(
        end_s, episode.start_s + static_cast<double>(episode.step_count()) * dataset.schema.step_s);
  }
  const Interval marked{spans.front().begin, spans.back().end};
  const double mean_interval_s =
      (marked.end - marked.begin) / static_cast<double>(spans.size() - 1);
  // A Poisson process has no event in five mean intervals with a probability below 1%.
  if (std::max(marked.begin - begin_s, end_s - marked.end) <= 5 * mean_interval_s) return;
  Warn(context,
       "{}: '{}' is marked only from {:.0f} to {:.0f} s of {:.0f} to {:.0f} s. If the "
       "rest was not scored, give --labelled A:B.",
       recording.path, label.name, marked.begin, marked.end, begin_s, end_s);
}

LoadConfig MakeLoadConfig(const std::vector<Source>& sources, const ColumnRoles& roles,
                          const Schema& schema) {
  LoadConfig load_config{roles.description, {}};
  Description& description = load_config.description;
  description.from_s = description.to_s = std::nullopt;
  description.rows.clear();
  description.rate_hz = schema.rate_hz;
  description.step_s = schema.step_s;
  for (const Source& source : sources) {
    const Recording& recording = *source.recording;
    load_config.file_names.push_back(std::filesystem::path(recording.path).filename());
    const auto fill = [](std::string& field, const Channel* column) {
      if (field.empty() && column) field = column->name;
    };
    fill(description.time, source.time);
    fill(description.individual, roles.FindIndividualColumn(recording));
    fill(description.episode, roles.FindEpisodeColumn(recording));
  }
  return load_config;
}

Dataset AssembleWithRoles(std::vector<Recording> recordings, ColumnRoles roles,
                          const Context& context) {
  for (Recording& recording : recordings) {
    for (const std::string& warning : recording.warnings) Warn(context, warning);
    if (recording.header_only) {
      ThrowInputError("{}: there is a header but no data. Give a file with rows.",
                      recording.FormatLocation(0));
    }
    PivotLongFormat(recording, roles);
  }
  Dataset dataset;
  Schema& schema = dataset.schema;
  schema = PrepareQuantities(recordings, roles, context);
  std::vector<Source> sources;
  sources.reserve(recordings.size());
  for (Recording& recording : recordings) {
    Source& source = sources.emplace_back(recording, roles);
    source.ends = FindEpisodeEndColumns(recording, roles);
    MoveEventsToFileClock(source);
  }
  DisambiguateIndividuals(sources, roles, roles.description.observe.front());
  MarkJoinedFiles(sources, roles.description.observe.front());
  ChooseTiming(sources, roles, context, schema);
  CheckEvents(sources, roles, schema, context);
  CollectEpisodes(sources, MakeAssemblyConfig(recordings, sources, roles, schema), context,
                  dataset);
  for (Index i = 0; i < std::ssize(schema.actions); ++i)
    SummarizeAction(i, roles, context, dataset);
  // A model action without a column was assumed when fitting, and is zero in these recordings.
  if (roles.expected && roles.actions.empty()) {
    schema.actions = roles.expected->schema.actions;
    for (Episode& episode : dataset.episodes)
      episode.actions = Matrix(std::ssize(schema.actions), episode.step_count());
  }
  if (!roles.expected) {
    schema.has_terminal =
        std::ranges::contains(dataset.episodes, Ending::kTerminated, &Episode::ending);
    schema.has_reward = std::ranges::any_of(dataset.episodes, [](const Episode& episode) {
      return !std::ranges::all_of(episode.rewards.Row(0), IsMissing);
    });
  }
  for (const Recording& recording : recordings) {
    for (const Selector& label : roles.labels) {
      if (roles.description.labelled.empty())
        WarnOnUnscoredEnds(recording, label, dataset, context);
    }
  }
  dataset.load_config = MakeLoadConfig(sources, roles, schema);
  return dataset;
}

}  // namespace

Dataset LoadDataset(const std::vector<std::string>& paths, const Description& description,
                    const Context& context, const ExpectedSchema* expected) {
  const ColumnRoles roles(description, expected, paths);
  RejectDuplicateFiles(paths);
  std::vector<Recording> recordings(paths.size());
  Progress progress(context, "Reading", std::ssize(paths));
  ParallelFor(std::ssize(paths), [&](Index i) {
    recordings[i] = ReadWithRequiredPrecision(paths[i], roles.MakeReadOptions());
    progress.Advance();
  });
  return AssembleWithRoles(std::move(recordings), roles, context);
}

Dataset AssembleDataset(std::vector<Recording> recordings, const Description& description,
                        const Context& context, const ExpectedSchema* expected) {
  const std::vector paths(std::from_range, recordings | std::views::transform(&Recording::path));
  return AssembleWithRoles(std::move(recordings), ColumnRoles(description, expected, paths),
                           context);
}

}  // namespace kybern
