#include "bindings.h"
#include "core/kyb_file.h"
#include "data/schema_json.h"
#include "policy/policy.h"

namespace kybern::python {
namespace {

// Binds Model or Policy. Both are pickled in the .kyb format.
template <class Artifact, class Stored, class Serializer>
nb::class_<Artifact> BindArtifact(nb::module_& module, const char* name, const char* kind,
                                  Serializer serialize) {
  return nb::class_<Artifact>(module, name)
      .def_static("load", &Artifact::Load, WithoutGil())
      .def("save", &Artifact::Save, WithoutGil())
      .def("report", &Artifact::report)
      .def("encode",
           [=](const Artifact& self) { return ToBytes(EncodeKyb(kind, serialize(self))); })
      .def_static("decode", [=](const nb::bytes& bytes) {
        auto stored = std::make_shared<Stored>();
        DecodeKyb({bytes.c_str(), bytes.size()}, "the pickle", kind,
                  [&](const Json& json) { json.get_to(*stored); });
        return Artifact(stored);
      });
}

void BindController(nb::module_& module) {
  nb::enum_<Reason>(module, "Reason",
                    "The cause of a decision. All but POLICY give the fallback action.")
      .value("POLICY", Reason::kPolicy)
      .value("HOLD", Reason::kHold)
      .value("UNFAMILIAR", Reason::kUnfamiliar)
      .value("CLIPPED", Reason::kClipped)
      .value("MISSING_SAMPLE", Reason::kMissingSample)
      .value("STALE", Reason::kStale)
      .value("STALL", Reason::kStall)
      .value("GAP", Reason::kGap)
      .value("EARLY", Reason::kEarly)
      .value("NO_CONSUMER", Reason::kNoConsumer);
  using DecisionTuple = std::tuple<std::vector<float>, Reason, bool, bool>;
  nb::class_<Controller>(module, "Controller")
      .def(nb::init<const Policy&, double>())
      .def("columns", &Controller::columns)
      .def("actions", &Controller::actions)
      .def("rate_hz", &Controller::rate_hz)
      .def("step_s", &Controller::step_s)
      .def(
          "observe",
          [](Controller& self, const std::vector<double>& sample) -> std::optional<DecisionTuple> {
            const Decision* decision = self.Observe(sample);
            if (decision == nullptr) return std::nullopt;
            return DecisionTuple({decision->actions.begin(), decision->actions.end()},
                                 decision->reason, decision->limited, decision->unfamiliar);
          },
          WithoutGil())
      .def("delivered", &Controller::Delivered)
      .def("new_episode", &Controller::NewEpisode)
      .def("gap", &Controller::Gap);
}

void BindCommands(nb::module_& module) {
  using A = const Arguments&;
  const auto bind = [&](const char* name, auto call) { module.def(name, call, WithoutGil()); };
  bind("demo", [](const std::string& output, A a) { return Demo(output, a.context); });
  bind("reproduce", [](const std::string& study, Arguments a) {
    a.reproduce.study = study;
    return Reproduce(a.reproduce, a.context);
  });
  bind("simulate", [](const std::string& simulator, const std::string& output, Arguments a) {
    a.simulate.simulator.name = simulator;
    return Simulate(a.simulate, output, a.context);
  });
  bind("inspect", [](const std::vector<std::string>& paths, A a) {
    return Inspect(paths, a.description, a.context);
  });
  bind("embed", [](const Data& data, A a) { return Embed(data, a.fit.spectral, a.context); });
  bind("fit", [](const Data& data, A a) { return Fit(data, a.fit, a.context); });
  bind("adapt", [](const Model& model, const Data& data, A a) {
    return Adapt(model, data, a.adapt, a.context);
  });
  bind("validate", [](const Model& model, const Data& data, A a) {
    return Validate(model, data, a.validate, a.context);
  });
  bind("learn", [](const Model& model, const std::optional<Policy>& like, A a) {
    return like ? Learn(model, *like, a.context) : Learn(model, a.learn, a.context);
  });
  bind("replay", [](const Policy& policy, const std::vector<std::string>& paths, A a) {
    ControlOptions options = a.control;
    options.keep_actions = true;
    return Replay(policy, paths, a.description, options, a.context);
  });
  bind("export", [](const Policy& policy, const std::string& output, A a) {
    return Export(policy, output, a.export_options, a.context);
  });
  bind("evaluate", [](const Policy& policy, const std::optional<Model>& model, A a) {
    if (!model) return Evaluate(policy, a.simulator, a.evaluate, a.context);
    return a.simulator.name.empty() ? Evaluate(policy, *model, a.evaluate, a.context)
                                    : Evaluate(policy, a.simulator, *model, a.evaluate, a.context);
  });
}

}  // namespace

void BindFlow(nb::module_& module) {
  nb::class_<Report>(module, "Report")
      .def("json", &Report::json)
      .def("text", &Report::text)
      .def("html", &Report::html);
  BindArtifact<Model, FittedModel>(module, "Model", "model", [](const Model& model) {
    return Json(model.fitted());
  }).def("individuals", [](const Model& model) { return model.fitted().individuals; });
  BindArtifact<Policy, LearnedPolicy>(module, "Policy", "policy", [](const Policy& policy) {
    // Unlike a saved file, a pickle is not anonymized: it retains file and individual names.
    Json content = *policy.learned();
    content["description"] = policy.learned()->load_config;
    content["provenance"] = EncodeProvenance(policy.learned()->result);
    return content;
  }).def("with_limits", [](const Policy& policy, const Arguments& a) {
    const Policy limited = policy.WithLimits(a.learn.limits, a.learn.rest);
    return a.tolerance ? WithTolerance(limited, *a.tolerance) : limited;
  });
  BindController(module);
  BindCommands(module);
}

}  // namespace kybern::python
