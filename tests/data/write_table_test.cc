#include "data/write_table.h"

#include "core/random.h"
#include "data/assembly/load.h"
#include "support.h"

namespace kybern::testing {
namespace {

TEST(WriteTable, NumbersReadBackExactly) {
  Random random(1);
  Recording written;
  written.channels = {{"time", "", 0, {}, {}, {}}, {"x", "", 0, {}, {}, {}}};
  // Enough rows for several of the writer's parts and the reader's chunks.
  for (int row = 0; row < 100'000; ++row) {
    written.channels[0].precise.push_back(random.DrawUniform(0, 1e9));
    written.channels[1].values.push_back(static_cast<float>(random.DrawNormal()));
  }
  const TemporaryDirectory directory;
  const Recording read = ReadTable(directory.Write("log.csv", FormatCsv(written)));
  EXPECT_EQ(read.channels[0].precise, written.channels[0].precise);
  EXPECT_EQ(read.channels[1].values, written.channels[1].values);
}

TEST(WriteTable, EscapesFormulasAndQuotes) {
  Recording recording;
  recording.channels = {{"=who", "", 0, {0, 1, 2}, {}, {"a,\"b\"", "@SUM(A1)", "-3"}},
                        {"x", "", 0, {0.1F, kMissing, -2}, {}, {}}};
  EXPECT_EQ(FormatCsv(recording), "'=who,x\n\"a,\"\"b\"\"\",0.1\n'@SUM(A1),\n-3,-2\n");
}

}  // namespace
}  // namespace kybern::testing
