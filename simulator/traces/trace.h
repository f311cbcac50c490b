#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/constraints.h"
#include "model/error.h"
#include "model/resources.h"
#include "model/time.h"

// Logs of real clusters: when each job came, what it held, and for how long.

namespace berth::simulator {

// The most processors, GPUs or pods of one job, and the most nodes that are made up for a trace.
constexpr std::uint32_t max_trace_size = 1'000'000;

enum class QueueBy : std::uint8_t { nothing, user, group, account };

// What the size of a trace's job counts.
enum class TraceUnit : std::uint8_t {
  // They may be anywhere.
  processor,
  // On as few nodes as can hold them.
  gpu,
  // Each asks for the job's `pod_request`.
  pod,
};

struct TraceJob {
  std::uint32_t line = 0;
  // Among all the trace's jobs, those that are dropped included.
  std::uint32_t position = 0;
  // By the trace's own clock.
  Duration submitted{0};
  Duration length{0};
  // The length that was asked for. Zero if unknown.
  Duration requested{0};
  std::uint32_t size = 0;
  std::string queue;

  // The rest is empty where the trace does not say.

  std::string user;
  std::string name;
  ResourceList pod_request;
  // The pool or partition in which it ran.
  std::string pool;
  Labels node_selector;
  std::string priority_class;
  std::uint32_t priority = 0;
  // For a member of a gang that has a row for each: a number from 1 that only its fellows share.
  std::uint32_t gang = 0;
};

struct Trace {
  // A job that never ran, or that needs nothing, is only counted.
  void add(TraceJob job) {
    job.position = static_cast<std::uint32_t>(jobs.size() + dropped_rows);
    if (job.length == Duration(0) || job.size == 0) {
      ++dropped_rows;
    } else {
      jobs.push_back(std::move(job));
    }
  }

  TraceUnit unit = TraceUnit::processor;
  // Of the traced machine, if the trace says.
  std::optional<std::uint32_t> node_count;
  // Those that were submitted at the same time are in the order in which they came.
  std::vector<TraceJob> jobs;
  std::uint64_t dropped_rows = 0;
  // The lines of the dropped jobs that were still running when the trace was taken.
  std::vector<std::uint32_t> unfinished_lines;
};

// `text` has been through `decode_text`, and `source` names it in errors, which give the line.

// The Standard Workload Format of the Parallel Workloads Archive.
[[nodiscard]] bool looks_like_swf(std::string_view text);
[[nodiscard]] Result<Trace> parse_swf(std::string_view text, std::string_view source,
                                      QueueBy queue_by);

// Microsoft's ITP CSV: submission_time, duration and num_gpu, and optionally user and group.
[[nodiscard]] bool looks_like_itp(std::string_view text);
[[nodiscard]] Result<Trace> parse_itp(std::string_view text, std::string_view source,
                                      QueueBy queue_by);

// What Slurm's `sacct --parsable2` prints.
[[nodiscard]] bool looks_like_sacct(std::string_view text);
[[nodiscard]] Result<Trace> parse_sacct(std::string_view text, std::string_view source,
                                        QueueBy queue_by);

// What `berth jobs -o json` prints.
[[nodiscard]] bool looks_like_job_list(std::string_view text);
[[nodiscard]] Result<Trace> parse_job_list(std::string_view text, std::string_view source,
                                           QueueBy queue_by);

// The word that --queue-by takes.
[[nodiscard]] constexpr std::string_view to_text(QueueBy queue_by) {
  if (queue_by == QueueBy::nothing) return {};
  return queue_by == QueueBy::user ? "user" : queue_by == QueueBy::group ? "group" : "account";
}

}  // namespace berth::simulator
