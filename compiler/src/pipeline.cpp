// The order of the passes, from a simplified graph to the network that the scheduler takes.

#include <systile/compiler/lower.h>

#include "formats/passes.h"
#include "ir/network_text.h"
#include "layout/layouts.h"
#include "lower/lowering.h"
#include "place/passes.h"

namespace systile {

bool needs_ranges(const Graph& graph, const Architecture& architecture) {
  ir::Module module{graph, architecture};
  ir::place(module, {});
  ir::fuse(module);
  ir::share_formats(module);
  return ir::needs_ranges(module);
}

Network lower(const Graph& graph, const Ranges& ranges, const Architecture& architecture,
              const LowerOptions& options, const IrLog& log) {
  ir::Module module{graph, architecture};
  const auto done = [&](std::string_view name, ir::Pass pass) {
    log.after(
        name, [&] { return to_text(module, pass); }, [&] { verify(module, pass); });
  };
  ir::place(module, options.remedies);
  done("place", ir::Pass::Place);
  ir::fuse(module);
  done("fuse", ir::Pass::Fuse);
  ir::share_formats(module);
  done("share-formats", ir::Pass::ShareFormats);
  ir::choose_widths(module, options.remedies);
  done("choose-widths", ir::Pass::ChooseWidths);
  ir::choose_formats(module, ranges, options.assume_ranges);
  done("choose-formats", ir::Pass::ChooseFormats);
  ir::choose_layouts(module);
  done("choose-layouts", ir::Pass::ChooseLayouts);
  Network network = ir::lower_layers(module, options.expose_layers);
  log.after(
      "lower", [&] { return ir::to_text(network); }, [&] { ir::verify(network); });
  return network;
}

}  // namespace systile
