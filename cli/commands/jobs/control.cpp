#include <algorithm>
#include <set>

#include <google/protobuf/util/message_differencer.h>

#include "cli/client/format.h"
#include "cli/client/job_query.h"
#include "cli/commands/commands.h"
#include "cli/framework/json_list.h"
#include "model/job.h"

// cancel, preempt and reprioritize.

namespace berth::cli {
namespace {

struct ControlFlags {
  ClientOptions client;
  v1::JobFilter filter;
  bool all = false;
  std::string reason;
  std::optional<std::uint32_t> priority;
};

using Summaries = std::vector<v1::JobSummary>;
using SendOrder = std::function<Status(const JobSet&, std::span<const std::string>)>;

// One of the three orders.
struct JobOrder {
  std::string done;
  SendOrder send;
  // Whether `send` without ids covers the whole job set.
  bool covers_sets = false;
  // Whether it reaches the whole gang of a job that it names.
  bool covers_gangs = false;
  // Why the order left the job as it was, or empty if it took effect.
  std::function<std::string(const v1::JobSummary& before, const v1::JobSummary& after)> obstacle;
};

bool names_just_a_set(const v1::JobFilter& filter) {
  v1::JobFilter just_the_set;
  just_the_set.set_queue(filter.queue());
  just_the_set.set_job_set(filter.job_set());
  return !filter.job_set().empty() &&
         google::protobuf::util::MessageDifferencer::Equals(filter, just_the_set);
}

Result<Summaries> choose_targets(const Client& client, const ControlFlags& flags) {
  const v1::JobFilter& filter = flags.filter;
  BERTH_TRY(check_filter(client, filter));
  if (!filter.job_ids().empty()) return list_jobs(client, filter);
  BERTH_ASSIGN(Summaries jobs, list_jobs(client, keep_live(filter)));
  std::erase_if(jobs, [](const v1::JobSummary& job) { return has_ended(job.state()); });
  return jobs;
}

// The live members of the jobs' gangs, apart from the jobs themselves.
Result<Summaries> find_gang_mates(const Client& client, const Summaries& jobs) {
  std::map<std::string, std::set<std::string>> gangs_by_queue;
  std::set<std::string> named;
  for (const v1::JobSummary& job : jobs) {
    if (job.gang_id().empty() || has_ended(job.state())) continue;
    gangs_by_queue[job.queue()].insert(job.gang_id());
    named.insert(job.job_id());
  }
  Summaries mates;
  for (const auto& [queue, gangs] : gangs_by_queue) {
    v1::JobFilter filter;
    filter.set_queue(queue);
    filter.mutable_gang_ids()->Add(gangs.begin(), gangs.end());
    BERTH_ASSIGN(Summaries members, list_jobs(client, keep_live(filter)));
    for (v1::JobSummary& member : members) {
      if (gangs.contains(member.gang_id()) && !named.contains(member.job_id()))
        mates.push_back(std::move(member));
    }
  }
  return mates;
}

Result<Summaries> read_again(const Client& client, const Summaries& jobs) {
  std::vector<std::string> ids;
  for (const v1::JobSummary& job : jobs) ids.push_back(job.job_id());
  return find_jobs(client, ids);
}

Result<std::size_t> count_affected(const Client& client, const JobOrder& order,
                                   const Summaries& before) {
  if (before.empty()) return 0;
  BERTH_ASSIGN(const Summaries after, read_again(client, before));
  std::size_t affected = 0;
  for (std::size_t index = 0; index < before.size(); ++index) {
    affected += order.obstacle(before[index], after[index]).empty() ? 1 : 0;
  }
  return affected;
}

void print_outcome(const ControlFlags& flags, const JobOrder& order, std::size_t named,
                   std::size_t mates) {
  if (flags.client.json) return print_json({{"jobs", named + mates}});
  const std::string gangs =
      fmt::format(": {} named, and {} in the same gang", with_commas(named), with_commas(mates));
  print_line(
      fmt::format("{} {}{}.", order.done, count_of(named + mates, "job"), mates == 0 ? "" : gangs));
}

Status send_by_job_set(const JobOrder& order, const Summaries& jobs) {
  std::map<JobSet, std::vector<std::string>> ids_by_set;
  for (const v1::JobSummary& job : jobs) {
    if (!has_ended(job.state())) ids_by_set[{job.queue(), job.job_set()}].push_back(job.job_id());
  }
  Progress progress(order.done);
  std::size_t sent = 0;
  for (const auto& [job_set, ids] : ids_by_set) {
    for (std::size_t first = 0; first < ids.size(); first += ids_per_request) {
      const std::size_t count = std::min(ids_per_request, ids.size() - first);
      BERTH_TRY(order.send(job_set, std::span(ids).subspan(first, count)));
      progress.update(sent += count, jobs.size());
    }
  }
  return {};
}

// The server does not say what an order achieved, so the jobs are read again.
Result<int> order_jobs(const Client& client, const ControlFlags& flags, const JobOrder& order) {
  BERTH_ASSIGN(const Summaries before, choose_targets(client, flags));
  BERTH_ASSIGN(const Summaries mates,
               order.covers_gangs ? find_gang_mates(client, before) : Summaries());
  BERTH_TRY(send_by_job_set(order, before));
  BERTH_ASSIGN(const Summaries after, read_again(client, before));
  BERTH_ASSIGN(const std::size_t changed_mates, count_affected(client, order, mates));

  std::size_t changed = 0;
  std::size_t refused = 0;
  for (std::size_t index = 0; index < before.size(); ++index) {
    const std::string obstacle =
        has_ended(before[index].state())
            ? "had already ended: it is " + state_name(before[index].state())
            : order.obstacle(before[index], after[index]);
    if (obstacle.empty()) {
      ++changed;
      continue;
    }
    if (!has_ended(after[index].state())) ++refused;
    if (index - changed < 10) note(fmt::format("Job {} {}.", before[index].job_id(), obstacle));
  }
  print_outcome(flags, order, changed, changed_mates);
  return refused == 0 ? 0 : 1;
}

Result<int> order_job_set(const Client& client, const ControlFlags& flags, const JobOrder& order) {
  BERTH_TRY(check_filter(client, flags.filter));
  BERTH_ASSIGN(const Tally before, count_jobs(client, flags.filter));
  if (before.total() == 0) {
    return fail(ErrorCode::not_found, "queue {} has no job set {}; `berth jobs` shows the names",
                shell_word(flags.filter.queue()), shell_word(flags.filter.job_set()));
  }
  BERTH_TRY(order.send({flags.filter.queue(), flags.filter.job_set()}, {}));
  print_outcome(flags, order, before.live(), 0);
  return 0;
}

Result<int> give_order(const ControlFlags& flags,
                       JobOrder (*make_order)(const Client&, const ControlFlags&)) {
  const v1::JobFilter& filter = flags.filter;
  if (filter.job_ids().empty() && filter.job_set().empty()) {
    if (filter.queue().empty() && filter.cluster().empty() && filter.node().empty() &&
        filter.pool().empty()) {
      return invalid("name the jobs by their ids, or with --queue and --job-set");
    }
    if (!flags.all) return invalid("this covers more than a job set; add --all if that is meant");
  }
  BERTH_ASSIGN(const Client client, Client::connect(flags.client));
  const JobOrder order = make_order(client, flags);
  return order.covers_sets && names_just_a_set(filter) ? order_job_set(client, flags, order)
                                                       : order_jobs(client, flags, order);
}

template <typename Request>
Request addressed_request(const JobSet& job_set, std::span<const std::string> ids) {
  Request request;
  request.set_queue(job_set.queue);
  request.set_job_set_id(job_set.name);
  request.mutable_job_ids()->Add(ids.begin(), ids.end());
  return request;
}

std::string unchanged_state(const v1::JobSummary& job) { return "is " + state_name(job.state()); }

JobOrder cancel_order(const Client& client, const ControlFlags& flags) {
  return {.done = "Cancelled",
          .send =
              [&](const JobSet& job_set, std::span<const std::string> ids) {
                auto request = addressed_request<api::JobCancelRequest>(job_set, ids);
                request.set_reason(flags.reason);
                return client.order("api.Submit/CancelJobs", request);
              },
          .covers_sets = true,
          .covers_gangs = true,
          .obstacle =
              [](const v1::JobSummary&, const v1::JobSummary& after) {
                return after.state() == api::CANCELLED ? "" : unchanged_state(after);
              }};
}

std::string preemption_obstacle(const v1::JobSummary& before, const v1::JobSummary& after) {
  const std::string& run = after.latest_run().run_id();
  if (before.state() == api::QUEUED && after.state() != api::PREEMPTED) {
    return "is queued, so it has no run to preempt";
  }
  if (run != before.latest_run().run_id()) return "";
  if (after.latest_run().state() == api::RUN_STATE_PREEMPTED) return "";
  if (has_ended(after.state())) return unchanged_state(after);
  return fmt::format("is in class {}, which is not preemptible; `berth cancel` would end it",
                     after.priority_class());
}

JobOrder preempt_order(const Client& client, const ControlFlags& flags) {
  return {.done = "Preempted",
          .send =
              [&](const JobSet& job_set, std::span<const std::string> ids) {
                auto request = addressed_request<api::JobPreemptRequest>(job_set, ids);
                request.set_reason(flags.reason);
                return client.order("api.Submit/PreemptJobs", request);
              },
          .covers_gangs = true,
          .obstacle = preemption_obstacle};
}

JobOrder reprioritize_order(const Client& client, const ControlFlags& flags) {
  return {.done = "Reprioritized",
          .send =
              [&](const JobSet& job_set, std::span<const std::string> ids) {
                auto request = addressed_request<api::JobReprioritizeRequest>(job_set, ids);
                request.set_new_priority(*flags.priority);
                return client.order("api.Submit/ReprioritizeJobs", request);
              },
          .covers_sets = true,
          .obstacle =
              [&](const v1::JobSummary&, const v1::JobSummary& after) {
                return after.priority() == flags.priority ? "" : unchanged_state(after);
              }};
}

void add_target_options(Command& command, ControlFlags& flags) {
  add_filter_options(command, flags.filter);
  command.flag("--all", flags.all, "Allow filters that cover more than one job set");
  add_client_options(command, flags.client);
}

void add_stopping_command(Command& command,
                          JobOrder (*make_order)(const Client&, const ControlFlags&)) {
  auto& flags = command.keep<ControlFlags>();
  add_job_arguments(command, flags.filter);
  command.option("--reason", flags.reason, "Why, in at most 50 bytes");
  add_target_options(command, flags);
  command.action([&flags, make_order] { return give_order(flags, make_order); });
}

}  // namespace

void add_cancel_command(Command& root) {
  Command& command = root.add("cancel", "Cancel jobs",
                              {"berth cancel 01jq3x5v8k2m9c4t7w6y0zr1ab",
                               "berth cancel --queue research --job-set sweep --state queued"});
  command.details = "Cancelling one member of a gang cancels them all.";
  add_stopping_command(command, cancel_order);
}

void add_preempt_command(Command& root) {
  Command& command = root.add("preempt", "Take the room of preemptible jobs",
                              {"berth preempt 01jq3x5v8k2m9c4t7w6y0zr1ab --reason maintenance"});
  command.details = "A gang is preempted whole. A job that opted in goes back to its queue.";
  add_stopping_command(command, preempt_order);
}

void add_reprioritize_command(Command& root) {
  Command& command = root.add("reprioritize", "Move jobs within their queue",
                              {"berth reprioritize 01jq3x5v8k2m9c4t7w6y0zr1ab --priority 0",
                               "berth reprioritize --queue research --job-set sweep --priority 9"});
  auto& flags = command.keep<ControlFlags>();
  add_job_arguments(command, flags.filter);
  command.option("--priority", flags.priority, "The new priority; lower goes first")
      .value("N")
      .required();
  add_target_options(command, flags);
  command.action([&flags] { return give_order(flags, reprioritize_order); });
}

}  // namespace berth::cli
