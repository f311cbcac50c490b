#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/error.h"

// Text as rows of cells, however a spreadsheet or a person separated them.

namespace berth::simulator {

// A space stands for any run of spaces and tabs.
constexpr std::string_view cell_separators = ",;\t| ";

struct Row {
  std::uint32_t line = 0;
  // Trimmed and unquoted. Empty cells at the end are left out, so a blank row has none.
  std::vector<std::string> cells;
};

// Without the blanks around it.
[[nodiscard]] std::string_view trim_cell(std::string_view text);

// "Submission Time" and "submission_time" are one name.
[[nodiscard]] bool names_column(std::string_view cell, std::string_view column);

// The cells of one line. A quote that is never closed is ordinary text.
[[nodiscard]] std::vector<std::string> split_cells(std::string_view line, char separator);

class LineReader {
 public:
  // `text` has LF line ends, and must outlive the reader.
  explicit LineReader(std::string_view text) : rest_(text) {}

  [[nodiscard]] std::optional<std::string_view> next_line();
  // The next row that is not blank. A quoted cell may span lines.
  [[nodiscard]] std::optional<Row> next_row(char separator);
  // Of the line that was last returned, counted from 1.
  [[nodiscard]] std::uint32_t line() const { return line_; }

 private:
  std::string_view rest_;
  std::uint32_t line_ = 0;
};

// Refuses what could be read in two ways, such as 1,234. An error gives the cause alone.
[[nodiscard]] Result<double> parse_cell_number(std::string_view cell, char separator);

}  // namespace berth::simulator
