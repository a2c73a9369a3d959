// The options of each stage of the pipeline. option_fields.h gives each member's flag and help
// text, and docs/commands.md the details. An unset or empty member selects the default.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace kybern {

// Selects instances of a built-in simulator.
struct SimulatorChoice {
  std::string name;
  std::string instances = "5";   // a count to sample, or the path of a table of hidden parameters
  std::string only = {};         // ids and ranges, such as "0-4,7"; empty for all
  bool slides_variant = false;   // follows the slides of Killian et al. 2017, not their code
  double observation_noise = 0;  // as a fraction of each value
};

struct SimulateOptions {
  SimulatorChoice simulator;
  std::string policy = "none";  // a script, such as "fixed:1", or the path of a policy
  int episodes = 1;
  std::optional<double> duration_s;  // per episode
};

// The spectral embedding of Bush et al. 2009. The scan selects unset members.
struct EmbedOptions {
  std::optional<double> window_s;
  std::optional<int> dimension;
  std::optional<double> max_window_s;  // by default, from the signal's time scale
  bool by_simulation = false;          // selects by simulation error, not forecast error
};

struct FitOptions {
  std::string model = "ensemble";
  std::string latent = "embedded";
  std::optional<int> latent_size;  // its default, like `hidden` and `max_updates`, is per model
  std::string embedding;           // by default "spectral" for neighbors, or if `spectral` is set
  EmbedOptions spectral;
  std::optional<int> delays;
  std::optional<std::vector<double>> averages_s;  // unset: selected from the data; empty: none
  std::vector<int> hidden;
  int members = 8;           // a quarter are held out of policy learning, to predict its score
  std::optional<int> modes;  // by default 1 for episodic data, and otherwise 8
  std::optional<int> max_updates;
  std::string checkpoint;  // a directory from which an identical fit resumes; empty for none
  double checkpoint_every_s = 20;

  // For bnn.
  double alpha = 0.5;
  std::optional<int> weight_samples;
  std::optional<int> mean_of;  // if unset, each rollout uses one weight sample throughout
  // For gp.
  std::optional<int> pseudo_inputs;
  // For neighbors.
  std::string stimulus;  // "logged" by default
  std::optional<double> noise;
};

struct AdaptOptions {
  bool refine = true;  // fine-tunes the model after fitting the latent
};

struct ValidateOptions {
  int warmup_samples = 50;
  std::optional<double> horizon_s;  // if unset, the free run never restarts
  int simulations = 30;
  std::optional<double> duration_s;
  bool leave_one_out = false;
  std::optional<double> adapt_s;  // by default the first episode, or a third of the only one
};

struct LearnOptions {
  std::string learner;
  std::vector<std::string> expect;  // OBSERVATION:ACTION:up|down; rejects a contradicting model
  bool distil = false;
  std::string reward;               // an expression over action, label and next-observation names
  std::vector<std::string> limits;  // [ACTION:]KEY=VALUE; each replaces a limit from the logs
  std::vector<std::string> rest;    // fallback actions: [ACTION=]VALUE or [ACTION=]hold:SECONDS
  double effort = 1;
};

struct EvaluateOptions {
  int episodes = 1;
  std::optional<double> duration_s;   // by default, from the simulator or the model's horizon
  bool adapt = false;                 // on a simulator only
  std::optional<double> explore_s;    // by default, the simulator's episode duration
  std::vector<double> label_weights;  // in a model only
};

struct ReproduceOptions {
  std::string study;      // "bush2009" or "killian2017"
  std::string domain;     // for killian2017
  std::string instances;  // sampled from the seed if empty
  std::string only;       // ids of the new instances, as in SimulatorChoice
  std::vector<std::string> methods;
  std::optional<int> runs;
  std::optional<int> episodes;
  std::vector<std::string> parts;  // for killian2017
  std::string folder;              // the output directory, from which an interrupted study resumes
};

}  // namespace kybern
