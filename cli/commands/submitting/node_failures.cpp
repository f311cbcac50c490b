#include "cli/commands/submitting/node_failures.h"

#include <set>

#include "cli/client/cluster_query.h"
#include "cli/client/format.h"
#include "cli/client/job_choice.h"
#include "cli/client/job_query.h"
#include "model/text.h"
#include "os/clock.h"
#include "spec/documents/names.h"
#include "spec/documents/scalars.h"
#include "spec/wire/wire_values.h"

namespace berth::cli {
namespace {

constexpr std::size_t most_failures_per_rerun = 10'000;

// What reruns have taken the place of: whole jobs and arrays, and single tasks by their index.
class Superseded {
 public:
  Status add_job_set(const Client& client, const v1::JobSummary& member) {
    if (!job_sets_.emplace(member.queue(), member.job_set()).second) return {};
    v1::JobFilter filter;
    filter.set_queue(member.queue());
    filter.set_job_set(member.job_set());
    filter.add_labels(spec::label::rerun_of);
    BERTH_ASSIGN(const auto wholes, list_jobs(client, filter, 0, Arrays::folded));
    for (const v1::JobSummary& job : wholes) wholes_.insert(job.labels().at(spec::label::rerun_of));
    filter.set_labels(0, spec::label::rerun_of_part);
    BERTH_ASSIGN(const auto tasks, list_jobs(client, filter));
    for (const v1::JobSummary& task : tasks) {
      tasks_.emplace(task.labels().at(spec::label::rerun_of_part), task.array_index());
    }
    return {};
  }

  [[nodiscard]] bool contains(const v1::JobSummary& job) const {
    return wholes_.contains(job.job_id()) || wholes_.contains(job.array_id()) ||
           tasks_.contains({job.array_id(), job.array_index()});
  }

 private:
  std::set<std::pair<std::string, std::string>> job_sets_;
  std::set<std::string> wholes_;
  std::set<std::pair<std::string, std::uint32_t>> tasks_;
};

Status check_node_is_known(const Client& client, const v1::JobFilter& filter) {
  v1::ListNodesRequest request;
  request.set_cluster(filter.cluster());
  request.set_name(filter.node());
  BERTH_ASSIGN(const auto nodes, list_nodes(client, request));
  if (!nodes.empty()) return {};
  return fail(ErrorCode::not_found,
              "no node named {} is known{}; `berth nodes` lists them, and for one that has gone "
              "--ended-since looks further back",
              spec::quote(filter.node()),
              filter.cluster().empty() ? "" : " in cluster " + spec::quote(filter.cluster()));
}

}  // namespace

Result<std::vector<std::string>> find_node_failures(const Client& client, v1::JobFilter filter) {
  const bool has_time = filter.has_ended_from();
  if (!has_time) {
    *filter.mutable_ended_from() = spec::to_timestamp(os::now() - std::chrono::hours(24));
  }
  filter.add_states(api::FAILED);
  BERTH_ASSIGN(filter, resolve_filter(client, filter));
  BERTH_ASSIGN(const auto jobs, list_jobs(client, filter));
  // A node that has gone is still named by its jobs.
  if (jobs.empty()) BERTH_TRY(check_node_is_known(client, filter));
  Superseded superseded;
  std::set<std::string> clusters;
  std::vector<std::string> ids;
  for (const v1::JobSummary& job : jobs) {
    clusters.insert(job.latest_run().cluster());
    BERTH_TRY(superseded.add_job_set(client, job));
    if (!superseded.contains(job) && !job.labels().contains(spec::label::session)) {
      ids.push_back(job.job_id());
    }
  }
  if (clusters.size() > 1) {
    return invalid("{} names a node in each of the clusters {}; add --cluster",
                   printable(filter.node()), printable(comma_list(clusters)));
  }
  if (ids.empty()) {
    return fail(ErrorCode::not_found, "no job has failed on node {} {} and not been rerun{}",
                printable(filter.node()), has_time ? "in that time" : "within a day",
                has_time ? "" : "; --ended-since looks further back");
  }
  if (ids.size() > most_failures_per_rerun) {
    note(fmt::format("Taking the newest {} of {}. Repeat the command for the rest.",
                     with_commas(most_failures_per_rerun), count_of(ids.size(), "job")));
    ids.resize(most_failures_per_rerun);
  }
  return ids;
}

}  // namespace berth::cli
