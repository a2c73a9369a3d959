#include "data/inspect.h"

#include <nlohmann/json.hpp>

#include "data/loading.h"

namespace kybern::testing {
namespace {

using Inspection = Loading;

TEST_F(Inspection, ListsProblemsWithoutAnyFlag) {
  std::string table = "time,a,copy,flat,typed\n";
  for (int row = 0; row < 1000; ++row) {
    table +=
        std::format("{0},{1},{1},2,{2}\n", row < 500 ? row : row + 50,
                    std::min(0.8, std::sin(row / 9.0)), row == 7 ? "oops" : std::format("{}", row));
  }
  const Json result = InspectFiles({directory.Write("log.csv", table)}, {}, {});
  EXPECT_TRUE(result["understood"].is_null());
  for (const char* problem : {"'a' looks clipped", "duplicate of 'a'", "'flat' is flat",
                              "line 9: 'oops'", "gap of 50 s", "--observe"}) {
    EXPECT_THAT(result["problems"].dump(), ::testing::HasSubstr(problem));
  }
  const Json& preview = result["files"][0]["channels"][4]["preview"];
  EXPECT_EQ(preview["time_s"].size(), 400);
  EXPECT_EQ(preview["high"].back(), 999);
}

TEST_F(Inspection, SummarizesTheDataset) {
  const std::string path =
      directory.Write("log.csv", "time,x,action,fit\n0,1,1,0\n0.5,2,0,1\n1,3,0,0\n1.5,4,0,0\n");
  description.label = {"fit"};
  const Json understood = InspectFiles({path}, description, {})["understood"];
  EXPECT_EQ(understood["steps"], 4);
  EXPECT_EQ(understood["actions"][0]["kind"], "pulse");
  EXPECT_EQ(understood["actions"][0]["rate_hz"], 0.5);
  EXPECT_EQ(understood["labels"][0]["fraction"], 0.25);
  description.observe = {"y"};
  EXPECT_THAT([&] { InspectFiles({path}, description, {}); }, ThrowsInputError("'y'"));
}

TEST_F(Inspection, ShowsAnEventsFile) {
  const Json result =
      InspectFiles({directory.Write("e.tsv", "onset\tduration\ttrial_type\n2\tn/a\tgo\n")}, {}, {});
  EXPECT_EQ(result["files"][0]["events"].dump(),
            R"([{"onset_s":2.0,"duration_s":null,"text":"go"}])");
}

}  // namespace
}  // namespace kybern::testing
