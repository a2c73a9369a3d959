#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "arguments.h"

namespace kybern::python {

namespace nb = nanobind;

using namespace fields;
using cli::Arguments;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

template <class Value>
using Vector = nb::ndarray<const Value, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

inline nb::bytes ToBytes(const std::string& text) { return nb::bytes(text.data(), text.size()); }

void BindArguments(nb::module_& module);
void BindRecording(nb::module_& module);
void BindData(nb::module_& module);
void BindFlow(nb::module_& module);
void BindEnvironments(nb::module_& module);

}  // namespace kybern::python
