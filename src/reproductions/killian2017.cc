#include "reproductions/killian2017.h"

#include "core/error.h"
#include "core/parallel.h"
#include "core/progress.h"
#include "core/text.h"
#include "data/assembly/load.h"
#include "kybern/output.h"
#include "kybern/output_kind.h"

namespace kybern {
namespace {

constexpr int kDefaultKillianRunCount = 5;
constexpr int kPublishedEpisodes = 10;

constexpr struct {
  const char* domain;
  const char* method;
  PublishedReturns returns;
} kPublishedReturns[] = {
    {"nav2d", "embedded", {-150, 700, 1000}},    {"nav2d", "linear", {-150, 690, 750}},
    {"nav2d", "average", {-150, -40, 60}},       {"nav2d", "scratch", {-150, -70, -100}},
    {"nav2d", "model_free", {-150, -130, -100}}, {"acrobot", "embedded", {-135, -18, -15}},
    {"acrobot", "linear", {-135, -21, -23}},     {"acrobot", "average", {-135, -57, -36}},
    {"acrobot", "scratch", {-135, -35, -31}},    {"acrobot", "model_free", {-135, -137, -122}},
    {"hiv", "embedded", {1.1e6, 7.1e6, 6.9e6}},  {"hiv", "linear", {1.1e6, 5.2e6, 5.7e6}},
    {"hiv", "average", {1.1e6, 4.4e6, 4.3e6}},   {"hiv", "scratch", {1.1e6, 1.0e6, 1.1e6}},
    {"hiv", "model_free", {1.1e6, 1.1e6, 1.1e6}}};

bool IsSelected(const std::vector<std::string>& selected, const std::string& name) {
  return selected.empty() || std::ranges::count(selected, name) > 0;
}

void RequireOneOf(const char* flag, const std::vector<std::string>& selected,
                  const std::vector<std::string>& known) {
  for (const std::string& name : selected) {
    if (!IsSelected(known, name))
      ThrowInputError("{} {}: choose among {}.", flag, name, Join(known, ", "));
  }
}

void CheckKillianOptions(const ReproduceOptions& options) {
  std::vector<std::string> domains;
  std::vector<std::string> methods;
  for (const KillianDesign& design : kKillianDesigns) domains.emplace_back(design.name);
  for (const TransferMethod& method : GetTransferMethods()) methods.push_back(method.name);
  if (!options.domain.empty()) RequireOneOf("--domain", {options.domain}, domains);
  RequireOneOf("--methods", options.methods, methods);
  RequireOneOf("--parts", options.parts, {"transfer", "uncertainty", "scaling", "gp"});
  RequireWithin("--runs", options.runs.value_or(1), 1, 1000);
  RequireWithin("--episodes", options.episodes.value_or(2), 2, 1000);
}

// Returns the domain whose hidden parameters appear in the --instances table.
std::string InferTableDomain(const ReproduceOptions& options) {
  if (options.instances.empty() || !options.domain.empty()) return options.domain;
  const Recording table = ReadTable(options.instances);
  for (const KillianDesign& design : kKillianDesigns) {
    const auto simulator = MakeSimulator({design.name});
    for (const Parameter& parameter : simulator->parameters) {
      if (std::ranges::count(table.channels, parameter.name, &Channel::name) > 0)
        return design.name;
    }
  }
  ThrowInputError(
      "{}, header: no column is a hidden parameter of nav2d, acrobot or hiv. Give a table of "
      "one domain's instances.",
      options.instances);
}

class KillianStudy {
 public:
  KillianStudy(const ReproduceOptions& options, const Context& context)
      : options_(options), context_(context) {
    result_.seed = context.seed;
    result_.run_count = options.runs.value_or(kDefaultKillianRunCount);
    result_.episode_count = options.episodes.value_or(kPublishedEpisodes);
  }

  void Run(KillianDomain& domain) {
    const std::string& name = domain.name();
    const auto includes_part = [&](const std::string& part) {
      return IsSelected(options_.parts, part) && (part == "transfer" || name == "nav2d");
    };
    MakeFolder(domain.directory());
    KillianDomainResult& domain_result = result_.domains[name];
    domain_result.directory = domain.directory();
    for (const Instance& instance : domain.training())
      domain_result.training_ids.push_back(instance.id);
    for (const Instance& instance : domain.new_instances())
      domain_result.new_ids.push_back(instance.id);
    std::vector<TransferMethod> methods = GetTransferMethods();
    std::erase_if(methods, [&](const TransferMethod& method) {
      return !includes_part(method.part) || !IsSelected(options_.methods, method.name);
    });
    if (!methods.empty()) RunTransfer(domain, methods, domain_result);
    if (includes_part("transfer") && domain.simulator().heuristic != nullptr) {
      domain_result.heuristic = {ScoreHeuristic(domain, kKillianEpsilon),
                                 ScoreHeuristic(domain, 0)};
    }
    if (includes_part("uncertainty")) {
      result_.uncertainty =
          domain.LoadOrCompute("uncertainty", {}, [&] { return MapUncertainty(domain, context_); });
    }
    if (includes_part("scaling")) {
      result_.scaling =
          domain.LoadOrCompute("scaling", {}, [&] { return CompareScaling(domain, context_); });
    }
  }

  const KillianResult& result() const { return result_; }

 private:
  // Runs the methods in parallel, since pretraining a BNN is single-threaded.
  void RunTransfer(KillianDomain& domain, const std::vector<TransferMethod>& methods,
                   KillianDomainResult& domain_result) const {
    const auto pretrains = [](const TransferMethod& method) {
      return method.pretraining.has_value();
    };
    if (std::ranges::any_of(methods, pretrains)) domain.LoadLogs();
    std::vector runs(methods.size(), std::vector<TransferRunResult>(result_.run_count));
    Progress progress(context_, "Transfer on " + domain.name(),
                      std::ssize(methods) * result_.run_count);
    const Context parts = progress.MakeSubtaskContext();
    ParallelFor(std::ssize(methods), [&](Index m) {
      const TransferMethod& method = methods[m];
      std::optional<FittedModel> pretrained;
      if (method.pretraining)
        pretrained = domain.LoadOrPretrain(method.name, *method.pretraining, parts);
      ParallelFor(result_.run_count, [&](Index run_index) {
        runs[m][run_index] =
            LoadOrRunMethod(domain, run_index, method, pretrained ? &*pretrained : nullptr);
        progress.Advance();
      });
      if (pretrained && method.name == "embedded")
        domain_result.latents = domain.LoadOrCompute(
            "latents", {}, [&] { return CompareLatents(domain, *pretrained, parts); });
    });
    for (std::size_t m = 0; m < methods.size(); ++m)
      domain_result.methods[methods[m].name] =
          SummarizeMethod(domain.name(), methods[m].name, runs[m]);
  }

  TransferRunResult LoadOrRunMethod(const KillianDomain& domain, Index run_index,
                                    const TransferMethod& method,
                                    const FittedModel* pretrained) const {
    const TransferRun run{domain, run_index, result_.episode_count, context_.seed};
    return domain.LoadOrCompute(
        std::format("run-{}-{}", run_index, method.name),
        {result_.episode_count, run.instance().id, run.instance().parameters},
        [&] { return run.RunMethod(method, pretrained); });
  }

  TransferMethodResult SummarizeMethod(const std::string& domain, const std::string& method,
                                       const std::vector<TransferRunResult>& runs) const {
    TransferMethodResult summary;
    for (Index episode = 0; episode < result_.episode_count; ++episode) {
      const auto estimate_mean = [&](auto field) {
        std::vector<double> returns;
        returns.reserve(runs.size());
        for (const TransferRunResult& run : runs) returns.push_back((run.*field).at(episode));
        return EstimateMean(returns);
      };
      summary.returns.push_back(estimate_mean(&TransferRunResult::returns));
      summary.greedy_returns.push_back(estimate_mean(&TransferRunResult::greedy_returns));
    }
    summary.runs = runs;
    for (const auto& paper : kPublishedReturns) {
      if (paper.domain == domain && paper.method == method) summary.paper = paper.returns;
    }
    return summary;
  }

  Estimate ScoreHeuristic(const KillianDomain& domain, double epsilon) const {
    AgentSpec agent = MakeHeuristicAgent(domain.simulator());
    agent.epsilon = epsilon;
    std::vector<double> returns(result_.run_count);
    for (Index run_index = 0; run_index < result_.run_count; ++run_index) {
      const TransferRun run{domain, run_index, result_.episode_count, context_.seed};
      returns[run_index] = ComputeReturn(run.RunEpisode(run.MakeEpisodeSpec(1, agent)));
    }
    return EstimateMean(returns);
  }

  const ReproduceOptions& options_;
  const Context& context_;
  KillianResult result_;
};

void CheckTransferOutputs(const KillianDomain& domain) {
  if (!std::filesystem::exists(domain.directory())) return;
  for (const TransferMethod& method : GetTransferMethods()) {
    for (const Instance& instance : domain.new_instances()) {
      const std::string stem = GetTransferOutputStem(domain, instance, method);
      CheckOutput(stem + ".csv", OutputKind::kSimulationLog);
      CheckOutput(stem + ".kyb", OutputKind::kPolicy);
    }
  }
}

}  // namespace

void to_json(Json& json, const KillianResult& result) {
  json = {{"seed", result.seed},
          {"runs", result.run_count},
          {"episodes", result.episode_count},
          {"epsilon", kKillianEpsilon},
          {"domains", Json::object()},
          {"returns", Json::object()},
          {"returns_greedy", Json::object()}};
  for (const auto& [name, domain] : result.domains) {
    json["domains"][name] = {
        {"folder", domain.directory}, {"training", domain.training_ids}, {"new", domain.new_ids}};
    for (const auto& [method, summary] : domain.methods) {
      for (const Estimate& estimate : summary.returns)
        json["returns"][name][method].push_back(estimate.mean);
      for (const Estimate& estimate : summary.greedy_returns)
        json["returns_greedy"][name][method].push_back(estimate.mean);
      json["intervals"][name][method] = summary.returns;
      json["intervals_greedy"][name][method] = summary.greedy_returns;
      json["each_run"][name][method] = summary.runs;
      if (summary.paper) json["paper"][name][method] = *summary.paper;
    }
    if (domain.latents) json["latents"][name] = *domain.latents;
    if (domain.heuristic) json["rule"][name] = *domain.heuristic;
  }
  if (result.uncertainty) json["uncertainty"] = *result.uncertainty;
  if (result.scaling) json["scaling"] = *result.scaling;
}

KillianResult ReproduceKillian(const ReproduceOptions& options, const Context& context) {
  CheckKillianOptions(options);
  const std::string table_domain = InferTableDomain(options);
  // Constructs every domain first, so that invalid options are reported before any slow step.
  std::vector<KillianDomain> domains;
  for (const KillianDesign& design : kKillianDesigns) {
    if (!options.domain.empty() && options.domain != design.name) continue;
    const bool uses_table = table_domain.empty() || table_domain == design.name;
    domains.emplace_back(design, uses_table ? options.instances : "",
                         uses_table ? options.only : "", options.folder, context);
    CheckTransferOutputs(domains.back());
  }
  KillianStudy study(options, context);
  for (KillianDomain& domain : domains) study.Run(domain);
  const KillianResult& result = study.result();
  if (!result.HasReturns() && !result.uncertainty && !result.scaling) {
    ThrowInputError(
        "--domain, --methods and --parts leave nothing to run. Every part but transfer is on "
        "nav2d, and the gp_ methods belong to the part gp.");
  }
  return result;
}

}  // namespace kybern
