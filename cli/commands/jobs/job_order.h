#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "cli/client/job_query.h"
#include "model/job.h"

// What cancel, preempt, reprioritize, hold and release share.

namespace berth::cli {

struct ControlFlags {
  ClientOptions client;
  v1::JobFilter filter;
  bool all = false;
  std::string reason;
  std::optional<std::uint32_t> priority;
  bool first = false;
};

struct JobOrder {
  std::string done;
  // The ids may be an array's.
  std::function<Status(const JobSet&, std::span<const std::string>)> send;
  // Whether it needs no look at each job of a job set or an array. `send` then takes no ids for a
  // whole job set.
  bool covers_sets = false;
  // Whether it reaches the whole gang of a job that it names.
  bool covers_gangs = false;
  // A job that has started is none of its business, unless it is named.
  bool is_for_queued_jobs = false;
  // Why the order left the job as it was, or empty if it took effect.
  std::function<std::string(const v1::JobSummary& before, const v1::JobSummary& after)> obstacle;
};

using OrderMaker = JobOrder (*)(const Client&, const ControlFlags&);

// Says what it achieved, and gives the exit code.
[[nodiscard]] Result<int> give_order(ControlFlags flags, OrderMaker make_order);

}  // namespace berth::cli
