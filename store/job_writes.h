#pragma once

#include <set>
#include <span>

#include "store/batch.h"
#include "store/key_table.h"

// The steps of a batch that write jobs and runs. Each takes a fixed number of statements.

namespace berth::store {

// Those of the client ids that jobs of the queue already have.
[[nodiscard]] Result<std::set<std::string>> find_client_ids(Connection& connection,
                                                            const Submission& submission);

// Finds jobs whose queue and client id match a stored job, or an earlier one in the batch. This is
// exact because only the leader writes.
[[nodiscard]] Status mark_duplicates(Connection& connection, std::span<Submission> submissions);

// Gives each job its spec id.
[[nodiscard]] Status write_spec_packs(Connection& connection, std::span<Submission> submissions,
                                      std::int64_t& next_pack);

[[nodiscard]] Status write_new_jobs(Connection& connection, std::span<const Submission> submissions,
                                    KeyTable& keys);

// Both write one row version per job or run, however often it changed within the batch.
[[nodiscard]] Status write_job_updates(Connection& connection, std::span<const JobUpdate> updates,
                                       KeyTable& keys);
[[nodiscard]] Status write_run_updates(Connection& connection, std::span<const RunUpdate> updates,
                                       KeyTable& keys);

}  // namespace berth::store
