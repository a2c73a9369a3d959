#include "bindings.h"
#include "kybern/output_kind.h"

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro fixes the signature.
NB_MODULE(_core, module) {
  using namespace kybern::python;
  const nb::exception<kybern::InputError> input_error(module, "InputError", PyExc_ValueError);
  input_error.attr("__doc__") = "An invalid file, option or data set, with its remedy.";
  module.def("version", kybern::Version);
  module.def("write_atomically", [](const std::string& path, const std::string& text) {
    kybern::WriteAtomically(path, text);
  });
  module.def("write_report", [](const std::string& path, const std::string& html) {
    kybern::WriteOutput(path, kybern::OutputKind::kReport, html);
  });
  BindArguments(module);
  BindRecording(module);
  BindData(module);
  BindFlow(module);
  BindEnvironments(module);
}
