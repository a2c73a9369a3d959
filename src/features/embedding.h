#pragma once

#include "features/stages.h"

namespace kybern {

// Turns past features and actions into a state, causally and one step at a time. The object is
// immutable. Its memory is explicit: `embedding_state` has one column per rollout, which the caller
// owns and may copy. The control input vector holds the encoded actions and then the inputs.
class Embedding {
 public:
  // The buffers of each procedure, from buffer 1.
  struct Procedures {
    // Control inputs, actions, inputs.
    Procedure encode;
    // Memory, features, covariates.
    Procedure reset;
    // Memory, features, control inputs.
    Procedure step;
    // Memory, state.
    Procedure project;
  };

  Embedding() = default;
  // The state is not scaled until set_state_scalers.
  Embedding(const Dataset& dataset, const FeatureExtractor& extractor, EmbeddingConfig config,
            const std::vector<FeatureStage>& stages = GetFeatureStages());
  Embedding(const Json& json, const Schema& schema, const FeatureExtractor& extractor);
  Json Save() const;

  const EmbeddingConfig& config() const { return config_; }
  const Procedures& procedures() const { return procedures_; }
  const std::vector<StateRow>& state_rows() const { return state_rows_; }
  // Of the actions and then the inputs.
  const std::vector<Scaler>& source_scalers() const { return source_scalers_; }
  const std::vector<Scaler>& covariate_scalers() const { return covariate_scalers_; }
  const std::vector<Scaler>& state_scalers() const { return state_scalers_; }
  void set_state_scalers(std::vector<Scaler> scalers);

  Index feature_size() const { return feature_size_; }
  Index control_input_size() const { return std::ssize(control_specs_); }
  Index embedding_state_size() const { return memory_size_; }
  Index state_size() const { return std::ssize(state_rows_); }

  // The newest features in `embedding_state`.
  ConstView GetPresentFeatures(ConstView embedding_state) const {
    return embedding_state.Rows(0, feature_size_);
  }
  // Unscaled, as Start takes them.
  Matrix GetCovariates(ConstView embedding_state) const;
  // The first row and the row count of an action's encoding.
  std::pair<Index, Index> GetControlInputRows(Index action) const;

  // A missing action or input gives a missing control input.
  void Encode(ConstView actions, ConstView inputs, View controls) const {
    procedures_.encode.Run(MakeFrame(controls, actions, inputs));
  }
  // A missing pulse becomes 0, and any other missing control input holds its last value.
  void FillMissing(ConstView embedding_state, View controls) const {
    fill_missing_.Run(MakeFrame(controls, embedding_state));
  }
  // Resets `embedding_state` to a steady state at `features`, with idle control inputs.
  void Start(ConstView features, ConstView covariates, View embedding_state) const {
    procedures_.reset.Run(MakeFrame(embedding_state, features, covariates));
  }
  // Takes the control inputs of the step that ended and the features that followed. Missing values
  // are filled as by FillMissing.
  void Advance(ConstView controls, ConstView features, View embedding_state) const {
    procedures_.step.Run(MakeFrame(embedding_state, features, controls));
  }
  void Project(ConstView embedding_state, View state) const {
    procedures_.project.Run(MakeFrame(embedding_state, state));
  }

  // The frame of one of the procedures, given its buffers.
  static Frame MakeFrame(ConstView first, ConstView second, ConstView third = {}) {
    return {first.cols, {View{}, BindInput(first), BindInput(second), BindInput(third)}};
  }
  // The frame of gradients that Procedure::Backpropagate updates, with the same buffers.
  static Frame MakeGradientFrame(View first, View second, View third = {}) {
    return MakeFrame(first, second, third);
  }

 private:
  void DefineEncoding(const Schema& schema);
  void DefineStages(const Schema& schema, const FeatureExtractor& extractor,
                    const std::vector<FeatureStage>& stages);

  EmbeddingConfig config_;
  std::vector<Scaler> source_scalers_;
  std::vector<Scaler> covariate_scalers_;
  std::vector<Scaler> state_scalers_;

  // Derived from the above and the schema. See StageBuilder.
  std::vector<ControlInputSpec> control_specs_;
  std::vector<StateRow> state_rows_;
  std::vector<Index> source_rows_;
  Rows covariate_rows_;
  Index feature_size_ = 0;
  Index memory_size_ = 0;
  Procedure fill_missing_;
  Procedure project_unscaled_;
  Procedures procedures_;
};

}  // namespace kybern
