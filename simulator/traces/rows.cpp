#include "simulator/traces/rows.h"

#include <algorithm>
#include <cctype>

#include "spec/documents/scalars.h"

namespace berth::simulator {
namespace {

constexpr std::string_view blanks = " \t";

// Takes a quoted cell from the front of `text`, if it has one. A doubled quote stands for one.
std::optional<std::string> take_quoted(std::string_view& text) {
  if (!text.starts_with('"')) return std::nullopt;
  std::string cell;
  for (std::size_t start = 1;;) {
    const std::size_t quote = text.find('"', start);
    if (quote == std::string_view::npos) return std::nullopt;
    cell += text.substr(start, quote - start);
    if (text.substr(quote + 1, 1) != "\"") {
      text.remove_prefix(quote + 1);
      return cell;
    }
    cell += '"';
    start = quote + 2;
  }
}

// Takes one row, and its line end, from the front of `text`.
std::vector<std::string> take_cells(std::string_view& text, char separator) {
  const std::string ends = (separator == ' ' ? std::string(blanks) : std::string{separator}) + '\n';
  const std::string_view padding = separator == '\t' ? " " : blanks;
  std::vector<std::string> cells;
  for (bool row_ended = false; !row_ended;) {
    text.remove_prefix(std::min(text.find_first_not_of(padding), text.size()));
    std::string cell = take_quoted(text).value_or("");
    const std::size_t end = std::min(text.find_first_of(ends), text.size());
    cell += text.substr(0, end);
    cells.emplace_back(trim_cell(cell));
    row_ended = end == text.size() || text[end] == '\n';
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

// Where cells are separated by semicolons, 1.234 usually means 1234.
bool may_group_thousands(std::string_view cell, char separator) {
  const std::size_t dot = cell.find('.');
  return separator == ';' && dot >= 1 && dot <= 3 && cell.size() == dot + 4 && cell[0] != '0';
}

}  // namespace

std::string_view trim_cell(std::string_view text) {
  constexpr std::string_view no_break_space = "\xC2\xA0";
  while (!text.empty()) {
    if (blanks.find(text.front()) != std::string_view::npos) {
      text.remove_prefix(1);
    } else if (blanks.find(text.back()) != std::string_view::npos) {
      text.remove_suffix(1);
    } else if (text.starts_with(no_break_space)) {
      text.remove_prefix(no_break_space.size());
    } else if (text.ends_with(no_break_space)) {
      text.remove_suffix(no_break_space.size());
    } else {
      break;
    }
  }
  return text;
}

bool names_column(std::string_view cell, std::string_view column) {
  const auto letters = [](std::string_view name) {
    std::string kept(name);
    std::erase_if(kept, [](unsigned char c) { return std::isalnum(c) == 0; });
    return kept;
  };
  return spec::equal_ignoring_case(letters(cell), letters(column));
}

std::vector<std::string> split_cells(std::string_view line, char separator) {
  return take_cells(line, separator);
}

std::optional<std::string_view> LineReader::next_line() {
  if (rest_.empty()) return std::nullopt;
  const std::string_view line = rest_.substr(0, rest_.find('\n'));
  rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
  ++line_;
  return line;
}

std::optional<Row> LineReader::next_row(char separator) {
  while (!rest_.empty()) {
    const std::string_view before = rest_;
    Row row{.line = line_ + 1, .cells = take_cells(rest_, separator)};
    line_ += std::ranges::count(before.substr(0, before.size() - rest_.size()), '\n');
    if (!row.cells.empty()) return row;
  }
  return std::nullopt;
}

Result<double> parse_cell_number(std::string_view cell, char separator) {
  if (cell.empty()) return invalid("is empty; give a number");
  if (cell.find(',') != std::string_view::npos || may_group_thousands(cell, separator)) {
    return invalid("{} could mean two numbers; write it without grouping, like 1234 or 1.5",
                   spec::quote(cell));
  }
  return spec::parse_number(cell);
}

}  // namespace berth::simulator
