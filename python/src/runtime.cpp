// Tensors, programs and devices: all that the runtime-only build has.

#include <nanobind/ndarray.h>
#include <systile/driver/runner.h>
#include <systile/driver/saturation.h>
#include <systile/isa/tensil.h>

#include <mutex>

#include "bindings.h"

namespace systile::python {
namespace {

using Samples = std::vector<std::vector<Tensor>>;

/// A program on an open device. Its methods run without the GIL, and take turns.
class Session {
 public:
  Session(const Program& program, std::string device, const Notice& notice)
      : program_(program),
        name_(std::move(device)),
        device_(open_device(name_, program.architecture, {.notice = notice})),
        runner_(program, *device_) {}

  std::vector<RunResult> run(const Samples& samples) {
    std::vector<RunResult> results(samples.size());
    const SampleSource source = [&](int64_t sample) { return samples[sample]; };
    const SampleSink sink = [&](int64_t sample, RunResult result) {
      results[sample] = std::move(result);
      if (samples.size() > 1) check_signals();
    };
    if (samples.size() > 1 && (name_ == "rtl" || name_ == "ref")) {
      run_samples(program_, name_, {}, std::ssize(samples), source, sink);
    } else {
      const std::lock_guard lock(running_);
      runner_.run_many(std::ssize(samples), source, sink);
    }
    return results;
  }

 private:
  const Program& program_;
  std::string name_;
  std::unique_ptr<Device> device_;
  Runner runner_;
  std::mutex running_;
};

void bind_error(nb::module_& module) {
  const nb::object error = nb::steal(
      PyErr_NewExceptionWithDoc("systile.Error", "A model, file, input or device that Systile cannot use.",
                                PyExc_RuntimeError, nullptr));
  module.attr("Error") = error;
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Error& failure) {
          PyErr_SetObject(static_cast<PyObject*>(type), text(failure.what()).ptr());
        }
      },
      error.inc_ref().ptr());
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
  for (const LayerStats& layer : program.layers) {
    all.append(nb::make_tuple(text(layer.name), text(layer.op), layer.cycles, layer.macs, layer.dram_bytes,
                              layer.chip_bytes, text(layer.tile), text(layer.bound)));
  }
  return all;
}

nb::list host_op_tuples(const Program& program) {
  nb::list all;
  for (const HostOp& node : program.host_ops)
    all.append(nb::make_tuple(text(node.name), text(node.op), text(node.reason)));
  return all;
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
      .def("stats", &stats_tuple)
      .def("layers", &layer_tuples)
      .def("host_ops", &host_op_tuples)
      .def("saturation_warning", [](const Program& self, const Samples& samples, int64_t saturated) {
        const std::optional<std::string> warning = saturation_warning(self, samples, saturated);
        return warning ? nb::object(text(*warning)) : nb::none();
      });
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

void bind_session(nb::module_& module) {
  nb::class_<RunResult>(module, "RunResult")
      .def_prop_ro("outputs", [](const RunResult& self) { return self.outputs; })
      .def_prop_ro("cycles", [](const RunResult& self) { return self.report.cycles; })
      .def_prop_ro("seconds", [](const RunResult& self) { return self.report.seconds; })
      .def_prop_ro("saturated", [](const RunResult& self) { return self.report.saturated; });
  nb::class_<Session>(module, "Session")
      .def(
          "__init__",
          [](Session* self, const Program& program, const std::string& device, nb::handle notice) {
            const nb::gil_scoped_release released;
            new (self) Session(program, device, notice_to(notice));
          },
          nb::keep_alive<1, 2>())
      .def("run", &Session::run, WithoutGil());
}

}  // namespace
}  // namespace systile::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param): the macro's own signature.
  using namespace systile::python;
  module.attr("VERSION") = SYSTILE_VERSION;
  bind_error(module);
  bind_tensor(module);
  bind_program(module);
  bind_architectures(module);
  bind_session(module);
#ifdef SYSTILE_HAS_COMPILER
  bind_compiler(module);
#endif
}
