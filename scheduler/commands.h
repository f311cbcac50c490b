#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/job.h"
#include "model/node.h"

// What the engine is told, beyond the values of model/.

namespace berth {

// Which live jobs a command covers. A job must meet every field that is set.
struct JobSelector {
  // An array's id stands for its tasks.
  std::vector<JobId> ids;
  std::vector<std::string> queues;
  std::optional<std::string> job_set;
  std::vector<JobState> states;
  std::vector<std::string> priority_classes;
  // A queued job is in each of its pools.
  std::vector<std::string> pools;
  // Only jobs with a run on this executor and, if one is named, on this node.
  std::optional<NodeAddress> place;
  std::optional<std::string> owner;
};

struct ListedRun {
  RunId run;
  // Empty if the executor does not know it yet.
  std::string node;
  // What keeps it from starting, if the executor knows.
  std::string obstacle;
};

// All the runs that an executor holds.
struct RunListing {
  std::string executor;
  // Differs after every restart. Zero for Armada's executor, which does not say.
  std::uint64_t instance = 0;
  std::vector<ListedRun> runs;
  // The executor may have missed orders, so leases and stops that it lacks are sent again. True
  // at the start of a stream, and on every poll.
  bool resend = false;
  // If set, the most that new leases may request together until the next listing.
  std::optional<ResourceList> room;
};

}  // namespace berth
