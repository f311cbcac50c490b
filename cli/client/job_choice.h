#pragma once

#include <span>
#include <string>
#include <vector>

#include "berth/v1/jobs.pb.h"
#include "cli/client/client.h"

// How the command line names jobs: by name, id or end of an id, and by filters.

namespace berth::cli {

using Subject = v1::ResolvedJobs::Subject;

// So long ago, or at a time or the start of a day or a month in UTC.
[[nodiscard]] Result<Time> read_past_time(const std::string& text);

void add_job_argument(Command& command, std::string& reference);
// Until `resolve_filter`, the filter's job ids are the references as typed.
void add_job_arguments(Command& command, v1::JobFilter& filter);
// Adds --queue, --job-set, --state, --name, --label, --owner and the others.
void add_filter_options(Command& command, v1::JobFilter& filter);
// Takes NODE, or CLUSTER/NODE as lists print it.
[[nodiscard]] Option::Reader node_reader(v1::JobFilter& filter);

// An earlier server would ignore what it does not know, and so act on other jobs or start them
// early.
[[nodiscard]] Status require_server_with_ties(const Client& client, std::string_view feature);

// One for each reference.
[[nodiscard]] Result<std::vector<Subject>> resolve_jobs(const Client& client,
                                                        std::span<const std::string> references);
// That of the array, the job or the gang's rank 0.
[[nodiscard]] std::string id_of(const Subject& subject);
[[nodiscard]] Result<std::string> resolve_job(const Client& client, const std::string& reference);

// The one queue with a job set of this name.
[[nodiscard]] Result<std::string> find_queue_of_job_set(const Client& client,
                                                        const std::string& job_set);

// Turns references into ids, and gives a job set its queue. It also makes sure that the queue and
// the jobs exist, so that a typing mistake does not look like an empty result.
[[nodiscard]] Result<v1::JobFilter> resolve_filter(const Client& client, v1::JobFilter filter);

[[nodiscard]] inline bool names_jobs(const v1::JobFilter& filter) {
  return !filter.job_ids().empty() || !filter.array_ids().empty();
}

}  // namespace berth::cli
