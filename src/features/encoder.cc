#include "features/encoder.h"

#include <numeric>

#include "core/parallel.h"
#include "core/serial.h"
#include "data/schema_json.h"

namespace kybern {

std::vector<EncodedEpisode> Encoder::EncodeEpisodes(const Dataset& dataset) const {
  std::vector<EncodedEpisode> encoded_episodes(dataset.episodes.size());
  ParallelFor(std::ssize(encoded_episodes), [&](Index i) {
    const Episode& episode = dataset.episodes[i];
    encoded_episodes[i] = {&episode, &dataset.individuals[episode.individual],
                           extractor.Extract(schema, episode),
                           Matrix(embedding.control_input_size(), episode.step_count())};
    embedding.Encode(episode.actions, episode.inputs, encoded_episodes[i].control_inputs);
  });
  return encoded_episodes;
}

void Encoder::ForEachStep(const EncodedEpisode& encoded,
                          const std::function<void(Index, ConstView)>& visit) const {
  Floats storage(embedding.embedding_state_size());
  const View embedding_state = AsColumn(storage);
  embedding.Start(encoded.features.Cols(0, 1), AsColumn(encoded.individual->covariates),
                  embedding_state);
  visit(0, embedding_state);
  for (Index step = 1; step < encoded.step_count(); ++step) {
    embedding.Advance(encoded.control_inputs.Cols(step - 1, 1), encoded.features.Cols(step, 1),
                      embedding_state);
    visit(step, embedding_state);
  }
}

void Encoder::FitScales(const std::vector<EncodedEpisode>& encoded_episodes) {
  change_units.assign(extractor.size(), 1);
  for (Index f = 0; f < extractor.size(); ++f) {
    Moments deltas;
    for (const EncodedEpisode& encoded : encoded_episodes) {
      float present = kMissing;
      for (const float next : encoded.features.Row(f)) {
        deltas.Add(ComputeDelta(f, present, next));
        if (!std::isnan(next)) present = next;
      }
    }
    change_units[f] = Scaler::Fit(deltas).standard_deviation;
  }

  const Index size = embedding.state_size();
  embedding.set_state_scalers(std::vector<Scaler>(size));
  std::vector<Moments> moments(size);
  Floats state(size);
  const Index stride = ComputeStride(encoded_episodes, 50'000);
  Index step_count = 0;
  for (const EncodedEpisode& encoded : encoded_episodes) {
    ForEachStep(encoded, [&](Index, ConstView embedding_state) {
      if (step_count++ % stride != 0) return;
      embedding.Project(embedding_state, AsColumn(state));
      for (Index row = 0; row < size; ++row) moments[row].Add(state[row]);
    });
  }
  std::vector<Scaler> scalers(size);
  std::ranges::transform(moments, scalers.begin(), Scaler::Fit);
  // Principal components share one scale, which preserves distances between states.
  for (Index row = 1; row < embedding.config().components.rows(); ++row) {
    scalers[row].standard_deviation = scalers[0].standard_deviation;
  }
  embedding.set_state_scalers(std::move(scalers));
}

Index ComputeStride(const std::vector<EncodedEpisode>& encoded_episodes, Index limit) {
  Index steps = 0;
  for (const EncodedEpisode& encoded : encoded_episodes) steps += encoded.step_count();
  if (steps <= limit) return 1;
  // A stride that shares a factor with a schedule's period would alias to a subset of its phases.
  Index stride = (steps + limit - 1) / limit;
  while (std::gcd(stride, Index{30}) != 1) ++stride;
  return stride;
}

void to_json(Json& json, const Encoder& encoder) {
  json = {{"schema", encoder.schema},
          {"reducer", encoder.extractor},
          {"embedding", encoder.embedding.Save()},
          {"change_units", encoder.change_units}};
}

void from_json(const Json& json, Encoder& encoder) {
  json.at("schema").get_to(encoder.schema);
  encoder.extractor = RestoreFeatureExtractor(json.at("reducer"), encoder.schema);
  encoder.embedding = Embedding(json.at("embedding"), encoder.schema, encoder.extractor);
  json.at("change_units").get_to(encoder.change_units);
  Require(std::ssize(encoder.change_units) == encoder.extractor.size(),
          "change_units does not have one entry per feature");
}

}  // namespace kybern
