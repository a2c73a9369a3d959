#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "control/transport/transport.h"
#include "data/dataset.h"

namespace kybern {

// What a controller's sample holds, in order: the observations, the inputs and the covariates.
std::vector<Quantity> GetSampleColumns(const Schema& schema);

// "field (mV)", as a table's header states a unit.
std::string FormatHeader(const std::string& name, const std::string& unit);

// Finds a policy's columns among those of a stream, and reads them from each row.
class SignalColumns {
 public:
  // A header may state a unit. Throws an InputError if a column is absent or its unit cannot be
  // converted.
  SignalColumns(const std::vector<std::string>& headers, const std::string& location,
                const Schema& schema, const Description& description);

  // `value(index, action)` returns the number in a column. `action` is null unless the column
  // reports one.
  void Read(const std::function<double(Index, const ActionSpec*)>& value, SampleRow& row) const;
  bool reports_delivery() const;
  std::optional<Index> time_index() const {
    return time_.index == kAbsent ? std::nullopt : std::optional(time_.index);
  }

 private:
  static constexpr Index kAbsent = -1;

  struct Column {
    Index index = kAbsent;
    double gain = 1;
    std::vector<double> missing_codes = {};
    double offset = 0;
  };

  const Schema& schema_;
  std::vector<Column> sample_;
  Column time_;
  std::vector<Column> delivered_;
};

}  // namespace kybern
