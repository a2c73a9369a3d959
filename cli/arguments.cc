#include "arguments.h"

#include <format>

#include <CLI/CLI.hpp>
#include <charconv>

#include "config_file.h"

namespace kybern::cli {
namespace {

// Validates a base-10 integer and removes its leading zeros, which CLI11 would read as octal.
std::string NormalizeDecimalInteger(std::string& text) {
  const bool is_negative = text.starts_with('-');
  const char* const end = text.data() + text.size();
  std::uint64_t magnitude = 0;
  const auto parsed =
      std::from_chars(text.data() + (is_negative || text.starts_with('+') ? 1 : 0), end, magnitude);
  if (parsed.ec != std::errc() || parsed.ptr != end)
    return std::format("'{}' is not a base-10 integer of at most 64 bits", text);
  text = std::format("{}{}", is_negative ? "-" : "", magnitude);
  return {};
}

template <class Value>
CLI::Option* AddOption(CLI::App& command, const std::string& flag, Value& value) {
  CLI::Option* option = command.add_option(flag, value);
  // UINT matches too.
  if (option->get_type_name().contains("INT"))
    option->transform(CLI::Validator(NormalizeDecimalInteger, ""));
  if constexpr (std::is_arithmetic_v<Value> || std::same_as<Value, std::string>) {
    if (value != Value{}) option->capture_default_str();
  }
  return option;
}

CLI::Option* AddOption(CLI::App& command, const std::string& flag, bool& value) {
  return command.add_flag(flag, value);
}

// `none` gives an empty list, as distinct from an unset one.
CLI::Option* AddOption(CLI::App& command, const std::string& flag,
                       std::optional<std::vector<double>>& times_s) {
  return command.add_option_function<std::vector<std::string>>(
      flag, [flag, &times_s](const std::vector<std::string>& texts) {
        times_s.emplace();
        for (const std::string& text : texts) {
          if (text != "none" && !CLI::detail::lexical_cast(text, times_s->emplace_back()))
            throw CLI::ValidationError(flag, "give times in seconds, or none");
        }
      });
}

void AddOptions(CLI::App& command, const OptionFields& fields) {
  for (const OptionField& field : fields) {
    CLI::Option* option = std::visit(
        [&](auto* member) { return AddOption(command, field.flag, *member); }, field.member);
    option->description(field.help)->group(field.help_group);
    if (field.HasTrait(kRequired)) option->required()->default_str("");
    // One value per occurrence, so that a list flag cannot consume the positionals after it.
    if (option->nonpositional()) option->allow_extra_args(false);
    if (!field.metavar.empty()) option->type_name(field.metavar);
    if (field.HasTrait(kSplit)) option->delimiter(',');
    if (field.HasTrait(kNonNegative)) option->check(CLI::NonNegativeNumber);
  }
}

void AddCommands(CLI::App& app, Arguments& a) {
  const OptionFields common = SetHelpGroup(
      "Every command",
      ListCommonFields(a) +
          OptionFields{{"--json", &a.json, "", "Print one JSON object"},
                       {"--report", &a.report, "FILE", "Write a self-contained HTML page"}});
  AddOptions(app, common);
  const auto add_command = [&](const char* name, const char* summary, const OptionFields& fields) {
    CLI::App* command = app.add_subcommand(name, summary)->fallthrough()->group("Commands");
    AddOptions(*command->footer("--config FILE.toml supplies any of these flags."),
               fields + common);
    return command;
  };
  const auto make_required = [](const char* flag, auto& value, const char* metavar,
                                const char* help) {
    return OptionFields{{flag, &value, metavar, help, kRequired}};
  };
  const auto make_output = [&](const char* help) {
    return make_required("-o,--output", a.output, "FILE", help);
  };
  const auto make_simulator = [&](SimulatorChoice& simulator) {
    return make_required("simulator", simulator.name, "", "slice, nav2d, acrobot or hiv");
  };
  const OptionFields model = make_required("model", a.model, "", "A model's .kyb file");
  const OptionFields policy = make_required("policy", a.policy, "", "A policy's .kyb file");
  const OptionFields data =
      make_required("files", a.files, "FILE", "CSV, TSV, ATF, EDF or BDF files") +
      ListFields(a.description);

  add_command("demo", "Run the whole pipeline on simulated slices",
              {{"-o,--output", &a.output, "DIRECTORY", "For the files; kybern-demo by default"}});
  add_command("simulate", "Write logs of a built-in simulator",
              make_simulator(a.simulate.simulator) + ListFields(a.simulate) +
                  make_output("The CSV file to write"));
  add_command("inspect", "Show the contents of files, and any anomalies", data);
  add_command("embed", "Scan for the window and dimension of a delay embedding",
              ListFields(a.fit.spectral) + data);
  add_command("fit", "Fit a model to recordings or logs",
              make_output("The model to write") + ListFields(a.fit) + data);
  add_command("adapt", "Adapt a model to one new individual",
              model + make_output("The adapted model to write") + ListFields(a.adapt) + data);
  add_command("validate", "Check a model against recordings",
              model + ListFields(a.validate) + data);
  CLI::App* learn = add_command(
      "learn", "Learn a policy inside a model",
      model + make_output("The policy to write") + ListFields(a.learn) +
          OptionFields{{"--like", &a.policy, "",
                        "For an adapted model: personalise this policy, with its settings"}});
  add_command("evaluate", "Score a policy on a simulator, or predict its score in a model",
              policy +
                  OptionFields{{"--model", &a.model, "FILE", "Predict the score in this model"}} +
                  ListEvaluateFields(a));
  CLI::App* control = add_command(
      "control", "Run a policy on a rig: samples in, actions out",
      OptionFields{{"file", &a.policy, "", "A policy's .kyb file"},
                   {"--policy", &a.script, "SCRIPT",
                    "Collect data with explore, fixed:HZ, constant:VALUE, random or none"},
                   {"--replay", &a.files, "FILE", "Show the policy's decisions on a recording"}} +
          ListFields(a.control) + ListGuardFields(a) + ListFields(a.description));
  CLI::App* rig = add_command("rig", "Emulate a rig with a simulator: samples out, actions in",
                              make_simulator(a.stand_in.simulator) + ListFields(a.stand_in));
  add_command("export", "Write a policy as a C header or an ONNX model",
              policy + make_output("The .h or .onnx file to write") + ListFields(a.export_options) +
                  ListGuardFields(a));
  add_command("reproduce", "Run the experiments of one of the two papers",
              make_required("study", a.reproduce.study, "", "bush2009 or killian2017") +
                  ListFields(a.reproduce));

  for (const OptionField& field : ListFields(a.learn))
    learn->get_option("--like")->excludes(field.flag);
  control->get_option("--replay")->excludes("--lsl");
  for (CLI::App* command : {control, rig}) command->get_option("--markers")->needs("--lsl");
}

}  // namespace

std::optional<Arguments> ParseArguments(int argc, char** argv) {
  Arguments arguments;
  CLI::App app(
      "Learns a treatment or control policy from recordings of a few individuals.\nResearch "
      "software, not a medical device.",
      "kybern");
  app.set_version_flag("--version", std::string("kybern ") + Version());
  app.require_subcommand(1);
  // CLI11 runs this callback before those of the subcommand's options.
  app.add_option_function<std::string>(
         "--config",
         [&](const std::string& path) { arguments.config_warnings = ApplyConfigFile(path, app); },
         "A TOML file of flags")
      ->type_name("FILE");
  AddCommands(app, arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    const auto commands = app.get_subcommands();
    throw InputError(std::format("{}. See `kybern {}--help`.", error.what(),
                                 commands.empty() ? "" : commands.front()->get_name() + " "));
  }
  arguments.command = app.get_subcommands().front()->get_name();
  return arguments;
}

}  // namespace kybern::cli
