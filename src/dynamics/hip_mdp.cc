#include "dynamics/hip_mdp.h"

#include <ranges>

namespace kybern {

Latents Latents::Start(const FitOptions& options, Index individual_count, Random& random) {
  constexpr int kPublishedSize = 5;
  const Index size = options.latent == "none" ? 0 : options.latent_size.value_or(kPublishedSize);
  Latents latents{Matrix(size, individual_count), options.latent == "linear"};
  for (Index row = 0; row < size; ++row) {
    // The first basis starts as the component shared by all individuals.
    const double mean = latents.linear && row == 0 ? 1 : 0;
    for (float& value : latents.values.Row(row)) value = mean + 0.1 * random.DrawNormal();
  }
  return latents;
}

Latents Latents::Restore(const Json& json, Index latent_count) {
  Latents latents{json.at("values"), json.at("linear")};
  Require(latents.values.cols() == latent_count && latents.size() <= 64 &&
              (latents.size() > 0 || !latents.linear),
          "the latents do not match the individuals");
  return latents;
}

Json Latents::Save() const { return {{"values", values}, {"linear", linear}}; }

Matrix Latents::Gather(const std::vector<ModelSample>& model_samples) const {
  Matrix gathered(size(), std::ssize(model_samples));
  for (Index batch_index = 0; batch_index < gathered.cols(); ++batch_index) {
    WriteLatent(values, model_samples[batch_index], gathered.Cols(batch_index, 1));
  }
  return gathered;
}

Matrix DeltaModel::PredictMean(const Transitions& transitions, Index member) const {
  std::vector<ModelSample> model_samples;
  model_samples.reserve(transitions.size());
  for (const auto& origin : transitions.origins)
    model_samples.push_back({member, origin.individual});
  std::vector all(std::from_range, std::views::iota(Index{0}, transitions.size()));
  Matrix model_inputs(transitions.model_input_size(), transitions.size());
  GatherColumns(transitions.model_inputs(), all, model_inputs);
  Matrix deltas(transitions.feature_size, transitions.size());
  Bind(model_samples)->Predict(model_inputs, nullptr, deltas);
  return deltas;
}

Matrix DeltaModel::ComputeResiduals(const Transitions& transitions) const {
  Matrix errors(transitions.feature_deltas());
  for (Index member = 0; member < member_count(); ++member) {
    const Matrix expected = PredictMean(transitions, member);
    for (Index i = 0; i < errors.rows(); ++i) {
      for (Index f = 0; f < errors.cols(); ++f) errors[i][f] -= expected[f][i] / member_count();
    }
  }
  return errors;
}

double DeltaModel::ComputeRmse(const Transitions& transitions) const {
  const Matrix errors = ComputeResiduals(transitions);
  Moments squares;
  for (Index i = 0; i < errors.rows(); ++i) {
    for (const float error : errors.Row(i)) squares.Add(error * error);
  }
  return std::sqrt(squares.mean());
}

Latents DeltaModel::FindNearestLatent(Transitions transitions) const {
  std::vector<double> errors;
  for (Index latent_index = 0; latent_index < latents().values.cols(); ++latent_index) {
    for (auto& origin : transitions.origins) origin.individual = latent_index;
    errors.push_back(ComputeRmse(transitions));
  }
  const Index nearest = std::ranges::min_element(errors) - errors.begin();
  return {Matrix(latents().values.Cols(nearest, 1)), latents().linear};
}

Transitions SelectTransitions(const Transitions& all, const std::function<bool(Index)>& predicate) {
  std::vector<Index> indices;
  for (Index i = 0; i < all.size(); ++i) {
    if (predicate(i)) indices.push_back(i);
  }
  Transitions subset{all.state_size,
                     all.control_input_size,
                     all.feature_size,
                     all.label_size,
                     Matrix(std::ssize(indices), all.table.cols()),
                     {}};
  for (const Index i : indices) {
    std::ranges::copy(all.table.Row(i), subset.table[subset.size()]);
    subset.origins.push_back(all.origins[i]);
  }
  return subset;
}

void AddDeltaNoise(std::span<const float> noises, Random* random, Floats& scratch, View deltas) {
  if (random == nullptr) return;
  scratch.resize(deltas.rows * deltas.cols);
  FillNormal(random->DrawBits(), scratch);
  for (Index f = 0; f < deltas.rows; ++f) {
    const float noise = noises[f];
    const float* normal = &scratch[f * deltas.cols];
    float* change = deltas[f];
    for (Index i = 0; i < deltas.cols; ++i) change[i] += noise * normal[i];
  }
}

Json HipMdp::Save() const {
  Json json = FeatureDynamics::Save();
  json.update(delta_model_->Save());
  return json;
}

std::shared_ptr<const DynamicsModel> HipMdp::Adapt(const AdaptJob& job) const {
  if (delta_model_->latents().size() == 0 && !job.refine) {
    ThrowInputError(
        "The model has no latent, so only refining can adapt it. Let it be refined, or fit it "
        "again with --latent embedded.");
  }
  Transitions relabeled = job.transitions;
  for (auto& origin : relabeled.origins) origin.individual = 0;
  auto delta_model = delta_model_->Adapt(
      {job.encoder, relabeled, job.refine, job.random, job.context, job.result});
  Json& latent = job.result.details["latent"] = Json::array();
  for (Index row = 0; row < delta_model->latents().size(); ++row)
    latent.push_back(delta_model->latents().values[row][0]);
  return std::make_shared<HipMdp>(common().Adapt(job, 1), std::move(delta_model));
}

}  // namespace kybern
