#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/error.h"
#include "model/time.h"
#include "simulator/scenario.h"

// Logs of real clusters, in which a job is a count of processors or GPUs for a time.

namespace berth::simulator {

// The most processors or GPUs of one job, and the most nodes that are made up for a trace.
constexpr std::uint32_t max_trace_size = 1'000'000;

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

  // What a job's size counts, and how much of it a made-up node has.
  std::string_view resource;
  std::uint32_t size_per_node = 1;
  // Of the traced machine, if the trace says.
  std::optional<std::uint32_t> node_count;
  // In file order.
  std::vector<TraceJob> jobs;
  std::uint64_t dropped_rows = 0;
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

}  // namespace berth::simulator
