// A feature stage that the library lacks, defined once, for the tests of the single definition.
#pragma once

#include "features/encoder.h"
#include "systems.h"

namespace kybern::testing {

// A damped resonator, driven by the first feature and control input. Its outputs are the in-phase
// component and the envelope.
inline void AddResonator(StageBuilder& builder) {
  const Rows phasor = builder.AddMemory(2);
  builder.reset.Fill(phasor, 0);
  builder.step.Map<2>(
      [](auto& real, auto& imaginary, auto feature, auto control) {
        const auto rotated = 0.8F * real - 0.4F * imaginary;
        imaginary = 0.4F * real + 0.8F * imaginary + 0.3F * control;
        real = rotated + feature;
      },
      phasor[0], phasor[1], builder.newest_features[0], builder.newest_controls[0]);
  builder.AddOutput({StateRow::Kind::kAverage, "in-phase component"}, phasor[0]);
  builder.project.Map([](auto& y, auto real,
                         auto imaginary) { y = Sqrt(real * real + imaginary * imaginary + 0.1F); },
                      builder.AddOutput({StateRow::Kind::kAverage, "envelope"}), phasor[0],
                      phasor[1]);
}

inline Encoder MakeResonatorEncoder(const Dataset& logs, EmbeddingConfig config) {
  std::vector<FeatureStage> stages = GetFeatureStages();
  stages.emplace_back(AddResonator);
  Encoder encoder{logs.schema, FeatureExtractor::Fit(logs), {}, {}};
  encoder.embedding = Embedding(logs, encoder.extractor, std::move(config), stages);
  encoder.FitScales(encoder.EncodeEpisodes(logs));
  return encoder;
}

}  // namespace kybern::testing
