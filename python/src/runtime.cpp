// Errors, tensors, programs and architectures.

#include <nanobind/ndarray.h>
#include <systile/driver/runner.h>
#include <systile/isa/layer_formats.h>
#include <systile/isa/tensil.h>

#include "bindings.h"

namespace systile::python {
namespace {

template <typename Thrown>
nb::object bind_exception(nb::module_& module, const char* name, const char* meaning, nb::handle base) {
  nb::object type = nb::steal(
      PyErr_NewExceptionWithDoc(fmt::format("systile.{}", name).c_str(), meaning, base.ptr(), nullptr));
  module.attr(name) = type;
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* translated) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Thrown& failure) {
          PyErr_SetObject(static_cast<PyObject*>(translated), text(failure.what()).ptr());
        }
      },
      type.inc_ref().ptr());
  return type;
}

void bind_errors(nb::module_& module) {
  const nb::object error = bind_exception<Error>(
      module, "Error", "A model, file, input or device that Systile cannot use.", PyExc_RuntimeError);
  bind_exception<RangeError>(module, "RangeError", "An input that a program's calibrated ranges would spoil.",
                             error);
}

void bind_tensor(nb::module_& module) {
  using Bytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
  nb::class_<Tensor>(module, "Tensor")
      .def("__init__",
           [](Tensor* self, const std::string& type, Shape shape, const Bytes& bytes) {
             new (self) Tensor(dtype_named(type), std::move(shape),
                               std::as_bytes(std::span(bytes.data(), bytes.size())));
           })
      .def_prop_ro("dtype", [](const Tensor& self) { return text(name_of(self.type())); })
      .def_prop_ro("shape", [](const Tensor& self) { return self.shape(); })
      .def("copy_bytes",
           [](const Tensor& self) { return nb::bytearray(self.bytes().data(), self.bytes().size()); });
}

nb::list spec_tuples(const std::vector<TensorSpec>& specs) {
  nb::list all;
  for (const TensorSpec& spec : specs) all.append(spec_tuple(spec.name, spec.type, spec.shape));
  return all;
}

nb::tuple stats_tuple(const Program& program) {
  const CompilerStats& s = program.stats;
  return nb::make_tuple(s.constsUsedSize, s.varsUsedSize, s.layersNumber, s.programSizeBytes,
                        s.constsScalarSize, s.constsUtilization, s.cycles, s.energy, s.macs, s.macEfficiency);
}

nb::list layer_tuples(const Program& program) {
  nb::list all;
  for (size_t index = 0; const std::string& formats : layer_formats(program)) {
    const LayerStats& layer = program.layers[index++];
    all.append(nb::make_tuple(text(layer.name), text(layer.op), layer.cycles, layer.macs, layer.dram_bytes,
                              layer.chip_bytes, text(layer.tile), text(layer.bound), text(formats)));
  }
  return all;
}

nb::list host_op_tuples(const Program& program) {
  nb::list all;
  for (const HostOp& node : program.host_ops)
    all.append(nb::make_tuple(text(node.name), text(node.op), text(node.reason)));
  return all;
}

nb::list quality_tuples(const Program& program) {
  nb::list all;
  for (const OutputQuality& output : program.quality)
    all.append(nb::make_tuple(text(output.name), output.sqnr_db));
  return all;
}

nb::object preprocessing_tuple(const Program& program) {
  if (!program.preprocessing) return nb::none();
  const auto& [fit, side, scale, mean, deviation, bgr] = *program.preprocessing;
  return nb::make_tuple(fit == ImageFit::Crop, side, scale, mean, deviation);
}

void bind_program(nb::module_& module) {
  nb::class_<Program>(module, "Program")
      .def_static("load", &load_program, WithoutGil())
      .def_static("parse",
                  [](const nb::bytes& bytes) {
                    return parse_program({bytes.c_str(), bytes.size()}, "the program");
                  })
      .def("save", &save_program, WithoutGil())
      .def("serialize",
           [](const Program& self) {
             const std::string bytes = serialize(self);
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("architecture", [](const Program& self) { return to_json(self.architecture); })
      .def("inputs", [](const Program& self) { return spec_tuples(self.inputs); })
      .def("outputs", [](const Program& self) { return spec_tuples(self.outputs); })
      .def("states",
           [](const Program& self) {
             std::vector<TensorSpec> values;
             values.reserve(self.states.size());
             for (const StateSpec& state : self.states) values.push_back(state.value);
             return spec_tuples(values);
           })
      .def("stats", &stats_tuple)
      .def("layers", &layer_tuples)
      .def("host_ops", &host_op_tuples)
      .def("quality", &quality_tuples)
      .def("preprocessing", &preprocessing_tuple)
      .def_ro("assumes_ranges", &Program::assumes_ranges);
}

void bind_architectures(nb::module_& module) {
  module.attr("DEFAULT_PRESET") = text(kDefaultPreset);
  module.def("preset_names", &preset_names);
  module.def("load_architecture", [](const std::filesystem::path& word, nb::handle notice) {
    if (!is_tensil_file(word.native())) return to_json(load_architecture(word));
    const TensilArchitecture nearest = load_tensil_architecture(word);
    notice(text(nearest.explanation));
    return to_json(nearest.architecture);
  });
  module.def("parse_architecture",
             [](const std::string& json) { return to_json(parse_architecture(json, "arch")); });
}

}  // namespace
}  // namespace systile::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param): the macro's own signature.
  using namespace systile::python;
  module.attr("VERSION") = SYSTILE_VERSION;
  bind_errors(module);
  bind_tensor(module);
  bind_program(module);
  bind_architectures(module);
  bind_session(module);
#ifdef SYSTILE_HAS_COMPILER
  bind_compiler(module);
#endif
}
