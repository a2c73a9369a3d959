#include "dynamics/bnn/bnn_training.h"

#include <bit>
#include <stdexcept>

#include "core/progress.h"
#include "core/serial.h"
#include "nn/adam.h"

namespace kybern {

double TrainBnn(const Transitions& transitions, WeightPrior prior, const BnnTraining& training,
                Random random, const Context& context, const std::string& task,
                WeightPosterior& posterior, Latents& latents) {
  // Deterministic data would drive the noise to zero, and the gradients beyond float32.
  constexpr float kMinLogNoise = -6;
  constexpr Index kWarmupUpdateCount = 50;
  const Index latent_size = latents.size();
  const Index individual_count = latents.values.cols();
  const auto example_count = static_cast<float>(transitions.size());
  AlphaEnergy energy(posterior, std::move(prior),
                     {training.alpha, training.weight_samples, training.batch_size, example_count,
                      latent_size, latents.linear});
  Floats packed(latent_size * individual_count);
  Floats latent_gradient(packed.size());
  const View values{packed.data(), latent_size, individual_count, individual_count};
  Copy(latents.values, values);
  const auto means = std::span(posterior.parameters).first(posterior.weight_count());
  const auto logs = std::span(posterior.parameters).subspan(means.size());
  const Floats max_logs(logs.begin(),
                        logs.begin() + (training.forbids_widening ? std::ssize(means) : 0));
  Adam mean_adam(std::ssize(means), {});
  Adam deviation_adam(std::ssize(logs), {});
  Adam latent_adam(std::ssize(packed), {});
  std::vector<Index> batch(training.batch_size);
  Matrix inputs(latent_size + transitions.model_input_size(), training.batch_size);
  Matrix targets(transitions.feature_size, training.batch_size);
  Progress progress(context, task, training.updates);
  double last_energy = 0;
  Index averaged_count = 0;
  Index update = 0;
  Checkpoint checkpoint(training.checkpoints, random);
  checkpoint.Resume([&](const Json& state) {
    RestoreSameSize(state.at("posterior"), posterior.parameters);
    RestoreSameSize(state.at("latents"), packed);
    mean_adam.Restore(state.at("adams").at(0));
    deviation_adam.Restore(state.at("adams").at(1));
    latent_adam.Restore(state.at("adams").at(2));
    random = std::bit_cast<Random>(state.at("random").get<std::uint64_t>());
    last_energy = state.at("energy");
    averaged_count = state.at("averaged");
    update = state.at("updates");
  });
  progress.Advance(update);
  while (update < training.updates) {
    for (Index i = 0; i < training.batch_size; ++i) {
      batch[i] = random.DrawIndex(transitions.size());
      Copy(values.Cols(transitions.origins[batch[i]].individual, 1), inputs.Cols(i, 1));
    }
    GatherColumns(transitions.model_inputs(), batch,
                  inputs.Rows(latent_size, transitions.model_input_size()));
    GatherColumns(transitions.feature_deltas(), batch, targets);
    const double value = energy.Evaluate(posterior, inputs, targets, random.DrawBits());
    if (!std::isfinite(value)) {
      throw std::runtime_error("Training diverged: the energy is not finite. Nothing was saved.");
    }
    const float remaining_fraction = 1 - static_cast<float>(update) / training.updates;
    if (remaining_fraction < 0.1F)
      last_energy += (value / example_count - last_energy) / ++averaged_count;
    const float rate_factor =
        std::min(remaining_fraction, static_cast<float>(update + 1) / kWarmupUpdateCount);

    mean_adam.set_rate(rate_factor * training.mean_rate);
    mean_adam.Step(energy.gradient().first(means.size()), 1 / example_count, means);
    deviation_adam.set_rate(rate_factor * training.deviation_rate);
    deviation_adam.Step(energy.gradient().last(logs.size()), 1 / example_count, logs);
    for (std::size_t i = 0; i < max_logs.size(); ++i) logs[i] = std::min(logs[i], max_logs[i]);
    for (float& log_noise : logs.subspan(means.size()))
      log_noise = std::max(log_noise, kMinLogNoise);
    // The latents have a standard normal prior.
    latent_gradient = packed;
    for (Index row = 0; row < latent_size; ++row) {
      for (Index i = 0; i < training.batch_size; ++i) {
        latent_gradient[row * individual_count + transitions.origins[batch[i]].individual] +=
            energy.latent_gradient()[row][i];
      }
    }
    latent_adam.set_rate(rate_factor * training.latent_rate);
    latent_adam.Step(latent_gradient, 1 / example_count, packed);
    checkpoint.SaveIfDue(++update == training.updates, [&] {
      return Json{{"posterior", posterior.parameters},
                  {"latents", packed},
                  {"adams", {mean_adam.Save(), deviation_adam.Save(), latent_adam.Save()}},
                  {"random", std::bit_cast<std::uint64_t>(random)},
                  {"energy", last_energy},
                  {"averaged", averaged_count},
                  {"updates", update}};
    });
    progress.Advance();
  }
  Copy(values, latents.values);
  return last_energy;
}

}  // namespace kybern
