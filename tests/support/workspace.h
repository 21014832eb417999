#pragma once

// A temporary folder in which a test runs programs as a user would.

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <systile/isa/error.h>
#include <systile/isa/file.h>

#include <map>
#include <vector>

namespace systile::test {

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

MATCHER_P(FailsWith, text, "") {
  *result_listener << "status " << arg.status << ": " << arg.err;
  return arg.status == 1 && arg.err.find(text) != std::string::npos;
}

class Workspace {
 public:
  Workspace() {
    std::string name = std::filesystem::temp_directory_path() / "systile-test-XXXXXX";
    ensure(mkdtemp(name.data()) != nullptr, "cannot make a temporary folder");
    path_ = name;
  }
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string operator/(const std::string& name) const { return path_ / name; }
  bool has(const std::string& name) const { return std::filesystem::exists(path_ / name); }
  std::string read(const std::string& name) const { return read_file(path_ / name, 1 << 26); }

  void write(const std::string& name, std::string_view bytes) const {
    std::filesystem::create_directories((path_ / name).parent_path());
    write_file_atomically(path_ / name, bytes);
  }

  void write_script(const std::string& name, const std::string& commands) const {
    write(name, "#!/bin/sh\n" + commands + "\n");
    std::filesystem::permissions(path_ / name, std::filesystem::perms::owner_all);
  }

  Outcome run(const std::vector<std::string>& words) const {
    std::string line = "cd " + quoted(path_) + " && env";
    for (const auto& [name, value] : environment) line += " " + name + "=" + quoted(value);
    for (const std::string& word : words) line += " " + quoted(word);
    // NOLINTNEXTLINE(bugprone-command-processor): the tests run commands as a user would.
    const int status = std::system((line + " >.out 2>.err").c_str());
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read(".out"), read(".err")};
  }

  static std::string quoted(const std::string& word) {
    std::string text = "'";
    for (const char c : word) text += c == '\'' ? std::string("'\\''") : std::string(1, c);
    return text + "'";
  }

  /// Added to that of each program.
  std::map<std::string, std::string> environment;

 private:
  std::filesystem::path path_;
};

}  // namespace systile::test
