#include <set>

#include "berth/v1/job_control.pb.h"
#include "cli/client/format.h"
#include "cli/client/job_choice.h"
#include "cli/client/job_query.h"
#include "cli/client/submission.h"
#include "cli/commands/commands.h"
#include "cli/commands/submitting/node_failures.h"
#include "cli/commands/submitting/run_request.h"
#include "cli/framework/json_list.h"
#include "spec/documents/names.h"
#include "spec/wire/wire_values.h"

namespace berth::cli {
namespace {

struct RerunFlags {
  ClientOptions client;
  v1::JobFilter jobs;
  bool failed = false;
  bool dependants = false;
  bool ignore_dependencies = false;
  std::optional<std::string> memory;
  std::optional<Duration> time;
};

Json rerun_json(const v1::Reruns::Rerun& rerun) {
  return {{"id", rerun.id()},
          {"original_id", rerun.original_id()},
          {"name", text_json(rerun.name())},
          {"tasks", rerun.tasks() == 0 ? Json() : Json(rerun.tasks())},
          {"queue", rerun.queue()},
          {"job_set", rerun.job_set()},
          {"is_dependant", rerun.is_dependant()}};
}

void print_reruns(const v1::Reruns& all) {
  std::array<std::uint64_t, 2> named_and_dependants{};
  for (const v1::Reruns::Rerun& rerun : all.reruns()) {
    print_line(rerun.id());
    if (rerun.tasks() > 0 && !rerun.name().empty()) {
      note(fmt::format("{} now stands for {}.", printable(rerun.name()),
                       count_of(rerun.tasks(), "task")));
    }
    named_and_dependants.at(rerun.is_dependant() ? 1 : 0) += std::max(rerun.tasks(), 1U);
  }
  const auto [named, dependants] = named_and_dependants;
  note(fmt::format("Submitted {} again{}.", count_of(named, "job"),
                   dependants == 0 ? "" : ", with " + count_of(dependants, "dependant")));
}

Result<std::set<std::string>> find_superseded(const Client& client, v1::JobFilter job_set) {
  job_set.add_labels(spec::label::rerun_of);
  BERTH_ASSIGN(const auto reruns, list_jobs(client, job_set, 0, Arrays::folded));
  std::set<std::string> ids;
  for (const v1::JobSummary& job : reruns) ids.insert(job.labels().at(spec::label::rerun_of));
  return ids;
}

Status choose_failures_of_node(const Client& client, const RerunFlags& flags,
                               v1::RerunJobsRequest& request) {
  if (!flags.failed) return invalid("--node only finds the jobs that failed there; add --failed");
  BERTH_ASSIGN(const std::vector<std::string> ids, find_node_failures(client, flags.jobs));
  request.mutable_job_ids()->Add(ids.begin(), ids.end());
  request.set_keep_owners(!flags.jobs.mine());
  return {};
}

// A job set stands for its jobs and whole arrays, apart from those that were rerun before.
Status choose_reruns(const Client& client, const RerunFlags& flags, v1::RerunJobsRequest& request) {
  if (!flags.jobs.node().empty()) return choose_failures_of_node(client, flags, request);
  if (!flags.jobs.cluster().empty() || flags.jobs.mine() || flags.jobs.has_ended_from())
    return invalid("--cluster, --mine and --ended-since only narrow --node; add that");
  if (flags.jobs.job_ids().empty() == flags.jobs.job_set().empty())
    return invalid("name either jobs or a --job-set, or a --node");
  BERTH_ASSIGN(v1::JobFilter filter, resolve_filter(client, flags.jobs));
  *request.mutable_job_ids() = filter.job_ids();
  request.mutable_job_ids()->MergeFrom(filter.array_ids());
  if (names_jobs(filter)) return {};
  BERTH_ASSIGN(const std::set<std::string> superseded, find_superseded(client, filter));
  for (const auto state : {api::FAILED, api::CANCELLED, api::PREEMPTED, api::REJECTED}) {
    if (flags.failed) filter.add_states(state);
  }
  BERTH_ASSIGN(const auto jobs, list_jobs(client, filter, 0, Arrays::folded));
  for (const v1::JobSummary& job : jobs) {
    const std::string& id = job.has_array() ? job.array_id() : job.job_id();
    if (!superseded.contains(id) && !job.labels().contains(spec::label::session))
      request.add_job_ids(id);
  }
  if (!request.job_ids().empty()) return {};
  return fail(ErrorCode::not_found, "no job of that job set {}",
              flags.failed ? "has failed and not been rerun" : "is stored");
}

Status rerun_jobs(const Client& client, const RerunFlags& flags) {
  v1::RerunJobsRequest request;
  BERTH_ASSIGN(const std::optional<Amount> memory,
               read_amount_flag("--memory", resource::memory, flags.memory));
  BERTH_ASSIGN(const std::uint32_t seconds, read_time_limit(flags.time));
  if (memory == 0) return invalid("--memory must be above 0");
  request.set_memory_bytes(memory.value_or(0));
  request.set_time_limit_seconds(seconds);
  request.set_failed_only(flags.failed);
  request.set_with_dependants(flags.dependants);
  request.set_ignore_dependencies(flags.ignore_dependencies);
  request.set_key(unique_token());
  BERTH_TRY(choose_reruns(client, flags, request));
  BERTH_ASSIGN(const auto reruns,
               client.call<v1::Reruns>("berth.v1.JobControl/RerunJobs", request));
  flags.client.json ? print_json_list(reruns.reruns(), rerun_json) : print_reruns(reruns);
  return {};
}

void add_rerun_node_options(Command& command, v1::JobFilter& jobs) {
  command.custom("--node", "With --failed: the jobs that failed on this node", node_reader(jobs))
      .value("NAME");
  command.custom("--cluster", "The cluster of that node", name_reader(*jobs.mutable_cluster()))
      .value("NAME");
  command
      .custom("--ended-since", "Of those, the ones that ended within this time, or since a date",
              [&jobs](const std::string& text) -> Status {
                BERTH_ASSIGN(const Time time, read_past_time(text));
                *jobs.mutable_ended_from() = spec::to_timestamp(time);
                return {};
              })
      .value("TIME")
      .by_default("1d");
  command
      .custom("--mine", "Of those, only your own",
              [&jobs](const std::string&) {
                jobs.set_mine(true);
                return Status();
              })
      .takes_value = false;
}

}  // namespace

void add_rerun_command(Command& root) {
  Command& command =
      root.add("rerun", "Submit jobs that have ended again, from their stored specs",
               {"berth rerun --failed sweep --memory 64Gi", "berth rerun --dependants prepare",
                "berth rerun --failed --node gpu-7"});
  command.details =
      "The new jobs have the same names, which then stand for them. It prints their ids. They are "
      "yours, but with --node each stays its owner's, which for others' jobs takes an operator's "
      "rights.";
  auto& flags = with_client<RerunFlags>(command, rerun_jobs);
  add_job_arguments(command, flags.jobs);
  command
      .custom("-q,--queue", "The queue of the job set, or of the node's jobs",
              name_reader(*flags.jobs.mutable_queue()))
      .value("NAME");
  command.custom("--job-set", "All of this job set", name_reader(*flags.jobs.mutable_job_set()))
      .value("NAME");
  add_rerun_node_options(command, flags.jobs);
  command.flag("--failed", flags.failed, "Only those that ended without succeeding");
  command.flag("--dependants", flags.dependants,
               "Also the jobs that were cancelled because they depended on these");
  command.flag("--ignore-dependencies", flags.ignore_dependencies,
               "Do not wait for parents that are not rerun too");
  command.option("--memory", flags.memory, "Memory, in place of what each had").value("SIZE");
  command.option("--time", flags.time, "A time limit, in place of what each had").value("TIME");
}

}  // namespace berth::cli
