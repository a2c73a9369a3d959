#include "reproductions/bush2009.h"

#include <filesystem>
#include <ranges>

#include "core/error.h"
#include "core/kyb_file.h"
#include "core/parallel.h"
#include "core/progress.h"
#include "data/assembly/load.h"
#include "evaluation/logs.h"
#include "kybern/output_kind.h"

namespace kybern {
namespace {

struct PaperRate {
  const char* name;
  const char* script;
};

constexpr PaperRate kPaperRates[] = {
    {"none", "none"}, {"0.2", "fixed:0.2"}, {"0.5", "fixed:0.5"}, {"1.0", "fixed:1"}};
// Five slices at four rates then make 4,636 s, within the paper's 4,639 s.
constexpr double kPaperEpisodeS = 231.8;
constexpr double kPaperSimulationS = 40'000;
constexpr const char* kPaperReward = "-stim - 20*seizure";

BushPaperResults GetPaperResults() {
  BushPaperResults paper;
  paper.table1["data"] = {{0.19, 0.03}, {64.4, 39.4}, {271.6, 121.3}};
  paper.table1["model"] = {{0.19, 0.02}, {61.0, 4.6}, {251.7, 14.5}};
  paper.table2["data"].assign({{"none", {0.19, 0.03}},
                               {"0.2", {0.16, 0.23}},
                               {"0.5", {0.12, 0.16}},
                               {"1.0", {0.08, 0.09}}});
  paper.table2["model"].assign({{"none", {0.19, 0.02}},
                                {"0.2", {0.15, 0.02}},
                                {"0.5", {0.14, 0.02}},
                                {"1.0", {0.12, 0.02}},
                                {"sarsa", {0.02, 0.01}}});
  return paper;
}

BushScores FlattenScores(const ScoreEstimate& scores) { return {scores.mean, scores.interval}; }

class BushStudy {
 public:
  BushStudy(const ReproduceOptions& options, const Context& context)
      : directory_(options.folder),
        context_(context),
        slices_{"slice", options.instances.empty() ? "25" : options.instances, "0-4"},
        new_slices_{"slice", slices_.instances, options.only.empty() ? "5-24" : options.only} {
    // Validates --only before the slow steps.
    SelectInstances(*simulator_, new_slices_.instances, new_slices_.only, Random(0));
    for (const char* file : {"interictal_model.kyb", "logged_model.kyb"})
      CheckOutput(directory_ / file, OutputKind::kModel);
    for (const char* file : {"sarsa.kyb", "sarsa_logged.kyb", "default.kyb"})
      CheckOutput(directory_ / file, OutputKind::kPolicy);
  }

  BushResult Run() {
    RecordLogs();
    BushResult result;
    result.recorded_s = kPaperEpisodeS * logs_.episodes.size();
    result.embedding = AnalyzeEmbedding(unstimulated_, {}, context_);
    const std::vector<Pipeline> pipelines = RunPipelines();
    const Pipeline& interictal = pipelines[0];
    const Pipeline& logged = pipelines[1];
    result.models["interictal"] = interictal.model;
    result.models["logged"] = logged.model;

    std::vector<AgentSpec> agents;
    for (const auto& [i, rate] : std::views::enumerate(kPaperRates)) {
      agents.push_back(MakeScriptAgent(*simulator_, rate.script));
      result.policies[rate.name] = {FlattenScores(interictal.predicted.baselines[i]),
                                    FlattenScores(logged.predicted.baselines[i]),
                                    {}};
    }
    for (const Pipeline& pipeline : pipelines) {
      const AgentSpec& agent = agents.emplace_back(pipeline.agent);
      WriteOutput(directory_ / (agent.name + ".kyb"), OutputKind::kPolicy,
                  EncodeKyb("policy", *agent.policy));
      result.policies[agent.name].in_model = FlattenScores(pipeline.predicted);
    }
    const std::vector<ScoreSummary> scores = ScoreOnSimulator(agents, new_slices_, {}, context_);
    for (auto&& [policy, summary] : std::views::zip(result.policies, scores))
      policy.second.closed_loop = FlattenScores(summary);
    result.new_slice_count = std::ssize(scores.front().individuals);
    result.logged_rates = SummarizeLabelByRate(logs_);
    result.paper = GetPaperResults();
    result.output_directory = directory_;
    return result;
  }

 private:
  // A learned policy and its predicted scores. `model` is empty for the default pipeline.
  struct Pipeline {
    AgentSpec agent;
    EvaluationResult predicted;
    BushModelResult model;
  };

  // Runs the pipelines in parallel, since SARSA is single-threaded.
  std::vector<Pipeline> RunPipelines() const {
    std::vector<Pipeline> pipelines(3);
    Progress progress(context_, "Fitting three models, and learning in each",
                      std::ssize(pipelines));
    ParallelFor(std::ssize(pipelines), [&](Index i) {
      const Context context = progress.MakeSubtaskContext();
      pipelines[i] = i == 0   ? RunPaperMethod("interictal", "sarsa", context)
                     : i == 1 ? RunPaperMethod("logged", "sarsa_logged", context)
                              : RunDefaultPipeline(context);
      progress.Advance();
    });
    return pipelines;
  }

  void RecordLogs() {
    std::vector<Recording> recordings;
    for (const PaperRate& rate : kPaperRates) {
      recordings.push_back(SimulateLogs({slices_, rate.script, 1, kPaperEpisodeS},
                                        MakeScriptAgent(*simulator_, rate.script), context_)
                               .table);
      recordings.back().path = std::format("slices under {}", rate.script);
    }
    const Description description = MakeLogDescription(*simulator_);
    logs_ = AssembleDataset(std::move(recordings), description, context_);
    unstimulated_ = logs_;
    std::erase_if(unstimulated_.episodes, HasPulse);
  }

  static std::shared_ptr<const LearnedPolicy> Learn(const FittedModel& model, const char* learner,
                                                    const Context& context) {
    LearnOptions learn_options;
    learn_options.learner = learner;
    learn_options.reward = kPaperReward;
    return std::make_shared<LearnedPolicy>(LearnPolicy(model, learn_options, context));
  }

  // Steps 3 to 6 of the paper's section 3. The baselines of `predicted` are kPaperRates.
  Pipeline RunPaperMethod(const std::string& stimulus, const std::string& name,
                          const Context& context) const {
    FitOptions fit_options;
    fit_options.model = "neighbors";
    fit_options.stimulus = stimulus;
    // The model of logged pulses has four times the points, and searches among them at every pulse.
    // It is not the paper's, so it gets the cheaper choice of window and shorter simulations.
    const bool as_published = stimulus == "interictal";
    fit_options.spectral.by_simulation = as_published;
    const FittedModel model = FitModel(logs_, fit_options, context);
    WriteOutput(directory_ / (stimulus + "_model.kyb"), OutputKind::kModel,
                EncodeKyb("model", model));
    const auto policy = Learn(model, "sarsa", context);

    std::vector<Baseline> baselines;
    for (const PaperRate& rate : kPaperRates)
      baselines.push_back(ParseScript(rate.script, model.schema()));
    EvaluateOptions evaluate_options;
    evaluate_options.duration_s = as_published ? kPaperSimulationS : kPaperSimulationS / 10;
    Pipeline pipeline{
        {name, policy}, ScoreInModel(*policy, model, baselines, evaluate_options, context), {}};

    const Json& spectral = *model.result.embedding->spectral;
    const auto labels = ValidateLabels(model, unstimulated_,
                                       model.encoder.EncodeEpisodes(unstimulated_), {}, context);
    pipeline.model = {AnalyzeNeighborPolicy(*policy, model, context),
                      {model.result.assumption},
                      spectral.at("window_s"),
                      spectral.at("dimension"),
                      model.result.details.at("neighbors"),
                      policy->result.details.at("sarsa"),
                      labels.front().second};
    return pipeline;
  }

  Pipeline RunDefaultPipeline(const Context& context) const {
    const FittedModel model = FitModel(logs_, {}, context);
    const auto policy = Learn(model, "", context);
    return {{"default", policy}, ScoreInModel(*policy, model, {}, {}, context), {}};
  }

  std::filesystem::path directory_;
  const Context& context_;
  std::unique_ptr<Simulator> simulator_ = MakeSimulator({"slice"});
  SimulatorChoice slices_;
  SimulatorChoice new_slices_;
  Dataset logs_;
  Dataset unstimulated_;
};

}  // namespace

BushResult ReproduceBush(const ReproduceOptions& options, const Context& context) {
  if (!options.domain.empty() || options.runs.value_or(1) != 1 || options.episodes ||
      !options.methods.empty() || !options.parts.empty()) {
    ThrowInputError(
        "bush2009 is one run, and takes only --instances and --only. Repeat it with --seed.");
  }
  return BushStudy(options, context).Run();
}

}  // namespace kybern
