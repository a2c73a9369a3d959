#include "core/result_json.h"

#include <gtest/gtest.h>

namespace kybern {

struct ExampleBase {
  double mean = kMissing;
};
KYBERN_RESULT_FIELDS(ExampleBase, mean)

struct ExampleResult : ExampleBase {
  Index row_count = 0;
  std::optional<Bounds> interval;
  Nullable<std::string> label;
  NamedValues<double> errors;
  std::vector<double> unlisted;
};
KYBERN_RESULT_FIELDS(ExampleResult, ("rows", row_count), KYBERN_BASE(ExampleBase), interval, label,
                     errors)

namespace testing {
namespace {

TEST(ResultJson, OmitsEmptyOptionalsAndUnlistedFields) {
  ExampleResult result;
  result.unlisted = {1};
  EXPECT_EQ(Json(result).dump(), R"({"rows":0,"mean":null,"label":null,"errors":{}})");
}

TEST(ResultJson, RoundTripsNullsAndNameOrder) {
  const std::string text =
      R"({"rows":3,"mean":null,"interval":[null,2.0],"label":"x","errors":{"b":1.0,"a":2.0}})";
  const auto result = Json::parse(text).get<ExampleResult>();
  EXPECT_TRUE(std::isnan(result.mean));
  EXPECT_EQ(result.errors.at("a"), 2);
  EXPECT_EQ(Json(result).dump(), text);
}

TEST(ResultJson, KeepsDefaultsForAbsentKeys) {
  const auto result = Json::parse(R"({"mean":1.5})").get<ExampleResult>();
  EXPECT_EQ(result.mean, 1.5);
  EXPECT_EQ(result.row_count, 0);
  EXPECT_FALSE(result.interval);
  EXPECT_THROW(result.errors.at("a"), std::out_of_range);
}

}  // namespace
}  // namespace testing
}  // namespace kybern
