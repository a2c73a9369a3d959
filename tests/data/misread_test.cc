// Checks the exact samples and steps of inputs that are easy to misinterpret.
#include <nlohmann/json.hpp>

#include "data/loading.h"
#include "data/schema_json.h"

namespace kybern::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Misreads = Loading;

TEST_F(Misreads, NotMeasuredDiffersFromEmpty) {
  description.action = {"dose:sum"};
  EXPECT_EQ(FormatRow(Load("x,dose\n0,\n1,2.5\n2,NA\n3,\n").episodes[0].actions), "0 2.5 ? 0");
  EXPECT_EQ(FormatRow(Load("x,dose\n0,NA\n1,2.5\n2,NA\n").episodes[0].actions), "0 2.5 0");
  EXPECT_EQ(FormatRow(Load("x,dose\n0,1.5\n1,NA\n2,3\n").episodes[0].actions), "1.5 ? 3");
  description.missing = {"dose=-1"};
  EXPECT_EQ(FormatRow(Load("x,dose\n0,\n1,2.5\n2,-1\n").episodes[0].actions), "0 2.5 ?");
  description = {};
  description.label = {"state=seizure"};
  EXPECT_EQ(FormatRow(Load("x,state\n0,\n1,seizure\n2,NA\n3,sleep\n").episodes[0].labels),
            "0 1 ? 0");
}

TEST_F(Misreads, OffsetIsStoredAndAppliedToNewFiles) {
  const Dataset fitted = Load("x (Hz)\n1000000001.5\n999999998\n1000000003\n");
  EXPECT_EQ(FormatRow(fitted.episodes[0].samples), "1.5 -2 3");
  const auto schema = Json(fitted.schema).get<Schema>();
  EXPECT_EQ(schema.observations[0].offset, 1e9);
  const ExpectedSchema expected{schema, fitted.load_config};
  EXPECT_EQ(FormatRow(Load("x (kHz)\n1000000.5\n1000000.25\n", &expected).episodes[0].samples),
            "500 250");
}

TEST_F(Misreads, OrdinaryLevelsGetNoOffset) {
  for (const char* table : {"x\n37.01\n37.02\n37.04\n", "x\n101325.1\n101325.4\n101324.9\n",
                            "x\n1000001\n1000002\n1000004\n", "x\n20\n3000000001\n150000\n"}) {
    EXPECT_EQ(Load(table).schema.observations[0].offset, 0) << table;
  }
}

TEST_F(Misreads, ExtraRowsShiftNeitherObservationsNorDoses) {
  description.action = {"dose:sum"};
  const Dataset dataset = Load(
      "time,x,dose\n0,0,\n300,1,\n360,90,5\n600,2,\n900,3,\n1140,91,2\n1200,4,\n1500,5,\n1800,6,\n"
      "2100,7,\n2400,8,\n2700,9,\n3000,10,\n3300,11,\n");
  EXPECT_DOUBLE_EQ(dataset.schema.step_s, 300);
  EXPECT_EQ(FormatRow(dataset.episodes[0].samples), "0 1 2 3 4 5 6 7 8 9 10 11");
  EXPECT_EQ(FormatRow(dataset.episodes[0].actions), "0 5 0 2 0 0 0 0 0 0 0 0");
}

TEST_F(Misreads, DateColumnCompletesClockTimes) {
  for (const char* table :
       {"date,time,x\n2024-02-28,08:00,1\n,09:00,2\n2024-03-01,10:00,3\n,11:00,4\n",
        "date,time,x\n20240228,08:00,1\n20240228,09:00,2\n20240301,10:00,3\n"
        "20240301,11:00,4\n",
        "day,time,x\n1,08:00,1\n1,09:00,2\n3,10:00,3\n3,11:00,4\n"}) {
    EXPECT_EQ(Load(table).episodes.at(1).start_s, 50 * 3600) << table;
  }
  EXPECT_DOUBLE_EQ(Load("date,time,x\n2024-02-28,23:30,1\n2024-02-28,00:30,2\n").schema.step_s,
                   3600);
}

TEST_F(Misreads, SpreadsheetDateJoinsWithAWrittenDate) {
  description.observe = {"x"};
  description.action = {"dose:sum"};
  description.individual_from = "(p1)_";
  const Dataset dataset =
      LoadFiles({directory.Write("p1_x.csv", "time,x\n2024-06-13 08:00,0\n2024-06-13 08:05,1\n"),
                 directory.Write("p1_doses.csv", "date,time,dose\n45456,08:01,2.5\n")});
  EXPECT_EQ(FormatRow(dataset.episodes.at(0).actions), "2.5 0");
}

TEST_F(Misreads, TimeUnitsComeFromTheHeaderOrTheValues) {
  for (const char* table :
       {"time [min:sec],x\n0:58,1\n0:59,2\n1:00,3\n", "time,x\n59:58,1\n59:59,2\n1:00:00,3\n",
        "time,x\n1717401600000000,1\n1717401601000000,2\n",
        "time,x\n1717401600000000000,1\n1717401601000000000,2\n"}) {
    EXPECT_DOUBLE_EQ(Load(table).schema.step_s, 1) << table;
  }
  EXPECT_DOUBLE_EQ(Load("time (hh:mm),x\n0:58,1\n0:59,2\n").schema.step_s, 60);
  EXPECT_THAT([&] { Load("time,x\n20240603080000,1\n20240603080500,2\n"); },
              ThrowsInputError("line 2", "time (ms)"));
  EXPECT_THAT([&] { Load("time,x\n2024-06-03T08:00+02:00,1\n2024-06-03T08:05,2\n"); },
              ThrowsInputError("line 3", "UTC offset"));
}

TEST_F(Misreads, IdentifiersAreText) {
  const Dataset dataset = Load(
      "x,individual\r\n1,01\r\n2,01\r\n3,1\r\n4,1.0\r\n5,\"90071992547409921\"\r\n6,\r\n"
      "7,90071992547409922\r\n8,NA\r\n");
  std::vector<std::string> names;
  names.reserve(dataset.individuals.size());
  for (const Individual& individual : dataset.individuals) names.push_back(individual.name);
  EXPECT_THAT(names, ElementsAre("01", "1", "90071992547409921", "90071992547409922"));
}

TEST_F(Misreads, FilesOfOneStemJoinAcrossDirectories) {
  for (const char* name : {"signals", "doses"})
    std::filesystem::create_directory(directory.Path(name));
  description.observe = {"x"};
  description.action = {"dose:sum"};
  const std::string signal = directory.Write("signals/p1.csv", "time,x\n0,0\n1,1\n2,2\n");
  const Dataset dataset =
      LoadFiles({signal, directory.Write("doses/p1.csv", "time,dose\n1,2.5\n")});
  EXPECT_EQ(FormatRow(dataset.episodes.at(0).actions), "0 2.5 0");
  EXPECT_THAT(
      [&] { LoadFiles({signal, directory.Write("doses/p1.csv", "time,dose\n5000,2.5\n")}); },
      ThrowsInputError("doses/p1.csv", "one origin"));
}

TEST_F(Misreads, JoinedLogOfZerosCoversOnlyItsOwnSpan) {
  description.observe = {"x"};
  description.action = {"dose:sum"};
  description.individual_from = "(p1)_";
  const Dataset dataset =
      LoadFiles({directory.Write("p1_x.csv", "time,x\n0,0\n1,1\n2,2\n3,3\n4,4\n"),
                 directory.Write("p1_doses.csv", "time,dose\n1,0\n2,2.5\n3,0\n")});
  EXPECT_EQ(FormatRow(dataset.episodes.at(0).actions), "? 0 2.5 0 ?");
}

TEST_F(Misreads, JoinedFileOfAnotherDayIsReported) {
  description.observe = {"x"};
  description.action = {"dose:sum"};
  description.individual_from = "(p1)_";
  const Dataset dataset = LoadFiles({directory.Write("p1_x.csv", "time,x\n0,0\n1,1\n2,2\n"),
                                     directory.Write("p1_day1.csv", "time,dose\n1,2.5\n"),
                                     directory.Write("p1_day2.csv", "time,dose\n86401,4\n")});
  EXPECT_EQ(FormatRow(dataset.episodes.at(0).actions), "0 2.5 0");
  EXPECT_THAT(warnings, HasSubstr("p1_day2.csv, line 2: 4 of 'dose' lies in no step"));
}

TEST_F(Misreads, DoseBeforeTheFirstObservationIsReported) {
  description.action = {"dose:sum"};
  EXPECT_EQ(FormatRow(Load("time,x,dose\n0,,4\n1,1,\n2,2,3\n").episodes[0].actions), "0 3");
  EXPECT_THAT(warnings, HasSubstr("line 2: 4 of 'dose' lies in no step"));
}

TEST_F(Misreads, SmallDosesInATableAreNotRounded) {
  EXPECT_EQ(FormatRow(Load("x,action\n0,0\n1,0.0005\n2,1\n").episodes[0].actions), "0 0.0005 1");
  EXPECT_EQ(FormatRow(Load("x,action\n0,0.00008\n1,0.99992\n").episodes[0].actions), "0 1");
}

}  // namespace
}  // namespace kybern::testing
