#include "api/command_result.h"
#include "control/control_loop.h"
#include "control/transport/signal_columns.h"
#include "core/kyb_file.h"
#include "data/assembly/load.h"
#include "kybern/output_kind.h"

namespace kybern {
namespace {

// Removes the chart series that result details, `inspect` and cached study results contain.
void RemovePlots(Json& json) {
  if (json.is_object()) {
    json.erase("plot");
    json.erase("preview");
  }
  if (!json.is_structured()) return;
  for (Json& part : json) RemovePlots(part);
}

template <class Stored>
std::shared_ptr<const Stored> LoadStored(const std::string& path, std::string_view kind) {
  auto stored = std::make_shared<Stored>();
  DecodeKyb(ReadKybBytes(path), path, kind, [&](const Json& json) { json.get_to(*stored); });
  return stored;
}

}  // namespace

const char* Version() { return KYBERN_VERSION; }

std::string Report::json() const {
  Json values = result_->make_json();
  RemovePlots(values);
  return SerializeJson(values, 2);
}
std::string Report::text() const { return result_->make_page().RenderText(); }
std::string Report::html() const { return result_->make_page().RenderHtml(); }

Model Model::Load(const std::string& path) { return Model(LoadStored<FittedModel>(path, "model")); }
void Model::Save(const std::string& path) const {
  WriteOutput(path, OutputKind::kModel, EncodeKyb("model", *fitted_));
}
Report Model::report() const {
  return MakeReport(fitted_->result.adaptation ? MakeAdaptPage : MakeFitPage, fitted_->result);
}

Policy Policy::Load(const std::string& path) {
  return Policy(LoadStored<LearnedPolicy>(path, "policy"));
}
void Policy::Save(const std::string& path) const {
  WriteOutput(path, OutputKind::kPolicy, EncodeKyb("policy", *learned_));
}
Report Policy::report() const { return MakeReport(MakeLearnPage, learned_->result); }

Policy Policy::WithLimits(const std::vector<std::string>& limits,
                          const std::vector<std::string>& rest) const {
  auto changed = std::make_shared<LearnedPolicy>(*learned_);
  changed->limits = learned_->limits.Override(learned_->schema(), limits, rest);
  changed->result.limits = changed->limits.Describe(changed->schema());
  return Policy(changed);
}

Data Data::Load(const std::vector<std::string>& paths, const Description& description,
                const Context& context) {
  return Data(MakeShared(context, [&] { return LoadDataset(paths, description, context); }));
}

Data Data::Load(const Model& model, const std::vector<std::string>& paths,
                const Description& description, const Context& context) {
  const ExpectedSchema expected{model.fitted().schema(), model.fitted().load_config};
  return Data(
      MakeShared(context, [&] { return LoadDataset(paths, description, context, &expected); }));
}

Controller::Controller(const Policy& policy, double hold_s)
    : loop_(std::make_unique<ControlLoop>(policy.learned(), hold_s)) {
  for (const Quantity& column : GetSampleColumns(loop_->policy().schema()))
    offsets_.push_back(column.offset);
  relative_sample_.resize(offsets_.size());
}
Controller::Controller(Controller&& other) noexcept = default;
Controller& Controller::operator=(Controller&& other) noexcept = default;
Controller::~Controller() = default;

std::vector<std::string> Controller::columns() const {
  std::vector<std::string> names;
  for (const Quantity& column : GetSampleColumns(loop_->policy().schema()))
    names.push_back(column.name);
  return names;
}

std::vector<std::string> Controller::actions() const {
  std::vector<std::string> names;
  for (const ActionSpec& action : loop_->policy().schema().actions) names.push_back(action.name);
  return names;
}

double Controller::rate_hz() const { return loop_->policy().schema().rate_hz; }
double Controller::step_s() const { return loop_->policy().schema().step_s; }

template <class Value>
const Decision* Controller::ObserveRelative(std::span<const Value> sample) {
  // ControlLoop rejects a sample of another size.
  relative_sample_.resize(sample.size());
  for (std::size_t i = 0; i < std::min(sample.size(), offsets_.size()); ++i)
    relative_sample_[i] = static_cast<float>(sample[i] - offsets_[i]);
  return loop_->Observe(relative_sample_);
}

const Decision* Controller::Observe(std::span<const float> sample) {
  return ObserveRelative(sample);
}
const Decision* Controller::Observe(std::span<const double> sample) {
  return ObserveRelative(sample);
}
void Controller::Delivered(int action, float value) { loop_->Delivered(action, value); }
void Controller::NewEpisode() { loop_->NewEpisode(); }
void Controller::Gap() { loop_->Gap(); }

}  // namespace kybern
