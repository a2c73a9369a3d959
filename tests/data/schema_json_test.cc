#include "data/schema_json.h"

#include <nlohmann/json.hpp>

#include "data/loading.h"

namespace kybern::testing {
namespace {

using StoredSchema = Loading;

TEST_F(StoredSchema, RoundTrips) {
  description.angle = {"x"};
  description.max_gap_s = 7;
  const Dataset dataset = Load("time,x,action\n0,1,none\n0.5,2,RTI\n");
  const auto schema = Json(dataset.schema).get<Schema>();
  EXPECT_TRUE(schema.observations[0].angle);
  EXPECT_EQ(schema.actions[0].level_names, dataset.schema.actions[0].level_names);
  EXPECT_EQ(schema.step_s, 0.5);
  const auto load_config = Json(dataset.load_config).get<LoadConfig>();
  EXPECT_THAT(load_config.description.observe, ::testing::ElementsAre("x"));
  EXPECT_THAT(load_config.file_names, ::testing::ElementsAre("log.csv"));
  EXPECT_EQ(load_config.description.max_gap_s, 7);
}

TEST_F(StoredSchema, RejectsInvalidValues) {
  const Json good = Load("x,action\n1,0\n2,1\n").schema;
  for (const auto& [path, value] : {std::pair<const char*, Json>("/rate_hz", -1),
                                    {"/step_s", 0},
                                    {"/actions/0/levels", {1, 0}},
                                    {"/actions/0/low", 5},
                                    {"/observations", Json::array()}}) {
    Json bad = good;
    bad[Json::json_pointer(path)] = value;
    EXPECT_THAT([&] { bad.get<Schema>(); }, ThrowsInputError("damaged")) << path;
  }
}

}  // namespace
}  // namespace kybern::testing
