// Models, the compiler and the reports.

#include <systile/isa/file.h>
#include <systile/report/report.h>
#include <systile/report/waves.h>
#include <systile/session/model.h>
#include <systile/session/session.h>

#include "bindings.h"

namespace systile::python {
namespace {

namespace fs = std::filesystem;

void bind_models(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_static(
          "of_file", [](const fs::path& file, const SessionOptions& options) { return Model(file, options); },
          WithoutGil())
      .def_static("of_bytes",
                  [](const nb::bytes& bytes, const SessionOptions& options) {
                    return Model(model_bytes(bytes), options);
                  })
      .def("samples", &Model::samples, WithoutGil())
      .def(
          "compile", [](Model& self) { return self.compile().program; }, WithoutGil())
      .def(
          "estimate", [](Model& self) { return self.estimate().program; }, WithoutGil());
}

void bind_reports(nb::module_& module) {
  module.def(
      "report_html",
      [](const Program& program, const fs::path& title) { return report_html(program, {.title = title}); },
      WithoutGil());
  module.def(
      "measured_report_html",
      [](const SessionResult& result, const fs::path& title, const std::string& device) {
        return report_html(*result.program,
                           {.title = title, .measured = result.first, .device = device, .host = result.host});
      },
      WithoutGil());
  module.def(
      "accuracy_report_html",
      [](const Program& program, const fs::path& title, const Accuracy& accuracy) {
        return report_html(program, {.title = title, .accuracy = accuracy});
      },
      WithoutGil());
  module.def("exploration_html",
             [](const std::string& json, const fs::path& title) { return exploration_html(json, title); });
  module.def(
      "trace_json",
      [](const Program& program, const fs::path& title) { return trace_json(program, {.title = title}); },
      WithoutGil());
  module.def(
      "write_file",
      [](const fs::path& path, const std::string& contents) { write_file_atomically(path, contents); },
      WithoutGil());

  nb::class_<WaveWindow>(module, "WaveWindow")
      .def_static("of_layer", &window_of_layer)
      .def_static("of_cycles", [](const Program& program, int64_t begin, int64_t end) {
        return window_of_cycles(program, {begin, end});
      });
  module.def(
      "write_waves",
      [](const Program& program, const Sample& inputs, const WaveWindow& window, const fs::path& file,
         nb::handle notice) {
        const Interval held = write_waves(program, inputs, window, file, notice_to(notice));
        return std::pair(held.begin, held.end);
      },
      WithoutGil());
}

}  // namespace

void bind_compiler(nb::module_& module) {
  bind_models(module);
  bind_reports(module);
  bind_generator(module);
  bind_kernels(module);
  bind_studies(module);
}

}  // namespace systile::python
