#include "simulators/simulator.h"

#include <set>

#include "core/error.h"
#include "core/registry.h"
#include "core/text.h"
#include "data/assembly/load.h"

namespace kybern {
namespace {

constexpr double kMaxInstanceCount = 100'000;

bool IsIntegerInRange(double value, double low, double high) {
  return value == std::floor(value) && value >= low && value <= high;
}

std::vector<Instance> ReadInstances(const Simulator& simulator, const std::string& path) {
  const Recording table = ReadTable(path);
  const auto column = [&](const std::string& name) -> const std::vector<double>* {
    const auto found = std::ranges::find(table.channels, name, &Channel::name);
    if (found == table.channels.end()) return nullptr;
    if (!found->categories.empty())
      ThrowInputError("{}, column {}: holds text. Give numbers.", path, name);
    return &found->precise;
  };
  std::vector<Instance> instances(table.channels.front().values.size());
  const auto* ids = column("instance");
  for (Index row = 0; row < std::ssize(instances); ++row) {
    if (ids != nullptr && !IsIntegerInRange((*ids)[row], -1e9, 1e9)) {
      ThrowInputError("{}, data row {}: the instance id must be a whole number.", path, row + 1);
    }
    instances[row].id = ids != nullptr ? static_cast<Index>((*ids)[row]) : row;
  }
  bool has_any_column = false;
  for (const Parameter& parameter : simulator.parameters) {
    const auto* values = column(parameter.name);
    has_any_column = has_any_column || values != nullptr;
    if (values == nullptr && (std::isnan(parameter.default_value) ||
                              (!has_any_column && &parameter == &simulator.parameters.back()))) {
      ThrowInputError("{}, header: no column {}. Give a table of {} instances.", path,
                      parameter.name, simulator.name);
    }
    for (Index row = 0; row < std::ssize(instances); ++row) {
      const double value = values != nullptr ? (*values)[row] : parameter.default_value;
      if (!(value >= parameter.low && value <= parameter.high)) {
        ThrowInputError("{}, data row {}: {} is {}. Give a number from {} to {}.", path, row + 1,
                        parameter.name, value, parameter.low, parameter.high);
      }
      instances[row].parameters.push_back(value);
    }
  }
  return instances;
}

std::vector<Instance> FilterInstances(const std::vector<Instance>& instances,
                                      const std::string& only) {
  std::set<Index> requested_ids;
  for (const std::string& part : Split(only, ',')) {
    // The search starts past a leading minus sign.
    const auto dash = part.find('-', 1);
    const auto first = ParseNumber(part.substr(0, dash));
    const auto last = dash == std::string::npos ? first : ParseNumber(part.substr(dash + 1));
    if (!first || !last || !IsIntegerInRange(*first, -1e9, 1e9) ||
        !IsIntegerInRange(*last, *first, *first + kMaxInstanceCount)) {
      ThrowInputError("--only {}: write ids and ranges, such as 0-4,7.", only);
    }
    for (auto id = static_cast<Index>(*first); id <= *last; ++id) requested_ids.insert(id);
  }
  std::vector<Instance> selected;
  for (const Instance& instance : instances) {
    if (requested_ids.erase(instance.id) > 0) selected.push_back(instance);
  }
  if (!requested_ids.empty()) {
    ThrowInputError(
        "--only {}: there is no instance {} among the {}. Change --only or --instances.", only,
        *requested_ids.begin(), instances.size());
  }
  return selected;
}

}  // namespace

Trajectory Trajectory::Allocate(const Schema& schema, Index max_step_count) {
  return {Matrix(std::ssize(schema.observations), schema.GetFirstSample(max_step_count)),
          Matrix(std::ssize(schema.labels), schema.GetFirstSample(max_step_count)),
          Matrix(std::ssize(schema.actions), max_step_count, kMissing),
          Floats(max_step_count, kMissing)};
}

void Trajectory::AppendStep(const StepResult& result, Index batch_index) {
  const Index sample_count = result.observations.rows() / samples.rows();
  for (const auto& [from, to] :
       {std::pair(&result.observations, &samples), {&result.labels, &labels}}) {
    for (Index row = 0; row < to->rows(); ++row) {
      for (Index i = 0; i < sample_count; ++i)
        (*to)[row][steps * sample_count + i] = (*from)[row * sample_count + i][batch_index];
    }
  }
  if (steps++ == 0) return;
  rewards[steps - 2] = result.rewards[batch_index];
  terminated = result.terminals[batch_index] > 0;
}

std::unique_ptr<Simulator> MakeSimulator(const SimulatorChoice& choice) {
  const auto entries = ListSimulators();
  const auto entry = FindEntry(entries, choice.name);
  if (!entry)
    ThrowInputError("There is no simulator `{}`. Choose {}.", choice.name,
                    FormatEntryNames(entries));
  if (choice.slides_variant && !entry->has_slides_variant) {
    ThrowInputError(
        "--slides: only {} have that form.",
        FormatEntryNames(entries | std::views::filter(&SimulatorEntry::has_slides_variant),
                         " and "));
  }
  return entry->make(choice);
}

std::vector<Instance> SelectInstances(const Simulator& simulator, const std::string& source,
                                      const std::string& only, const Random& random) {
  std::vector<Instance> instances;
  if (const auto count = ParseNumber(source)) {
    if (!IsIntegerInRange(*count, 1, kMaxInstanceCount)) {
      ThrowInputError("--instances {}: give a count from 1 to {}, or a file.", source,
                      kMaxInstanceCount);
    }
    for (Index id = 0; id < *count; ++id) {
      Random instance_random = random.Fork("instances").Fork(id);
      instances.push_back({id, simulator.DrawParameters(id, instance_random)});
    }
  } else {
    instances = ReadInstances(simulator, source);
  }
  return only.empty() ? instances : FilterInstances(instances, only);
}

}  // namespace kybern
