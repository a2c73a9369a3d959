#include <nlohmann/json.hpp>

#include "data/inspect.h"
#include "data/loading.h"

namespace kybern::testing {
namespace {

using ::testing::HasSubstr;

// One-second records that start at `onsets`: "fast" counts up at 4 Hz and "slow" at 2 Hz.
std::string MakeCountingEdf(const std::vector<int>& onsets, int declared_count) {
  std::string bytes =
      std::format("{:8}{:80}{:80}{:8}{:8}{:<8}{:44}{:<8}{:<8}{:<4}", "0", "Jane Doe", "",
                  "01.01.24", "10:00:00", 1024, "EDF+D", declared_count, 1, 3);
  bytes += std::format("{:16}{:16}{:16}{:240}{:8}{:8}{:8}", "fast", "slow", "EDF Annotations", "",
                       "\u00b5V", "mV", "");
  // The micro sign is two bytes wide, but padded as one character.
  bytes.erase(bytes.find("V ") + 1, 1);
  for (const int limit : {-100, 100, -100, 100}) bytes += std::format("{0:<8}{0:<8}{0:<8}", limit);
  bytes += std::format("{:240}{:<8}{:<8}{:<8}{:96}", "", 4, 2, 8, "");
  for (int record = 0; record < std::ssize(onsets); ++record) {
    for (const int samples : {4, 2}) {
      for (int i = 0; i < samples; ++i) bytes += {static_cast<char>(record * samples + i), '\0'};
    }
    std::string timestamp = std::format("+{}\x14\x14", onsets[record]);
    timestamp.resize(16);
    bytes += timestamp;
  }
  return bytes;
}

using EdfFiles = Loading;

TEST_F(EdfFiles, PreservesGapsAndMixedRates) {
  description.observe = {"fast", "slow"};
  const Dataset dataset = LoadFiles({directory.Write("a.edf", MakeCountingEdf({0, 1, 3}, 3))});
  EXPECT_EQ(dataset.schema.rate_hz, 4);
  EXPECT_EQ(dataset.schema.observations[0].unit, "uV");
  ASSERT_EQ(dataset.episodes.size(), 2);
  EXPECT_EQ(dataset.episodes[0].ending, Ending::kGap);
  EXPECT_EQ(dataset.episodes[1].start_s, 3);
  EXPECT_EQ(FormatRow(dataset.episodes[1].samples, 0), "8 9 10 11");
  EXPECT_EQ(FormatRow(dataset.episodes[1].samples, 1), "4 4 5 5");
}

TEST_F(EdfFiles, AFasterActionIsSummedOverTheStep) {
  description.observe = {"slow"};
  description.action = {"fast:sum"};
  description.from_s = 0.5;
  const Episode episode =
      LoadFiles({directory.Write("a.edf", MakeCountingEdf({0, 1}, 2))}).episodes[0];
  EXPECT_EQ(FormatRow(episode.samples), "1 2 3");
  EXPECT_EQ(FormatRow(episode.actions), "5 9 13");
}

TEST_F(EdfFiles, RejectsTruncationUnlessTheRecordCountIsUnknown) {
  description.observe = {"fast"};
  const auto load_truncated = [&](int declared_count) {
    const std::string bytes = MakeCountingEdf({0, 1, 2}, declared_count);
    return LoadFiles({directory.Write("a.edf", bytes.substr(0, bytes.size() - 5))});
  };
  EXPECT_THAT([&] { load_truncated(3); }, ThrowsInputError("a.edf", "record 3 of the 3", "Copy"));
  EXPECT_EQ(load_truncated(-1).episodes[0].step_count(), 8);
  EXPECT_THAT(warnings, HasSubstr("partial last record"));
}

TEST_F(EdfFiles, ThePatientFieldIsNeverShown) {
  const std::string output =
      InspectFiles({directory.Write("a.edf", MakeCountingEdf({0}, 1))}, {}, {}).dump();
  EXPECT_THAT(output, ::testing::AllOf(HasSubstr("fast"), ::testing::Not(HasSubstr("Jane"))));
}

TEST_F(EdfFiles, EmptyAnnotationSignalMeansUnscored) {
  description.observe = {"fast"};
  description.label = {"sz"};
  std::string scored = MakeCountingEdf({0}, 1);
  scored.replace(scored.size() - 11, 6, "+0\x14sz\x14");
  const Dataset dataset = LoadFiles({directory.Write("scored.edf", scored),
                                     directory.Write("unscored.edf", MakeCountingEdf({0}, 1))});
  EXPECT_EQ(FormatRow(dataset.episodes.at(0).labels), "1 0 0 0");
  EXPECT_EQ(FormatRow(dataset.episodes.at(1).labels), "? ? ? ?");
  EXPECT_THAT(warnings, HasSubstr("unscored.edf"));
}

// One record of one second: "eeg" is zero, and "Status" has state bits above the trigger codes.
std::string MakeBdf(const std::vector<int>& codes) {
  std::string bytes =
      std::format("{}{:176}{:<8}{:44}{:<8}{:<8}{:<4}", "\377BIOSEMI", "", 768, "", 1, 1, 2);
  bytes += std::format("{:16}{:16}{:160}{:8}{:8}", "eeg", "Status", "", "uV", "uV");
  for (const int limit : {-1000, 1000, -8388608, 8388607})
    bytes += std::format("{0:<8}{0:<8}", limit);
  bytes += std::format("{0:160}{1:<8}{1:<8}{0:64}", "", codes.size());
  bytes.append(3 * codes.size(), '\0');
  for (const int code : codes)
    bytes += {static_cast<char>(code % 256), static_cast<char>(code / 256), '\x9c'};
  return bytes;
}

TEST_F(EdfFiles, BdfStatusGivesTriggerCodesAndEvents) {
  const std::string path = directory.Write("a.bdf", MakeBdf({0, 300, 300, 0, 2}));
  description.observe = {"eeg"};
  description.action = {"Status", "stim=300"};
  const Episode episode = LoadFiles({path}).episodes.at(0);
  EXPECT_EQ(FormatRow(episode.actions, 0), "0 300 300 0 2");
  EXPECT_EQ(FormatRow(episode.actions, 1), "0 1 0 0 0");

  description.action.clear();
  description.label = {"seizure"};
  directory.Write("b_events.tsv", "onset\tduration\ttrial_type\n0\t1\tseizure\n");
  const Dataset dataset = LoadFiles({path, directory.Write("b.bdf", MakeBdf({0, 0, 0, 0, 0}))});
  EXPECT_EQ(FormatRow(dataset.episodes.at(0).labels), "? ? ? ? ?");
}

void ExpectSameSignal(const Json& read, const Json& expected) {
  EXPECT_EQ(read["name"], expected["name"]);
  EXPECT_EQ(read["unit"], expected["unit"]);
  EXPECT_EQ(read["samples"], expected["n"]);
  EXPECT_DOUBLE_EQ(read["rate_hz"], expected["rate"]);
  for (std::size_t i = 0; i < 5; ++i) EXPECT_DOUBLE_EQ(read["first"][i], expected["first5"][i]);
}

TEST_F(EdfFiles, MatchesEdfioOnPublicFiles) {
  KYBERN_NEEDS_SHARED();
  const Json all = Json::parse(std::ifstream(SharedPath("data/formats/expected.json")));
  int checked = 0;
  for (const auto& [name, expected] : all.items()) {
    if (!name.ends_with(".edf") && !name.ends_with(".bdf")) continue;
    SCOPED_TRACE(name);
    ++checked;
    const Json file = InspectFiles({SharedPath("data/formats/" + name)}, {}, {})["files"][0];
    ASSERT_EQ(file["channels"].size(), expected["channels"].size());
    // edfio calibrates a BDF Status channel as if it were a signal, and finds no events in it.
    const bool has_status =
        !file["channels"].empty() && file["channels"].back()["name"] == "Status";
    for (std::size_t i = 0; i + has_status < file["channels"].size(); ++i)
      ExpectSameSignal(file["channels"][i], expected["channels"][i]);
    if (has_status) continue;
    ASSERT_EQ(file["events"].size(), expected["annotations"].size());
    for (std::size_t i = 0; i < file["events"].size(); ++i) {
      const Json& event = file["events"][i];
      EXPECT_EQ(Json::array({event["onset_s"], event["duration_s"], event["text"]}),
                expected["annotations"][i]);
    }
  }
  EXPECT_GT(checked, 0);
}

}  // namespace
}  // namespace kybern::testing
