#include "data/inspect.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>

#include "core/error.h"
#include "data/inspect_file.h"

namespace kybern {
namespace {

struct ValueCounts {
  Json Normalize(double amount) const { return count > 0 ? Json(amount / count) : Json(); }

  double count = 0;
  double nonzero = 0;
  double sum = 0;
  double missing_count = 0;
};

ValueCounts CountValues(const Dataset& dataset, Matrix Episode::* matrix, Index row) {
  ValueCounts counts;
  for (const Episode& episode : dataset.episodes) {
    for (const float value : (episode.*matrix).Row(row)) {
      ++(std::isnan(value) ? counts.missing_count : counts.count);
      if (std::isnan(value)) continue;
      counts.nonzero += value != 0;
      counts.sum += value;
    }
  }
  return counts;
}

Json DescribeQuantities(const Dataset& dataset, const std::vector<Quantity>& quantities,
                        Matrix Episode::* matrix) {
  Json list = Json::array();
  for (const auto& [i, quantity] : std::views::enumerate(quantities)) {
    list.push_back({{"name", quantity.name}, {"unit", quantity.unit}, {"offset", quantity.offset}});
    if (!matrix) continue;
    const ValueCounts counts = CountValues(dataset, matrix, i);
    list.back()["missing_fraction"] = counts.missing_count / (counts.missing_count + counts.count);
  }
  return list;
}

Json DescribeActions(const Dataset& dataset, std::vector<std::string>& problems) {
  Json list = Json::array();
  for (const auto& [i, action] : std::views::enumerate(dataset.schema.actions)) {
    const ValueCounts counts = CountValues(dataset, &Episode::actions, i);
    const char* kind = action.discrete() ? "discrete" : "continuous";
    list.push_back({{"name", action.name},
                    {"unit", action.unit},
                    {"kind", action.pulse() ? "pulse" : kind},
                    {"levels", action.levels},
                    {"level_names", action.level_names},
                    {"low", action.low},
                    {"high", action.high},
                    {"mean", counts.Normalize(counts.sum)},
                    {"rate_hz", counts.Normalize(counts.nonzero / dataset.schema.step_s)},
                    {"unknown_steps", static_cast<Index>(counts.missing_count)}});
    if (action.low == action.high) {
      problems.push_back(
          std::format("The action '{}' is constant at {}, so the data cannot show what it does.",
                      action.name, action.low));
    }
  }
  return list;
}

Json DescribeLabels(const Dataset& dataset, std::vector<std::string>& problems) {
  Json list = Json::array();
  for (const auto& [i, name] : std::views::enumerate(dataset.schema.labels)) {
    const ValueCounts counts = CountValues(dataset, &Episode::labels, i);
    list.push_back({{"name", name},
                    {"fraction", counts.Normalize(counts.sum)},
                    {"unknown_steps", static_cast<Index>(counts.missing_count)}});
    if (counts.sum == 0 || counts.sum == counts.count) {
      problems.push_back(
          std::format("The label '{}' never changes, so it cannot be learned.", name));
    }
  }
  return list;
}

Json DescribeDataset(const Dataset& dataset, std::vector<std::string>& problems) {
  const Schema& schema = dataset.schema;
  Json individuals = Json::array();
  for (const auto& [name, values] : dataset.individuals) {
    std::vector<double> covariates;
    for (const auto [value, quantity] : std::views::zip(values, schema.covariates))
      covariates.push_back(quantity.offset + value);
    individuals.push_back(
        {{"name", name}, {"episodes", 0}, {"steps", 0}, {"covariates", covariates}});
  }
  Index step_count = 0;
  for (const Episode& episode : dataset.episodes) {
    Json& individual = individuals[episode.individual];
    individual["episodes"] = individual["episodes"].get<Index>() + 1;
    individual["steps"] = individual["steps"].get<Index>() + episode.step_count();
    step_count += episode.step_count();
  }
  const auto count_endings = [&](Ending ending) {
    return std::ranges::count(dataset.episodes, ending, &Episode::ending);
  };
  const auto column = [](const std::string& name) { return name.empty() ? Json() : Json(name); };
  const Description& description = dataset.load_config.description;
  return {{"observations", DescribeQuantities(dataset, schema.observations, &Episode::samples)},
          {"actions", DescribeActions(dataset, problems)},
          {"inputs", DescribeQuantities(dataset, schema.inputs, &Episode::inputs)},
          {"covariates", DescribeQuantities(dataset, schema.covariates, nullptr)},
          {"labels", DescribeLabels(dataset, problems)},
          {"time_column", column(description.time)},
          {"individual_column", column(description.individual)},
          {"episode_column", column(description.episode)},
          {"has_reward", schema.has_reward},
          {"rate_hz", schema.rate_hz},
          {"step_s", schema.step_s},
          {"individuals", individuals},
          {"episodes", dataset.episodes.size()},
          {"endings",
           {{"time_out", count_endings(Ending::kTimeOut)},
            {"terminated", count_endings(Ending::kTerminated)},
            {"gap", count_endings(Ending::kGap)}}},
          {"steps", step_count},
          {"duration_s", static_cast<double>(step_count) * schema.step_s}};
}

bool NamesAnyColumn(const Description& description) {
  return std::ranges::any_of(
             kDescriptionLists,
             [&](const auto& entry) { return !(description.*entry.second).empty(); }) ||
         !description.time.empty() || !description.individual.empty() ||
         !description.episode.empty();
}

}  // namespace

Json InspectFiles(const std::vector<std::string>& paths, const Description& description,
                  const Context& context) {
  const ColumnRoles roles(description, nullptr, paths);
  std::vector<std::string> problems;
  Json files = Json::array();
  std::vector<std::string> data_paths;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    files.push_back(InspectFile(paths[i], i, roles, problems));
    if (!files.back()["channels"].empty()) data_paths.push_back(paths[i]);
  }

  Context collecting_context = context;
  collecting_context.on_warning = [&](std::string_view message) { problems.emplace_back(message); };
  Json understood;
  try {
    if (data_paths.empty() && !NamesAnyColumn(description))
      throw IncompleteDescription("The files hold events but no signal. Give a recording too.");
    understood = DescribeDataset(
        LoadDataset(data_paths.empty() ? paths : data_paths, description, collecting_context),
        problems);
  } catch (const IncompleteDescription& error) {
    problems.emplace_back(error.what());
  } catch (const InputError& error) {
    if (NamesAnyColumn(description)) throw;
    problems.emplace_back(error.what());
  }
  std::set<std::string> reported;
  std::erase_if(problems,
                [&](const std::string& problem) { return !reported.insert(problem).second; });
  const Json result = {{"files", files}, {"understood", understood}, {"problems", problems}};
  // Names from the files may be invalid UTF-8, which JSON cannot represent.
  return Json::parse(result.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace kybern
