#include "reproductions/killian_domain.h"

#include "core/error.h"
#include "core/kyb_file.h"
#include "data/assembly/load.h"
#include "data/write_table.h"
#include "kybern/output.h"
#include "reproductions/learner_logs.h"

namespace kybern {
namespace {

// Increment this whenever the computed results change, to invalidate cached ones.
constexpr int kKillianRevision = 2;
constexpr Index kPretrainingEpisodes = 500;
constexpr const char* kDefaultInstanceCount = "1000";

std::string MakeCacheKey(const std::string& name, const Json& settings) {
  return std::format("{}-{:012x}", name, Random(0).Fork(SerializeJson(settings)).DrawBits() >> 16);
}

Json LoadOrComputeFile(const std::string& path, std::string_view kind,
                       const std::function<Json()>& compute) {
  if (!std::filesystem::exists(path)) WriteAtomically(path, EncodeKyb(kind, compute()));
  Json cached;
  DecodeKyb(ReadKybBytes(path), path, kind, [&](const Json& json) { cached = json; });
  for (const char* container_key : {"kind", "written_by"}) cached.erase(container_key);
  return cached;
}

}  // namespace

KillianDomain::KillianDomain(const KillianDesign& design, const std::string& table,
                             const std::string& only, const std::string& study_directory,
                             const Context& context)
    : context_(context), simulator_(MakeSimulator({design.name})) {
  const std::string source = table.empty() ? kDefaultInstanceCount : table;
  const Random random(context.seed);
  const std::vector<Instance> all = SelectInstances(*simulator_, source, "", random);
  if (std::ssize(all) <= design.training_instances) {
    ThrowInputError(
        "{}: {} trains on the first {} instances, which leaves none as new. Give more rows.",
        source, name(), design.training_instances);
  }
  const auto first_new = all.begin() + design.training_instances;
  training_.assign(all.begin(), first_new);
  new_instances_ =
      only.empty() ? std::vector(first_new,
                                 first_new + std::min(design.new_instances, all.end() - first_new))
                   : SelectInstances(*simulator_, source, only, random);
  Json settings = {KYBERN_VERSION, kKillianRevision, context.seed};
  for (const Instance& instance : training_) {
    if (std::ranges::count(new_instances_, instance.id, &Instance::id) > 0) {
      ThrowInputError(
          "--only {}: {} trains on instance {}, so it is not new. Choose among the others.", only,
          name(), instance.id);
    }
    settings.push_back({instance.id, instance.parameters});
  }
  directory_ = std::filesystem::path(study_directory) / MakeCacheKey(name(), settings);
}

const Dataset& KillianDomain::LoadLogs() {
  if (logs_) return *logs_;
  const std::string path = directory_ / "logs.csv";
  if (!std::filesystem::exists(path)) {
    WriteAtomically(
        path, FormatCsv(LogDdqnTraining(*simulator_, training_, kPretrainingEpisodes, context_)));
  }
  return logs_.emplace(LoadDataset({path}, MakeLogDescription(*simulator_), context_));
}

FittedModel KillianDomain::LoadOrPretrain(const std::string& name, const FitOptions& options,
                                          const Context& context) {
  return LoadOrComputeFile(directory_ / (name + ".kyb"), "model",
                           [&] { return Json(FitModel(LoadLogs(), options, context)); });
}

Json KillianDomain::LoadOrComputeJson(const std::string& name, const Json& settings,
                                      const std::function<Json()>& compute) const {
  return LoadOrComputeFile(directory_ / (MakeCacheKey(name, settings) + ".kyb"), "result", compute);
}

FitOptions MakeKillianFitOptions(const std::string& model, const std::string& latent) {
  FitOptions options;
  options.model = model;
  options.latent = latent;
  options.delays = 1;
  options.averages_s.emplace();
  options.members = 4;
  return options;
}

}  // namespace kybern
