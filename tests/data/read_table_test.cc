#include "data/loading.h"

namespace kybern::testing {
namespace {

using ::testing::HasSubstr;
using TableFormats = Loading;

TEST_F(TableFormats, EveryDialectGivesTheSameData) {
  description.observe = {"x"};
  for (const char* table : {
           "time,x\n0,1.5\n0.5,-2\n1,3\n",
           "\xef\xbb\xbfTime,X\r\n0,1.5\r\n0.5,-2\r\n1,3",
           "time,x\r0,1.5\r0.5,-2\r1,3\r",
           "time;x\n0;1,5\n0,5;-2\n1;3\n",
           "time\tx\n0\t1.5\n\n0.5\t-2\n\t\n1\t3\n\n",
           "# time x\n0   1.5\n 0.5 -2\n1 +3\n",
           "Rat 7, day 2\nRate,2\n\ntime,x\nms,mV\n0,1.5\n500,-2\n1000,3\n",
           "\"time\",\"x\",\n0,\"1,5\",\n0.5,-2,\n1,3,\n",
           ",time,x,note\n0,0,1.5,\"a,\n\"\"b\"\"\"\n1,0.5,-2,5\" nail\n2,1,3,\n",
           "ATF\t1.0\n1\t2\n\"Signals=\"\t\"IN 0\"\n\"Time (s)\"\t\"x "
           "(pA)\"\n0\t1.5\n0.5\t-2\n1\t3\n",
           "time,x\n23:59:59.5,1.5\n00:00:00,-2\n00:00:00.5,3\n",
           "time,x\n2024-02-29T23:59:59.5Z,1.5\n2024-03-01T01:00:00+01:00,-2\n2024-03-01 "
           "00:00:00.5,3\n",
           "time,x\n1/31/2024 11:59:59.5 PM,1.5\n2/1/2024 12:00:00 AM,-2\n2/1/2024 12:00:00.5 "
           "AM,3\n",
       }) {
    SCOPED_TRACE(table);
    const Dataset dataset = Load(table);
    EXPECT_EQ(dataset.schema.rate_hz, 2);
    EXPECT_EQ(FormatRow(dataset.episodes.at(0).samples), "1.5 -2 3");
    EXPECT_EQ(warnings, "");
  }
}

TEST_F(TableFormats, EmptyLineInOneColumnIsAMissingSample) {
  EXPECT_EQ(FormatRow(Load("x\n1,5\n\nNA\n4\n\n").episodes[0].samples), "1.5 ? ? 4");
  EXPECT_THAT(warnings, HasSubstr("1 Hz"));
}

TEST_F(TableFormats, TextMattersOnlyInAColumnThatIsUsed) {
  const char* table = "x,y\n1,1\n\n2,oops\n3,3\n4,4\n";
  description.observe = {"x"};
  EXPECT_EQ(Load(table).episodes[0].step_count(), 4);
  description.observe = {"y"};
  EXPECT_THAT([&] { Load(table); }, ThrowsInputError("log.csv, line 4", "oops", "--missing"));
  description.missing = {"y=oops", "y=3"};
  EXPECT_EQ(FormatRow(Load(table).episodes[0].samples), "1 ? ? 4");
}

TEST_F(TableFormats, AmbiguityErrorsNameTheResolvingFlag) {
  const char* numbers = "time\tx\n0\t1,234\n1\t999\n";
  EXPECT_THAT([&] { Load(numbers); }, ThrowsInputError("line 2", "--decimal"));
  EXPECT_THAT([&] { Load("time;x\n0,5;1.234\n1;999\n"); }, ThrowsInputError("1.234", "--decimal"));
  description.decimal = "point";
  EXPECT_EQ(FormatRow(Load(numbers).episodes[0].samples), "1234 999");

  const char* dates = "time,x\n01/02/2024,1\n02/02/2024,2\n03/02/2024,3\n";
  EXPECT_THAT([&] { Load(dates); }, ThrowsInputError("01/02/2024", "--date-order"));
  description.date_order = "dmy";
  EXPECT_DOUBLE_EQ(Load(dates).schema.step_s, 86400);
}

TEST_F(TableFormats, MonthsMayBeNamed) {
  for (const char* table : {"time;x\n28 Feb 2024 23:00:00;1\n1 Mar 2024 01:00:00;2\n",
                            "time;x\n28-Feb-24 23:00;1\n01-Mar-24 01:00;2\n",
                            "time;x\n28FEB2024:23:00:00;1\n01MAR2024:01:00:00;2\n",
                            "time;x\nFebruary 28, 2024, 11:00 PM;1\nMarch 1, 2024, 1:00 AM;2\n"}) {
    EXPECT_DOUBLE_EQ(Load(table).schema.step_s, 26 * 3600) << table;
  }
}

TEST_F(TableFormats, SpreadsheetDatesNeedTheirUnit) {
  const std::string rows = "45365.25,1\n45365.5,2\n45365.75,3\n";
  EXPECT_THAT([&] { Load("time,x\n" + rows); }, ThrowsInputError("line 2", "time (days)"));
  EXPECT_DOUBLE_EQ(Load("time (days),x\n" + rows).schema.step_s, 6 * 3600);
  EXPECT_DOUBLE_EQ(Load("time (s),x\n" + rows).schema.step_s, 0.25);
}

TEST_F(TableFormats, SpacesMayGroupThousands) {
  const Dataset dataset = Load("time;x\n0;1\u00a0277,5\n1;-2\u202f000\n2;3,25\n");
  EXPECT_EQ(FormatRow(dataset.episodes.at(0).samples), "1277.5 -2000 3.25");
}

TEST_F(TableFormats, IndividualNamesAreCaseInsensitive) {
  const Dataset dataset = Load("individual,x\nAnna,1\nanna,2\nANNA,3\nBob,4\nBob,5\n");
  ASSERT_EQ(dataset.individuals.size(), 2);
  EXPECT_EQ(dataset.individuals[0].name, "Anna");
  EXPECT_EQ(FormatRow(dataset.episodes.at(0).samples), "1 2 3");
}

TEST_F(TableFormats, RejectsCorruptionWithItsLocation) {
  EXPECT_THAT([&] { Load("time,x\n0,1\n1,2\n2"); }, ThrowsInputError("log.csv, line 4", "cut off"));
  EXPECT_THAT([&] { Load("time,x\n0,1\n1,2,3\n2,3\n3,4\n"); },
              ThrowsInputError("line 3", "more cells"));
  EXPECT_THAT([&] { Load("time,x\n0,1\n1,2\n2,\"3\n3,4\n"); },
              ThrowsInputError("line 4", "quotation"));
  EXPECT_THAT([&] { Load("time,x\n"); }, ThrowsInputError("no data"));
  EXPECT_THAT([&] { Load(""); }, ThrowsInputError("empty"));
  EXPECT_THAT([&] { LoadFiles({directory.Path("absent.csv")}); }, ThrowsInputError("absent.csv"));
}

TEST_F(TableFormats, RejectsTooManyColumns) {
  std::string header = "x";
  for (int i = 0; i < 5000; ++i) header += ",x";
  EXPECT_THAT([&] { Load(header + '\n'); }, ThrowsInputError("limit of 4096"));
}

}  // namespace
}  // namespace kybern::testing
