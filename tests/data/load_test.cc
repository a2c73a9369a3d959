#include "core/random.h"
#include "data/loading.h"

namespace kybern::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Assembly = Loading;

TEST_F(Assembly, ActionsStartAtTheLastSampleOfAStep) {
  description.action = {"stim", "rate", "dose:sum"};
  description.input = {"meal"};
  description.label = {"fit"};
  description.step_s = 3;
  const Dataset dataset = Load(
      "time,x,stim,rate,dose,meal,fit,reward\n"
      "0,0,1,9,9,,0,9\n1,1,0,9,,,0,9\n"
      "2,2,0,1,0.5,,1,1\n3,3,0,2,,,1,2\n4,4,1,1.5,1,,1,3\n"
      "5,5,0,4,,7,0,0\n6,6,0,4,,,0,0\n7,7,0,4,,,0,-1\n"
      "8,8,1,0,,,0,0\n9,9,,,,,0,\n");
  const Episode& episode = dataset.episodes.at(0);
  EXPECT_EQ(FormatRow(episode.samples), "0 1 2 3 4 5 6 7 8");
  EXPECT_EQ(FormatRow(episode.actions, 0), "1 0 ?");
  EXPECT_EQ(FormatRow(episode.actions, 1), "1.5 4 ?");
  EXPECT_EQ(FormatRow(episode.actions, 2), "1.5 0 ?");
  EXPECT_EQ(FormatRow(episode.inputs), "? 7 7");
  EXPECT_EQ(FormatRow(episode.labels), "0 1 0");
  EXPECT_EQ(FormatRow(episode.rewards), "6 -1 ?");
  EXPECT_TRUE(dataset.schema.actions[0].pulse());
  EXPECT_FALSE(dataset.schema.actions[1].discrete());
  EXPECT_EQ(dataset.schema.actions[1].high, 4);
}

TEST_F(Assembly, FractionalStepsLoseNoReward) {
  std::string table = "x,reward\n";
  for (int row = 0; row < 10; ++row) table += std::format("{0},{0}\n", row);
  description.step_s = 2.5;
  EXPECT_EQ(FormatRow(Load(table).episodes[0].rewards), "5 15 15 ?");
  description.step_s = 0.5;
  EXPECT_THAT([&] { Load(table); }, ThrowsInputError("--step"));
}

TEST_F(Assembly, ActionBeforeShiftsByOneRow) {
  description.action_timing = "before";
  EXPECT_EQ(FormatRow(Load("x,action\n0,0.5\n1,1.5\n2,2.5\n").episodes[0].actions), "1.5 2.5 ?");
}

TEST_F(Assembly, EmptyActionCells) {
  EXPECT_EQ(FormatRow(Load("x,action\n0,\n1,1\n2,\n").episodes[0].actions), "0 1 0");
  EXPECT_EQ(FormatRow(Load("x,action\n0,\n1,true\n2,false\n").episodes[0].actions), "? 1 0");
  description.action = {"action:hold"};
  EXPECT_EQ(FormatRow(Load("x,action\n0,\n1,2.5\n2,\n").episodes[0].actions), "? 2.5 2.5");
}

TEST_F(Assembly, NamedActionsHaveAFixedOrder) {
  const Dataset dataset = Load("x,action\n0,RTI\n1,PI\n2,none\n3,rti\n");
  EXPECT_THAT(dataset.schema.actions[0].level_names, ElementsAre("none", "PI", "RTI"));
  EXPECT_EQ(FormatRow(dataset.episodes[0].actions), "2 1 0 2");
}

TEST_F(Assembly, TerminalRowsEndEpisodes) {
  for (const char* table :
       {"episode,x,action,terminal\n0,1,0,0\n0,2,1,1\n0,3,,\n1,4,1,1\n2,5,0,0\n2,6,,\n",
        "time,x,action,terminal\n0,1,0,0\n1,2,1,1\n2,3,,\n0,4,1,1\n0,5,0,0\n1,6,,\n"}) {
    const Dataset dataset = Load(table);
    ASSERT_EQ(dataset.episodes.size(), 3);
    EXPECT_TRUE(dataset.schema.has_terminal);
    EXPECT_EQ(FormatRow(dataset.episodes[0].samples), "1 2 3");
    EXPECT_EQ(FormatRow(dataset.episodes[1].samples), "4 ?");
    EXPECT_EQ(FormatRow(dataset.episodes[1].actions), "1 ?");
    EXPECT_EQ(dataset.episodes[1].ending, Ending::kTerminated);
    EXPECT_EQ(dataset.episodes[2].ending, Ending::kTimeOut);
    EXPECT_THAT(warnings, ::testing::Not(HasSubstr("ignored")));
  }
}

TEST_F(Assembly, RowsAfterAnOutcomeAreIgnoredWithAWarning) {
  const Dataset dataset = Load("episode,x,action,terminal\n0,1,0,0\n0,2,1,1\n0,3,0,0\n0,4,1,0\n");
  EXPECT_EQ(FormatRow(dataset.episodes.at(0).samples), "1 2 3");
  EXPECT_THAT(warnings, HasSubstr("line 5: this row is ignored"));
}

TEST_F(Assembly, MasksShortGapsAndSplitsAtLongOnes) {
  description.max_gap_s = 2;
  const Dataset dataset =
      Load("time,x\n0,\n1,1\n2,2\n4,4\n5,\n6,\n7,\n8,8\n9,9\n30,30\n31,31\n50,50\n");
  ASSERT_EQ(dataset.episodes.size(), 3);
  EXPECT_EQ(FormatRow(dataset.episodes[0].samples), "1 2 ? 4");
  EXPECT_EQ(dataset.episodes[0].start_s, 1);
  EXPECT_EQ(dataset.episodes[0].ending, Ending::kGap);
  EXPECT_EQ(FormatRow(dataset.episodes[1].samples), "8 9");
  EXPECT_EQ(dataset.episodes[2].start_s, 30);
  EXPECT_THAT(warnings, HasSubstr("dropped"));
}

TEST_F(Assembly, SparseObservationsStayOneEpisode) {
  Random random(2);
  std::string table = "time,x\n";
  for (int row = 0; row < 20'000; ++row)
    table += std::format("{},{}\n", row, random.DrawUniform() < 0.01 ? "1" : "");
  EXPECT_EQ(Load(table).episodes.size(), 1);
}

TEST_F(Assembly, RoundedAndJitteredTimesGiveTheExactRate) {
  Random random(3);
  for (const auto& [rate_hz, jitter] : {std::pair(50.0, 0.0), {256.0, 0.0}, {50.0, 0.25}}) {
    std::string table = "time,x\n";
    for (int row = 0; row < 3000; ++row) {
      table += std::format("{:.3f},{}\n",
                           1.7e9 + (row + random.DrawUniform(-jitter, jitter)) / rate_hz, row);
    }
    const Dataset dataset = Load(table);
    EXPECT_EQ(dataset.schema.rate_hz, rate_hz);
    ASSERT_EQ(dataset.episodes[0].step_count(), 3000);
    EXPECT_EQ(dataset.episodes[0].samples[0][2999], 2999);
  }
}

TEST_F(Assembly, AlignsIrregularObservationsCausally) {
  description.step_s = 1;
  description.action = {"dose:sum"};
  const Dataset dataset = Load("time,x,dose\n0,1,\n0.3,2,5\n2.5,3,\n3.2,4,2\n6.9,5,\n");
  EXPECT_EQ(FormatRow(dataset.episodes[0].samples), "1 2 ? 3 4 ? ? 5");
  EXPECT_EQ(FormatRow(dataset.episodes[0].actions), "5 0 0 2 0 0 0 0");
}

TEST_F(Assembly, RepeatedAndBackwardTimes) {
  const Dataset dataset = Load("time,x,reward\n0,1,1\n1,2,1\n1,3,1\n2,4,1\n");
  EXPECT_EQ(FormatRow(dataset.episodes[0].samples), "1 3 4");
  EXPECT_EQ(FormatRow(dataset.episodes[0].rewards), "1 2 1");
  EXPECT_THAT([&] { Load("time,x\n0,1\n1,2\n0,3\n"); },
              ThrowsInputError("line 4", "backwards", "--episode"));
}

TEST_F(Assembly, IndividualsMayInterleaveAndSpanFiles) {
  description.covariate = {"kg"};
  const Dataset dataset = LoadFiles(
      {directory.Write("a.csv", "individual,time,x (mV),kg\nb,0,1,60\n7,0,5,80\nb,1,2,\n7,1,6,\n"),
       directory.Write("b.csv", "individual,time,x (mV),kg\n7,0,3,\n7,1,4,\n")});
  ASSERT_EQ(dataset.individuals.size(), 2);
  EXPECT_EQ(dataset.individuals[1].name, "7");
  EXPECT_THAT(dataset.individuals[1].covariates, ElementsAre(80));
  EXPECT_EQ(FormatRow(dataset.episodes[0].samples), "1 2");
  EXPECT_EQ(dataset.episodes.at(2).individual, 1);
}

TEST_F(Assembly, ConvertsOrRejectsUnits) {
  const std::string first = directory.Write("a.csv", "x (mV)\n1\n2\n");
  const Dataset dataset = LoadFiles({first, directory.Write("b.csv", "x [V]\n1\n2\n")});
  EXPECT_EQ(FormatRow(dataset.episodes[1].samples), "1000 2000");
  EXPECT_THAT([&] { LoadFiles({first, directory.Write("c.csv", "x (pA)\n1\n2\n")}); },
              ThrowsInputError("c.csv", "pA", "mV"));
}

TEST_F(Assembly, JoinsDosesFromASeparateFile) {
  const std::vector paths = {
      directory.Write("p1_signal.csv",
                      "time,x\n8:00:00,0\n8:00:01,1\n8:00:02,2\n8:00:03,3\n8:00:04,4\n"),
      directory.Write("p1_doses.csv", "time,dose\n8:00:01.2,0.5\n8:00:01.9,1\n8:00:03.5,2\n")};
  description.observe = {"x"};
  description.action = {"dose:sum"};
  EXPECT_THAT([&] { LoadFiles(paths); }, ThrowsInputError("p1_doses.csv", "--individual-from"));
  description.individual_from = "(p[0-9])_";
  EXPECT_EQ(FormatRow(LoadFiles(paths).episodes.at(0).actions), "0 1.5 0 2 0");
  description.action = {"dose"};
  EXPECT_THAT([&] { LoadFiles(paths); }, ThrowsInputError("dose:sum", "dose:hold"));
}

TEST_F(Assembly, SelectsTimeRangesOnTheFileClock) {
  const char* table = "time,x\n10,0\n11,1\n12,2\n13,3\n14,4\n";
  description.from_s = 11;
  description.to_s = 14;
  EXPECT_EQ(FormatRow(Load(table).episodes[0].samples), "1 2 3");
  description.rows = "2:";
  const Dataset dataset = Load(table);
  EXPECT_EQ(FormatRow(dataset.episodes[0].samples), "2 3");
  EXPECT_FALSE(dataset.load_config.description.from_s);
}

TEST_F(Assembly, ListsCandidatesForAmbiguousOrMissingColumns) {
  EXPECT_THAT([&] { Load("a,b\n1,2\n3,4\n"); }, ThrowsInputError("--observe", "'a', 'b'"));
  description.action = {"c"};
  EXPECT_THAT([&] { Load("a,b\n1,2\n3,4\n"); }, ThrowsInputError("log.csv", "'c'", "'a', 'b'"));
}

TEST_F(Assembly, InheritsTheModelDescription) {
  description = {};
  description.observe = {"y"};
  description.action = {"u"};
  description.label = {"fit"};
  description.missing = {"y=-1"};
  const Dataset fitted = Load("time,y,u,fit\n0,1,0,0\n2,2,3,1\n4,3,5,0\n");
  const ExpectedSchema expected{fitted.schema, fitted.load_config};
  description = {};
  description.observe = {"z"};
  const Dataset fresh = Load("time,z,u\n0,1,0\n2,-1,0\n4,3,0\n", &expected);
  EXPECT_EQ(fresh.schema.observations[0].name, "z");
  EXPECT_THAT(fresh.schema.actions[0].levels, ElementsAre(0, 3, 5));
  EXPECT_EQ(FormatRow(fresh.episodes[0].samples), "1 ? 3");
  EXPECT_EQ(FormatRow(fresh.episodes[0].labels), "? ? ?");
  EXPECT_THAT([&] { Load("time,z,u\n0,1,0\n1,2,0\n", &expected); },
              ThrowsInputError("1 Hz", "Resample"));
  EXPECT_THAT([&] { Load("time,z\n0,1\n2,2\n", &expected); }, ThrowsInputError("'u'"));
  EXPECT_THAT([&] { Load("time,z,u\n0,1,4\n2,2,0\n", &expected); },
              ThrowsInputError("line 2", "is 4"));
}

TEST_F(Assembly, AssemblesInMemoryRecordings) {
  Recording log;
  log.channels = {{"time", "", 0, {}, {0, 0.02, 0.04}, {}},
                  {"x", "", 0, {1, 2, 3}, {}, {}},
                  {"action", "", 0, {0, 0, kMissing}, {}, {}}};
  const Dataset dataset = AssembleDataset({log}, {}, {});
  EXPECT_EQ(dataset.schema.rate_hz, 50);
  EXPECT_TRUE(dataset.schema.actions[0].pulse());
  EXPECT_EQ(FormatRow(dataset.episodes[0].actions), "0 0 ?");
}

}  // namespace
}  // namespace kybern::testing
