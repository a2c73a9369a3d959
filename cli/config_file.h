#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

namespace kybern::cli {

// Supplies the values in the TOML file at `path` to the options of the subcommand that `app` has
// parsed. Call it before that subcommand's option callbacks run. Returns warnings about keys that
// were not applied, and throws InputError for an invalid file.
std::vector<std::string> ApplyConfigFile(const std::string& path, CLI::App& app);

}  // namespace kybern::cli
