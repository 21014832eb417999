// Decoders and sampling.

#include <systile/session/generator.h>

#include "bindings.h"

namespace systile::python {

void bind_generator(nb::module_& module) {
  nb::class_<Sampler>(module, "Sampler")
      .def("__init__", [](Sampler* self, double temperature, double top_p, uint64_t seed) {
        new (self) Sampler({temperature, top_p, seed});
      });
  nb::class_<Generator>(module, "Generator")
      .def_static(
          "open",
          [](const std::filesystem::path& model, const std::string& architecture, const std::string& device,
             int64_t context, std::vector<Tokens> calibration, bool check_races, nb::handle notice) {
            const DecoderOptions options{parse_architecture(architecture, "arch"), context,
                                         std::move(calibration),
                                         [](std::string_view, int64_t, int64_t) { check_signals(); }};
            return Generator(compile_decoder(model, options), device,
                             {.ref = {.check_races = check_races}, .notice = notice_to(notice)});
          },
          WithoutGil())
      .def("append", [](Generator& self, const Tokens& tokens) { self.append(tokens); })
      .def(
          "logits", [](Generator& self) { return self.logits(); }, WithoutGil())
      .def("next", &Generator::next, WithoutGil())
      .def("reset", &Generator::reset)
      .def("position", &Generator::position)
      .def("estimate", &Generator::estimate)
      .def("sizes",
           [](const Generator& self) { return std::pair(self.decoder().context, self.decoder().vocabulary); })
      .def("host_ops",
           [](const Generator& self) {
             nb::list all;
             for (const auto& [name, op, reason] : self.decoder().token.host_ops)
               all.append(nb::make_tuple(text(name), text(op), text(reason)));
             return all;
           })
      .def("last_run", [](const Generator& self) {
        const GeneratorReport& run = self.last_run();
        return nb::make_tuple(run.launches, run.cycles, run.estimated_cycles, run.seconds, run.host_seconds,
                              run.host_bytes, run.saturated);
      });
}

}  // namespace systile::python
