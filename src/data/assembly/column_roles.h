#pragma once

#include <string>
#include <vector>

#include "data/description_fields.h"
#include "data/readers/read.h"
#include "kybern/error.h"

namespace kybern {

// The description is valid, but lacks a field that cannot be inferred.
class IncompleteDescription : public InputError {
 public:
  using InputError::InputError;
};

// Assigns columns to roles: time, identifier, observation, action, input, covariate and label.
struct ColumnRoles {
  ColumnRoles(const Description& given, const ExpectedSchema* expected_schema,
              const std::vector<std::string>& paths);

  // Each returns null if `recording` has no such column.
  const Channel* FindTimeColumn(const Recording& recording) const;
  const Channel* FindIndividualColumn(const Recording& recording) const;
  const Channel* FindEpisodeColumn(const Recording& recording) const;
  // The column that may give the dates of a time column that has only clock times.
  const Channel* FindDateColumn(const Recording& recording) const;
  // Whether `column` is an observation, action, input, covariate, label, time or identifier.
  bool IsNamedByFlag(const Recording& recording, const Channel& column) const;

  // Selects only the columns that have a role, or may be inferred to have one.
  ReadOptions MakeReadOptions() const;
  // Uses the column `action` as the action, if none was specified.
  void InferAction(const std::vector<Recording>& recordings);
  // Uses the only numeric column without a role as the observation, if none was specified.
  void InferObservation(const Recording& recording);

  bool action_before() const { return description.action_timing == "before"; }

  // Includes the fields that are inherited from the model.
  Description description;
  const ExpectedSchema* expected = nullptr;
  std::vector<Selector> actions;
  std::vector<Selector> inputs;
  std::vector<Selector> labels;

 private:
  const Channel* FindKeyColumn(const Recording& recording, std::string Description::* field,
                               std::string_view flag,
                               std::initializer_list<std::string_view> default_names) const;
  std::vector<const Channel*> FindNamedValueColumns(const Recording& recording) const;
  std::vector<const Channel*> FindValueColumns(const Recording& recording) const;
};

}  // namespace kybern
