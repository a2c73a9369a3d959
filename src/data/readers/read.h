// The readers of each file format.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "data/readers/input_file.h"
#include "data/recording.h"

namespace kybern {

// Which of a table Channel's `values` and `precise` to fill. kIdentifier keeps every cell as text,
// numbers included: `precise` indexes `categories`. For EDF signals only kNone makes a difference.
enum class Storage { kNone, kValues, kPrecise, kBoth, kIdentifier };

struct ReadOptions {
  // Returns the storage of each channel, given a recording with names but no values.
  std::function<std::vector<Storage>(const Recording&)> select;
  // As Description::decimal.
  std::string decimal;
};

// Selects every channel.
ReadOptions SelectAllChannels(Storage storage, std::string decimal = {});

// Detects the format from the file's extension and first bytes.
Recording ReadRecording(const std::string& path, const ReadOptions& options);
Recording ReadDelimited(const InputFile& file, const ReadOptions& options);
Recording ReadEdf(const InputFile& file, const ReadOptions& options);

}  // namespace kybern
