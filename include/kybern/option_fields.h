// The table of fields of each option struct. Command-line flags, --help, config keys, stored fit
// settings and Python keywords all derive from it. After changing it, run `make python-options`.
#pragma once

#include <algorithm>
#include <cstdint>
#include <variant>

#include "kybern/rig.h"

namespace kybern::fields {

enum Trait : std::uint8_t {
  kSplit = 1,  // a list whose values are also split at commas
  kRequired = 2,
  kNonNegative = 4,
  kLiveOnly = 8,    // for live control, which Python does not offer
  kNotStored = 16,  // omitted from a model's stored settings
};

// One member of an options object, which must outlive the field.
struct OptionField {
  // In CLI11's syntax: "--name", "-n,--name", "!--no-name" if it clears `member`, or a positional.
  std::string flag;
  std::variant<bool*, int*, std::uint64_t*, double*, std::string*, std::optional<int>*,
               std::optional<double>*, std::vector<int>*, std::vector<double>*,
               std::vector<std::string>*, std::optional<std::vector<double>>*>
      member;
  std::string metavar;  // the value's placeholder in --help; if empty, the name of its type
  std::string help;
  int traits = 0;
  std::string stored_key = {};  // if empty, GetKeyword()
  std::string help_group = "Options";

  bool HasTrait(Trait trait) const { return (traits & trait) != 0; }
  // Returns the long flag in snake case, such as "max_gap".
  std::string GetKeyword() const {
    std::string keyword = flag.substr(flag.find("--") + 2);
    std::ranges::replace(keyword, '-', '_');
    return keyword;
  }
};

using OptionFields = std::vector<OptionField>;

inline OptionFields operator+(OptionFields left, const OptionFields& right) {
  left.append_range(right);
  return left;
}

inline OptionFields SetHelpGroup(const char* help_group, OptionFields fields) {
  for (OptionField& field : fields) field.help_group = help_group;
  return fields;
}

// clang-format off
inline OptionFields ListFields(Context& o) {
  return {{"--seed", &o.seed, "", "Random seed, which determines the result", kNonNegative},
          {"--threads", &o.threads, "", "Thread count; all cores by default", kNonNegative}};
}

inline OptionFields ListFields(Description& o) {
  return SetHelpGroup("Describing the data", {
      {"--observe", &o.observe, "A,B", "Measured channels to predict", kSplit},
      {"--action", &o.action, "A,B", "Policy outputs: NAME[:sum|hold|mean|=EVENT]", kSplit},
      {"--input", &o.input, "A,B", "Exogenous inputs, not set by the policy", kSplit},
      {"--covariate", &o.covariate, "A,B", "Constants of each individual", kSplit},
      {"--angle", &o.angle, "A,B", "Observations that are angles, in radians", kSplit},
      {"--label", &o.label, "NAME[=TEXT|=START..END]", "An annotation: predicted, never an input"},
      {"--events", &o.events, "FILE", "BIDS events file, one per data file"},
      {"--labelled", &o.labelled, "A:B", "The annotated interval, in seconds"},
      {"--individual", &o.individual, "COLUMN", "Column of individual identifiers"},
      {"--individual-from", &o.individual_from, "REGEX", "Extracts the individual from a path"},
      {"--episode", &o.episode, "COLUMN", "Column of episode identifiers"},
      {"--time", &o.time, "COLUMN", "Column of timestamps"},
      {"--rate", &o.rate_hz, "HZ", "Sample rate, if there is no time column"},
      {"--step", &o.step_s, "S", "Time between decisions; one sample by default"},
      {"--from", &o.from_s, "S", "Use the data from this time"},
      {"--to", &o.to_s, "S", "Use the data up to this time"},
      {"--rows", &o.rows, "A:B", "Use these data rows, counted from 0 and excluding B"},
      {"--missing", &o.missing, "COLUMN=VALUE", "A missing-value code", kSplit},
      {"--max-gap", &o.max_gap_s, "S", "The longest gap allowed within an episode"},
      {"--blank", &o.blank_s, "S", "Ignore the observations for this long after each pulse"},
      {"--action-timing", &o.action_timing, "after|before", "Relative to the row's observation"},
      {"--decimal", &o.decimal, "point|comma", "The decimal separator, if it is ambiguous"},
      {"--date-order", &o.date_order, "dmy|mdy", "The order of dates such as 01/02/2024"}});
}

inline OptionFields ListFields(SimulatorChoice& o) {
  return {
      {"--instances", &o.instances, "N|FILE", "Number of instances to sample, or a table of them"},
      {"--only", &o.only, "0-4,7", "Instance ids and inclusive ranges"},
      {"--slides", &o.slides_variant, "", "nav2d and acrobot as on the paper's slides"},
      {"--observation-noise", &o.observation_noise, "", "As a fraction of each value, e.g. 0.05"}};
}

inline OptionFields ListFields(SimulateOptions& o) {
  return ListFields(o.simulator) + OptionFields{
      {"--policy", &o.policy, "SCRIPT|FILE",
       "none, random, explore, fixed:HZ, constant:VALUE or FILE.kyb"},
      {"--episodes", &o.episodes, "", "Episodes per instance"},
      {"--duration", &o.duration_s, "S", "Duration of each episode"}};
}

inline OptionFields ListFields(EmbedOptions& o) {
  return SetHelpGroup("Spectral embedding", {
      {"--window", &o.window_s, "S", "The delay window; from the scan by default", 0, "window_s"},
      {"--dimension", &o.dimension, "", "Component count; from the scan by default"},
      {"--max-window", &o.max_window_s, "S", "The longest window scanned", 0, "max_window_s"},
      {"--by-simulation", &o.by_simulation, "", "Select the window by simulation error"}});
}

// The order is that of the stored settings, and so part of a model file's bytes.
inline OptionFields ListFields(FitOptions& o) {
  return OptionFields{
      {"--model", &o.model, "", "ensemble, bnn, gp or neighbors"},
      {"--latent", &o.latent, "", "How individuals differ: embedded, linear or none"},
      {"--latent-size", &o.latent_size, "", "Dimension of each individual's latent"},
      {"--embedding", &o.embedding, "", "history or spectral"}
  } + ListFields(o.spectral) + OptionFields{
      {"--delays", &o.delays, "", "Steps of history; selected from the data by default"},
      {"--averages", &o.averages_s, "S,S|none",
       "Time constants of moving averages; from the data by default", kSplit, "averages_s"},
      {"--hidden", &o.hidden, "N,N", "Widths of the hidden layers", kSplit},
      {"--members", &o.members, "", "Networks in the ensemble"},
      {"--modes", &o.modes, "", "Gaussian components in the next step's distribution"},
      {"--max-updates", &o.max_updates, "", "Gradient updates per network, before early stopping"},
      {"--checkpoint", &o.checkpoint, "DIRECTORY",
       "For resuming a long fit; on the command line, OUTPUT.checkpoint by default", kNotStored},
      {"--checkpoint-every", &o.checkpoint_every_s, "", "Seconds between checkpoints", kNotStored},
      {"--alpha", &o.alpha, "", "bnn: alpha of the alpha-divergence"},
      {"--weight-samples", &o.weight_samples, "", "bnn: weight samples per update"},
      {"--mean-of", &o.mean_of, "", "bnn: average each rollout step over this many new samples"},
      {"--pseudo-inputs", &o.pseudo_inputs, "", "gp: number of pseudo-inputs"},
      {"--stimulus", &o.stimulus, "", "neighbors: logged or interictal"},
      {"--noise", &o.noise, "", "neighbors: the noise per step; calibrated by default"}};
}

inline OptionFields ListFields(AdaptOptions& o) {
  return {{"!--no-refine", &o.refine, "", "Fit only the latent, without fine-tuning the model"}};
}

inline OptionFields ListFields(ValidateOptions& o) {
  return {
      {"--warmup", &o.warmup_samples, "", "Samples observed before the free run"},
      {"--horizon", &o.horizon_s, "S", "Restart the free run at this interval"},
      {"--leave-one-out", &o.leave_one_out, "", "Refit without each individual, then adapt to it"},
      {"--adapt-on", &o.adapt_s, "S", "Duration to adapt on; the first episode by default"},
      {"--simulations", &o.simulations, "", "Number of long runs for the label statistics"},
      {"--duration", &o.duration_s, "S", "Duration of each long run; 200,000 steps by default"}};
}

// The fields of LearnOptions that also apply to a policy already learned.
inline OptionFields ListLimitFields(LearnOptions& o) {
  return {
      {"--limit", &o.limits, "[ACTION:]KEY=VALUE",
       "min, max, change, first, gap, per_minute, total=AMOUNT/SECONDS, or none", kSplit},
      {"--rest", &o.rest, "[ACTION=]VALUE|hold:S", "The fallback action on a fault"}};
}

inline OptionFields ListFields(LearnOptions& o) {
  return OptionFields{
      {"--learner", &o.learner, "", "search, plan, ddqn or sarsa; by default, set by the model"},
      {"--expect", &o.expect, "OBSERVATION:ACTION:up|down", "An effect the model must agree with"},
      {"--distil", &o.distil, "", "Distil the planner into a small reactive network"},
      {"--reward", &o.reward, "EXPRESSION",
       "Per step, such as \"-stim - 20*seizure\"; the logged reward by default"},
      {"--effort", &o.effort, "", "Multiplies the number of model rollouts"}} + ListLimitFields(o);
}

inline OptionFields ListFields(EvaluateOptions& o) {
  return {
      {"--adapt", &o.adapt, "", "First explore each instance for one episode, and adapt to it"},
      {"--explore", &o.explore_s, "S", "Duration of the exploration episode"},
      {"--label-weights", &o.label_weights, "W,W",
       "In a model: learn again with the label's cost times each weight", kSplit},
      {"--episodes", &o.episodes, "", "Episodes per instance"},
      {"--duration", &o.duration_s, "S", "Scored duration of each episode"}};
}

inline OptionFields ListFields(ReproduceOptions& o) {
  return {
      {"-o,--output", &o.folder, "DIRECTORY", "For the report and runs; kybern-STUDY by default"},
      {"--domain", &o.domain, "", "nav2d, acrobot or hiv; all by default"},
      {"--instances", &o.instances, "FILE", "A table of hidden parameters"},
      {"--only", &o.only, "8-11", "Ids of the new instances"},
      {"--runs", &o.runs, "", "Number of independent runs"},
      {"--episodes", &o.episodes, "", "Episodes on each new instance"},
      {"--methods", &o.methods, "A,B", "Run only these methods", kSplit},
      {"--parts", &o.parts, "A,B", "transfer, uncertainty, scaling or gp; all by default", kSplit}};
}

inline OptionField MakeHoldField(double& hold_s) {
  return {"--hold", &hold_s, "S", "Apply the fallback action for each episode's first seconds"};
}

inline OptionFields ListStreamFields(std::string& lsl, std::string& markers) {
  return {
      {"--lsl", &lsl, "NAME", "Use Lab Streaming Layer, with this signal stream", kLiveOnly},
      {"--markers", &markers, "NAME", "The stream of actions; NAME-actions by default", kLiveOnly}};
}

inline OptionFields ListFields(ControlOptions& o) {
  return ListStreamFields(o.lsl, o.markers) + OptionFields{
      {"--log", &o.log, "FILE", "Write samples and actions to a new CSV file", kLiveOnly},
      {"--pace", &o.pace, "", "Check samples against wall time: live, batch or auto", kLiveOnly},
      {"--max-delay", &o.max_delay_s, "S", "Latency limit; one step by default", kLiveOnly},
      {"--stall", &o.stall_s, "S", "Read timeout; two steps or 1 s by default", kLiveOnly},
      {"--duration", &o.duration_s, "S", "Stop after this duration of signal", kLiveOnly},
      MakeHoldField(o.hold_s)};
}

inline OptionFields ListFields(StandInOptions& o) {
  return ListFields(o.simulator) + ListStreamFields(o.lsl, o.markers) + OptionFields{
      {"--speed", &o.speed, "", "Multiple of real time; 0 runs in lockstep with the controller"},
      {"--duration", &o.duration_s, "S", "Duration of the episode"}};
}

inline OptionFields ListFields(ExportOptions& o) {
  return {{"--prefix", &o.prefix, "", "Prefix of every name in a header"}, MakeHoldField(o.hold_s)};
}
// clang-format on

}  // namespace kybern::fields
