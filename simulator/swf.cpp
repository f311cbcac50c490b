#include <algorithm>

#include "model/text.h"
#include "simulator/trace.h"
#include "simulator/trace_fields.h"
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
std::optional<char> separator_of_swf_row(std::string_view line) {
  for (const char separator : cell_separators) {
    const auto numbers = std::ranges::count_if(split_cells(line, separator), [](const auto& cell) {
      return spec::parse_number(cell).has_value();
    });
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
  const std::string_view kind = queue_by == QueueBy::user ? "user" : "group";
  const std::size_t column = queue_by == QueueBy::user ? swf_column::user : swf_column::group;
  if (fields.text(column).starts_with('-')) return fmt::format("{}-unknown", kind);
  BERTH_ASSIGN(const std::uint32_t number, fields.count(column, kind));
  return fmt::format("{}-{}", kind, number);
}

Result<TraceJob> read_swf_job(const Row& row, char separator, std::string_view source,
                              QueueBy queue_by) {
  const TraceFields fields(source, row, separator, true);
  if (row.cells.size() != swf_column::count) {
    return fields.error(fmt::format("the row has {} fields; give {}, with -1 for those not known",
                                    row.cells.size(), swf_column::count));
  }
  TraceJob job{.line = row.line};
  BERTH_ASSIGN(
      job.submitted,
      TraceFields(source, row, separator, false).seconds(swf_column::submitted, "submit time"));
  BERTH_ASSIGN(job.length, fields.seconds(swf_column::run_time, "run time"));
  BERTH_ASSIGN(job.requested, fields.seconds(swf_column::requested_time, "requested time"));
  BERTH_ASSIGN(job.size, fields.count(swf_column::requested_processors, "requested processors"));
  if (job.size == 0) {
    BERTH_ASSIGN(job.size, fields.count(swf_column::allocated_processors, "allocated processors"));
  }
  BERTH_ASSIGN(job.queue, swf_queue(fields, queue_by));
  if (job.requested > Duration(0)) job.length = std::min(job.length, job.requested);
  return job;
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
    if (line->find_first_of(":{[") == std::string_view::npos && separator_of_swf_row(*line)) {
      return true;
    }
    ++others;
  }
  return false;
}

Result<Trace> parse_swf(std::string_view text, std::string_view source, QueueBy queue_by) {
  Trace trace{.resource = resource::cpu, .node_count = swf_processor_count(text)};
  std::optional<char> separator;
  LineReader lines(text);
  while (const auto line = lines.next_line()) {
    if (is_swf_comment(*line)) continue;
    if (!separator) separator = separator_of_swf_row(*line);
    // Before the first job, words are a title, and numbers alone are a row that was cut short.
    if (!separator && line->find_first_not_of("0123456789-. \t") != std::string_view::npos)
      continue;
    const Row row{.line = lines.line(), .cells = split_cells(*line, separator.value_or(' '))};
    if (row.cells.empty()) continue;
    BERTH_ASSIGN(TraceJob job, read_swf_job(row, separator.value_or(' '), source, queue_by));
    trace.add(std::move(job));
  }
  return trace;
}

}  // namespace berth::simulator
