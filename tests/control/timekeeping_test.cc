#include "control/timekeeping.h"

#include <gmock/gmock.h>

namespace kybern::testing {
namespace {

// The initial of each step's status (Fresh, Stale or Lost), for steps of 1 s that arrive at these
// intervals.
std::string ClassifySteps(bool live, const std::vector<double>& intervals_s) {
  LatencyMonitor pace(1, 1, live);
  std::string statuses;
  double wall_s = 0;
  for (const double interval_s : intervals_s)
    statuses += "FSL"[static_cast<int>(pace.ClassifyStep(wall_s += interval_s))];
  return statuses;
}

TEST(LatencyMonitor, MarksABacklogStaleUntilItIsCleared) {
  EXPECT_EQ(ClassifySteps(true, {1, 1, 5, 0, 0, 0, 0, 1}), "FFSSSFFF");
}

TEST(LatencyMonitor, RecoversWhenSamplesWereLost) {
  EXPECT_EQ(ClassifySteps(true, {1, 1, 5, 1, 1, 1}), "FFSLFF");
}

TEST(LatencyMonitor, ToleratesClockDrift) {
  EXPECT_EQ(ClassifySteps(true, std::vector(500, 1.03)), std::string(500, 'F'));
}

TEST(LatencyMonitor, ChecksLatencyOnlyOnARealTimeStream) {
  EXPECT_EQ(ClassifySteps(false, {1, 1, 1, 1, 5, 0}), "FFFFSS");
  EXPECT_EQ(ClassifySteps(false, {0, 0, 0, 0, 5, 0}), "FFFFFF");
  EXPECT_EQ(ClassifySteps(false, {3, 3, 3, 3, 5, 0}), "FFFFFF");
}

}  // namespace
}  // namespace kybern::testing
