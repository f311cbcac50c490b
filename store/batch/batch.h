#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/changes.h"
#include "store/postgres/sql.h"
#include "store/repositories/catalog.h"
#include "store/repositories/executor_repository.h"
#include "store/repositories/specs.h"

namespace berth::store {

struct SubmittedJob {
  // The commit sets the spec's id. For a duplicate, it replaces the job's id with the original's.
  NewJob job;
  std::string client_id;
  std::string external_uri;
  bool duplicate = false;
};

// One accepted request. The packs hold the jobs' specs, in order.
struct Submission {
  std::string owner;
  std::vector<SubmittedJob> jobs;
  std::vector<PackedSpecs> packs;
};

// An event that changes no state, ready for clients.
struct VerbatimEvent {
  JobSetPtr job_set;
  // An api.EventMessage.
  std::string message;
};

// Bytes that an executor sent about a run. They are dropped if the run is another executor's.
struct RunAttachment {
  RunId run;
  std::string executor;
  std::string bytes;
};

// One resource's use during one interval, in cores, bytes or devices.
struct UsageSample {
  RunId run;
  std::string executor;
  std::string resource;
  std::int64_t samples = 0;
  double mean = 0;
  double peak = 0;
  Time at;
  // The run was live when this came. Not stored.
  bool is_current = false;
};

// All that one transaction stores. Its text is clean, so that no item can make Postgres refuse it.
struct Batch {
  std::vector<Submission> submissions;
  Changes changes;
  Catalog catalog_edits;
  ExecutorEdits executor_edits;
  std::vector<VerbatimEvent> verbatim_events;
  // A compressed berth.v1.LogText each.
  std::vector<RunAttachment> log_tails;
  // A berth.storage.IngressAddresses each.
  std::vector<RunAttachment> ingresses;
  std::vector<UsageSample> usage;

  // How much longer than the lease Postgres may take over one statement.
  Duration grace{0};

  // Set by the commit.
  std::vector<Digest> job_sets_with_events;

  // About how many jobs it stores or changes.
  [[nodiscard]] std::size_t size() const {
    std::size_t jobs = std::max({changes.jobs.size(), changes.runs.size(), usage.size()});
    for (const Submission& submission : submissions) jobs += submission.jobs.size();
    return jobs;
  }

  [[nodiscard]] bool empty() const {
    return submissions.empty() && changes.empty() && catalog_edits.empty() &&
           executor_edits.empty() && verbatim_events.empty() && log_tails.empty() &&
           ingresses.empty() && usage.empty();
  }
};

}  // namespace berth::store
