#pragma once

#include <filesystem>
#include <optional>

#include "evaluation/logs.h"

namespace kybern {

// A domain's published design.
struct KillianDesign {
  const char* name;
  Index training_instances;
  Index new_instances;
};

inline constexpr KillianDesign kKillianDesigns[] = {
    {"nav2d", 2, 2}, {"acrobot", 8, 4}, {"hiv", 5, 1}};

// One domain of the study, with a directory that caches its completed results. The directory name
// is a hash of everything that they depend on, so a study with another seed or other instances
// reuses nothing.
class KillianDomain {
 public:
  // `table` and `only` are as in ReproduceOptions.
  KillianDomain(const KillianDesign& design, const std::string& table, const std::string& only,
                const std::string& study_directory, const Context& context);

  const std::string& name() const { return simulator_->name; }
  const Simulator& simulator() const { return *simulator_; }
  const std::vector<Instance>& training() const { return training_; }
  const std::vector<Instance>& new_instances() const { return new_instances_; }
  const std::filesystem::path& directory() const { return directory_; }

  // Returns the pretraining logs, loaded from logs.csv like a user's file. Not thread-safe.
  const Dataset& LoadLogs();
  // Returns the model of those logs, cached as `name`.kyb. Thread-safe after the first call of
  // LoadLogs.
  FittedModel LoadOrPretrain(const std::string& name, const FitOptions& options,
                             const Context& context);
  // Returns the result cached under `name` and `settings`. Calls `compute` if there is none.
  template <class Compute>
  auto LoadOrCompute(const std::string& name, const Json& settings, const Compute& compute) const {
    return LoadOrComputeJson(name, settings, [&] { return Json(compute()); })
        .template get<decltype(compute())>();
  }

 private:
  Json LoadOrComputeJson(const std::string& name, const Json& settings,
                         const std::function<Json()>& compute) const;

  const Context& context_;
  std::unique_ptr<Simulator> simulator_;
  std::vector<Instance> training_;
  std::vector<Instance> new_instances_;
  std::filesystem::path directory_;
  std::optional<Dataset> logs_;
};

// Options for the paper's methods, which observe the current state with no history.
FitOptions MakeKillianFitOptions(const std::string& model, const std::string& latent);

}  // namespace kybern
