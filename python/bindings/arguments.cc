#include <nanobind/stl/map.h>

#include <mutex>

#include "bindings.h"

// The command line's `main`, which python/CMakeLists.txt renames.
int RunCommandLine(int argc, char** argv);

namespace kybern::python {
namespace {

// Buffers a running call's progress and warnings for Python to poll, so that the library's threads
// never wait for the GIL.
struct ProgressMonitor {
  std::mutex mutex;
  std::string task;
  double fraction = 0;
  std::vector<std::string> warnings;
  bool is_cancelled = false;
};

void AttachCallbacks(ProgressMonitor& monitor, Arguments& arguments) {
  arguments.context.on_progress = [&monitor](std::string_view task, double fraction) {
    const std::scoped_lock lock(monitor.mutex);
    if (monitor.is_cancelled) throw std::runtime_error("The call was cancelled.");
    monitor.task = task;
    monitor.fraction = fraction;
  };
  arguments.context.on_warning = [&monitor](std::string_view message) {
    const std::scoped_lock lock(monitor.mutex);
    monitor.warnings.push_back(Printable(message));
  };
}

// Returns the fields of each TypedDict in `kybern.options`, by its name. They point into `a`.
std::map<std::string, OptionFields> ListFieldGroups(Arguments& a) {
  const OptionFields common = cli::ListCommonFields(a);
  OptionFields replay = ListFields(a.description) + ListFields(a.control);
  std::erase_if(replay, [](const auto& field) { return field.HasTrait(kLiveOnly); });
  return {{"Common", common},
          {"Limits", ListLimitFields(a.learn)},
          {"Guards", cli::ListGuardFields(a)},
          {"Description", common + ListFields(a.description)},
          {"Instances", common + ListFields(a.simulator)},
          {"Simulate", common + ListFields(a.simulate)},
          {"Embed", common + ListFields(a.fit.spectral)},
          {"Fit", common + ListFields(a.fit)},
          {"Adapt", common + ListFields(a.adapt)},
          {"Validate", common + ListFields(a.validate)},
          {"Learn", common + ListFields(a.learn)},
          {"Evaluate", common + cli::ListEvaluateFields(a)},
          {"Replay", common + replay},
          {"Export", common + ListFields(a.export_options)},
          {"Reproduce", common + ListFields(a.reproduce)}};
}

// Returns the Python type of a scalar `Value`, or of the elements of a container.
template <class Value>
nb::handle GetElementType(const Value* /*member*/) {
  if constexpr (std::is_arithmetic_v<Value> || std::same_as<Value, std::string>) {
    return nb::cast(Value{}).type();
  } else {
    return GetElementType<typename Value::value_type>(nullptr);
  }
}

}  // namespace

void BindArguments(nb::module_& module) {
  using Field = const OptionField&;
  const auto get_element_type = [](auto* member) { return GetElementType(member); };
  const auto get_value = [](auto* member) { return nb::cast(*member); };
  nb::class_<OptionField>(module, "OptionField")
      .def_ro("flag", &OptionField::flag)
      .def_ro("metavar", &OptionField::metavar)
      .def_ro("help", &OptionField::help)
      .def_prop_ro("keyword", &OptionField::GetKeyword)
      .def_prop_ro("is_split", [](Field field) { return field.HasTrait(kSplit); })
      .def_prop_ro("is_non_negative", [](Field field) { return field.HasTrait(kNonNegative); })
      .def_prop_ro("type", [=](Field field) { return std::visit(get_element_type, field.member); })
      .def_prop_ro("value", [=](Field field) { return std::visit(get_value, field.member); })
      .def("set_value", [](Field field, nb::handle value) {
        return std::visit([&](auto* member) { return nb::try_cast(value, *member); }, field.member);
      });
  nb::class_<Arguments>(module, "Arguments")
      .def(nb::init<>())
      .def_ro("quiet", &Arguments::quiet)
      .def("list_field_groups", ListFieldGroups);
  // Takes bytes, since a file name need not be UTF-8.
  module.def("run_command", [](const std::vector<nb::bytes>& arguments) {
    std::vector<char*> argv;
    argv.reserve(arguments.size());
    for (const nb::bytes& argument : arguments) argv.push_back(PyBytes_AsString(argument.ptr()));
    const nb::gil_scoped_release release;
    return RunCommandLine(static_cast<int>(argv.size()), argv.data());
  });

  nb::class_<ProgressMonitor>(module, "ProgressMonitor")
      .def(nb::init<>())
      .def("attach", AttachCallbacks, nb::keep_alive<2, 1>())
      .def("poll",
           [](ProgressMonitor& monitor) {
             const std::scoped_lock lock(monitor.mutex);
             return std::tuple(Printable(monitor.task), monitor.fraction,
                               std::exchange(monitor.warnings, {}));
           })
      .def("cancel", [](ProgressMonitor& monitor) {
        const std::scoped_lock lock(monitor.mutex);
        monitor.is_cancelled = true;
      });
}

}  // namespace kybern::python
