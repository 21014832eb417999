// Builds simulator libraries with Verilator, and finds those already built.

#include <systile/driver/simulator.h>
#include <systile/isa/embedded.h>
#include <systile/isa/file.h>

#include <fstream>
#include <set>
#include <thread>

#include "installed.h"
#include "process.h"

namespace systile {
namespace embedded {
std::span<const EmbeddedFile> rtl();
std::span<const EmbeddedFile> harness();
}  // namespace embedded

namespace driver {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxSourceBytes = 1 << 24;
constexpr int64_t kMaxLibraryBytes = 1 << 30;
constexpr size_t kLogBytesShown = 4000;
constexpr std::string_view kLibrary = "simulator.so";

std::optional<fs::path> path_from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? std::optional<fs::path>(value) : std::nullopt;
}

std::vector<SourceFile> copy_of(std::span<const EmbeddedFile> files) {
  std::vector<SourceFile> sources;
  for (const EmbeddedFile& file : files) sources.push_back({std::string(file.name), std::string(file.text)});
  return sources;
}

std::vector<SourceFile> read_rtl(const fs::path& folder) {
  std::vector<SourceFile> sources;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const fs::path& path = entry.path();
    if (path.extension() == ".sv" || path.extension() == ".v") {
      sources.push_back({path.filename(), read_file(path, kMaxSourceBytes)});
    }
  }
  require(!sources.empty(), "SYSTILE_RTL_DIR is {}, which is not a folder of .sv and .v files",
          folder.string());
  return sources;
}

/// FNV-1a: these names guard against accidents, not against anyone.
class Hash {
 public:
  void add(std::string_view text) {
    for (const char c : text) add_byte(c);
    add_byte(0);
  }
  std::string hex() const { return fmt::format("{:016x}", value_); }

 private:
  void add_byte(uint8_t byte) { value_ = (value_ ^ byte) * 0x100000001b3; }

  uint64_t value_ = 0xcbf29ce484222325;
};

/// All that decides what a simulator does. Every path in it is relative to the build folder.
struct Recipe {
  std::vector<SourceFile> files;
  std::vector<std::string> arguments;

  std::string name() const {
    Hash hash;
    for (const SourceFile& file : files) hash.add(file.text);
    for (const std::string& argument : arguments) hash.add(argument);
    return "simulator-" + hash.hex();
  }
};

Recipe recipe_for(const Architecture& architecture, bool waves) {
  // clang-format off
  Recipe recipe{rtl_sources(), {
      "verilator", "--cc", "--exe", "--top-module", "systile_top", "--Mdir", "obj", "-o", std::string(kLibrary),
      "-O3", "--assert", "-Wno-fatal", "--x-assign", "fast", "--x-initial", "unique", "--unroll-count", "256",
      "--output-split", "20000", "--output-split-cfuncs", "500",
      "-CFLAGS", "-std=c++20 -fPIC -fvisibility=hidden -include ../hooks.h", "-LDFLAGS", "-shared",
      "shared_code.vlt", "harness.cpp"}};
  // clang-format on
  if (waves) recipe.arguments.insert(recipe.arguments.end(), {"--trace-fst", "--trace-structs"});
  if (path_from_environment("SYSTILE_COVERAGE_DIR")) recipe.arguments.emplace_back("--coverage-line");
  for (const auto& [name, value] : rtl_parameters(architecture))
    recipe.arguments.push_back(fmt::format("-G{}={}", name, value));
  for (const SourceFile& file : recipe.files) recipe.arguments.push_back(file.name);
  for (SourceFile& file : copy_of(embedded::harness())) recipe.files.push_back(std::move(file));
  return recipe;
}

void require_tools() {
  for (const std::string_view tool : {"verilator", "make", "g++"}) {
    require(
        find_program(tool).has_value(),
        "simulating this architecture needs {}, which is not installed; install verilator, make and g++, or "
        "use the device ref",
        tool);
  }
}

/// The versions of the tools, hashed.
const std::string& tools_name() {
  static const std::string name = [] {
    Hash hash;
    hash.add(run_process({"verilator", "--version"}).output);
    hash.add(run_process({"g++", "-dumpfullversion"}).output);
    hash.add(run_process({"g++", "-dumpmachine"}).output);
    return hash.hex();
  }();
  return name;
}

void run_step(const std::vector<std::string>& arguments, const fs::path& folder) {
  const ProcessResult result = run_process(arguments, folder);
  if (result.succeeded) return;
  const size_t first_error = result.output.find("%Error");
  const size_t begin = first_error != std::string::npos ? first_error : 0;
  fail("cannot build the simulator: {} failed:\n{}", arguments[0],
       result.output.substr(begin, kLogBytesShown));
}

void write_source(const fs::path& path, const std::string& text) {
  std::ofstream out(path, std::ios::binary);
  require(!(out << text).flush().fail(), "{}: cannot write there; is the disk full?",
          path.parent_path().string());
}

/// Verilator writes dozens of files, and most take longer to parse the runtime's headers than to compile.
/// This joins those that run every cycle as fast.cpp, and those that run once as slow.cpp.
void join_generated_sources(const fs::path& folder) {
  std::set<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() == ".cpp") names.insert(entry.path().filename());
  }
  std::string fast;
  std::string slow;
  for (const std::string& name : names) {
    const bool runs_once = name.ends_with("__Slow.cpp") || name.find("__Syms") != std::string::npos;
    (runs_once ? slow : fast) += fmt::format("#include \"{}\"\n", name);
  }
  write_source(folder / "fast.cpp", fast);
  write_source(folder / "slow.cpp", slow);
}

void build(const Recipe& recipe, const fs::path& library) {
  const ScratchFolder scratch;
  for (const SourceFile& file : recipe.files) write_source(scratch.path() / file.name, file.text);
  run_step(recipe.arguments, scratch.path());
  join_generated_sources(scratch.path() / "obj");
  run_step({"make", "--silent", "-C", "obj", "-f", "Vsystile_top.mk", "OPT_FAST=-O2", "OPT_GLOBAL=-O1",
            "VM_PARALLEL_BUILDS=1", "VM_CLASSES_FAST=fast", "VM_CLASSES_SLOW=slow", "VM_SUPPORT_FAST=",
            "VM_SUPPORT_SLOW=", fmt::format("-j{}", std::max(1U, std::thread::hardware_concurrency())),
            find_program("ccache") ? "OBJCACHE=ccache" : "OBJCACHE="},
           scratch.path());
  write_file_atomically(library, read_file(scratch.path() / "obj" / kLibrary, kMaxLibraryBytes));
}

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

void make_folder(const fs::path& folder, std::string_view advice) {
  std::error_code error;
  fs::create_directories(folder, error);
  require(!error, "{}: cannot make the folder: {}{}", folder.string(), error.message(), advice);
}

}  // namespace

std::vector<SourceFile> rtl_sources() {
  const std::optional<fs::path> folder = path_from_environment("SYSTILE_RTL_DIR");
  std::vector<SourceFile> sources = folder ? read_rtl(*folder) : copy_of(embedded::rtl());
  // Packages come before their users, the instruction set's first of all, and the Verilog top comes last.
  const auto rank = [](const SourceFile& file) {
    return std::tuple(!file.name.ends_with("_isa_pkg.sv"), !file.name.ends_with("_pkg.sv"),
                      file.name.ends_with(".v"), file.name);
  };
  std::sort(sources.begin(), sources.end(),
            [&](const SourceFile& a, const SourceFile& b) { return rank(a) < rank(b); });
  return sources;
}

fs::path find_simulator(const Architecture& architecture, bool waves, const Notice& notice) {
  validate(architecture);
  const Recipe recipe = recipe_for(architecture, waves);
  const std::string name = recipe.name();
  if (const std::optional<fs::path> installed = find_installed(name + ".so")) return *installed;

  require_tools();
  const fs::path folder = cache_folder() / "simulators";
  fs::path library = folder / fmt::format("{}-{}.so", name, tools_name());
  if (is_file(library)) return library;
  make_folder(folder, "; set SYSTILE_CACHE_DIR to a folder that can be written");
  if (notice)
    notice(fmt::format("building the simulator for {}; later runs will reuse it", architecture.name));
  const FileLock lock(fs::path(library).replace_extension(".lock"));
  if (!is_file(library)) build(recipe, library);
  return library;
}

fs::path install_simulator(const Architecture& architecture, const fs::path& folder) {
  const Recipe recipe = recipe_for(architecture, false);
  fs::path library = folder / (recipe.name() + ".so");
  if (is_file(library)) return library;
  require_tools();
  make_folder(folder, "");
  build(recipe, library);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path() != library && entry.path().filename().string().starts_with("simulator-"))
      fs::remove(entry.path());
  }
  return library;
}

}  // namespace driver
}  // namespace systile
