#pragma once

// What the parts of systile._core share. python/systile/_core.pyi declares the module.

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <systile/isa/program.h>
#include <systile/session/options.h>

namespace systile::python {

namespace nb = nanobind;

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

/// Names from a model, and messages that quote them, need not be UTF-8.
inline nb::str text(std::string_view bytes) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given.
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
}

inline nb::tuple spec_tuple(const std::string& name, DType type, const std::optional<Shape>& shape) {
  return nb::make_tuple(text(name), text(name_of(type)), shape);
}

/// Calls `function`, which must outlive the result, from any thread.
inline Notice notice_to(nb::handle function) {
  return [function](const std::string& message) {
    const nb::gil_scoped_acquire gil;
    function(text(message));
  };
}

/// Lets Ctrl-C stop work that runs without the GIL.
inline void check_signals() {
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

inline ModelBytes model_bytes(const nb::bytes& bytes) { return {std::string(bytes.c_str(), bytes.size())}; }

void bind_session(nb::module_& module);
void bind_compiler(nb::module_& module);
void bind_generator(nb::module_& module);
void bind_kernels(nb::module_& module);
void bind_studies(nb::module_& module);

}  // namespace systile::python
