// The pipeline: files -> Data -> Model -> Policy -> Controller. The objects are immutable and
// cheap to copy. Bad input throws InputError.
#pragma once

#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

#include "kybern/context.h"
#include "kybern/controller.h"
#include "kybern/description.h"
#include "kybern/error.h"
#include "kybern/options.h"
#include "kybern/output.h"

namespace kybern {

struct Dataset;
struct FittedModel;
struct LearnedPolicy;
struct CommandResult;

const char* Version();

// The result of a command. docs/commands.md lists the JSON keys.
class Report {
 public:
  explicit Report(std::shared_ptr<const CommandResult> result) : result_(std::move(result)) {}

  std::string json() const;
  std::string text() const;
  // One self-contained page.
  std::string html() const;

 private:
  std::shared_ptr<const CommandResult> result_;
};

class Model {
 public:
  explicit Model(std::shared_ptr<const FittedModel> fitted) : fitted_(std::move(fitted)) {}
  static Model Load(const std::string& path);

  // Replaces `path` atomically.
  void Save(const std::string& path) const;
  // The report of the call that created it.
  Report report() const;
  const FittedModel& fitted() const { return *fitted_; }

 private:
  std::shared_ptr<const FittedModel> fitted_;
};

class Policy {
 public:
  explicit Policy(std::shared_ptr<const LearnedPolicy> learned) : learned_(std::move(learned)) {}
  static Policy Load(const std::string& path);

  void Save(const std::string& path) const;
  // The report of the call that created it, with the scores that its model predicted.
  Report report() const;
  // Returns a copy with other limits or fallback actions, in the syntax of LearnOptions.
  Policy WithLimits(const std::vector<std::string>& limits,
                    const std::vector<std::string>& rest) const;
  const std::shared_ptr<const LearnedPolicy>& learned() const { return learned_; }

 private:
  std::shared_ptr<const LearnedPolicy> learned_;
};

// Individuals and their episodes.
class Data {
 public:
  explicit Data(std::shared_ptr<const Dataset> dataset) : dataset_(std::move(dataset)) {}
  static Data Load(const std::vector<std::string>& paths, const Description& description,
                   const Context& context = {});
  // Loads data for `model`, whose stored description supplies what `description` omits.
  static Data Load(const Model& model, const std::vector<std::string>& paths,
                   const Description& description = {}, const Context& context = {});

  const Dataset& dataset() const { return *dataset_; }

 private:
  std::shared_ptr<const Dataset> dataset_;
};

Report Inspect(const std::vector<std::string>& paths, const Description& description = {},
               const Context& context = {});
// Writes logs to `csv_path`.
Report Simulate(const SimulateOptions& options, const std::string& csv_path,
                const Context& context = {});
Report Embed(const Data& data, const EmbedOptions& options = {}, const Context& context = {});
Model Fit(const Data& data, const FitOptions& options = {}, const Context& context = {});
// `data` must have been loaded for this model, or be its training data.
Report Validate(const Model& model, const Data& data, const ValidateOptions& options = {},
                const Context& context = {});
// Adapts `model` to the one individual in `data`, which must have been loaded for `model`.
Model Adapt(const Model& model, const Data& data, const AdaptOptions& options = {},
            const Context& context = {});
Policy Learn(const Model& model, const LearnOptions& options = {}, const Context& context = {});
// For an adapted model: warm-starts from the population policy `like`, with its settings.
Policy Learn(const Model& model, const Policy& like, const Context& context = {});
// Scores `policy` on a simulator, or predicts its score in a model.
Report Evaluate(const Policy& policy, const SimulatorChoice& simulator,
                const EvaluateOptions& options = {}, const Context& context = {});
// With EvaluateOptions::adapt, for a policy that does not contain its model as a planner does.
Report Evaluate(const Policy& policy, const SimulatorChoice& simulator, const Model& model,
                const EvaluateOptions& options, const Context& context = {});
Report Evaluate(const Policy& policy, const Model& model, const EvaluateOptions& options = {},
                const Context& context = {});
// Runs a Controller between a stream of CSV samples and a stream of actions. If `actions` is null,
// they go into the report instead.
Report Control(const Policy& policy, double hold_s, std::istream& samples, std::ostream* actions,
               const Context& context = {});
// Writes logs, a model, a policy and report.html to `output_directory`.
Report Demo(const std::string& output_directory, const Context& context = {});
// Runs a paper's experiments, and writes report.html to `options.folder`.
Report Reproduce(ReproduceOptions options, const Context& context = {});

}  // namespace kybern
