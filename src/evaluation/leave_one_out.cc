#include "evaluation/leave_one_out.h"

#include <map>

#include "core/error.h"
#include "core/parallel.h"
#include "core/progress.h"
#include "evaluation/arx.h"

namespace kybern {
namespace {

constexpr const char* kLeaveOneOutMethods[] = {"adapted", "pooled", "alone", "arx", "hold_last"};

// By method.
using MethodForecasts = std::map<std::string, std::vector<WindowForecast>>;

// The data of one fold.
struct FoldData {
  Dataset training;
  Dataset held_out;
  Dataset first_part;
  // For each episode of `held_out`, the number of steps in `first_part`.
  std::vector<Index> known_steps;
};

Episode TruncateEpisode(const Schema& schema, Episode episode, Index steps) {
  if (steps == episode.step_count()) return episode;
  episode.samples = Matrix(episode.samples.Cols(0, schema.GetFirstSample(steps)));
  for (Matrix* table : {&episode.actions, &episode.inputs, &episode.labels, &episode.rewards})
    *table = Matrix(table->Cols(0, steps));
  episode.ending = Ending::kTimeOut;
  return episode;
}

FoldData SplitFold(const Dataset& dataset, Index individual, std::optional<double> adapt_s) {
  const Dataset empty{dataset.schema, dataset.load_config, {dataset.individuals[individual]}, {}};
  FoldData split{empty, empty, empty, {}};
  split.training.individuals = dataset.individuals;
  split.training.individuals.erase(split.training.individuals.begin() + individual);
  for (const Episode& episode : dataset.episodes) {
    if (episode.individual == individual) {
      split.held_out.episodes.emplace_back(episode).individual = 0;
    } else {
      split.training.episodes.emplace_back(episode).individual -=
          static_cast<Index>(episode.individual > individual);
    }
  }
  const std::vector<Episode>& held_out = split.held_out.episodes;
  if (held_out.empty()) return split;
  Index remaining_steps = adapt_s ? std::llround(std::min(1e15, *adapt_s / dataset.schema.step_s))
                                  : held_out.front().step_count() / (held_out.size() > 1 ? 1 : 3);
  for (const Episode& episode : held_out) {
    const Index steps =
        split.known_steps.emplace_back(std::min(remaining_steps, episode.step_count()));
    if (steps > 1)
      split.first_part.episodes.push_back(TruncateEpisode(dataset.schema, episode, steps));
    remaining_steps -= steps;
  }
  return split;
}

// The forecasts of one fold. Their `window.encoded` pointers dangle once RunFold returns.
struct FoldForecasts {
  MethodForecasts forecasts;
  // The adapted model's forecasts with process noise.
  std::vector<WindowForecast> noisy;
  ForecastPlot plot;
  // Why some or all of the forecasts are missing.
  std::string warning;
};

FoldForecasts RunFold(const FoldData& split, const FitOptions& settings,
                      const ForecastTiming& timing, const Context& context) {
  FoldForecasts fold;
  bool has_remainder = false;
  for (Index i = 0; i < std::ssize(split.known_steps); ++i)
    has_remainder |=
        std::max(split.known_steps[i], timing.warmup) < split.held_out.episodes[i].step_count();
  if (!has_remainder || split.first_part.episodes.empty()) {
    fold.warning = "it is too short for a first part and a remainder, and is not scored";
    return fold;
  }
  // Each model has its own feature scaling, so the episodes are encoded again for each.
  std::vector<EncodedEpisode> encoded_episodes;
  const auto make_remainder_windows = [&](const Encoder& encoder) {
    encoded_episodes = encoder.EncodeEpisodes(split.held_out);
    std::vector<ForecastWindow> windows;
    for (Index i = 0; i < std::ssize(encoded_episodes); ++i)
      timing.AppendWindows(encoded_episodes[i], split.known_steps[i], windows);
    return windows;
  };
  const auto forecast = [&](const FittedModel& model, bool noisy = false) {
    return ForecastByModel(model, make_remainder_windows(model.encoder), noisy, context);
  };

  const FittedModel population = FitModel(split.training, settings, context);
  const FittedModel adapted = AdaptModel(population, split.first_part, {}, context);
  fold.forecasts["adapted"] = forecast(adapted);
  fold.noisy = forecast(adapted, true);
  fold.plot = MakeForecastPlot(split.held_out.schema, fold.noisy, 0);

  FitOptions no_latent = settings;
  no_latent.latent = "none";
  fold.forecasts["pooled"] = forecast(
      settings.latent == "none" ? population : FitModel(split.training, no_latent, context));
  try {
    fold.forecasts["alone"] = forecast(FitModel(split.first_part, no_latent, context));
  } catch (const InputError& error) {
    fold.warning = std::format("no model fits its first part alone ({})", error.what());
  }

  Dataset combined = split.training;
  for (const Episode& episode : split.first_part.episodes)
    combined.episodes.emplace_back(episode).individual = std::ssize(combined.individuals);
  combined.individuals.push_back(split.held_out.individuals.front());
  const Arx arx(combined);
  fold.forecasts["arx"] = arx.Forecast(make_remainder_windows(arx.encoder()));
  fold.forecasts["hold_last"] =
      ForecastByPersistence(arx.encoder(), make_remainder_windows(arx.encoder()));
  return fold;
}

LeaveOneOutErrors ComputeMethodErrors(const Schema& schema, MethodForecasts& forecasts,
                                      std::optional<Index> horizon) {
  const auto compute_errors = [&](std::optional<Index> ahead) {
    MethodErrors errors;
    for (const char* method : kLeaveOneOutMethods) {
      for (Index c = 0; c < std::ssize(schema.observations); ++c)
        errors[method][schema.observations[c].name] = ComputeRmse(forecasts[method], c, ahead);
    }
    return errors;
  };
  return {compute_errors({}), horizon.transform(compute_errors)};
}

IntervalCheck CheckFoldIntervals(const std::vector<FoldForecasts>& folds, Index channel) {
  IntervalCheck check(std::ssize(folds));
  for (Index fold_index = 0; fold_index < std::ssize(folds); ++fold_index) {
    for (const WindowForecast& forecast : folds[fold_index].noisy) {
      for (Index i = 0; i < forecast.window.step_count; ++i)
        check.Add(fold_index, forecast, channel, i);
    }
  }
  return check;
}

}  // namespace

LeaveOneOutResult RunLeaveOneOut(const FittedModel& model, const Dataset& dataset,
                                 const ValidateOptions& options, const Context& context) {
  const Schema& schema = dataset.schema;
  const std::string& source = dataset.episodes.front().source;
  const Index count = std::ssize(dataset.individuals);
  if (count < 2) {
    ThrowInputError(
        "{}: --leave-one-out needs two individuals or more, and these data hold one. Give more "
        "files, or name the column of individuals with --individual.",
        source);
  }
  RequireWithin("--adapt-on", options.adapt_s.value_or(1e15), 2 * schema.step_s, 1e15);
  const ForecastTiming timing(schema, options);
  const FitOptions& settings = model.result.settings;
  Context quiet_context;
  quiet_context.seed = context.seed;
  std::vector<FoldForecasts> folds(count);
  Progress progress(context, "Leaving each individual out", count);
  ParallelFor(count, [&](Index fold_index) {
    folds[fold_index] =
        RunFold(SplitFold(dataset, fold_index, options.adapt_s), settings, timing, quiet_context);
    progress.Advance();
  });

  const auto horizon = options.horizon_s ? std::optional(timing.horizon) : std::nullopt;
  MethodForecasts pooled_forecasts;
  LeaveOneOutResult result;
  bool all_fit_alone = true;
  for (Index fold_index = 0; fold_index < count; ++fold_index) {
    FoldForecasts& fold = folds[fold_index];
    const std::string& name = dataset.individuals[fold_index].name;
    if (!fold.warning.empty())
      Warn(context, std::format("Leaving out {}: {}.", name, fold.warning));
    if (fold.forecasts.empty()) continue;
    all_fit_alone &= fold.forecasts.contains("alone");
    result.individuals.push_back({ComputeMethodErrors(schema, fold.forecasts, horizon), name});
    for (const auto& [method, forecasts] : fold.forecasts)
      pooled_forecasts[method].append_range(forecasts);
    if (result.individuals.size() > 1) continue;
    result.plot = fold.plot;
    result.plot_multiplier = CheckFoldIntervals(folds, 0).GetMultiplier(fold_index);
  }
  if (result.individuals.empty()) {
    ThrowInputError(
        "{}: no individual has data left after its first part. Lower --adapt-on or --warmup.",
        source);
  }
  // An RMSE over a subset of the individuals is not comparable with the other methods.
  if (!all_fit_alone) pooled_forecasts.erase("alone");
  static_cast<LeaveOneOutErrors&>(result) = ComputeMethodErrors(schema, pooled_forecasts, horizon);
  for (Index c = 0; c < std::ssize(schema.observations); ++c)
    result.intervals[schema.observations[c].name] = CheckFoldIntervals(folds, c).Summarize();
  result.adapt_s = {options.adapt_s};
  return result;
}

}  // namespace kybern
