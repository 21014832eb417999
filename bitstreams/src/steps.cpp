#include <systile/bitstreams/build.h>
#include <systile/isa/file.h>

#include "folder.h"
#include "rtl/process.h"

namespace systile::bitstreams {
namespace {

namespace fs = std::filesystem;

/// The first line that reports an error, or else the last line.
std::string_view complaint_in(std::string_view log) {
  log = log.substr(0, log.find_last_not_of('\n') + 1);
  const size_t line = log.rfind('\n', log.find("ERROR")) + 1;
  return log.substr(line, log.find('\n', line) - line);
}

}  // namespace

std::vector<Step> steps_of(const Recipe& recipe) {
  const Step vivado{"vivado", "-mode", "batch", "-nojournal", "-source", "build.tcl"};
  if (recipe.flow != Flow::Alveo)
    return {{"dtc", "-@", "-I", "dts", "-O", "dtb", "-o", "systile.dtbo", "systile.dts"}, vivado};
  return {vivado,
          {"v++", "--link", "--target", "hw", "--config", "link.cfg", "--output", "linked.xclbin",
           "systile_top.xo"}};
}

std::string shell_text(const Step& step) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+./@").find(static_cast<char>(c)) != std::string_view::npos;
  };
  std::string text;
  for (const std::string& word : step) {
    if (!text.empty()) text += ' ';
    if (!word.empty() && std::all_of(word.begin(), word.end(), plain)) {
      text += word;
      continue;
    }
    text += '\'';
    for (const char c : word) text += c == '\'' ? std::string("'\\''") : std::string(1, c);
    text += '\'';
  }
  return text;
}

std::vector<std::string> missing_tools(const std::vector<Step>& steps) {
  std::vector<std::string> missing;
  for (const Step& step : steps) {
    if (!driver::find_program(step.front())) missing.push_back(step.front());
  }
  return missing;
}

void run_steps(const std::vector<Step>& steps, const fs::path& folder, const Notice& notice) {
  remove_products(folder);
  for (Step step : steps) {
    const std::string tool = step.front();
    if (notice) notice(fmt::format("running '{}' in {}", shell_text(step), folder.string()));
    // PATH may name a folder relative to this one, not to the build folder.
    step.front() = fs::absolute(driver::find_program(tool).value_or(tool));
    const driver::ProcessResult result = driver::run_process(step, folder);
    const fs::path log = folder / (tool + ".out");
    write_file_atomically(log, result.output);
    require(result.succeeded, "{} failed: {}; all that it printed is in {}", tool,
            complaint_in(result.output), log.string());
  }
}

}  // namespace systile::bitstreams
