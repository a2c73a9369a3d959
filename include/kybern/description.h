#pragma once

#include <optional>
#include <string>
#include <vector>

namespace kybern {

// The roles of the columns, channels and events of data files. option_fields.h gives each member's
// flag, and docs/data.md the details. An empty member is inferred, or taken from the model.
struct Description {
  std::vector<std::string> observe;
  std::vector<std::string> action;  // NAME, NAME:sum|hold|mean, or NAME=TEXT for events
  std::vector<std::string> input;
  std::vector<std::string> covariate;
  std::vector<std::string> angle;    // observations that wrap at 2 pi
  std::vector<std::string> label;    // NAME, NAME=TEXT or NAME=START..END
  std::vector<std::string> events;   // one events file per data file
  std::vector<std::string> missing;  // COLUMN=VALUE
  std::string labelled;              // A:B, in seconds
  std::string individual;
  std::string individual_from;  // a regular expression over the file's path
  std::string episode;
  std::string time;
  std::string action_timing;  // "after" or "before"
  std::string decimal;        // "point" or "comma"
  std::string date_order;     // "dmy" or "mdy"
  std::optional<double> rate_hz;
  std::optional<double> step_s;
  std::optional<double> max_gap_s;
  std::optional<double> blank_s;  // observations are ignored for this long after each pulse

  // The subset to use. A model does not store these.
  std::optional<double> from_s;
  std::optional<double> to_s;
  std::string rows;  // A:B, from 0, excluding B
};

}  // namespace kybern
