#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "cli/framework/command.h"

// Results go to standard output. All else goes to standard error, so that a pipe gets only results.

namespace berth::cli {

// Keeps keys in the order in which they were set.
using Json = nlohmann::ordered_json;

// Adds `-o json`.
void add_output_option(Command& command, bool& json);

// Writes and flushes, or returns false.
[[nodiscard]] bool try_print(std::string_view text);
// These end the program if the output cannot be written.
void print_raw(std::string_view text);
void print_line(std::string_view line);
void print_json(const Json& value);
// For streams: one value on one line.
void print_json_line(const Json& value);

// A remark on standard error, which may have several lines. Control characters are spelt out.
void note(std::string_view text);
void warn(std::string_view text);

[[nodiscard]] std::string with_commas(std::uint64_t number);
// "1 job", "8,152 jobs".
[[nodiscard]] std::string count_of(std::uint64_t count, std::string_view noun);

// Aligned columns. Cells are made printable, and an empty one shows as "-".
class Table {
 public:
  explicit Table(std::vector<std::string> headings);

  void add(std::vector<std::string> cells);
  [[nodiscard]] std::string text() const;
  void print() const { print_raw(text()); }

 private:
  std::vector<std::vector<std::string>> rows_;
};

// Shows how far long work has got: a bar on a terminal, and otherwise a line now and then. Work
// that ends within a moment shows nothing. Cheap enough to call in a loop.
class Progress {
 public:
  explicit Progress(std::string label);
  ~Progress() { clear(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void update(std::uint64_t done, std::uint64_t total, std::string_view detail = {});
  // Takes the bar off the screen until the next update.
  void clear();

 private:
  std::string label_;
  bool on_terminal_;
  bool drawn_ = false;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace berth::cli
