#include "scheduler/plan/plan.h"

#include <absl/container/flat_hash_map.h>

#include "scheduler/placement/topology/ranks.h"

namespace berth::scheduler {
namespace {

// Gives each member the next binding of its kind.
class BindingDealer {
 public:
  BindingDealer(const PodGroup& group, const Bindings& bindings) : bindings_(bindings) {
    if (group.kinds.size() == 1) return;
    std::size_t start = 0;
    for (const PodGroup::Kind& kind : group.kinds) {
      next_by_key_.emplace(kind.key, std::exchange(start, start + kind.members));
    }
  }

  const Binding& next_for(const KeyPtr& key) {
    return bindings_[(next_by_key_.empty() ? next_ : next_by_key_.at(key))++];
  }

 private:
  const Bindings& bindings_;
  std::size_t next_ = 0;
  absl::flat_hash_map<KeyPtr, std::size_t, KeyHash, KeyEqual> next_by_key_;
};

}  // namespace

void Plan::bind(Job& leader, const Candidate& candidate, const PoolOption& option,
                const Bindings& bindings, const ClaimTerms& terms) {
  Reservations& reservations = parts_.reservations;
  if (const Reservation* own = reservations.of(candidate.job)) {
    const Pool& reserved_in = *own->pool;
    unreserve(*own);
    parts_.changes.room_grew(reserved_in);
  }
  if (reservations.limits().close_all_of(candidate.job)) parts_.changes.wake_all();
  if (parts_.lines.of(candidate.queue, candidate.user).next(nullptr, {})->first.job == leader.id) {
    note_served(candidate);
  }
  for (const auto& [id, other] : reservations.all()) {
    // Its job may now be over a cap, or have lost room that it was not allowed to withhold.
    const bool shares_cap =
        candidate.queue.shares_caps_with(*other.queue) || parts_.usage.has_guarantees();
    if (shares_cap || (other.is_partial && other.pool == option.host)) {
      parts_.changes.wake(*other.pool);
    }
  }
  const Reservation* passed = terms.yields_to;
  const Time now = parts_.capacity.now();
  const std::uint32_t seconds = reservations.trust_guesses(*option.host, now)
                                    ? candidate.expected_seconds
                                    : candidate.limit_seconds;
  const Bindings by_rank = order_by_topology(option.members, bindings);
  BindingDealer dealer(candidate.verdict->group, by_rank);
  for (const Ref ref : parts_.jobs.unit(leader)) {
    Job& job = parts_.jobs[ref];
    const auto [node, kind, gpu] = dealer.next_for(parts_.jobs.key(job));
    const Amounts need = node->amounts_of(option.members.kinds()[kind].need);
    Amounts charge = candidate.verdict->charges[kind];
    if (need[nodedb::gpu_slot] > 0) charge.set(nodedb::gpu_slot, need[nodedb::gpu_slot]);
    const Allocation& claim =
        add({.job = ref,
             .expected_seconds = seconds,
             .node = node,
             .pool = option.pool,
             .queue = &candidate.queue,
             .user = candidate.user,
             .job_class = candidate.charge().job_class,
             .charge = std::move(charge),
             .need = need,
             .gpu = gpu,
             .ends = expected_end(now, seconds),
             .yields_to = passed == nullptr ? 0 : passed->serial,
             .protection = terms.protection,
             .run = {.scheduled_priority = option.priority, .leased_at = now}});
    set(job.run, claim.self);
    if (passed != nullptr) reservations.add_backfilled(*passed, claim);
    reservations.rebalance(*option.host, *node);
  }
  if (terms.uses_guarantee) set(leader.reclaimed_in, parts_.changes.of(*option.pool).short_epoch());
  JobShape* shape = parts_.lines.lane_of(leader)->shape;
  parts_.lines.leave(leader);
  on_discard([this, &leader, shape] { parts_.lines.join(leader, *shape); });
  claimants_.push_back(leader.ticket());
  spend(candidate.queue, candidate.charge().members);
}

void Plan::evict(Eviction eviction) {
  Job& victim = *eviction.victim;
  const Pool& host = *parts_.runs[victim.run].host;
  absl::InlinedVector<const Node*, 1> nodes;
  for (const Ref ref : parts_.jobs.unit(victim)) {
    nodes.push_back(parts_.runs[parts_.jobs[ref].run].node);
  }
  if (has_claim(victim)) {
    set(victim.was_displaced, true);
    withdraw_claim(victim);
  } else {
    for (const Ref ref : parts_.jobs.unit(victim)) {
      Allocation& run = parts_.runs[parts_.jobs[ref].run];
      remember(run);
      parts_.runs.begin_stopping(run);
      count_victim(run, eviction, 1);
    }
    evictions_.push_back(std::move(eviction));
  }
  for (const Node* node : nodes) parts_.reservations.rebalance(host, *node);
}

void Plan::withdraw_claim(Job& member) {
  if (!has_claim(member)) return;
  const std::span<const Ref> unit = parts_.jobs.unit(member);
  spend(*parts_.runs[member.run].queue, -std::ssize(unit));
  for (const Ref ref : unit) {
    Job& job = parts_.jobs[ref];
    release(parts_.runs[job.run]);
    set(job.run, no_ref);
  }
  withdrawn_.push_back(parts_.jobs.leader(member).ticket());
}

void Plan::requeue_withdrawn() {
  for (const jobdb::Ticket ticket : std::exchange(withdrawn_, {})) {
    Job* leader = parts_.jobs.find(ticket);
    if (leader == nullptr || leader->run != no_ref || leader->lane != no_ref) continue;
    if (!parts_.jobs.may_be_in_line(*leader)) continue;
    join(*leader, parts_.lines.shape_of(*leader, Lines::Grouping::stays));
  }
}

void Plan::let_stay(const Allocation& backfilled) {
  set(parts_.runs[backfilled.self].yields_to, std::uint64_t{0});
}

Allocation& Plan::add(Allocation&& allocation) {
  parts_.work.add(20);
  Allocation& added = parts_.runs.add(std::move(allocation));
  on_discard([this, &added] { parts_.runs.release(added); });
  return added;
}

void Plan::release(Allocation& allocation) {
  parts_.work.add(20);
  if (undo_ != nullptr) on_discard([this, before = allocation] { parts_.runs.put_back(before); });
  parts_.runs.release(allocation);
}

void Plan::remember(const Allocation& allocation) {
  parts_.work.add(10);
  if (undo_ == nullptr) return;
  on_discard([this, before = allocation] {
    parts_.runs.edit(parts_.runs[before.self], [&](Allocation& edited) { edited = before; });
  });
}

void Plan::join(Job& leader, JobShape& shape) {
  parts_.lines.join(leader, shape);
  on_discard([this, &leader] { parts_.lines.leave(leader); });
}

void Plan::spend(const Queue& queue, std::int64_t jobs) {
  RateLimits& limits = parts_.rate_limits;
  if (!limits.are_set()) return;
  on_discard([&limits, &queue, before = limits.snapshot(queue)] { limits.restore(queue, before); });
  limits.spend(queue, jobs, parts_.capacity.now());
  // Whoever waited for those tokens may be in any pool.
  if (jobs < 0) parts_.changes.wake_all();
}

// A victim that will be queued again goes on wanting its room, which keeps the entitlements still.
// One that may yet be spared keeps its part of the caps, unless that is what it is evicted for.
void Plan::count_victim(const Allocation& run, const Eviction& eviction, int sign) {
  const auto count = [this, payer = run.payer(), job_class = run.job_class, amounts = run.charge,
                      is_requeued = parts_.jobs[run.job].requeue_if_preempted || eviction.is_free,
                      keeps_caps = !eviction.is_for_cap](int units) {
    if (keeps_caps) parts_.evicted.count_allocated(payer, *job_class, no_group, amounts, units);
    if (!is_requeued) return;
    Charge charge{job_class};
    charge.total.add(amounts);
    parts_.usage.count_queued(payer, charge, units);
  };
  count(sign);
  on_discard([count, sign] { count(-sign); });
}

}  // namespace berth::scheduler
