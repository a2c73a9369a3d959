#include <atomic>
#include <format>

#include "core/kyb_file.h"
#include "core/parallel.h"
#include "core/progress.h"
#include "core/ridge.h"
#include "core/serial.h"
#include "core/statistics.h"
#include "kybern/output.h"
#include "support.h"
#include "systems.h"

namespace kybern::testing {
namespace {

TEST(Statistics, MomentsSkipNonFiniteValuesAndTolerateAnOffset) {
  Moments moments;
  moments.AddAll(std::vector<double>{1e9 + 1, kMissing, 1e9 + 2, INFINITY, 1e9 + 3});
  EXPECT_EQ(moments.count(), 3);
  EXPECT_DOUBLE_EQ(moments.mean(), 1e9 + 2);
  EXPECT_DOUBLE_EQ(moments.standard_deviation(), 1);
}

TEST(Statistics, IntervalsMatchStudentsTable) {
  for (const auto& [count, t] : {std::pair{2, 12.706}, {4, 3.182}, {6, 2.571}, {31, 2.042}}) {
    std::vector<double> values(count);
    // One value of `count` among zeros has a mean and a standard error of 1.
    values[0] = count;
    EXPECT_NEAR(EstimateMean(values).high, 1 + t, 0.005) << count;
  }
  EXPECT_TRUE(std::isnan(EstimateMean(std::vector{1.0}).low));
}

TEST(Statistics, QuantilesInterpolate) {
  EXPECT_EQ(ComputeQuantile({4, 1, 3, 2}, 0), 1);
  EXPECT_EQ(ComputeQuantile({4, 1, 3, 2}, 0.5), 2.5);
  EXPECT_EQ(ComputeQuantile({4, 1, 3, 2}, 1), 4);
  EXPECT_TRUE(std::isnan(ComputeQuantile({}, 0.5)));
}

TEST(Statistics, RocAucMatchesPairCounting) {
  Random random(1);
  std::vector<float> scores;
  std::vector<float> labels;
  for (int i = 0; i < 90; ++i) {
    labels.push_back(i % 7 == 0 ? kMissing : random.DrawIndex(2));
    scores.push_back(random.DrawIndex(labels.back() > 0 ? 8 : 5));
  }
  Moments concordance;
  for (int i = 0; i < 90; ++i) {
    for (int j = 0; j < 90; ++j) {
      if (labels[i] > labels[j])
        concordance.Add(scores[i] == scores[j] ? 0.5 : scores[i] > scores[j]);
    }
  }
  EXPECT_NEAR(ComputeRocAuc(scores, labels), concordance.mean(), 1e-12);
}

TEST(Ridge, RecoversAPlaneAndItsNoise) {
  Random random(1);
  const Matrix inputs = NormalMatrix(3000, 2, random);
  Matrix targets(3000, 1);
  std::vector<Index> folds;
  for (Index i = 0; i < 3000; ++i) {
    targets[i][0] =
        i % 50 == 0 ? kMissing : 2 * inputs[i][0] - inputs[i][1] + 5 + 0.1 * random.DrawNormal();
    folds.push_back(i % 3);
  }
  const Ridge ridge(inputs, targets, folds);
  EXPECT_THAT(Flat(ridge.SolveWeights()),
              ::testing::Pointwise(::testing::FloatNear(0.01), std::vector<float>{2, -1, 5}));
  EXPECT_NEAR(ridge.ComputeHeldOutErrors({0, 1})[0], 0.01, 0.001);
  EXPECT_NEAR(ridge.ComputeHeldOutErrors({0})[0], 1.01, 0.1);
}

TEST(ParallelFor, RunsEachTaskOnceAndRethrowsTheLowestFailure) {
  for (const int threads : {1, 2}) {
    std::vector<std::atomic<int>> runs(200);
    const auto task = [&](Index i) {
      ++runs[i];
      if (i >= 90) throw InputError(std::format("task {}.", i));
    };
    EXPECT_THAT([&] { RunInTaskArena(threads, [&] { ParallelFor(200, task); }); },
                ThrowsInputError("task 90."));
    EXPECT_EQ(std::count(runs.begin(), runs.begin() + 90, 1), 90);
  }
}

TEST(Progress, SubtasksReportTheParentTask) {
  std::vector<std::string> reports;
  Context context;
  context.on_progress = [&](std::string_view task, double fraction) {
    reports.push_back(std::format("{} {}", task, fraction));
  };
  Progress whole(context, "whole", 4);
  whole.Advance();
  const Context parts = whole.MakeSubtaskContext();
  const Progress part(parts, "part", 10);
  EXPECT_THAT(reports, ::testing::ElementsAre("whole 0", "whole 0.25", "whole 0.25"));
}

TEST(WriteAtomically, ReplacesALinksTargetAndKeepsItsMode) {
  namespace fs = std::filesystem;
  const TemporaryDirectory directory;
  const std::string path = directory.Write("old", "a longer text");
  fs::permissions(path, fs::perms::owner_all);
  fs::create_symlink(path, directory.Path("link"));
  std::ifstream reader(path);
  WriteAtomically(directory.Path("link"), "new");
  EXPECT_EQ(ReadKybBytes(path), "new");
  EXPECT_EQ(reader.get(), 'a') << "the old file was overwritten in place";
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_all);
  EXPECT_EQ(std::distance(fs::directory_iterator(directory.Path("")), {}), 2);
  EXPECT_THAT([&] { WriteAtomically(directory.Path("no/file"), ""); },
              ThrowsInputError("does not exist"));
  EXPECT_THAT([&] { WriteAtomically(directory.Path(""), ""); }, ThrowsInputError("is a directory"));
}

TEST(KybFile, RoundTripsAndRejectsCorruption) {
  Random random(1);
  const Matrix matrix = NormalMatrix(3, 5, random);
  const std::string bytes = EncodeKyb("model", {{"matrix", matrix}});
  Matrix restored;
  const auto make_decoder = [&](const std::string& text, const char* kind = "model") {
    return [&restored, text, kind] {
      DecodeKyb(text, "m.kyb", kind, [&](const Json& json) { json.at("matrix").get_to(restored); });
    };
  };
  make_decoder(bytes)();
  EXPECT_EQ(Flat(restored), Flat(matrix));
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    EXPECT_THAT(make_decoder(bytes.substr(0, at)), ThrowsInputError("m.kyb", "cut off")) << at;
    std::string flipped = bytes;
    flipped[at] ^= 1 << (at % 7);
    EXPECT_THAT(make_decoder(flipped), ThrowsInputError("m.kyb, byte")) << at;
  }
  EXPECT_THAT(make_decoder(bytes + "x"), ThrowsInputError("damaged"));
  EXPECT_THAT(make_decoder(bytes, "policy"), ThrowsInputError("this is a model"));
  EXPECT_THAT(make_decoder(EncodeKyb("model", {{"matrix", 1}})),
              ThrowsInputError("m.kyb", "damaged"));
  const Json deep = Json::parse(std::string(40, '[') + std::string(40, ']'));
  EXPECT_THAT(make_decoder(EncodeKyb("model", {{"matrix", deep}})),
              ThrowsInputError("nested too deeply"));
}

}  // namespace
}  // namespace kybern::testing
