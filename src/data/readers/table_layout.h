#pragma once

#include "data/readers/input_file.h"
#include "data/readers/table_cells.h"
#include "data/recording.h"

namespace kybern {

struct TableLayout {
  Dialect dialect;
  // Names and units, without values.
  Recording header;
  // The byte offset of the first data row.
  Index data_offset = 0;
};

// Finds the separator, the header and any units row from the top of the file.
TableLayout DetectLayout(const InputFile& file);

}  // namespace kybern
