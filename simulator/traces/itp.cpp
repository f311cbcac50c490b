#include <algorithm>
#include <array>

#include "model/text.h"
#include "simulator/traces/trace.h"
#include "simulator/traces/trace_fields.h"

namespace berth::simulator {
namespace {

constexpr std::array<std::string_view, 3> itp_columns{"submission_time", "duration", "num_gpu"};

struct ItpHeader {
  Row row;
  char separator = ',';
};

struct ItpLayout {
  std::size_t submitted = 0;
  std::size_t duration = 0;
  std::size_t gpus = 0;
  std::optional<std::size_t> queue;
  std::optional<std::size_t> user;
};

// Two known names are enough, so that the lack of the third can be reported.
bool is_itp_header(const std::vector<std::string>& cells) {
  return std::ranges::count_if(itp_columns, [&](std::string_view column) {
           return std::ranges::any_of(cells, [&](auto& c) { return names_column(c, column); });
         }) >= 2;
}

std::optional<ItpHeader> find_itp_header(LineReader& lines) {
  constexpr std::size_t longest_header = 4096;
  while (const auto line = lines.next_line()) {
    if (lines.line() > max_preamble_lines) break;
    if (line->size() > longest_header) continue;
    for (const char separator : cell_separators) {
      Row row{.line = lines.line(), .cells = split_cells(*line, separator)};
      if (is_itp_header(row.cells)) return ItpHeader{std::move(row), separator};
    }
  }
  return std::nullopt;
}

Result<std::size_t> find_itp_column(const Row& header, std::string_view column,
                                    std::string_view source) {
  const auto is_it = [&](const std::string& cell) { return names_column(cell, column); };
  const auto found = std::ranges::count_if(header.cells, is_it);
  if (found != 1) {
    return invalid("{}:{}: the header has {} column {}; give it exactly one", source, header.line,
                   found == 0 ? "no" : "more than one", column);
  }
  return static_cast<std::size_t>(std::ranges::find_if(header.cells, is_it) - header.cells.begin());
}

Result<ItpLayout> read_itp_layout(const Row& header, std::string_view source, QueueBy queue_by) {
  ItpLayout layout;
  BERTH_ASSIGN(layout.submitted, find_itp_column(header, itp_columns[0], source));
  BERTH_ASSIGN(layout.duration, find_itp_column(header, itp_columns[1], source));
  BERTH_ASSIGN(layout.gpus, find_itp_column(header, itp_columns[2], source));
  if (const auto user = find_itp_column(header, "user", source)) layout.user = *user;
  if (queue_by == QueueBy::nothing) return layout;
  const auto queue = find_itp_column(header, to_text(queue_by), source);
  if (!queue) return invalid("{}, or leave out --queue-by", queue.error().message);
  layout.queue = *queue;
  return layout;
}

Result<TraceJob> read_itp_job(const Row& row, const ItpHeader& header, const ItpLayout& layout,
                              std::string_view source) {
  const TraceFields fields(source, row, header.separator, false);
  if (row.cells.size() > header.row.cells.size()) {
    return fields.error(
        fmt::format("the row has {} cells and the header {}; quote a cell that "
                    "holds the separator",
                    row.cells.size(), header.row.cells.size()));
  }
  for (const std::string_view word : {"total", "totals", "grand total", "sum", "average"}) {
    if (layout.queue != 0U && names_column(row.cells.front(), word)) {
      return fields.error("the row looks like a spreadsheet's summary, not a job; remove it");
    }
  }
  TraceJob job{.line = row.line, .queue = "default"};
  BERTH_ASSIGN(job.submitted, fields.seconds(layout.submitted, itp_columns[0]));
  BERTH_ASSIGN(job.length, fields.seconds(layout.duration, itp_columns[1]));
  BERTH_ASSIGN(job.size, fields.count(layout.gpus, itp_columns[2]));
  if (layout.user) job.user = fields.text(*layout.user);
  if (layout.queue) {
    const std::string_view name = fields.text(*layout.queue);
    if (!is_clean(name)) return fields.error("the queue's name is not UTF-8; save it as UTF-8");
    job.queue = name.empty() ? "unknown" : name;
  }
  return job;
}

}  // namespace

bool looks_like_itp(std::string_view text) {
  LineReader lines(text);
  return find_itp_header(lines).has_value();
}

Result<Trace> parse_itp(std::string_view text, std::string_view source, QueueBy queue_by) {
  LineReader lines(text);
  const std::optional<ItpHeader> header = find_itp_header(lines);
  if (!header) {
    return invalid(
        "{}:1: no header names the columns; start the file with the line "
        "job_id,submission_time,duration,num_gpu",
        source);
  }
  BERTH_ASSIGN(const ItpLayout layout, read_itp_layout(header->row, source, queue_by));
  Trace trace{.unit = TraceUnit::gpu};
  while (const std::optional<Row> row = lines.next_row(header->separator)) {
    // Files that were joined repeat their header.
    if (row->cells == header->row.cells) continue;
    BERTH_ASSIGN(TraceJob job, read_itp_job(*row, *header, layout, source));
    trace.add(std::move(job));
  }
  return trace;
}

}  // namespace berth::simulator
