#include <systile/driver/bridge.h>
#include <systile/driver/doctor.h>
#include <systile/isa/file.h>
#include <unistd.h>

#include <systile/driver/process.h>
#include <systile/isa/versions.h>
#include "rtl/tools.h"
#include "xrt/plugin_loader.h"
#include "xrt/system.h"
#include "xrt/zynq_checks.h"

namespace systile {
namespace {

namespace fs = std::filesystem;
using enum Finding::Status;

constexpr std::string_view kXilinxVendor = "0x10ee";

/// Takes a step that a run would take. Its error says what is wrong and then, after a semicolon, what to do.
template <typename Step>
Finding attempt(const std::string& name, const Step& step) {
  try {
    return {name, Ok, step()};
  } catch (const Error& error) {
    const std::string message = error.what();
    const size_t split = message.find("; ");
    return {name, Failed, message.substr(0, split), split != message.npos ? message.substr(split + 2) : ""};
  }
}

std::string usable_cache_folder() {
  const fs::path cache = cache_folder();
  for (fs::path folder : {cache / "simulators", cache / "boards"}) {
    while (!driver::is_present(folder) && folder.has_relative_path()) folder = folder.parent_path();
    // The dot fails for anything but a folder.
    require(access((folder / ".").c_str(), W_OK) == 0,
            "{}: is not a folder that you may write to; set SYSTILE_CACHE_DIR to one that is",
            folder.string());
  }
  return cache;
}

std::string verilator_version() {
  const std::string answer = driver::require_verilator();
  std::string line = answer.substr(0, answer.find('\n'));
  require(answer.find("Verilator ") != std::string::npos,
          "'verilator --version' says '{}'; install it again, and unset VERILATOR_ROOT", line);
  return line;
}

std::vector<Finding> check_simulator() {
  return {attempt("Verilator", verilator_version), attempt("make", driver::require_make),
          attempt("g++", driver::require_compiler),
          attempt("temporary folder", [] { return driver::ScratchFolder().path().parent_path().string(); })};
}

std::vector<fs::path> xilinx_pci_functions() {
  std::vector<fs::path> functions = driver::entries_of(driver::system_path("sys/bus/pci/devices"));
  std::erase_if(functions, [](const fs::path& function) {
    return driver::first_line(function / "vendor") != kXilinxVendor;
  });
  return functions;
}

Finding check_opening(unsigned index) {
  return attempt("board", [&] {
    const std::string name = driver::open_xrt_board(index)->name();
    return fmt::format("XRT opens xrt:{}{}", index, name.empty() ? "" : ", " + name);
  });
}

std::vector<Finding> check_alveo(unsigned index) {
  const std::vector<fs::path> functions = xilinx_pci_functions();
  if (functions.empty()) {
    return {{"board", Failed, "this is no Zynq, and has no Alveo card",
             "run this on the board, or use the device rtl or ref"}};
  }
  std::vector<Finding> findings;
  for (const fs::path& function : functions) {
    for (const fs::path& node : driver::entries_of(function / "drm")) {
      if (node.filename().string().starts_with("renderD"))
        findings.push_back(driver::check_render_node(driver::system_path("dev/dri") / node.filename()));
    }
  }
  if (findings.empty()) {
    return {{"xocl", Failed, "no driver has taken the card at " + functions.front().filename().string(),
             "install AMD's XRT, which builds xocl for this kernel, and the card's shell; then power the "
             "computer off and on"}};
  }
  findings.push_back(check_opening(index));
  return findings;
}

void append(std::vector<Finding>& findings, const std::vector<Finding>& more) {
  findings.insert(findings.end(), more.begin(), more.end());
}

std::vector<Finding> check_xrt(const Intent& intent, unsigned index) {
  std::vector<Finding> findings{attempt("XRT", [] {
    driver::require_xrt();
    return "its library loads";
  })};
  const std::string_view bitstream = intent.xclbin ? intent.xclbin->bitstream : std::string_view();
  if (driver::is_zynq() || !bitstream.empty()) {
    append(findings, driver::check_zynq_for_flash(bitstream));
    if (driver::is_zynq()) append(findings, driver::check_zynq_for_run(intent.program));
    if (index != 0 || driver::zocl_render_node()) findings.push_back(check_opening(index));
  } else {
    append(findings, check_alveo(index));
  }
  if (intent.program && intent.xclbin && intent.xclbin->architecture) {
    findings.push_back(attempt("program", [&] {
      require_compatible(intent.program->architecture, identity_of(*intent.xclbin->architecture));
      // Only a running core says which instruction set it has.
      return isa::version_needed(*intent.program) == 1
                 ? "it was compiled for the xclbin's core"
                 : "it was compiled for the xclbin's core, unless Systile 0.1.0 built that: it needs "
                   "instruction set 2";
    }));
  }
  return findings;
}

Finding check_bridge(const Intent& intent) {
  return attempt("board", [&] {
    const BoardStatus status = bridge_status(intent.device);
    require(status.identity.has_value(), "{}", status.problem);
    if (intent.program) require_compatible(*intent.program, *status.identity);
    return "its core answers, and its DRAM has passed its test";
  });
}

Finding check_optional_tool(const std::string& tool, const std::string& remedy) {
  if (const std::optional<fs::path> path = driver::find_program(tool)) return {tool, Ok, *path};
  return {tool, Note, "is not on PATH", remedy};
}

}  // namespace

bool has_xrt_hardware() { return driver::is_zynq() || !xilinx_pci_functions().empty(); }

std::vector<Finding> diagnose(const Intent& intent) {
  std::vector<Finding> findings{attempt("cache folder", usable_cache_folder)};
  if (intent.device == "rtl") append(findings, check_simulator());
  if (const std::optional<unsigned> index = board_index(intent.device))
    append(findings, check_xrt(intent, *index));
  if (is_bridge(intent.device)) {
    append(findings,
           {check_bridge(intent), check_optional_tool("openFPGALoader", "to program the board, install it")});
  } else if (!driver::is_zynq()) {
    append(findings,
           {check_optional_tool("vivado", "to build a bitstream for AMD's parts, source its settings64.sh"),
            check_optional_tool("v++", "to build one for an Alveo, source Vitis's settings64.sh"),
            check_optional_tool("dtc", "to build one for a Zynq, install device-tree-compiler")});
  }
  return findings;
}

}  // namespace systile
