#include <memory>

#include "bindings.h"
#include "core/error.h"
#include "dynamics/model_environment.h"
#include "simulators/simulator.h"

namespace kybern::python {
namespace {

using FloatArray = nb::ndarray<nb::numpy, float, nb::ndim<2>>;

// Gymnasium has a row per environment, where the library has a column.
FloatArray TransposeToArray(ConstView matrix) {
  auto* values = new float[matrix.rows * matrix.cols];
  const nb::capsule owner(values, [](void* data) noexcept { delete[] static_cast<float*>(data); });
  for (Index row = 0; row < matrix.rows; ++row) {
    for (Index batch_index = 0; batch_index < matrix.cols; ++batch_index)
      values[batch_index * matrix.rows + row] = matrix[row][batch_index];
  }
  return {values, {static_cast<size_t>(matrix.cols), static_cast<size_t>(matrix.rows)}, owner};
}

// A batch of environments that can be recreated from a seed.
class EnvironmentBatch {
 public:
  virtual ~EnvironmentBatch() = default;

  virtual const Schema& schema() const = 0;
  // The steps after which an episode times out.
  virtual Index horizon() const = 0;
  virtual void Open(Index batch_size, std::uint64_t seed) = 0;
  virtual void SetState(Index batch_index, const std::vector<double>& state) = 0;
  virtual Environment& environment() const = 0;

  // `actions` is row-major, with a row per environment.
  void Step(const Vector<float>& actions) const {
    Matrix action_matrix(std::ssize(schema().actions), environment().batch_size());
    if (static_cast<Index>(actions.size()) != action_matrix.rows() * action_matrix.cols()) {
      ThrowInputError("There are {} action values. Give {} for each of the {} environments.",
                      actions.size(), action_matrix.rows(), action_matrix.cols());
    }
    for (Index i = 0; i < action_matrix.rows() * action_matrix.cols(); ++i)
      action_matrix[i % action_matrix.rows()][i / action_matrix.rows()] = actions(i);
    environment().Step(action_matrix);
  }
};

class SimulatorBatch : public EnvironmentBatch {
 public:
  SimulatorBatch(const std::string& name, Arguments a) {
    a.simulator.name = name;
    simulator_ = MakeSimulator(a.simulator);
    instances_ = SelectInstances(*simulator_, a.simulator.instances, a.simulator.only,
                                 Random(a.context.seed));
  }

  const Schema& schema() const override { return simulator_->schema; }
  Environment& environment() const override { return *environment_; }
  Index horizon() const override { return simulator_->log_steps - 1; }

  void Open(Index batch_size, std::uint64_t seed) override {
    std::vector<SeededInstance> instances;
    for (Index batch_index = 0; batch_index < batch_size; ++batch_index)
      instances.push_back(
          {instances_[batch_index % std::ssize(instances_)], Random(seed).Fork(batch_index)});
    environment_ = simulator_->Open(std::move(instances));
  }

  void SetState(Index batch_index, const std::vector<double>& state) override {
    const Index size = environment_->GetStateSize(batch_index);
    if (std::ssize(state) != size ||
        !std::ranges::all_of(state, [](double value) { return std::isfinite(value); })) {
      ThrowInputError("options['state']: give {} finite numbers for {}.", size, simulator_->name);
    }
    environment_->SetState(batch_index, state);
  }

 private:
  std::unique_ptr<Simulator> simulator_;
  std::vector<Instance> instances_;
  std::unique_ptr<SimulatorEnvironment> environment_;
};

class ModelBatch : public EnvironmentBatch {
 public:
  ModelBatch(Model model, const std::string& individual, std::string reward)
      : model_(std::move(model)),
        latent_indices_(model_.fitted().GetLatentIndices(individual)),
        task_{std::move(reward)} {
    if (task_.uses_logged_reward() && !model_.fitted().schema().has_reward)
      ThrowInputError("The logs had no `reward` column. Give reward=EXPRESSION.");
  }

  const Schema& schema() const override { return model_.fitted().schema(); }
  Environment& environment() const override { return *environment_; }
  Index horizon() const override { return model_.fitted().initial_states.horizon; }

  void Open(Index batch_size, std::uint64_t seed) override {
    const FittedModel& fitted = model_.fitted();
    Random random(seed);
    std::vector<ModelSample> samples = fitted.AssignModelSamples(
        batch_size, latent_indices_, random.DrawIndex(std::ssize(latent_indices_)));
    // A random offset gives every member a chance when `batch_size` is below the member count.
    const Index member_count = fitted.dynamics->member_count();
    const Index offset = random.DrawIndex(member_count - samples.back().member);
    for (ModelSample& sample : samples) sample.member += offset;
    environment_ = std::make_unique<ModelEnvironment>(fitted, std::move(samples), task_, random);
  }

  void SetState(Index /*batch_index*/, const std::vector<double>& /*state*/) override {
    ThrowInputError("options['state']: a model starts from logged states. Omit it.");
  }

  FloatArray GetMeasurements() const { return TransposeToArray(environment_->levels()); }

 private:
  Model model_;
  std::vector<Index> latent_indices_;
  Task task_;
  std::unique_ptr<ModelEnvironment> environment_;
};

}  // namespace

void BindEnvironments(nb::module_& module) {
  nb::class_<ActionSpec>(module, "ActionSpec")
      .def_ro("levels", &ActionSpec::levels)
      .def_ro("low", &ActionSpec::low)
      .def_ro("high", &ActionSpec::high);
  nb::class_<EnvironmentBatch>(module, "EnvironmentBatch")
      .def("get_action_specs", [](const EnvironmentBatch& self) { return self.schema().actions; })
      .def("get_step_s", [](const EnvironmentBatch& self) { return self.schema().step_s; })
      .def("get_horizon", &EnvironmentBatch::horizon)
      .def("open", &EnvironmentBatch::Open)
      .def("reset", [](const EnvironmentBatch& self,
                       Index batch_index) { self.environment().Reset(batch_index); })
      .def("set_state", &EnvironmentBatch::SetState)
      .def("step", &EnvironmentBatch::Step, WithoutGil())
      .def("get_observations",
           [](const EnvironmentBatch& self) {
             return TransposeToArray(self.environment().step_result().observations);
           })
      .def("get_outcomes", [](const EnvironmentBatch& self) {
        const StepResult& result = self.environment().step_result();
        return std::tuple(TransposeToArray(AsColumn(result.rewards)),
                          TransposeToArray(AsColumn(result.terminals)),
                          TransposeToArray(result.labels));
      });
  nb::class_<SimulatorBatch, EnvironmentBatch>(module, "SimulatorBatch")
      .def(nb::init<const std::string&, Arguments>());
  nb::class_<ModelBatch, EnvironmentBatch>(module, "ModelBatch")
      .def(nb::init<Model, const std::string&, std::string>())
      .def("get_measurements", &ModelBatch::GetMeasurements);
}

}  // namespace kybern::python
