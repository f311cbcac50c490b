#include <algorithm>

#include <absl/container/flat_hash_map.h>

#include "model/text.h"
#include "simulator/traces/sacct_table.h"
#include "simulator/traces/sacct_values.h"
#include "simulator/traces/trace.h"

namespace berth::simulator {
namespace {

constexpr std::string_view sacct_remedy =
    "export with `sacct --allusers --allocations --duplicates --parsable2 --starttime DATE "
    "--format "
    "JobID,User,Account,Partition,State,Submit,Eligible,Start,End,Elapsed,Timelimit,AllocTRES,"
    "JobName`";

SacctColumn sacct_queue_column(QueueBy queue_by) {
  if (queue_by == QueueBy::user) return SacctColumn::user;
  return queue_by == QueueBy::group ? SacctColumn::group : SacctColumn::account;
}

Status check_sacct_header(const SacctTable& table, std::string_view source, QueueBy queue_by) {
  using enum SacctColumn;
  const auto lacks = [&](std::string_view what) {
    return invalid("{}:{}: the header has no column {}; {}", source, table.header_line(), what,
                   sacct_remedy);
  };
  if (table.is_padded()) {
    return invalid("{}:{}: padded columns cut values off; {}", source, table.header_line(),
                   sacct_remedy);
  }
  if (!table.has(job)) return lacks("JobID, which tells jobs from their steps");
  if (!table.has(submit)) return lacks("Submit");
  if (!table.has(elapsed) && !table.has(elapsed_seconds) && !(table.has(start) && table.has(end))) {
    return lacks("Elapsed, nor Start and End");
  }
  if (!table.has(tres) && !table.has(cpus)) return lacks("AllocTRES or NCPUS");
  if (queue_by != QueueBy::nothing && !table.has(sacct_queue_column(queue_by))) {
    return invalid(
        "{}:{}: the header has no column {}; add it to sacct's --format, or leave out "
        "--queue-by",
        source, table.header_line(), to_text(queue_by));
  }
  return {};
}

// Without a count of nodes, nothing says how a job's CPUs were laid out.
TraceUnit sacct_unit(const SacctTable& table) {
  return table.has(SacctColumn::nodes) || table.has(SacctColumn::tres) ? TraceUnit::pod
                                                                       : TraceUnit::processor;
}

struct SacctJob {
  TraceJob job;
  bool is_unfinished = false;
};

class SacctRow {
 public:
  SacctRow(const SacctTable& table, const Row& row, std::string_view source)
      : table_(table), row_(row), source_(source) {}

  // Such as 101.batch or 7_3.0.
  [[nodiscard]] bool is_step() const {
    return text(SacctColumn::job).find('.') != std::string_view::npos;
  }

  // Ids are used again, by a requeued job and when they wrap around.
  [[nodiscard]] std::string identity() const {
    return fmt::format("{}|{}|{}|{}", text(SacctColumn::cluster), text(SacctColumn::job),
                       text(SacctColumn::submit), text(SacctColumn::start));
  }

  [[nodiscard]] Result<SacctJob> read(QueueBy queue_by) const {
    TraceJob job{.line = row_.line,
                 .queue = "default",
                 .user = std::string(text(SacctColumn::user)),
                 .name = std::string(text(SacctColumn::name)),
                 .pool = std::string(text(SacctColumn::partition))};
    if (queue_by != QueueBy::nothing) job.queue = text(sacct_queue_column(queue_by));
    if (job.queue.empty()) job.queue = "unknown";
    BERTH_ASSIGN(job.submitted, read_arrival());
    BERTH_ASSIGN(job.requested, read_span(SacctColumn::limit, SacctColumn::limit_minutes,
                                          std::chrono::minutes(1)));
    BERTH_ASSIGN(const std::optional<Duration> length, read_length());
    // Slurm takes a little while to end a job at its limit.
    job.length = length.value_or(Duration(0));
    if (job.requested > Duration(0)) job.length = std::min(job.length, job.requested);
    BERTH_TRY(read_size(job));
    return SacctJob{std::move(job), !length};
  }

 private:
  [[nodiscard]] std::string_view text(SacctColumn column) const {
    return table_.cell(row_, column);
  }

  [[nodiscard]] tl::unexpected<Error> error(SacctColumn column, std::string_view problem) const {
    return invalid("{}:{}: {}: {}", source_, row_.line, table_.title(column), problem);
  }

  template <typename Parse, typename... Args>
  [[nodiscard]] std::invoke_result_t<Parse, std::string_view, Args...> parsed(SacctColumn column,
                                                                              Parse parse,
                                                                              Args... args) const {
    auto value = parse(text(column), args...);
    if (!value) return error(column, value.error().message);
    return value;
  }

  [[nodiscard]] Result<Duration> read_span(SacctColumn spelt, SacctColumn raw,
                                           Duration raw_unit) const {
    return table_.has(raw) ? parsed(raw, parse_sacct_span, raw_unit)
                           : parsed(spelt, parse_sacct_span, std::nullopt);
  }

  // A job joins the line when its holds, dependencies and --begin let it.
  [[nodiscard]] Result<Duration> read_arrival() const {
    BERTH_ASSIGN(const auto submitted, parsed(SacctColumn::submit, parse_sacct_time));
    BERTH_ASSIGN(const auto eligible, parsed(SacctColumn::eligible, parse_sacct_time));
    if (!submitted) return error(SacctColumn::submit, "has no time; give one, or remove the row");
    return std::max(*submitted, eligible.value_or(*submitted));
  }

  // Zero if it never started, and nothing if it has yet to end.
  [[nodiscard]] Result<std::optional<Duration>> read_length() const {
    BERTH_ASSIGN(const auto start, parsed(SacctColumn::start, parse_sacct_time));
    BERTH_ASSIGN(const auto end, parsed(SacctColumn::end, parse_sacct_time));
    const std::string state = lower_case(text(SacctColumn::state));
    if (state == "pending" || (table_.has(SacctColumn::start) && !start)) return Duration(0);
    if (state == "running" || state == "suspended" || (table_.has(SacctColumn::end) && !end)) {
      return std::nullopt;
    }
    // Elapsed leaves out suspensions, and is right across a change of the clocks.
    const bool has_elapsed =
        !text(SacctColumn::elapsed).empty() || !text(SacctColumn::elapsed_seconds).empty();
    if (!has_elapsed && start && end) return std::max(*end - *start, Duration(0));
    BERTH_ASSIGN(
        const Duration elapsed,
        read_span(SacctColumn::elapsed, SacctColumn::elapsed_seconds, std::chrono::seconds(1)));
    return elapsed;
  }

  // A pod for each node, with an even part of what the job held.
  [[nodiscard]] Status read_size(TraceJob& job) const {
    BERTH_ASSIGN(Tres held, parsed(SacctColumn::tres, parse_tres));
    if (held.cpus == 0) {
      BERTH_ASSIGN(held.cpus, parsed(SacctColumn::cpus, parse_sacct_count));
    }
    if (held.cpus == 0 || sacct_unit(table_) == TraceUnit::processor) {
      job.size = held.cpus;
      return {};
    }
    // A job that never started may give a range of nodes.
    if (held.nodes == 0 && job.length > Duration(0)) {
      BERTH_ASSIGN(held.nodes, parsed(SacctColumn::nodes, parse_sacct_count));
    }
    job.size = std::max(held.nodes, 1U);
    const Amount whole_gpus = (held.gpus + job.size - 1) / job.size;
    job.pod_request = {{resource::cpu, held.cpus * units_per_whole(resource::cpu) / job.size},
                       {resource::memory, held.memory_bytes / job.size},
                       {resource::gpu, whole_gpus * one_gpu}};
    return {};
  }

  const SacctTable& table_;
  const Row& row_;
  std::string_view source_;
};

// As `sacct --noheader` prints it, so that the error can say what is missing.
bool starts_with_sacct_row(std::string_view text) {
  const std::string_view line = text.substr(0, std::min<std::size_t>(text.find('\n'), 4096));
  const std::vector<std::string> cells = split_list(line, '|');
  return cells.size() >= 3 && std::ranges::any_of(cells, [](const std::string& cell) {
           return cell.find('T') != std::string::npos && parse_time(cell + 'Z');
         });
}

}  // namespace

bool looks_like_sacct(std::string_view text) {
  LineReader lines(text);
  return SacctTable::find(lines) || starts_with_sacct_row(text);
}

Result<Trace> parse_sacct(std::string_view text, std::string_view source, QueueBy queue_by) {
  LineReader lines(text);
  const std::optional<SacctTable> table = SacctTable::find(lines);
  if (!table) return invalid("{}:1: no header names the columns; {}", source, sacct_remedy);
  BERTH_TRY(check_sacct_header(*table, source, queue_by));

  std::vector<SacctJob> jobs;
  bool has_steps = false;
  // Exports of periods that follow each other both have the jobs that span their border.
  absl::flat_hash_map<std::string, std::size_t> places;
  while (const auto line = lines.next_line()) {
    Result<std::vector<std::string>> cells = table->cells_of(*line);
    if (!cells) return invalid("{}:{}: {}", source, lines.line(), cells.error().message);
    const Row row{.line = lines.line(), .cells = std::move(*cells)};
    const SacctRow fields(*table, row, source);
    has_steps = has_steps || fields.is_step();
    if (row.cells.empty() || fields.is_step()) continue;
    BERTH_ASSIGN(SacctJob job, fields.read(queue_by));
    const auto [entry, is_new] = places.try_emplace(fields.identity(), jobs.size());
    if (is_new) {
      jobs.push_back(std::move(job));
    } else if (job.job.length > Duration(0)) {
      jobs[entry->second] = std::move(job);
    }
  }

  if (jobs.empty() && has_steps) {
    return invalid("{}: every JobID has a dot, so all rows are steps; {}", source, sacct_remedy);
  }
  Trace trace{.unit = sacct_unit(*table)};
  for (SacctJob& each : jobs) {
    if (each.is_unfinished) trace.unfinished_lines.push_back(each.job.line);
    trace.add(std::move(each.job));
  }
  return trace;
}

}  // namespace berth::simulator
