#pragma once

// Runs the built `systile` as a user would.

#include <sys/wait.h>
#include <systile/host/tensor_io.h>
#include <systile/isa/file.h>

#include <nlohmann/json.hpp>
#include <set>

#include "host/helpers.h"

namespace systile::test {

using Json = nlohmann::json;

struct Outcome {
  /// As a shell gives it: above 128 after a signal.
  int status = 0;
  std::string out;
  std::string err;
};

/// Each test works in a folder of its own, with its own tune cache, where example/ is the quick start's
/// folder.
class CommandLine : public testing::Test {
 protected:
  CommandLine() {
    std::filesystem::create_directory(path(""));
    std::filesystem::create_directory_symlink(SYSTILE_SOURCE_DIR "/examples/fashion_mnist", path("example"));
  }

  std::filesystem::path path(const std::string& name) const { return folder_.path() / "work" / name; }
  std::string read(const std::string& name) const { return read_file(path(name), 1 << 26); }
  void write(const std::string& name, std::string_view bytes) const {
    write_file_atomically(path(name), bytes);
  }

  /// `words` go through the shell.
  Outcome systile(const std::string& words) const {
    const std::string command =
        fmt::format("cd '{}' && SYSTILE_TUNE_CACHE=../tune.tsv '{}' </dev/null >../out 2>../err {}",
                    path("").string(), SYSTILE_PROGRAM, words);
    const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
    return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read("../out"), read("../err")};
  }

  /// What a command that must succeed prints.
  std::string text(const std::string& words) const {
    const Outcome outcome = systile(words);
    EXPECT_EQ(outcome.status, 0) << "systile " << words << "\n" << outcome.err;
    return outcome.out;
  }
  /// Throws unless that is one JSON value and nothing else.
  Json json(const std::string& words) const { return Json::parse(text(words + " --json")); }

  /// It ends with one line of error, prints no result, and leaves no file.
  void expect_refused(int status, const std::string& words, const std::string& reason) const {
    SCOPED_TRACE("systile " + words);
    const std::set<std::string> before = files();
    const Outcome outcome = systile(words);
    EXPECT_EQ(outcome.status, status);
    EXPECT_EQ(outcome.out, "");
    const std::string error = outcome.err.substr(std::min(outcome.err.find("error: "), outcome.err.size()));
    EXPECT_THAT(error, testing::HasSubstr(reason)) << outcome.err;
    EXPECT_EQ(std::count(error.begin(), error.end(), '\n'), 1) << outcome.err;
    EXPECT_EQ(files(), before);
  }

  std::set<std::string> files() const {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(path("")))
      names.insert(entry.path().lexically_relative(path("")));
    return names;
  }

 private:
  ScratchFolder folder_;
};

}  // namespace systile::test
