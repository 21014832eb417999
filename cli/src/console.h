#pragma once

// Text for people. Results go to stdout; all else goes to stderr, with colour and progress only on a
// terminal.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace systile::cli {

/// On one line, and without the control characters by which a name from a file could drive a terminal.
std::string printable(std::string_view text);
/// "1,234,567".
std::string with_commas(int64_t number);
/// "12.5 KiB".
std::string as_bytes(int64_t bytes);
/// "62.5%".
std::string as_percent(double share);
/// "1.25 ms".
std::string as_duration(double seconds);
/// "1 layer", "2 layers".
std::string counted(int64_t count, std::string_view noun);

void report_note(const std::string& message);
void report_warning(const std::string& message);
void report_error(const std::string& message);

/// Redraws one line of a terminal, once the command has run for half a second.
void show_progress(std::string_view stage, int64_t done, int64_t total);
/// Call it before printing results.
void clear_progress();

class Table {
 public:
  /// A heading that starts with '>' aligns its column to the right. If all are empty, none is printed.
  explicit Table(std::vector<std::string> headings);
  void add(std::vector<std::string> cells);
  void print() const;

 private:
  std::vector<bool> right_aligned_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace systile::cli
