#include <utility>

#include "dynamics/ensemble/ensemble.h"
#include "dynamics/latent_posterior.h"
#include "nn/adam.h"

namespace kybern {
namespace {

constexpr Index kRingCapacity = 256;
// The weights are frozen below this many examples, so that the latent adapts first.
constexpr Index kMinFineTuningExampleCount = 12;
constexpr Index kFineTuningBatchSize = 32;
constexpr Index kFineTuningUpdateCount = 6;
constexpr float kFineTuningRate = 7e-4F;
// The precision of a Gaussian prior centered on the base model's weights.
constexpr float kPriorPrecision = 20;
constexpr Index kStagesPerStep = 3;

// Each transition makes one update of each member's LatentPosterior, and a few gradient steps on a
// buffer of recent transitions.
class EnsembleAdapter : public OnlineAdapter {
 public:
  // Uses only the first `members` members of `ensemble`.
  EnsembleAdapter(const Encoder& encoder, const Ensemble& ensemble, Index members, Random random)
      : encoder_(encoder),
        base_model_(ensemble),
        random_(random),
        parts_(ensemble.parts()),
        likelihood_(parts_.mlp_ensemble, LatentPosterior::kParticles),
        rehearsal_count_(parts_.rehearsal_inputs.rows()),
        inputs_(rehearsal_count_ + kRingCapacity,
                encoder.embedding.state_size() + encoder.embedding.control_input_size()),
        targets_(inputs_.rows(), encoder.extractor.size() + 1) {
    Copy(std::exchange(parts_.rehearsal_inputs, {}), inputs_);
    Copy(std::exchange(parts_.rehearsal_targets, {}), targets_);
    parts_.mlp_ensemble.members.resize(members);
    for (const Member& member : parts_.mlp_ensemble.members) {
      gradient_.resize(member.network.parameters.size() + member.latents.rows());
      member_states_.push_back(
          {LatentPosterior(member.latents),
           {},
           Adam(std::ssize(gradient_), {.rate = kFineTuningRate, .max_norm = 5})});
    }
    latest_.state_size = encoder.embedding.state_size();
    latest_.control_input_size = encoder.embedding.control_input_size();
    latest_.feature_size = encoder.extractor.size();
    latest_.table = Matrix(1, latest_.model_input_size() + latest_.feature_size + 2, kMissing);
    latest_.origins.resize(1);
  }

  void Observe(ConstView model_inputs, ConstView from, ConstView to) override {
    float* row = latest_.table[0];
    Copy(model_inputs, {row, model_inputs.rows, 1, 1});
    for (Index f = 0; f < from.rows; ++f)
      row[model_inputs.rows + f] = encoder_.ComputeDelta(f, from[f][0], to[f][0]);
    const Index newest = GetBufferRow(observed_count_++);
    Copy(latest_.model_inputs(), inputs_.Rows(newest, 1));
    Copy(parts_.Targets(latest_), targets_.Rows(newest, 1));
    const Index count = rehearsal_count_ + std::min(observed_count_, kRingCapacity);
    const Examples examples{inputs_.Rows(0, count), targets_.Rows(0, count), {}};
    for (Index m = 0; m < parts_.mlp_ensemble.size(); ++m) {
      member_states_[m].posterior.Update(parts_.mlp_ensemble.members[m].network, likelihood_,
                                         examples, {&newest, 1}, kStagesPerStep, random_);
      if (count >= kMinFineTuningExampleCount) FineTuneMember(m, examples);
    }
  }

  std::shared_ptr<const DynamicsModel> MakeAdaptedModel() override {
    for (Index m = 0; m < parts_.mlp_ensemble.size(); ++m) {
      Matrix& latents = parts_.mlp_ensemble.members[m].latents;
      latents = member_states_[m].posterior.Draw(latents.cols(), random_);
    }
    return std::make_shared<Ensemble>(base_model_.common(), parts_);
  }

  Index FindNearestLatentIndex(Index member) override {
    const Matrix posterior_mean = member_states_[member].posterior.Draw(1, random_);
    const Matrix& latents = base_model_.parts().mlp_ensemble.members[member].latents;
    std::vector<float> distances(latents.cols());
    for (Index row = 0; row < latents.rows(); ++row) {
      for (Index p = 0; p < latents.cols(); ++p)
        distances[p] += std::pow(latents[row][p] - posterior_mean[row][0], 2);
    }
    return std::ranges::min_element(distances) - distances.begin();
  }

  Matrix EstimateContextLatent() override {
    return member_states_.front().posterior.Draw(1, random_);
  }

 private:
  struct MemberState {
    LatentPosterior posterior;
    // The network's weights, then the latent.
    Floats parameters;
    Adam adam;
  };

  Index GetBufferRow(Index example) const { return rehearsal_count_ + example % kRingCapacity; }

  void FineTuneMember(Index member, const Examples& examples) {
    MemberState& state = member_states_[member];
    Network& network = parts_.mlp_ensemble.members[member].network;
    state.parameters = Flatten({network, state.posterior.Draw(1, random_)});
    const float prior_weight = kPriorPrecision * kFineTuningBatchSize / examples.inputs.rows;
    std::vector<Index> batch(kFineTuningBatchSize);
    for (Index update = 0; update < kFineTuningUpdateCount; ++update) {
      for (Index& example : batch) example = random_.DrawIndex(examples.inputs.rows);
      // Always includes the newest transition, which is the most relevant to the next action.
      batch.front() = GetBufferRow(observed_count_ - 1);
      likelihood_.Gradient(state.parameters, examples, batch, gradient_);
      AddPriorGradient(state.parameters,
                       base_model_.parts().mlp_ensemble.members[member].network.parameters,
                       prior_weight, gradient_);
      state.adam.Step(gradient_, 1.0F / kFineTuningBatchSize, state.parameters);
    }
    std::copy_n(state.parameters.begin(), network.parameters.size(), network.parameters.begin());
  }

  const Encoder& encoder_;
  const Ensemble& base_model_;
  Random random_;
  Ensemble::Parts parts_;
  std::vector<MemberState> member_states_;
  Likelihood likelihood_;
  Floats gradient_;
  Transitions latest_;
  // The buffer holds the ensemble's rehearsal examples, then a ring of recent examples.
  Index rehearsal_count_;
  Matrix inputs_;
  Matrix targets_;
  Index observed_count_ = 0;
};

}  // namespace

std::unique_ptr<OnlineAdapter> Ensemble::MakeOnlineAdapter(const Encoder& encoder,
                                                           Index member_count,
                                                           Random random) const {
  return std::make_unique<EnsembleAdapter>(encoder, *this, member_count, random);
}

}  // namespace kybern
