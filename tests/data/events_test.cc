#include "data/loading.h"

namespace kybern::testing {
namespace {

class EventFiles : public Loading {
 protected:
  void SetUp() override {
    paths = {directory.Write("sub-1_eeg.csv", "x\n0\n1\n2\n3\n4\n5\n6\n7\n")};
    directory.Write("sub-1_events.tsv",
                    "onset\tduration\ttrial_type\n1.5\t3\tSeizure\n3.6\tn/a\tpulse\n"
                    "2\t0\tgo\n5\t0\tstop\n7\t1\tseizure?\n");
  }

  std::vector<std::string> paths;
};

TEST_F(EventFiles, GiveLabelsAndActions) {
  description.label = {"seizure", "running=go..stop"};
  description.action = {"stim=pulse"};
  const Episode episode = LoadFiles(paths).episodes.at(0);
  EXPECT_EQ(FormatRow(episode.labels, 0), "0 0 1 1 1 0 0 0");
  EXPECT_EQ(FormatRow(episode.labels, 1), "0 0 1 1 1 0 0 0");
  EXPECT_EQ(FormatRow(episode.actions), "0 0 0 1 0 0 0 0");
  EXPECT_THAT(warnings, ::testing::HasSubstr("'seizure?'"));
}

TEST_F(EventFiles, LabelledSpanAppliesAgainOnlyToTheSameFile) {
  description.label = {"seizure"};
  description.labelled = "1:5";
  const Dataset fitted = LoadFiles(paths);
  const ExpectedSchema expected{fitted.schema, fitted.load_config};
  description = {};
  EXPECT_EQ(FormatRow(LoadFiles(paths, &expected).episodes[0].labels), "? 0 1 1 1 0 ? ?");
  directory.Write("log_events.tsv", "onset\tduration\teventType\n0\t1\tseizure\n");
  EXPECT_EQ(FormatRow(Load("x\n1\n2\n", &expected).episodes[0].labels), "1 0");
}

TEST_F(EventFiles, NoMatchMeansNoneOnlyIfAnotherFileMatches) {
  description.label = {"seizure"};
  paths.push_back(directory.Write("quiet.csv", "x\n1\n2\n"));
  directory.Write("quiet_events.tsv", "onset\tduration\ttrial_type\n");
  paths.push_back(directory.Write("unmarked.csv", "x\n1\n2\n"));
  const Dataset dataset = LoadFiles(paths);
  EXPECT_EQ(FormatRow(dataset.episodes[1].labels), "0 0");
  EXPECT_EQ(FormatRow(dataset.episodes[2].labels), "? ?");
  description.label = {"spike"};
  EXPECT_THAT([&] { LoadFiles(paths); }, ThrowsInputError("spike", "'Seizure'", "'pulse'"));
}

TEST_F(EventFiles, WarnsOnLongUnscoredEnds) {
  KYBERN_NEEDS_SHARED();
  description.label = {"seizure"};
  const Dataset dataset = LoadFiles({SharedPath("data/gaers/gaers_1047.csv")});
  EXPECT_DOUBLE_EQ(dataset.schema.rate_hz, 1 / 0.0108);
  EXPECT_THAT(warnings, ::testing::HasSubstr("--labelled"));
}

}  // namespace
}  // namespace kybern::testing
