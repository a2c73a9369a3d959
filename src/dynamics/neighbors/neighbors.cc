#include "dynamics/neighbors/neighbors.h"

namespace kybern {
namespace {

// The fraction of the offset from the neighbor that is retained per step. With pure integration, as
// in the paper, noise and pulses would accumulate in directions without data.
constexpr float kOffsetDecay = 0.5F;
// A match up to this many points ahead in the same recording does not count as a jump.
constexpr Index kMaxSkippedPointCount = 3;

// An Irwin-Hall sum of four uniforms from one draw, several times cheaper than an exact normal.
float SampleApproximateNormal(Random& random) {
  const std::uint64_t bits = random.DrawBits();
  const auto sum = static_cast<std::int32_t>((bits & 0xFFFF) + (bits >> 16 & 0xFFFF) +
                                             (bits >> 32 & 0xFFFF) + (bits >> 48));
  return static_cast<float>(sum - 2 * 0xFFFF) * (std::numbers::sqrt3_v<float> / 0x10000);
}

ConstView RowAsColumn(const Matrix& table, Index row) { return {table[row], table.cols(), 1, 1}; }

bool IsFiniteTable(const Matrix& table, Index rows, Index cols) {
  bool finite = table.rows() == rows && table.cols() == cols;
  for (Index row = 0; finite && row < rows; ++row) {
    finite = std::ranges::all_of(table.Row(row), [](float x) { return std::abs(x) < 1e15F; });
  }
  return finite;
}

class NeighborBatchDynamics : public BatchDynamics {
 public:
  NeighborBatchDynamics(const NeighborModel& model, const Encoder& encoder, Index batch_size,
                        bool noisy)
      : tables_(model.points->tables),
        encoder_(encoder),
        noisy_(noisy),
        neighbor_rollouts_(batch_size, NeighborRollout(model)),
        features_(encoder.extractor.size(), batch_size) {}

  void Step(Rollouts& rollouts, Random& random) override {
    for (Index batch_index = 0; batch_index < std::ssize(neighbor_rollouts_); ++batch_index) {
      NeighborRollout& rollout = neighbor_rollouts_[batch_index];
      Copy(rollouts.state().Cols(batch_index, 1), rollout.state());
      const Index point =
          rollout.Step(rollouts.control_input().Cols(batch_index, 1), noisy_ ? &random : nullptr);
      Copy(rollout.state(), rollouts.state().Cols(batch_index, 1));
      Copy(RowAsColumn(tables_.next_features, point), features_.Cols(batch_index, 1));
      Copy(RowAsColumn(tables_.outcomes, point), rollouts.outcomes.Cols(batch_index, 1));
      for (Index f = 0; f < features_.rows(); ++f) {
        rollouts.feature_deltas()[f][batch_index] = encoder_.ComputeDelta(
            f, rollouts.embedding_state[f][batch_index], features_[f][batch_index]);
      }
    }
    encoder_.embedding.Advance(rollouts.control_input(), features_, rollouts.embedding_state);
  }

  void PredictOutcomes(ConstView transitions, View outcomes) override {
    NeighborRollout& rollout = neighbor_rollouts_.front();
    const Index size = rollout.state().rows;
    for (Index i = 0; i < transitions.cols; ++i) {
      const ConstView column = transitions.Cols(i, 1);
      Copy(column.Rows(0, size), rollout.state());
      const Index point =
          rollout.Locate(column.Rows(size, encoder_.embedding.control_input_size())).point;
      Copy(RowAsColumn(tables_.outcomes, point), outcomes.Cols(i, 1));
    }
  }

 private:
  const RecordedPoints::Tables& tables_;
  const Encoder& encoder_;
  bool noisy_;
  std::vector<NeighborRollout> neighbor_rollouts_;
  Matrix features_;
};

}  // namespace

RecordedPoints::RecordedPoints(Tables recorded)
    : tables(std::move(recorded)),
      index(std::exchange(tables.keys, {})),
      min_spacing(std::max(1e-4F, ComputeSpacingQuantile(0.5) / 10)) {}

EventStatistics RecordedPoints::Events(Index label_index) const {
  std::vector<float> marks;
  for (Index point = 0; point < size(); ++point) {
    marks.push_back(label(point, label_index));
    if (is_end(point)) marks.push_back(kMissing);
  }
  EventStatistics statistics;
  statistics.Add(marks, 1);
  return statistics;
}

float RecordedPoints::ComputeSpacingQuantile(double fraction) const {
  std::vector<double> spacings(size());
  for (Index i = 0; i < size(); ++i) spacings[i] = index.spacing(i);
  return ComputeQuantile(std::move(spacings), fraction);
}

NeighborRollout::NeighborRollout(const NeighborModel& model)
    : model_(model), points_(*model.points), key_(points_.index.points().cols()) {}

void NeighborRollout::StartAt(Index point) {
  std::ranges::copy(points_.states().Row(point), key_.begin());
}

PointIndex::Match NeighborRollout::Locate(ConstView control_input) {
  const Floats& weights = points_.tables.control_input_weights;
  for (Index d = 0; d < std::ssize(weights); ++d) {
    key_[points_.state_size() + d] = weights[d] * control_input[d][0];
  }
  const PointIndex::Match match = points_.index.Nearest(key_.data(), point_);
  jumps_ +=
      static_cast<Index>(match.point < point_ || match.point > point_ + kMaxSkippedPointCount);
  point_ = match.point;
  return match;
}

Index NeighborRollout::Step(ConstView control_input, Random* random) {
  const Index point = Locate(control_input).point;
  // A recording's last point has no successor and would be absorbing, so the rollout restarts.
  if (random != nullptr && points_.is_end(point)) {
    StartAt(random->DrawIndex(points_.size()));
    return point;
  }
  const float* from = points_.states()[point];
  const float* to = points_.tables.next_states[point];
  const float deviation =
      model_.noise *
      std::max(points_.min_spacing, points_.index.spacing(std::min(point + 1, points_.size() - 1)));
  const bool is_stimulated = !model_.stimulus_offset.empty() && control_input[0][0] > 0;
  for (Index i = 0; i < points_.state_size(); ++i) {
    key_[i] = to[i] + kOffsetDecay * (key_[i] - from[i]);
    if (is_stimulated) key_[i] += model_.stimulus_offset[i];
    if (random != nullptr) key_[i] += deviation * SampleApproximateNormal(*random);
  }
  return point;
}

Json NeighborModel::Save() const {
  const RecordedPoints::Tables& tables = points->tables;
  return {{"keys", points->index.points()},
          {"drive_weights", tables.control_input_weights},
          {"next_states", tables.next_states},
          {"next_features", tables.next_features},
          {"outcomes", tables.outcomes},
          {"ends", tables.ends},
          {"noise", noise},
          {"kick", stimulus_offset}};
}

std::shared_ptr<const DynamicsModel> NeighborModel::Adapt(const AdaptJob& /*job*/) const {
  ThrowInputError(
      "A `neighbors` model has no latent to adapt. Fit it again with the new individual's "
      "recordings, or use --model ensemble.");
}

std::unique_ptr<BatchDynamics> NeighborModel::Bind(const Encoder& encoder,
                                                   const std::vector<ModelSample>& model_samples,
                                                   const BatchDynamicsOptions& options) const {
  return std::make_unique<NeighborBatchDynamics>(*this, encoder, std::ssize(model_samples),
                                                 options.noisy);
}

RestoredDynamics RestoreNeighbors(const Json& json, const Encoder& encoder, Index latent_count) {
  RecordedPoints::Tables tables{json.at("keys"),        json.at("drive_weights"),
                                json.at("next_states"), json.at("next_features"),
                                json.at("outcomes"),    json.at("ends")};
  auto model = std::make_shared<NeighborModel>();
  model->individual_count = latent_count;
  json.at("noise").get_to(model->noise);
  json.at("kick").get_to(model->stimulus_offset);
  const Index count = tables.keys.rows();
  const Index size = encoder.embedding.state_size();
  const Index input_size = encoder.embedding.control_input_size();
  const Index weights = std::ssize(tables.control_input_weights);
  Require(count >= 2 && size > 0 && IsFiniteTable(tables.keys, count, size + weights) &&
              IsFiniteTable(tables.next_states, count, size) &&
              IsFiniteTable(tables.next_features, count, encoder.extractor.size()) &&
              IsFiniteTable(tables.outcomes, count, std::ssize(encoder.schema.labels) + 2) &&
              std::ranges::is_sorted(tables.ends) &&
              std::ranges::all_of(tables.ends, [&](Index end) { return end >= 0 && end < count; }),
          "the recorded points do not match the embedding");
  Require(model->noise >= 0 &&
              (model->stimulus_offset.empty()
                   ? weights == input_size
                   : weights == 0 && input_size > 0 && std::ssize(model->stimulus_offset) == size),
          "the stimulus does not match the actions");
  model->points = std::make_shared<RecordedPoints>(std::move(tables));
  return model;
}

}  // namespace kybern
