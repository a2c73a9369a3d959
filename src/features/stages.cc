#include "features/stages.h"

#include <format>

namespace kybern {
namespace {

using RowKind = StateRow::Kind;

std::string FormatSteps(const StageBuilder& builder, double step_count) {
  return std::format("{:.3g} s", step_count * builder.schema.step_s);
}

void ShiftDelayLine(Procedure& step, const Rows& line, Index width) {
  step.Copy(line.Slice(width, line.size() - width), line.Slice(0, line.size() - width));
}

// The projection of the delays on the principal components (Bush et al. 2009).
void AddSpectralOutputs(StageBuilder& builder, const Rows& line) {
  const Index width = builder.extractor.size();
  Rows taps;
  Rows outputs;
  for (const Index lag : builder.config.taps) taps.Append(line.Slice(lag * width, width));
  for (Index i = 0; i < builder.config.components.rows(); ++i)
    outputs.Append(builder.AddOutput({RowKind::kComponent, std::format("component {}", i + 1),
                                      static_cast<float>(builder.config.delays)}));
  builder.project.Multiply(outputs, builder.config.components, taps);
}

// Older features enter as successive differences, which are far less correlated than the delays.
void AddDifferenceOutputs(StageBuilder& builder, const Rows& line) {
  const Index width = builder.extractor.size();
  for (Index f = 0; f < width; ++f) {
    const std::string name = builder.extractor.GetName(builder.schema, f);
    if (!builder.extractor.is_angle(f)) {
      builder.AddOutput({RowKind::kPresent, name}, line[f]);
      continue;
    }
    builder.project.Map([](auto& y, auto x) { y = Cos(x); },
                        builder.AddOutput({RowKind::kPresent, "cos " + name}), line[f]);
    builder.project.Map([](auto& y, auto x) { y = Sin(x); },
                        builder.AddOutput({RowKind::kPresent, "sin " + name}), line[f]);
  }
  Rows differences;
  Rows angle_differences;
  for (Index i = 0; i + width < line.size(); ++i) {
    const Index lag = i / width;
    const Rows output = builder.AddOutput(
        {RowKind::kChange,
         std::format("{}, change {} ago", builder.extractor.GetName(builder.schema, i % width),
                     FormatSteps(builder, lag)),
         lag + 1.0F});
    differences.Append(output);
    if (builder.extractor.is_angle(i % width)) angle_differences.Append(output);
  }
  builder.project.Map([](auto& y, auto newer, auto older) { y = newer - older; }, differences,
                      line.Slice(0, differences.size()), line.Slice(width, differences.size()));
  builder.project.Map([](auto& y) { y = WrapAngle(y); }, angle_differences);
}

// The delay embedding (Takens). A missing feature holds its last value.
void AddFeatureDelays(StageBuilder& builder) {
  const Index width = builder.extractor.size();
  const Rows features = Rows::MakeRange(StageBuilder::kFeatureBuffer, 0, width);
  const Rows line = builder.AddMemory(builder.config.delays * width);
  builder.newest_features = line.Slice(0, width);
  builder.reset.Map([](auto& y, auto x) { y = Select(IsFinite(x), x, 0); }, line,
                    features.Tile(line.size()));
  ShiftDelayLine(builder.step, line, width);
  builder.step.Map([](auto& y, auto x) { y = Select(IsFinite(x), x, y); }, builder.newest_features,
                   features);
  (builder.config.taps.empty() ? AddDifferenceOutputs : AddSpectralOutputs)(builder, line);
}

// Past actions and inputs. The memory holds at least one step of them.
void AddControlDelays(StageBuilder& builder) {
  const std::vector<ControlInputSpec>& specs = builder.control_specs;
  const Index width = std::ssize(specs);
  const Rows line =
      builder.AddMemory(std::max<Index>(builder.config.control_input_delays, 1) * width);
  builder.newest_controls = line.Slice(0, width);
  std::vector<float> idle_values;
  for (Index i = 0; i < line.size(); ++i) {
    const ControlInputSpec& spec = specs[i % width];
    const Index lag = i / width + 1;
    idle_values.push_back(spec.idle_value);
    if (builder.config.control_input_delays == 0) continue;
    builder.AddOutput({RowKind::kPastControlInput,
                       std::format("{}, {} ago", spec.name, FormatSteps(builder, lag)),
                       static_cast<float>(lag), true, spec.source},
                      line[i]);
  }
  builder.reset.Map([](auto& y, auto idle) { y = idle; }, line, idle_values);
  ShiftDelayLine(builder.step, line, width);
  builder.step.Map([](auto& y, auto x, auto hold) { y = Select(IsFinite(x), x, hold * y); },
                   builder.newest_controls, Rows::MakeRange(StageBuilder::kControlBuffer, 0, width),
                   MakeConstants(specs, &ControlInputSpec::hold_factor));
}

// Exponential moving averages (leaky integrators). Until its time constant has passed, an average
// of features is their plain mean, so that it is not biased towards the first one.
void AddMovingAverages(StageBuilder& builder) {
  struct Group {
    Rows averages;
    Rows sources;
    std::vector<float> rates;
  };
  Group levels;
  Group magnitudes;
  Group controls;
  for (const float step_count : builder.config.averages) {
    const auto add = [&](Group& group, const Rows& source, const std::string& name,
                         const ControlInputSpec* spec) {
      const Rows average = builder.AddMemory(1);
      builder.AddOutput(
          {RowKind::kAverage, name + ", mean over " + FormatSteps(builder, step_count), step_count,
           spec != nullptr, spec != nullptr ? spec->source : 0},
          average);
      group.averages.Append(average);
      group.sources.Append(source);
      group.rates.push_back(1 / step_count);
    };
    for (const auto& [f, feature] : std::views::enumerate(builder.extractor.features)) {
      const std::string name = builder.extractor.GetName(builder.schema, f);
      if (feature.kind != Feature::Kind::kAngle)
        add(levels, builder.newest_features[f], name, nullptr);
      if (feature.kind == Feature::Kind::kMean)
        add(magnitudes, builder.newest_features[f], name + " magnitude", nullptr);
    }
    for (const auto& [i, spec] : std::views::enumerate(builder.control_specs)) {
      if (builder.config.averages_control_inputs)
        add(controls, builder.newest_controls[i], spec.name, &spec);
    }
  }
  builder.reset.Copy(levels.averages, levels.sources);
  builder.reset.Map([](auto& y, auto x) { y = Abs(x); }, magnitudes.averages, magnitudes.sources);
  builder.reset.Copy(controls.averages, controls.sources);
  builder.step.Map([](auto& y, auto x, auto rate) { y = y + rate * (x - y); }, controls.averages,
                   controls.sources, controls.rates);
  // Stored memories have the inverse step count in their last row.
  builder.deferred.emplace_back([=, &builder] {
    const Rows inverse_count = builder.AddMemory(1);
    builder.reset.Fill(inverse_count, 1);
    builder.step.Map([](auto& x) { x = x / (1 + x); }, inverse_count);
    builder.step.Map(
        [](auto& y, auto x, auto rate, auto min_rate) { y = y + Max(rate, min_rate) * (x - y); },
        levels.averages, levels.sources, levels.rates, inverse_count);
    builder.step.Map([](auto& y, auto x, auto rate,
                        auto min_rate) { y = y + Max(rate, min_rate) * (Abs(x) - y); },
                     magnitudes.averages, magnitudes.sources, magnitudes.rates, inverse_count);
  });
}

// A missing covariate is taken to be the training mean.
void AddCovariates(StageBuilder& builder) {
  const Index count = std::ssize(builder.covariate_scalers);
  builder.covariates = builder.AddMemory(count);
  for (Index i = 0; i < count; ++i)
    builder.AddOutput({RowKind::kCovariate, builder.schema.covariates[i].name},
                      builder.covariates[i]);
  builder.reset.Map(
      [](auto& y, auto x, auto mean, auto scale) {
        const auto scaled = AsFloat((AsDouble(x) - mean) / scale);
        y = Select(IsFinite(scaled), scaled, 0);
      },
      builder.covariates, Rows::MakeRange(StageBuilder::kCovariateBuffer, 0, count),
      MakeConstants(builder.covariate_scalers, &Scaler::mean),
      MakeConstants(builder.covariate_scalers, &Scaler::standard_deviation));
}

// The log of the steps since each kind of pulse. The count saturates, so that a long pause is not a
// new region of the state space.
void AddTimeSincePulse(StageBuilder& builder) {
  static constexpr float kMaxStepCount = 500;
  for (const auto& [i, spec] : std::views::enumerate(builder.control_specs)) {
    if (spec.kind != ControlInputSpec::Kind::kPulse || builder.config.control_input_delays == 0)
      continue;
    const Rows count = builder.AddMemory(1);
    builder.reset.Fill(count, kMaxStepCount);
    builder.step.Map(
        [](auto& y, auto pulse) { y = Select(pulse > 0, 1, Min(y + 1, kMaxStepCount)); }, count,
        builder.newest_controls[i]);
    builder.project.Logarithm(
        builder.AddOutput({RowKind::kSincePulse, "log time since " + spec.name, kMaxStepCount, true,
                           spec.source}),
        count);
  }
}

}  // namespace

Rows StageBuilder::AddOutput(StateRow description, const Rows& memory_row) {
  state_rows.push_back(std::move(description));
  source_rows.push_back(memory_row.size() > 0 ? memory_row.indices.front() : -1);
  return Rows::MakeRange(kStateBuffer, std::ssize(state_rows) - 1, 1);
}

std::vector<FeatureStage> GetFeatureStages() {
  return {AddFeatureDelays, AddControlDelays, AddMovingAverages, AddCovariates, AddTimeSincePulse};
}

}  // namespace kybern
