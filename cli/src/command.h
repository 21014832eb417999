#pragma once

// How a command declares its words. Only command.cpp sees the parser, which is slow to compile.

#include <systile/isa/error.h>

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace CLI {
class App;
}

namespace systile::cli {

/// The words on the command line are wrong, whatever the files hold. The exit status is 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

template <typename... Args>
void require_usage(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) throw UsageError(fmt::format(format, std::forward<Args>(args)...));
}

/// Where an option's value goes. A bool makes it a flag, and a vector lets it repeat.
using Target = std::variant<bool*, std::string*, std::vector<std::string>*, int64_t*, std::optional<int64_t>*,
                            std::optional<double>*>;

struct Option {
  /// "-o,--output", or a name in capitals for a positional word.
  std::string names;
  Target target;
  std::string placeholder{};
  std::string help{};
  bool required = false;
};

/// A handle to one command of the parser, which owns it.
class Command {
 public:
  explicit Command(CLI::App& app) : app_(&app) {}

  /// Each example is a whole command line.
  Command subcommand(const std::string& name, const std::string& summary,
                     const std::vector<std::string>& examples) const;
  /// Adds options, under a heading of the help. Their targets must live until the action has run.
  void add(const std::vector<Option>& options, const std::string& heading = "Options") const;
  /// Also adds --json, whose value the action is given.
  void on_run(std::function<void(bool json)> action) const;

 private:
  CLI::App* app_;
};

/// Parses the words, runs the command that they name, and returns the exit status.
int run_command_line(int argc, const char* const* argv,
                     const std::function<void(const Command&)>& add_commands);

}  // namespace systile::cli
