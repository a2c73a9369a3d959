#include "config_file.h"

#include <toml++/toml.h>
#include <format>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>

#include "kybern/error.h"

namespace kybern::cli {
namespace {

// The values that one key, or the command line, gives to a flag.
struct Setting {
  std::string location;
  std::vector<std::string> values;
};

// The settings of each flag, in order of increasing precedence.
using SettingsByFlag = std::map<std::string, std::vector<Setting>>;

[[noreturn]] void ThrowConfigError(const std::string& location, std::string_view message) {
  throw InputError(std::format("{}: {}", location, message));
}

toml::table ParseTomlFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path))
    ThrowConfigError(std::format("--config '{}'", path), "cannot be read. Give a TOML file.");
  try {
    // From a string, because toml++ seeks in a stream and `path` may be a pipe.
    return toml::parse(std::string(std::istreambuf_iterator<char>(file), {}), path);
  } catch (const toml::parse_error& error) {
    ThrowConfigError(std::format("{}, line {}", path, error.source().begin.line),
                     std::format("invalid TOML ({}). Write each key once, as `key = value`, with "
                                 "strings in quotes and lists in brackets.",
                                 error.description()));
  }
}

std::string FormatKeyLocation(const toml::key& key) {
  return std::format("{}, line {}, key `{}`", *key.source().path, key.source().begin.line,
                     key.str());
}

std::string GetFlagName(const toml::key& key) {
  std::string flag = std::format("--{}", key.str());
  std::ranges::replace(flag, '_', '-');
  return flag;
}

std::string FormatScalar(const toml::node& node, const std::string& location) {
  if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
  if (const auto* real = node.as_floating_point()) return std::format("{}", real->get());
  if (const auto* text = node.as_string(); text != nullptr && !text->get().empty())
    return text->get();
  ThrowConfigError(location, "the value has the wrong type. Give a number or a nonempty string.");
}

// Returns the arguments equivalent to `node`. Throws if its type does not match `option`.
std::vector<std::string> ConvertToArguments(const toml::node& node, const CLI::Option& option,
                                            const std::string& flag, const std::string& location) {
  if (option.get_expected_min() == 0) {
    if (!node.is_boolean())
      ThrowConfigError(location, "this flag is a switch. Give true or false, without quotes.");
    return {option.get_flag_value(flag.substr(2), node.value_or(false) ? "true" : "false")};
  }
  const toml::array* array = node.as_array();
  if (array == nullptr) return {FormatScalar(node, location)};
  if (array->empty()) ThrowConfigError(location, "the array is empty. Fill it, or remove the key.");
  if (array->size() > 1 && option.get_items_expected_max() == 1)
    ThrowConfigError(location, "this flag takes one value. Give one, not an array.");
  std::vector<std::string> values;
  for (const toml::node& element : *array) values.push_back(FormatScalar(element, location));
  return values;
}

// Validates a key against each of `commands`, the subcommands in its scope, and adds it to
// `settings` if one that has the flag is being run.
void ReadKey(const toml::key& key, const toml::node& node, const std::vector<CLI::App*>& commands,
             SettingsByFlag& settings) {
  const std::string flag = GetFlagName(key);
  const std::string location = FormatKeyLocation(key);
  bool is_known = false;
  for (const CLI::App* command : commands) {
    const CLI::Option* option = command->get_option_no_throw(flag);
    if (option == nullptr || option == command->get_help_ptr()) continue;
    is_known = true;
    Setting setting{location, ConvertToArguments(node, *option, flag, location)};
    if (command->parsed()) settings[flag].push_back(std::move(setting));
  }
  if (!is_known)
    ThrowConfigError(location, "there is no such flag. Check its spelling against --help.");
}

// TOML treats `max_gap` and `max-gap` as different keys, but they set the same flag.
void RequireDistinctFlags(const toml::table& table) {
  std::map<std::string, std::string_view> keys_by_flag;
  for (const auto& [key, node] : table) {
    const auto [entry, is_new] = keys_by_flag.emplace(GetFlagName(key), key.str());
    if (!is_new) {
      ThrowConfigError(FormatKeyLocation(key),
                       std::format("`{}` sets the same flag. Remove one.", entry->second));
    }
  }
}

SettingsByFlag ReadSettings(const toml::table& root, CLI::App& app) {
  SettingsByFlag settings;
  const std::vector<CLI::App*> commands = app.get_subcommands([](CLI::App*) { return true; });
  RequireDistinctFlags(root);
  for (const auto& [key, node] : root) {
    if (!node.is_table()) ReadKey(key, node, commands, settings);
  }
  for (const auto& [name, node] : root) {
    const toml::table* section = node.as_table();
    if (section == nullptr) continue;
    const auto command = std::ranges::find(commands, name.str(), &CLI::App::get_name);
    if (command == commands.end()) {
      ThrowConfigError(FormatKeyLocation(name),
                       "there is no such command. Name each table after a command, as in [fit].");
    }
    RequireDistinctFlags(*section);
    for (const auto& [key, value] : *section) {
      if (value.is_table()) {
        ThrowConfigError(
            FormatKeyLocation(key),
            std::format("tables cannot be nested. Put each flag directly under [{}].", name.str()));
      }
      ReadKey(key, value, {*command}, settings);
    }
  }
  return settings;
}

// Returns a command-line option that excludes `option` or one of its prerequisites, or null.
const CLI::Option* FindExcludingOption(const CLI::Option& option) {
  for (const CLI::Option* excluded : option.get_excludes()) {
    if (excluded->count() > 0) return excluded;
  }
  for (const CLI::Option* needed : option.get_needs()) {
    if (const CLI::Option* excluding = FindExcludingOption(*needed)) return excluding;
  }
  return nullptr;
}

bool ContainsText(const Setting& setting, std::string_view text) {
  return std::ranges::any_of(setting.values,
                             [&](const std::string& value) { return value.contains(text); });
}

// Each entry of these flags is a separate safety constraint, so one must not displace the others.
bool IsCumulative(const std::string& flag) {
  return flag == "--limit" || flag == "--rest" || flag == "--expect";
}

// Removes the settings that the last one overrides, and warns of list entries that are lost.
void ResolvePrecedence(const std::string& flag, bool is_repeatable, std::vector<Setting>& settings,
                       std::vector<std::string>& warnings) {
  for (auto earlier = settings.begin(); earlier + 1 != settings.end(); ++earlier) {
    if (!IsCumulative(flag)) {
      if (is_repeatable && earlier->values != settings.back().values) {
        warnings.push_back(std::format("{}: overridden by {}. To use both lists, merge them there.",
                                       earlier->location, settings.back().location));
      }
    } else if (ContainsText(*earlier, "total=") &&
               std::any_of(earlier + 1, settings.end(), [](const Setting& later) {
                 return ContainsText(later, "per_minute=");
               })) {
      warnings.push_back(
          std::format("{}: a later `per_minute` limit replaces every `total` of its action. To "
                      "keep both, write it as total=COUNT/60.",
                      earlier->location));
    }
  }
  if (!IsCumulative(flag)) settings.erase(settings.begin(), settings.end() - 1);
}

// Converts after each setting, so that an error names the one that caused it.
void AssignSettings(CLI::Option& option, const std::vector<Setting>& settings) {
  option.clear();
  for (const auto& [location, values] : settings) {
    try {
      option.add_result(values)->run_callback();
    } catch (const CLI::ParseError& error) {
      ThrowConfigError(location, std::format("{}. Check the value against --help.", error.what()));
    }
  }
}

}  // namespace

std::vector<std::string> ApplyConfigFile(const std::string& path, CLI::App& app) {
  SettingsByFlag settings_by_flag = ReadSettings(ParseTomlFile(path), app);
  std::vector<std::string> warnings;
  if (settings_by_flag.empty()) return warnings;
  CLI::App& command = *app.get_subcommands().front();

  // Before any option is assigned, while a nonzero count still means the command line.
  std::erase_if(settings_by_flag, [&](const auto& entry) {
    const CLI::Option* excluding = FindExcludingOption(*command.get_option(entry.first));
    if (excluding == nullptr) return false;
    for (const Setting& setting : entry.second) {
      warnings.push_back(std::format("{}: ignored, because {} excludes it.", setting.location,
                                     excluding->get_name()));
    }
    return true;
  });
  for (auto& [flag, settings] : settings_by_flag) {
    CLI::Option& option = *command.get_option(flag);
    // A flag common to all commands may also precede the subcommand.
    for (const CLI::Option* given : {app.get_option_no_throw(flag), &option}) {
      if (given != nullptr && given->count() > 0)
        settings.push_back({flag + " on the command line", given->results()});
    }
    ResolvePrecedence(flag, option.get_items_expected_max() > 1, settings, warnings);
    AssignSettings(option, settings);
  }
  return warnings;
}

}  // namespace kybern::cli
