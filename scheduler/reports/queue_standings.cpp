#include "scheduler/reports/queue_standings.h"

#include <algorithm>

#include <absl/container/flat_hash_set.h>

namespace berth::scheduler {
namespace {

// A lane's times are read from this many of its jobs, evenly spaced.
constexpr std::size_t most_samples = 256;

std::vector<Time> sample_times(const Lane& lane) {
  std::vector<Time> times;
  const std::size_t stride = lane.jobs.size() / most_samples + 1;
  Time oldest = Time::max();
  Time newest;
  std::size_t index = 0;
  for (const Position& position : lane.jobs) {
    const Time submitted = position.job.made_at();
    oldest = std::min(oldest, submitted);
    newest = std::max(newest, submitted);
    if (index++ % stride == 0) times.push_back(submitted);
  }
  if (stride > 1) times.insert(times.end(), {oldest, newest});
  return times;
}

}  // namespace

std::uint64_t QueueStandings::queued_jobs(const Queue& queue) const {
  if (queue.is_leaf()) return parts_.queues.live_jobs(queue) - parts_.usage.running_jobs(queue);
  std::uint64_t jobs = 0;
  for (const auto& [id, child] : queue.children) jobs += queued_jobs(*child);
  return jobs;
}

std::vector<QueueStanding> QueueStandings::list(const Queue* only) {
  const std::vector<const Pool*>& pools = parts_.capacity.known_pools();
  for (const Pool* pool : pools) parts_.shares.divide(*pool);
  std::vector<std::uint64_t> unjudged(parts_.queues.all().size());
  for (const Job* leader : find_outside_lanes()) {
    if (!leader->awaiting_verdict) continue;
    unjudged[parts_.jobs.queue_id(*leader)] += parts_.jobs.unit(*leader).size();
  }
  std::vector<QueueStanding> standings;
  for (const Queue& queue : parts_.queues.all()) {
    if (!queue.exists || (only != nullptr && &queue != only)) continue;
    const std::uint64_t queued = queued_jobs(queue);
    QueueStanding& standing = standings.emplace_back(
        QueueStanding{queue.spec.name, queue.weight(), queued,
                      std::min(queued, unjudged[queue.id] + parts_.arrivals.count(queue)),
                      parts_.usage.running_jobs(queue)});
    standing.parent = queue.spec.parent;
    standing.is_leaf = queue.is_leaf();
    if (queue.parent != nullptr && queue.parent->is_cordoned()) {
      standing.cordoned_above = queue.parent->inherited.cordon->spec.name;
    }
    standing.guarantees = parts_.shares.guarantees().report(queue);
    standing.limits = parts_.caps.report(queue);
    standing.budgets = parts_.budgets.report(queue);
    for (const Pool* pool : pools) {
      if (parts_.shares.share(*pool, queue).fair_share == 0) continue;
      standing.pools.push_back(parts_.shares.report(*pool, queue));
    }
  }
  std::ranges::sort(standings, {}, &QueueStanding::name);
  return standings;
}

std::vector<QueuedGroup> QueueStandings::group_queued_jobs() {
  std::vector<QueuedGroup> groups;
  for (const Queue& queue : parts_.queues.all()) {
    parts_.lines.of(queue).any_of([&](const ListedLane& listed) {
      const Lane& lane = *listed.lane;
      const std::size_t first = groups.size();
      add_groups(queue, lane.verdict(), lane.jobs.size(), sample_times(lane), groups);
      if (is_guaranteed(lane)) {
        for (QueuedGroup& group : std::span(groups).subspan(first)) group.is_guaranteed = true;
      }
      return false;
    });
  }
  for (const Job* leader : find_outside_lanes()) {
    if (leader->awaiting_verdict) continue;
    add_groups(parts_.queues.of(*leader), *parts_.lines.verdict_of(*leader), 1,
               {leader->id.made_at()}, groups);
  }
  return groups;
}

std::vector<const Job*> QueueStandings::find_outside_lanes() const {
  std::vector<const Job*> leaders;
  absl::flat_hash_set<const Job*> seen;
  const auto include = [&](JobId id) {
    const Job* job = parts_.jobs.find(id);
    if (job == nullptr || job->state != JobState::queued) return;
    const Job& leader = parts_.jobs.leader(*job);
    if (leader.lane == no_ref && seen.insert(&leader).second) leaders.push_back(&leader);
  };
  for (const auto& [time, id] : parts_.arrivals.parked()) include(id);
  for (const jobdb::Ticket& claimant : parts_.plan.claimants()) include(claimant.id);
  return leaders;
}

bool QueueStandings::is_guaranteed(const Lane& lane) const {
  const Queue& queue = *lane.queue;
  const Charge& charge = lane.verdict().charge;
  if (!queue.inherited.has_guarantees || queue.is_cordoned() || lane.jobs.empty() ||
      parts_.budgets.find_spent(queue, charge.total)) {
    return false;
  }
  const Guarantees& guarantees = parts_.shares.guarantees();
  return std::ranges::any_of(lane.verdict().pools, [&](const PoolVerdict& each) {
    const Payer payer{each.pool, &queue, lane.user};
    return each.fit == Fit::fits &&
           guarantees.find_cover(*each.pool, queue.lineage, charge.total) != nullptr &&
           parts_.caps.list_reached(payer, charge, lane.jobs.begin()->job).empty();
  });
}

void QueueStandings::add_groups(const Queue& queue, const Verdict& verdict, std::uint64_t units,
                                std::vector<Time> times, std::vector<QueuedGroup>& groups) const {
  std::vector<std::string> pools;
  for (const PoolVerdict& each : verdict.pools) {
    if (each.fit == Fit::fits && !parts_.caps.find_impossible(*each.pool, queue, verdict.charge)) {
      pools.push_back(each.pool->name());
    }
  }
  std::ranges::sort(times);
  Duration after_oldest{0};
  for (const Time time : times) after_oldest += time - times.front();
  for (const PodGroup::Kind& kind : verdict.group.kinds) {
    groups.push_back({queue.spec.name, kind.key, pools, units * kind.members, times.front(),
                      times[times.size() / 2], times.back(),
                      times.front() + after_oldest / std::ssize(times)});
  }
}

}  // namespace berth::scheduler
