#pragma once

#include "kybern/option_fields.h"

namespace kybern::cli {

using namespace fields;

// The values of a command line or a Python call. Each command reads only its own members.
struct Arguments {
  std::string command;
  Context context;
  bool quiet = false;
  bool json = false;
  std::string report;
  std::string output;
  std::vector<std::string> config_warnings;  // about --config keys that were not applied

  std::string model;
  std::string policy;
  std::vector<std::string> files;
  Description description;
  SimulatorChoice simulator;
  SimulateOptions simulate;
  FitOptions fit;
  AdaptOptions adapt;
  ValidateOptions validate;
  LearnOptions learn;
  EvaluateOptions evaluate;
  ReproduceOptions reproduce;
  ControlOptions control;
  std::string script;  // the value of `control --policy`
  std::optional<double> tolerance;
  StandInOptions stand_in;
  ExportOptions export_options;
};

// The fields that span several option structs, and that Python shares.
inline OptionFields ListCommonFields(Arguments& a) {
  return ListFields(a.context) + OptionFields{{"--quiet", &a.quiet, "", "Show no progress"}};
}

inline OptionFields ListGuardFields(Arguments& a) {
  return OptionFields{{"--tolerance", &a.tolerance, "WIDTHS",
                       "Fall back this many widths outside the training range; 3 by default"}} +
         ListLimitFields(a.learn);
}

inline OptionFields ListEvaluateFields(Arguments& a) {
  return OptionFields{{"--sim", &a.simulator.name, "NAME", "Score on this simulator"}} +
         ListFields(a.simulator) + ListFields(a.evaluate);
}

// Returns nullopt after printing the help or the version. Throws InputError for invalid usage.
std::optional<Arguments> ParseArguments(int argc, char** argv);

}  // namespace kybern::cli
