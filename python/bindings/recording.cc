#include "data/recording.h"

#include <nanobind/stl/function.h>

#include "bindings.h"
#include "core/error.h"
#include "data/description_fields.h"
#include "data/readers/lab_formats.h"
#include "data/units.h"

namespace kybern::python {
namespace {

void AddColumn(Recording& table, const std::string& name, const Vector<double>& values,
               std::vector<std::string> categories) {
  Channel& column = table.channels.emplace_back();
  column.name = name;
  column.unit = SplitUnit(name).unit;
  column.precise.assign(values.data(), values.data() + values.size());
  column.values.assign(column.precise.begin(), column.precise.end());
  column.categories = std::move(categories);
}

void AddSignal(Recording& recording, std::string name, std::string unit, double rate_hz,
               const Vector<float>& values) {
  Channel& signal = recording.channels.emplace_back();
  signal.name = std::move(name);
  signal.unit = std::move(unit);
  signal.rate_hz = rate_hz;
  signal.values.assign(values.data(), values.data() + values.size());
}

// Returns the indices of the channels of `header` that are observations, and of those with
// any other role. As in loading, the model's description fills in what `arguments` omits.
std::tuple<std::vector<Index>, std::vector<Index>> FindChannelRoles(const Recording& header,
                                                                    const Model* model,
                                                                    const Arguments& arguments) {
  std::vector<Index> observed;
  std::vector<Index> others;
  const auto add_channel = [&](const std::string& name, std::vector<Index>& indices) {
    if (const Channel* channel = header.Find(name))
      indices.push_back(channel - header.channels.data());
  };
  for (const auto role : {&Description::observe, &Description::action, &Description::input,
                          &Description::covariate, &Description::label}) {
    const bool is_inherited = model != nullptr && (arguments.description.*role).empty();
    const Description& description =
        is_inherited ? model->fitted().load_config.description : arguments.description;
    for (const std::string& entry : description.*role) {
      if (role == &Description::observe) {
        add_channel(entry, observed);
      } else {
        add_channel(ParseSelector(entry).name, others);
      }
    }
  }
  for (const char* implicit_name : {"action", "reward", "terminal"})
    add_channel(implicit_name, others);
  return {observed, others};
}

Recording ReadThroughPython(const std::string& path, const ReadOptions& options) {
  const nb::gil_scoped_acquire acquire;
  const std::function select_channels = [&](const Recording& header) {
    std::vector<bool> is_selected;
    for (const Storage storage : options.select(header))
      is_selected.push_back(storage != Storage::kNone);
    return is_selected;
  };
  try {
    return nb::cast<Recording>(
        nb::module_::import_("kybern._lab_files").attr("read_lab_file")(path, select_channels));
  } catch (const nb::python_error& error) {
    if (!error.matches(nb::module_::import_("kybern._core").attr("InputError"))) throw;
    throw InputError(nb::str(error.value()).c_str());
  }
}

}  // namespace

void BindRecording(nb::module_& module) {
  nb::class_<Recording>(module, "Recording")
      .def("__init__",
           [](Recording* self, const std::string& path, const std::string& format) {
             new (self) Recording{
                 .path = path, .channels = {}, .events = {}, .format = format, .first_line = 0};
           })
      .def_static(
          "read",
          [](const std::string& path) {
            return ReadRecording(path, SelectAllChannels(Storage::kBoth));
          },
          WithoutGil())
      .def("add_column", AddColumn)
      .def("add_signal", AddSignal)
      .def("add_segment",
           [](Recording& recording, double start_s, double duration_s) {
             recording.recorded_spans.push_back({start_s, duration_s});
           })
      .def(
          "add_event",
          [](Recording& recording, double onset_s, std::optional<double> duration_s,
             const std::string& text) {
            recording.events.push_back({onset_s, duration_s, text});
            recording.annotated = true;
          },
          nb::arg(), nb::arg().none(), nb::arg())
      .def("add_warning", [](Recording& recording, const std::string& message) {
        recording.warnings.push_back(message);
      });
  module.def("find_channel_roles", FindChannelRoles, nb::arg(), nb::arg().none(), nb::arg());
  SetLabReader(ReadThroughPython);
}

}  // namespace kybern::python
