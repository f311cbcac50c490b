#include "scheduler/sieve.h"

#include <algorithm>

#include "scheduler/limits.h"
#include "scheduler/preemption.h"

namespace berth::scheduler {
namespace {

Totals least_total(const Wants& wants) {
  Totals total;
  total.add(wants.need());
  return total;
}

}  // namespace

Sieve::Sieve(World& world, Pool& pool) : world_(world), pool_(pool) {
  for (const auto& [signature, group] : pool.nodes->groups()) groups_ |= bit_of(group);
}

bool Sieve::may_belong(const Account& account, const Wants& wants) {
  ++world_.work;
  return (wants.groups & groups_) != 0 &&
         !(account.queue->has_caps() &&
           exceeds_queue_cap(world_.site, pool_, account, least_total(wants)));
}

bool Sieve::may_start(const Account& account, const Wants& wants) {
  if (!may_belong(account, wants)) return false;
  return has_room(wants, nodedb::Access::open) ||
         (may_pass_reservation(wants) && has_room(wants, nodedb::Access::reserved)) ||
         (!pool_.evictable.empty() &&
          may_preempt(pool_, account, wants.top_priority, least_total(wants)));
}

bool Sieve::may_pass_reservation(const Wants& wants) const {
  if (!pool_.reservation) return false;
  const PriorityClass& reserved = pool_.reservation->verdict->job_class->rules;
  const Time horizon = pool_.reservation->horizon;
  return wants.preemptible || reserved.preemptible || wants.top_priority > reserved.priority ||
         (is_known(horizon) && end_of(world_.now(), wants.shortest_seconds) <= horizon);
}

bool Sieve::has_room(const Wants& wants, nodedb::Access access) {
  auto& refused = refused_.at(static_cast<std::size_t>(access));
  if (refused && refused->second == pool_.room_version &&
      (wants.groups & ~refused->first.groups) == 0 &&
      std::ranges::equal(wants.least, refused->first.least, std::greater_equal<>())) {
    return false;
  }
  const Amounts need = wants.need();
  for (const auto& [signature, group] : pool_.nodes->groups()) {
    if ((bit_of(group) & wants.groups) != 0 && group.index(access).has_room(need) &&
        world_.site.availability(*group.cluster, {}) == Availability::open) {
      return true;
    }
  }
  refused = {wants, pool_.room_version};
  return false;
}

}  // namespace berth::scheduler
