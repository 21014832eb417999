// Data, options and sessions.

#include <nanobind/stl/map.h>
#include <systile/session/session.h>

#include <utility>

#include "bindings.h"

namespace systile::python {
namespace {

namespace fs = std::filesystem;

/// Any thread may copy or drop the result.
std::shared_ptr<nb::object> shared(nb::handle object) {
  return {new nb::object(nb::borrow(object)), [](nb::object* held) {
            const nb::gil_scoped_acquire gil;
            delete held;
          }};
}

Notice notice_kept(nb::handle function) {
  return [held = shared(function)](const std::string& message) { notice_to (*held)(message); };
}

Data lazy_data(std::string input, const std::string& type, Shape shape, nb::handle read) {
  const auto read_part = [held = shared(read)](int64_t first, int64_t count) {
    const nb::gil_scoped_acquire gil;
    return nb::cast<Tensor>((*held)(first, count));
  };
  return {LazyArray{dtype_named(type), std::move(shape), read_part}, std::move(input)};
}

void bind_data(nb::module_& module) {
  nb::class_<Data>(module, "Data")
      .def_static("of_tensor",
                  [](std::string input, const Tensor& tensor) {
                    return Data{tensor, std::move(input)};
                  })
      .def_static("of_file",
                  [](std::string input, const fs::path& file) {
                    return Data{file, std::move(input)};
                  })
      .def_static("in_parts", &lazy_data);
  nb::class_<Samples>(module, "Samples")
      .def("read", &Samples::read, WithoutGil())
      .def("count", &Samples::count)
      .def("stack", &Samples::stack)
      .def("inputs", [](const Samples& self) {
        nb::list all;
        for (const TensorSpec& spec : self.inputs()) all.append(spec_tuple(spec.name, spec.type, spec.shape));
        return all;
      });
}

void set_preprocessing(SessionOptions& options, std::optional<bool> crops,
                       std::optional<int64_t> shorter_side, std::optional<float> scale,
                       std::vector<float> mean, std::vector<float> deviation) {
  options.preprocessing = {std::nullopt, shorter_side, scale, std::move(mean), std::move(deviation)};
  if (crops) options.preprocessing.fit = *crops ? ImageFit::Crop : ImageFit::Stretch;
}

void set_frames(SessionOptions& options, bool are_bgr) {
  options.preprocessing.frames = are_bgr ? ChannelOrder::Bgr : ChannelOrder::Rgb;
}

void bind_options(nb::module_& module) {
  nb::class_<SessionOptions>(module, "Options")
      .def("__init__",
           [](SessionOptions* self, nb::handle notice, nb::handle warn) {
             new (self)
                 SessionOptions{.notice = notice_kept(notice),
                                .warn = notice_kept(warn),
                                .progress = [](std::string_view, int64_t, int64_t) { check_signals(); }};
           })
      .def("set_architecture",
           [](SessionOptions& self, const std::string& json) {
             self.architecture = parse_architecture(json, "arch");
           })
      .def("set_preprocessing", &set_preprocessing, nb::arg().none(), nb::arg().none(), nb::arg().none(),
           nb::arg(), nb::arg())
      .def("set_frames", &set_frames)
      .def_rw("calibration", &SessionOptions::calibration)
      .def_rw("shapes", &SessionOptions::shapes)
      .def_rw("stop_at", &SessionOptions::stop_at)
      .def_rw("state", &SessionOptions::state)
      .def_rw("signature", &SessionOptions::signature)
      .def_rw("clip", &SessionOptions::clip)
      .def_rw("tune", &SessionOptions::tune)
      .def_rw("min_sqnr", &SessionOptions::min_sqnr_db)
      .def_rw("device", &SessionOptions::device)
      .def_rw("saturate", &SessionOptions::saturate);
}

nb::list declaration_tuples(const std::vector<Declaration>& declarations) {
  nb::list all;
  for (const Declaration& value : declarations) all.append(spec_tuple(value.name, value.type, value.shape));
  return all;
}

}  // namespace

void bind_session(nb::module_& module) {
  bind_data(module);
  bind_options(module);
  module.def("is_program", [](const nb::bytes& bytes) { return is_program({bytes.c_str(), bytes.size()}); });
  module.def("is_program", &is_program_file);
  nb::class_<SessionResult>(module, "Result")
      .def("take_outputs", [](SessionResult& self) { return std::exchange(self.outputs, {}); })
      .def_ro("inferences", &SessionResult::inferences)
      .def_ro("seconds", &SessionResult::seconds)
      .def_ro("device_seconds", &SessionResult::device_seconds)
      .def_prop_ro("host_seconds", [](const SessionResult& self) { return self.host.seconds(); })
      .def("lengths",
           [](const SessionResult& self) {
             nb::dict all;
             for (const auto& [name, lengths] : self.lengths) all[text(name)] = lengths;
             return all;
           })
      .def_ro("saturated", &SessionResult::saturated)
      .def_prop_ro("cycles", [](const SessionResult& self) { return self.first.cycles; });
  using Pending = std::future<SessionResult>;
  nb::class_<Pending>(module, "Pending")
      .def(
          "get", [](Pending& self) { return self.get(); }, WithoutGil());
  module.def(
      "host_seconds",
      [](const Program& program) {
        const std::optional<HostTimes> host = time_host(program);
        return host ? std::optional(host->seconds()) : std::nullopt;
      },
      WithoutGil());
  // Whatever waits for the session's turn does so without the GIL, which the holder's callbacks need.
  nb::class_<Session>(module, "Session")
      .def_static(
          "of_file",
          [](const fs::path& file, const SessionOptions& options) { return Session(file, options); },
          WithoutGil())
      .def_static("of_bytes",
                  [](const nb::bytes& bytes, const SessionOptions& options) {
                    return Session(model_bytes(bytes), options);
                  })
      .def_static("of_program",
                  [](std::shared_ptr<const Program> program, const SessionOptions& options) {
                    return Session(std::move(program), options);
                  })
      .def("inputs", [](const Session& self) { return declaration_tuples(self.inputs()); })
      .def("outputs", [](const Session& self) { return declaration_tuples(self.outputs()); })
      .def("samples", &Session::samples, WithoutGil())
      .def("prepare", &Session::prepare, WithoutGil())
      .def("run", nb::overload_cast<const Feed&>(&Session::run), WithoutGil())
      .def("run", nb::overload_cast<const Samples&>(&Session::run), WithoutGil())
      .def("submit", &Session::submit, WithoutGil())
      .def("reset", &Session::reset, WithoutGil())
      .def("warm_up", &Session::warm_up, WithoutGil())
      .def("program", &Session::program, WithoutGil())
      .def("compilations", &Session::compilations, WithoutGil());
}

}  // namespace systile::python
