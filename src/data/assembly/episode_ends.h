// The columns of 0 and 1 that mark the last row of an episode, under their usual RL names.
#pragma once

#include <string_view>

#include "data/assembly/column_roles.h"

namespace kybern {

inline constexpr std::string_view kTerminalColumnNames[] = {
    "terminal", "terminals", "terminated", "termination", "terminations", "done", "dones"};
inline constexpr std::string_view kTimeoutColumnNames[] = {"timeout", "timeouts", "truncated",
                                                           "truncation", "truncations"};

struct EpisodeEndColumns {
  bool IsTimeout(Index row) const { return timeout && timeout->values[row] == 1; }
  bool IsTerminal(Index row) const {
    return terminal && terminal->values[row] == 1 &&
           !(terminal_includes_timeouts && IsTimeout(row));
  }

  // Either may be null.
  const Channel* terminal = nullptr;
  const Channel* timeout = nullptr;
  // `terminal` is a `done` column, which is also 1 at a time limit.
  bool terminal_includes_timeouts = false;
};

// Except for `terminal`, a column counts only if it holds nothing but 0 and 1 and no flag names it.
EpisodeEndColumns FindEpisodeEndColumns(Recording& table, const ColumnRoles& roles);

}  // namespace kybern
