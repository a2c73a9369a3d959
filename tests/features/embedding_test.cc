#include "features/transitions.h"
#include "support.h"
#include "systems.h"

namespace kybern::testing {
namespace {

auto IsNearAll(const std::vector<float>& values, float tolerance) {
  return ::testing::Pointwise(::testing::FloatNear(tolerance), values);
}

TEST(Embedding, StateMatchesItsDefinition) {
  const Dataset logs = MakeNoiseLogs(MakeSchema({MakePulseAction()}), 1, 40);
  Encoder encoder = MakeTestEncoder(logs, 3, {4});
  encoder.embedding.set_state_scalers(std::vector<Scaler>(encoder.embedding.state_size()));
  const Matrix states = ComputeStates(encoder, logs);
  const EncodedEpisode encoded = encoder.EncodeEpisodes(logs).front();
  const auto x = [&](Index t) { return encoded.features[0][std::max<Index>(t, 0)]; };
  const auto u = [&](Index t) { return t < 0 ? 0 : logs.episodes[0].actions[0][t]; };
  for (Index t = 0; t < 40; ++t) {
    float mean = 0;
    float magnitude = 0;
    float dose = 0;
    float since = 500;
    for (Index s = 0; s <= t; ++s) {
      // The first four steps weigh the same, and then all decay together.
      const float weight =
          std::pow(0.75, std::max<Index>(t - std::max<Index>(s, 3), 0)) / std::min<Index>(t + 1, 4);
      mean += weight * x(s);
      magnitude += weight * std::abs(x(s));
      dose += std::pow(0.75, t - s) / 4 * u(s - 1);
      if (u(s - 1) > 0) since = t - s + 1;
    }
    ASSERT_THAT(Flat(states.Cols(t, 1)),
                IsNearAll({x(t), x(t) - x(t - 1), x(t - 1) - x(t - 2), u(t - 1), u(t - 2), mean,
                           magnitude, dose, std::log(since)},
                          1e-5))
        << t;
  }
}

TEST(Embedding, IsCausal) {
  Dataset logs = MakeNoiseLogs(MakeSchema({MakeContinuousAction(-1, 1)}, 5), 1, 30);
  const Encoder encoder = MakeTestEncoder(logs, 4, {3});
  const Matrix before = ComputeStates(encoder, logs);
  Fill(logs.episodes[0].samples.Cols(100, 50), 9);
  Fill(logs.episodes[0].actions.Cols(19, 11), 1);
  const Matrix after = ComputeStates(encoder, logs);
  EXPECT_EQ(Flat(after.Cols(0, 20)), Flat(before.Cols(0, 20)));
  EXPECT_NE(Flat(after.Cols(20, 1)), Flat(before.Cols(20, 1)));
}

TEST(Embedding, ABatchEqualsItsElements) {
  for (const Index batch_size : {16, 19}) {
    const Dataset logs = MakeNoiseLogs(
        MakeSchema({MakePulseAction(), MakeContinuousAction(0, 1), MakeDiscreteAction({1, 2, 5})}),
        batch_size, 12);
    const Encoder encoder = MakeTestEncoder(logs, 3, {3, 10});
    const Embedding& embedding = encoder.embedding;
    const auto encoded_episodes = encoder.EncodeEpisodes(logs);
    const auto across = [&](Matrix EncodedEpisode::* table, Index step) {
      Matrix batch((encoded_episodes[0].*table).rows(), batch_size);
      for (Index i = 0; i < batch_size; ++i)
        Copy((encoded_episodes[i].*table).Cols(step, 1), batch.Cols(i, 1));
      return batch;
    };
    Matrix embedding_state(embedding.embedding_state_size(), batch_size);
    embedding.Start(across(&EncodedEpisode::features, 0), {}, embedding_state);
    for (Index t = 1; t < 12; ++t) {
      embedding.Advance(across(&EncodedEpisode::control_inputs, t - 1),
                        across(&EncodedEpisode::features, t), embedding_state);
    }
    Matrix states(embedding.state_size(), batch_size);
    embedding.Project(embedding_state, states);
    for (Index batch_index = 0; batch_index < batch_size; ++batch_index) {
      Dataset alone = logs;
      alone.episodes = {logs.episodes[batch_index]};
      EXPECT_THAT(Flat(states.Cols(batch_index, 1)),
                  IsNearAll(Flat(ComputeStates(encoder, alone).Cols(11, 1)), 1e-5));
    }
  }
}

TEST(Embedding, DoesNotDependOnUnits) {
  const Dataset logs = MakeNoiseLogs(MakeSchema({MakeContinuousAction(0, 1)}, 8), 1, 50);
  for (const float gain : {1e-6F, 1e3F}) {
    Dataset scaled = logs;
    for (float& sample : scaled.episodes[0].samples.Row(0)) sample = gain * (sample + 20);
    EXPECT_THAT(Flat(ComputeStates(MakeTestEncoder(scaled, 3, {5}), scaled)),
                IsNearAll(Flat(ComputeStates(MakeTestEncoder(logs, 3, {5}), logs)), 1e-3));
  }
}

TEST(Embedding, AnglesWrapWithoutAJump) {
  Schema schema = MakeSchema({});
  schema.observations[0].angle = true;
  const Dataset logs = MakeLogs(schema, 1, 30, [](Episode& episode, Random&) {
    for (Index t = 0; t < 30; ++t) episode.samples[0][t] = WrapAngle(0.7F * t);
  });
  Encoder encoder = MakeTestEncoder(logs, 2);
  encoder.embedding.set_state_scalers(std::vector<Scaler>(3));
  const Matrix states = ComputeStates(encoder, logs);
  for (Index t = 1; t < 30; ++t) {
    EXPECT_THAT(Flat(states.Cols(t, 1)),
                IsNearAll({std::cos(0.7F * t), std::sin(0.7F * t), 0.7F}, 1e-4));
  }
}

TEST(FeatureExtractor, AFractionalStepUsesEachSampleOnce) {
  const Dataset logs = MakeLogs(MakeSchema({}, 2.5), 1, 4, [](Episode& episode, Random&) {
    for (Index i = 0; i < 10; ++i) episode.samples[0][i] = i;
  });
  const FeatureExtractor extractor = FeatureExtractor::Fit(logs);
  std::vector<float> means = Flat(extractor.Extract(logs.schema, logs.episodes[0]));
  for (float& mean : means) mean = extractor.features[0].scaler.InverseTransform(mean);
  EXPECT_THAT(means, IsNearAll({1, 3.5, 6, 8.5}, 1e-5));
}

TEST(Transitions, NothingCrossesAnEpisodesEnd) {
  Dataset logs = MakeNoiseLogs(MakeSchema({MakePulseAction()}), 2, 20);
  const Encoder encoder = MakeTestEncoder(logs, 4, {3});
  const Transitions before = CollectTransitions(encoder, encoder.EncodeEpisodes(logs), 1000);
  ASSERT_EQ(before.size(), 38);
  Fill(logs.episodes[0].samples, 50);
  logs.episodes[0].ending = Ending::kTerminated;
  const Transitions after = CollectTransitions(encoder, encoder.EncodeEpisodes(logs), 1000);
  EXPECT_EQ(Flat(after.model_inputs().Rows(19, 19)), Flat(before.model_inputs().Rows(19, 19)));
  for (Index i = 0; i < 19; ++i) {
    EXPECT_EQ(after.feature_deltas()[i][0], 0);
    EXPECT_EQ(after.outcomes()[i][1], i == 18);
  }
}

EmbeddingConfig SelectAutoregressionConfig(Index order) {
  const Dataset logs = MakeLogs(MakeSchema({}), 2, 3000, [&](Episode& episode, Random& random) {
    float* x = episode.samples[0];
    for (Index t = order; t < 3000; ++t) x[t] = -0.8 * x[t - order] + random.DrawNormal();
  });
  return SelectEmbeddingConfig(logs, FeatureExtractor::Fit(logs), {});
}

TEST(SelectEmbeddingConfig, FindsTheOrderOfAnAutoregression) {
  for (const Index order : {3, 6}) EXPECT_EQ(SelectAutoregressionConfig(order).delays, order);
}

TEST(SelectEmbeddingConfig, KeepsNoHistoryOfAMarkovProcess) {
  const EmbeddingConfig plan = SelectAutoregressionConfig(1);
  EXPECT_EQ(plan.delays, 1);
  EXPECT_THAT(plan.averages, ::testing::IsEmpty());
}

}  // namespace
}  // namespace kybern::testing
