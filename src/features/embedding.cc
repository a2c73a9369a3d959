#include "features/embedding.h"

#include <format>

#include "core/serial.h"

namespace kybern {

KYBERN_JSON_FIELDS(EmbeddingConfig, delays, KYBERN_KEY(drive_delays, control_input_delays),
                   averages, KYBERN_KEY(averages_drives, averages_control_inputs), taps, components)

Embedding::Embedding(const Dataset& dataset, const FeatureExtractor& extractor,
                     EmbeddingConfig config, const std::vector<FeatureStage>& stages)
    : config_(std::move(config)) {
  const auto add_scalers = [&](Matrix Episode::* table, Index count) {
    for (Index row = 0; row < count; ++row) {
      Moments moments;
      for (const Episode& episode : dataset.episodes) moments.AddAll((episode.*table).Row(row));
      source_scalers_.push_back(Scaler::Fit(moments));
    }
  };
  add_scalers(&Episode::actions, std::ssize(dataset.schema.actions));
  add_scalers(&Episode::inputs, std::ssize(dataset.schema.inputs));
  for (Index i = 0; i < std::ssize(dataset.schema.covariates); ++i) {
    Moments moments;
    for (const Individual& individual : dataset.individuals) moments.Add(individual.covariates[i]);
    covariate_scalers_.push_back(Scaler::Fit(moments));
  }
  DefineStages(dataset.schema, extractor, stages);
  set_state_scalers(std::vector<Scaler>(state_size()));
}

Embedding::Embedding(const Json& json, const Schema& schema, const FeatureExtractor& extractor)
    : config_(json.at("plan").get<EmbeddingConfig>()) {
  json.at("sources").get_to(source_scalers_);
  json.at("covariates").get_to(covariate_scalers_);
  const auto is_within = [](auto value, auto low, auto high) {
    return value >= low && value <= high;
  };
  Require(source_scalers_.size() == schema.actions.size() + schema.inputs.size() &&
              covariate_scalers_.size() == schema.covariates.size() &&
              is_within(config_.delays, 1, kMaxDimension / extractor.size()) &&
              is_within(config_.control_input_delays, 0, 256) && config_.averages.size() <= 32 &&
              std::ranges::all_of(config_.averages, [](float steps) { return steps >= 1; }) &&
              std::ranges::all_of(
                  config_.taps, [&](Index lag) { return is_within(lag, 0, config_.delays - 1); }) &&
              config_.components.cols() == std::ssize(config_.taps) * extractor.size() &&
              config_.components.rows() <= config_.components.cols(),
          "the embedding does not fit the schema");
  DefineStages(schema, extractor, GetFeatureStages());
  set_state_scalers(json.at("state"));
}

Json Embedding::Save() const {
  return {{"plan", config_},
          {"sources", source_scalers_},
          {"covariates", covariate_scalers_},
          {"state", state_scalers_}};
}

void Embedding::DefineEncoding(const Schema& schema) {
  using Kind = ControlInputSpec::Kind;
  const Index action_count = std::ssize(schema.actions);
  for (const auto& [a, action] : std::views::enumerate(schema.actions)) {
    if (action.pulse()) {
      control_specs_.push_back({Kind::kPulse, action.name, a, 1, 0});
    } else if (action.discrete()) {
      for (const float level : action.levels)
        control_specs_.push_back(
            {Kind::kLevel, std::format("{} = {}", action.name, level), a, level, 0});
    } else {
      control_specs_.push_back(
          {Kind::kScaled, action.name, a, 0,
           source_scalers_[a].Apply(std::clamp(0.0F, action.low, action.high))});
    }
  }
  for (const auto& [i, input] : std::views::enumerate(schema.inputs)) {
    // An input that is never near zero, such as a temperature, idles at its mean.
    const float zero = source_scalers_[action_count + i].Apply(0);
    control_specs_.push_back(
        {Kind::kScaled, input.name, action_count + i, 0, std::abs(zero) < 3 ? zero : 0});
  }
  for (const auto& [i, spec] : std::views::enumerate(control_specs_)) {
    const Rows control = Rows::MakeRange(1, i, 1);
    const Rows source = spec.source < action_count
                            ? Rows::MakeRange(2, spec.source, 1)
                            : Rows::MakeRange(3, spec.source - action_count, 1);
    if (spec.kind == Kind::kScaled) {
      procedures_.encode.Map(
          [scaler = source_scalers_[spec.source]](auto& y, auto x) {
            y = (x - scaler.mean) / scaler.standard_deviation;
          },
          control, source);
    } else {
      procedures_.encode.Map(
          [level = spec.level](auto& y, auto x) {
            y = Select(IsFinite(x), AsFloat(x == level), kMissing);
          },
          control, source);
    }
  }
}

void Embedding::DefineStages(const Schema& schema, const FeatureExtractor& extractor,
                             const std::vector<FeatureStage>& stages) {
  DefineEncoding(schema);
  StageBuilder builder{schema, extractor, config_, control_specs_, covariate_scalers_};
  for (const FeatureStage& stage : stages) stage(builder);
  for (const auto& define : builder.deferred) define();
  procedures_.reset = std::move(builder.reset);
  procedures_.step = std::move(builder.step);
  project_unscaled_ = std::move(builder.project);
  fill_missing_.Map([](auto& x, auto last, auto hold) { x = Select(IsFinite(x), x, hold * last); },
                    Rows::MakeRange(1, 0, control_input_size()),
                    Rows{2, builder.newest_controls.indices},
                    MakeConstants(control_specs_, &ControlInputSpec::hold_factor));
  state_rows_ = std::move(builder.state_rows);
  source_rows_ = std::move(builder.source_rows);
  covariate_rows_ = builder.covariates;
  feature_size_ = extractor.size();
  memory_size_ = builder.embedding_state_size;
}

void Embedding::set_state_scalers(std::vector<Scaler> scalers) {
  Require(std::ssize(scalers) == state_size(), "the state has the wrong number of scales");
  state_scalers_ = std::move(scalers);
  procedures_.project = project_unscaled_;
  // One operation scales the rows that the stages computed, and one copies and scales the others.
  for (const bool is_copy : {false, true}) {
    std::vector<Index> rows;
    for (Index row = 0; row < state_size(); ++row) {
      if ((source_rows_[row] >= 0) == is_copy) rows.push_back(row);
    }
    const Rows state{StageBuilder::kStateBuffer, rows};
    procedures_.project.Map(
        [](auto& y, auto x, auto mean, auto factor) { y = (x - mean) * factor; }, state,
        is_copy ? Rows{StageBuilder::kMemoryBuffer, source_rows_}.Gather(rows) : state,
        MakeConstants(rows, [&](Index row) { return state_scalers_[row].mean; }),
        MakeConstants(rows, [&](Index row) { return 1 / state_scalers_[row].standard_deviation; }));
  }
}

Matrix Embedding::GetCovariates(ConstView embedding_state) const {
  Matrix covariates(covariate_rows_.GetView(MakeFrame(embedding_state, {})));
  for (Index i = 0; i < covariates.rows(); ++i) {
    for (float& value : covariates.Row(i)) value = covariate_scalers_[i].InverseTransform(value);
  }
  return covariates;
}

std::pair<Index, Index> Embedding::GetControlInputRows(Index action) const {
  const auto rows = std::ranges::equal_range(control_specs_, action, {}, &ControlInputSpec::source);
  return {rows.begin() - control_specs_.begin(), std::ssize(rows)};
}

}  // namespace kybern
