#include <algorithm>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "model/text.h"
#include "simulator/traces/trace.h"
#include "simulator/traces/trace_fields.h"
#include "spec/documents/document.h"
#include "spec/documents/scalars.h"

namespace berth::simulator {
namespace {

namespace swf_column {
constexpr std::size_t submitted = 1;
constexpr std::size_t run_time = 3;
constexpr std::size_t allocated_processors = 4;
constexpr std::size_t requested_processors = 7;
constexpr std::size_t requested_time = 8;
constexpr std::size_t status = 10;
constexpr std::size_t user = 11;
constexpr std::size_t group = 12;
constexpr std::size_t count = 18;
}  // namespace swf_column

// A spreadsheet may have put the comment in quotes.
bool is_swf_comment(std::string_view line) {
  const std::size_t first = line.find_first_not_of(" \t\"");
  return first == std::string_view::npos || line[first] == ';' || line[first] == '#';
}

// The separator of a line that is a job's row, if a faulty one, and not a title or column names.
// Extra columns may hold anything, such as a list of numbers with commas.
std::optional<char> separator_of_swf_row(std::string_view line) {
  for (const char separator : cell_separators) {
    std::vector<std::string> cells = split_cells(line, separator);
    cells.resize(swf_column::count);
    if (cells[0].find_first_of(" \t,;|:{[") != std::string::npos) continue;
    const auto numbers = std::ranges::count_if(
        cells, [](const auto& cell) { return spec::parse_number(cell).has_value(); });
    const auto is_code = [](const std::string& cell) {
      return cell.find_first_of(":{[") != std::string::npos;
    };
    if (std::ranges::any_of(cells, is_code)) continue;
    if (static_cast<std::size_t>(numbers) >= swf_column::count / 2) return separator;
  }
  return std::nullopt;
}

// The value of a comment such as "; MaxProcs: 100".
std::optional<std::uint32_t> swf_header_count(std::string_view comment, std::string_view label) {
  std::string words(comment);
  std::ranges::replace_if(
      words, [](char c) { return std::string_view(";:,|\t\"").find(c) != std::string_view::npos; },
      ' ');
  const std::vector<std::string> parts = split_list(words, ' ');
  if (parts.size() < 2 || !spec::equal_ignoring_case(parts[0], label)) return std::nullopt;
  const Result<Wide> count = spec::parse_integer(parts[1], 1, max_trace_size);
  if (!count) return std::nullopt;
  return static_cast<std::uint32_t>(*count);
}

std::optional<std::uint32_t> swf_processor_count(std::string_view text) {
  std::optional<std::uint32_t> nodes;
  LineReader lines(text);
  while (const auto line = lines.next_line()) {
    if (lines.line() > max_preamble_lines) break;
    if (const auto processors = swf_header_count(*line, "MaxProcs")) return processors;
    if (!nodes) nodes = swf_header_count(*line, "MaxNodes");
  }
  return nodes;
}

Result<std::string> swf_queue(const TraceFields& fields, QueueBy queue_by) {
  if (queue_by == QueueBy::nothing) return "default";
  const std::string_view kind = to_text(queue_by);
  const std::size_t column = queue_by == QueueBy::user ? swf_column::user : swf_column::group;
  if (fields.text(column).starts_with('-')) return fmt::format("{}-unknown", kind);
  BERTH_ASSIGN(const std::uint32_t number, fields.count(column, kind));
  return fmt::format("{}-{}", kind, number);
}

struct SwfRow {
  TraceJob job;
  std::string number;
  // One stretch of a job that was swapped out or checkpointed.
  bool is_partial = false;
  // Only a job's first stretch says when it was submitted.
  bool has_submit_time = true;
};

Result<SwfRow> read_swf_row(const Row& row, char separator, std::string_view source,
                            QueueBy queue_by) {
  const TraceFields fields(source, row, separator, true);
  if (row.cells.size() < swf_column::count) {
    return fields.error(fmt::format("the row has {} fields; give {}, with -1 for those not known",
                                    row.cells.size(), swf_column::count));
  }
  const double status = spec::parse_number(fields.text(swf_column::status)).value_or(-1);
  SwfRow read{.job = {.line = row.line},
              .number = row.cells.front(),
              .is_partial = status >= 2 && status <= 4,
              .has_submit_time = !fields.text(swf_column::submitted).starts_with('-')};
  TraceJob& job = read.job;
  BERTH_ASSIGN(job.submitted, TraceFields(source, row, separator, read.is_partial)
                                  .seconds(swf_column::submitted, "submit time"));
  BERTH_ASSIGN(job.length, fields.seconds(swf_column::run_time, "run time"));
  BERTH_ASSIGN(job.requested, fields.seconds(swf_column::requested_time, "requested time"));
  BERTH_ASSIGN(job.size, fields.count(swf_column::requested_processors, "requested processors"));
  if (job.size == 0) {
    BERTH_ASSIGN(job.size, fields.count(swf_column::allocated_processors, "allocated processors"));
  }
  BERTH_ASSIGN(job.queue, swf_queue(fields, queue_by));
  if (!fields.text(swf_column::user).starts_with('-')) job.user = fields.text(swf_column::user);
  return read;
}

Result<std::vector<SwfRow>> read_swf_rows(std::string_view text, std::string_view source,
                                          QueueBy queue_by) {
  std::vector<SwfRow> rows;
  std::optional<char> separator;
  std::size_t first_width = 0;
  LineReader lines(text);
  while (const auto line = lines.next_line()) {
    if (is_swf_comment(*line)) continue;
    if (!separator) separator = separator_of_swf_row(*line);
    // Before the first job, words are a title, and numbers alone are a row that was cut short.
    if (!separator && line->find_first_not_of("0123456789-. \t") != std::string_view::npos)
      continue;
    const Row row{.line = lines.line(), .cells = split_cells(*line, separator.value_or(' '))};
    if (row.cells.empty()) continue;
    if (rows.empty()) first_width = row.cells.size();
    // A number such as 3,600 would shift the rest of its row unnoticed.
    if (separator == ',' && first_width == swf_column::count && row.cells.size() > first_width) {
      return invalid(
          "{}:{}: the row has {} fields and the first has {}; write numbers without "
          "commas",
          source, row.line, row.cells.size(), first_width);
    }
    BERTH_ASSIGN(SwfRow read, read_swf_row(row, separator.value_or(' '), source, queue_by));
    rows.push_back(std::move(read));
  }
  return rows;
}

// A job's stretches are left out if a row sums it up, and otherwise add up to one job.
Result<std::vector<TraceJob>> join_partial_runs(std::vector<SwfRow> rows, std::string_view source) {
  absl::flat_hash_set<std::string_view> summed_up;
  for (const SwfRow& row : rows) {
    if (!row.is_partial) summed_up.insert(row.number);
  }
  std::vector<TraceJob> jobs;
  absl::flat_hash_map<std::string_view, std::size_t> begun;
  for (SwfRow& row : rows) {
    if (row.is_partial && summed_up.contains(row.number)) continue;
    if (row.is_partial && !begun.try_emplace(row.number, jobs.size()).second) {
      TraceJob& whole = jobs[begun.at(row.number)];
      whole.length += row.job.length;
      whole.size = std::max(whole.size, row.job.size);
    } else if (row.has_submit_time) {
      jobs.push_back(std::move(row.job));
    } else {
      return invalid(
          "{}:{}: the row continues a job that no row begins; remove it, or give its "
          "submit time",
          source, row.job.line);
    }
  }
  return jobs;
}

}  // namespace

bool looks_like_swf(std::string_view text) {
  // A title and a row of column names may come first.
  constexpr int most_other_lines = 5;
  LineReader lines(text);
  for (int others = 0; others <= most_other_lines;) {
    const auto line = lines.next_line();
    if (!line) break;
    if (is_swf_comment(*line)) continue;
    if (separator_of_swf_row(*line)) return true;
    ++others;
  }
  return false;
}

Result<Trace> parse_swf(std::string_view text, std::string_view source, QueueBy queue_by) {
  if (queue_by == QueueBy::account) {
    return invalid("{}: SWF has no accounts; give --queue-by user or group", source);
  }
  BERTH_ASSIGN(std::vector<SwfRow> rows, read_swf_rows(text, source, queue_by));
  BERTH_ASSIGN(std::vector<TraceJob> jobs, join_partial_runs(std::move(rows), source));
  Trace trace{.unit = TraceUnit::processor, .node_count = swf_processor_count(text)};
  for (TraceJob& job : jobs) {
    if (job.requested > Duration(0)) job.length = std::min(job.length, job.requested);
    trace.add(std::move(job));
  }
  return trace;
}

}  // namespace berth::simulator
