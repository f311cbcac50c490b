#include "simulator/traces/sacct_table.h"

#include <algorithm>

#include <absl/strings/str_split.h>

#include "model/text.h"

namespace berth::simulator {
namespace {

// Where a column has several titles, the first that a header has counts.
constexpr auto sacct_titles = std::to_array<std::pair<std::string_view, SacctColumn>>({
    {"JobID", SacctColumn::job},
    {"JobIDRaw", SacctColumn::job},
    {"Cluster", SacctColumn::cluster},
    {"JobName", SacctColumn::name},
    {"User", SacctColumn::user},
    {"UID", SacctColumn::user},
    {"Group", SacctColumn::group},
    {"GID", SacctColumn::group},
    {"Account", SacctColumn::account},
    {"Partition", SacctColumn::partition},
    {"State", SacctColumn::state},
    {"Submit", SacctColumn::submit},
    {"Eligible", SacctColumn::eligible},
    {"Start", SacctColumn::start},
    {"End", SacctColumn::end},
    {"Elapsed", SacctColumn::elapsed},
    {"ElapsedRaw", SacctColumn::elapsed_seconds},
    {"Timelimit", SacctColumn::limit},
    {"TimelimitRaw", SacctColumn::limit_minutes},
    {"NNodes", SacctColumn::nodes},
    {"AllocNodes", SacctColumn::nodes},
    {"ReqNodes", SacctColumn::nodes},
    {"NCPUS", SacctColumn::cpus},
    {"AllocCPUS", SacctColumn::cpus},
    {"ReqCPUS", SacctColumn::cpus},
    {"AllocTRES", SacctColumn::tres},
    {"ReqTRES", SacctColumn::tres},
});

// sacct prints what people typed into these as it is, even a separator.
bool holds_free_text(std::string_view title) {
  constexpr auto titles = std::to_array<std::string_view>(
      {"JobName", "Constraints", "Comment", "AdminComment", "SystemComment", "SubmitLine",
       "WorkDir", "Extra", "StdOut", "StdErr"});
  return std::ranges::any_of(titles, [&](auto each) { return names_column(title, each); });
}

bool is_sacct_header(const std::vector<std::string>& cells) {
  // A script that calls sacct has these words too, among flags.
  const auto is_title = [](const std::string& cell) {
    return cell.find_first_of("=:$#-") == std::string::npos;
  };
  const auto is_known = [](const std::string& cell) {
    return std::ranges::any_of(sacct_titles,
                               [&](const auto& each) { return names_column(cell, each.first); });
  };
  return std::ranges::all_of(cells, is_title) && std::ranges::count_if(cells, is_known) >= 3;
}

std::vector<std::string> split_at_bars(std::string_view line) {
  std::vector<std::string> cells = absl::StrSplit(std::string(line), '|');
  for (std::string& cell : cells) cell = std::string(trim_cell(cell));
  return cells;
}

}  // namespace

std::optional<SacctTable> SacctTable::find(LineReader& lines) {
  constexpr std::uint32_t most_lines = 20;
  constexpr std::size_t longest_header = 4096;
  while (const auto line = lines.next_line()) {
    if (lines.line() > most_lines) break;
    if (line->size() > longest_header) continue;
    for (const char separator : cell_separators) {
      Row header{.line = lines.line(), .cells = split_cells(*line, separator)};
      if (!is_sacct_header(header.cells)) continue;
      const bool is_resaved = separator != '|' || line->find('"') != std::string_view::npos;
      if (!is_resaved) header.cells = split_at_bars(*line);
      return SacctTable(std::move(header), separator, is_resaved);
    }
  }
  return std::nullopt;
}

SacctTable::SacctTable(Row header, char separator, bool is_resaved)
    : header_(std::move(header)), separator_(separator), is_resaved_(is_resaved) {
  for (const auto& [title, column] : sacct_titles) {
    std::optional<std::size_t>& found = places_.at(static_cast<std::size_t>(column));
    for (std::size_t i = 0; !found && i < header_.cells.size(); ++i) {
      if (names_column(header_.cells[i], title)) found = i;
    }
  }
}

std::string_view SacctTable::cell(const Row& row, SacctColumn column) const {
  const std::size_t index = place(column).value_or(row.cells.size());
  return index < row.cells.size() ? std::string_view(row.cells[index]) : std::string_view();
}

Result<std::vector<std::string>> SacctTable::cells_of(std::string_view line) const {
  std::vector<std::string> cells =
      is_resaved_ ? split_cells(line, separator_) : split_at_bars(line);
  if (cells == header_.cells || std::ranges::all_of(cells, &std::string::empty)) return {};
  const std::size_t expected = header_.cells.size();
  if (cells.size() < expected && !is_resaved_) {
    return invalid("the row has {} cells and the header {}; remove it if it was cut off or added",
                   cells.size(), expected);
  }
  if (cells.size() > expected) BERTH_TRY(rejoin_free_text(cells));
  return cells;
}

// The columns before the first with free text count from the left, and those after the last from
// the right. The extra cells can be told apart only if nothing that is used lies between the two.
Status SacctTable::rejoin_free_text(std::vector<std::string>& cells) const {
  std::vector<std::size_t> free;
  for (std::size_t i = 0; i < header_.cells.size(); ++i) {
    if (holds_free_text(header_.cells[i])) free.push_back(i);
  }
  const auto lies_between = [&](std::optional<std::size_t> used) {
    return used > free.front() && used < free.back();
  };
  if (is_resaved_ || free.empty() || std::ranges::any_of(places_, lies_between)) {
    return invalid(
        "the row has {} cells and the header {}; if a cell holds the separator, export with "
        "--parsable2 and no free text but JobName",
        cells.size(), header_.cells.size());
  }
  const std::size_t into = free.front();
  const std::size_t extra = cells.size() - header_.cells.size();
  for (std::size_t i = 1; i <= extra; ++i) cells[into] += '|' + cells[into + i];
  const auto first = cells.begin() + static_cast<std::ptrdiff_t>(into + 1);
  cells.erase(first, first + static_cast<std::ptrdiff_t>(extra));
  return {};
}

}  // namespace berth::simulator
