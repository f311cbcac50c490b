#include "cli/commands/jobs/job_order.h"

#include <algorithm>
#include <set>

#include <google/protobuf/util/message_differencer.h>

#include "cli/client/format.h"
#include "cli/client/job_choice.h"
#include "cli/framework/json_list.h"

namespace berth::cli {
namespace {

using Summaries = std::vector<v1::JobSummary>;

bool names_just_a_set(const v1::JobFilter& filter) {
  v1::JobFilter just_the_set;
  just_the_set.set_queue(filter.queue());
  just_the_set.set_job_set(filter.job_set());
  return !filter.job_set().empty() &&
         google::protobuf::util::MessageDifferencer::Equals(filter, just_the_set);
}

bool names_just_arrays(v1::JobFilter filter) {
  const bool has_arrays = !filter.array_ids().empty();
  filter.clear_array_ids();
  return has_arrays && filter.ByteSizeLong() == 0;
}

Result<Summaries> choose_targets(const Client& client, const v1::JobFilter& filter,
                                 const JobOrder& order) {
  BERTH_ASSIGN(Summaries jobs,
               list_jobs(client, filter.job_ids().empty() ? keep_live(filter) : filter));
  const std::set<std::string> named(filter.job_ids().begin(), filter.job_ids().end());
  std::erase_if(jobs, [&](const v1::JobSummary& job) {
    return !named.contains(job.job_id()) &&
           (order.is_for_queued_jobs ? job.state() != api::QUEUED : has_ended(job.state()));
  });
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
      if (const Status done = order.send(job_set, std::span(ids).subspan(first, count)); !done) {
        if (sent > 0) note(fmt::format("{} {} before this:", order.done, count_of(sent, "job")));
        return fail(done.error());
      }
      progress.update(sent += count, jobs.size());
    }
  }
  return {};
}

// The server does not say what an order achieved, so the jobs are read again.
Result<int> order_jobs(const Client& client, const ControlFlags& flags, const JobOrder& order) {
  BERTH_ASSIGN(const Summaries before, choose_targets(client, flags.filter, order));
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

std::uint64_t count_concerned(const Tally& jobs, const JobOrder& order) {
  return order.is_for_queued_jobs ? jobs.in(api::QUEUED) : jobs.live();
}

Result<int> order_arrays(const Client& client, const ControlFlags& flags, const JobOrder& order) {
  BERTH_ASSIGN(const Summaries arrays, list_jobs(client, flags.filter, 0, Arrays::folded));
  std::uint64_t tasks = 0;
  for (const v1::JobSummary& array : arrays) {
    BERTH_ASSIGN(const Tally before, to_tally(array.array().by_state()));
    if (before.live() == 0) note(fmt::format("Array {} had already ended.", array.array_id()));
    BERTH_TRY(order.send({array.queue(), array.job_set()}, {&array.array_id(), 1}));
    tasks += count_concerned(before, order);
  }
  print_outcome(flags, order, tasks, 0);
  return 0;
}

Result<int> order_job_set(const Client& client, const ControlFlags& flags, const JobOrder& order) {
  BERTH_ASSIGN(const Tally before, count_jobs(client, flags.filter));
  if (before.total() == 0) {
    return fail(ErrorCode::not_found, "queue {} has no job set {}; `berth jobs` shows the names",
                shell_word(flags.filter.queue()), shell_word(flags.filter.job_set()));
  }
  BERTH_TRY(order.send({flags.filter.queue(), flags.filter.job_set()}, {}));
  print_outcome(flags, order, count_concerned(before, order), 0);
  return 0;
}

}  // namespace

Result<int> give_order(ControlFlags flags, OrderMaker make_order) {
  v1::JobFilter& filter = flags.filter;
  if (filter.job_ids().empty() && filter.job_set().empty()) {
    if (filter.queue().empty() && filter.cluster().empty() && filter.node().empty() &&
        filter.pool().empty() && filter.name().empty() && filter.labels().empty() &&
        filter.owner().empty() && !filter.mine()) {
      return invalid("name the jobs by their ids or names, or with --job-set");
    }
    if (!flags.all) return invalid("this covers more than a job set; add --all if that is meant");
  }
  BERTH_ASSIGN(const Client client, Client::connect(flags.client));
  BERTH_ASSIGN(filter, resolve_filter(client, filter));
  const JobOrder order = make_order(client, flags);
  if (order.covers_sets && names_just_a_set(filter)) return order_job_set(client, flags, order);
  if (order.covers_sets && names_just_arrays(filter)) return order_arrays(client, flags, order);
  return order_jobs(client, flags, order);
}

}  // namespace berth::cli
