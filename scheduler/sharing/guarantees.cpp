#include "scheduler/sharing/guarantees.h"

#include <algorithm>
#include <set>

#include <absl/container/flat_hash_set.h>

namespace berth::scheduler {
namespace {

const Guarantees::Promise* find_promise(const Guarantees::Promises& promises, Slot slot) {
  const auto* found = std::ranges::find(promises, slot, &Guarantees::Promise::slot);
  return found == promises.end() ? nullptr : found;
}

Wide pledged_below(const absl::flat_hash_map<std::uint32_t, Wide>& below, const Queue& queue) {
  const auto found = below.find(queue.id);
  return found == below.end() ? 0 : found->second;
}

void keep_if_among_idlest(std::vector<std::pair<Wide, const Queue*>>& idlest, Wide idle,
                          const Queue& queue) {
  if (idlest.size() > most_queue_levels) {
    if (idle <= idlest.back().first) return;
    idlest.pop_back();
  }
  const auto has_less = [&](const auto& other) { return other.first < idle; };
  idlest.emplace(std::ranges::find_if(idlest, has_less), idle, &queue);
}

}  // namespace

void Guarantees::catch_up() const {
  if (state_.version != changes_.latest()) state_ = {changes_.latest()};
  const std::pair revisions(queues_.revision(), capacity_.fleet().revision());
  if (tree_.revisions == revisions) return;
  tree_ = {revisions};
  state_ = {changes_.latest()};
  absl::flat_hash_set<const Queue*> listed;
  for (const auto& [id, queue] : queues_.with_guarantees()) {
    for (const Promise& promise : tree_.stated[queue] = stated_by(*queue)) {
      tree_.stated_sums[{promise.pool, promise.slot}];
    }
    for (const Queue* level : queue->lineage) {
      if (listed.insert(level).second) tree_.queues.push_back(level);
    }
  }
  std::ranges::stable_sort(tree_.queues, std::greater<>(), &Queue::depth);
  for (auto& [scope, sum] : tree_.stated_sums) sum = sum_pledges(scope, /*as_stated=*/true).total;
}

// Leaves out those whose resource or pool is not there.
Guarantees::Promises Guarantees::stated_by(const Queue& queue) const {
  Promises promises;
  for (const AmountCap& stated : queue.spec.guarantees) {
    const std::optional<Slot> slot = capacity_.fleet().slots().find(stated.resource);
    const Pool* pool = capacity_.find_pool(stated.pool);
    if (slot && (pool != nullptr || stated.pool.empty())) {
      promises.push_back({&queue, pool, *slot, stated.amount});
    }
  }
  return promises;
}

Guarantees::Supply Guarantees::supply_in(const Pool& pool, Slot slot) const {
  if (std::ranges::count(capacity_.floating_slots(), slot) > 0) return {pool.capacity[slot]};
  std::set<Taint> tolerated;
  for (const auto& [signature, group] : pool.nodes->groups()) {
    if (!demand_.is_sought(pool, group)) continue;
    const auto& taints = group.nodes.front()->shape->taints;
    tolerated.insert(taints.begin(), taints.end());
  }
  const auto lets_jobs_in = [&](const Taint& taint) {
    return taint.effect == TaintEffect::prefer_no_schedule || tolerated.contains(taint);
  };
  Supply supply{runs_.on(pool).occupied[slot]};
  for (const auto& [signature, group] : pool.nodes->groups()) {
    const bool is_usable = std::ranges::all_of(group.nodes.front()->shape->taints, lets_jobs_in);
    supply.has_usable_nodes |= is_usable && group.capacity[slot] > 0;
    (is_usable ? supply.usable : supply.others) += capacity_.unused(group)[slot];
  }
  return supply;
}

// Idle nodes with a taint that no job is known to tolerate count only where there are no others. A
// pool of devices is commonly tainted as a whole, so for those each pool stands by itself.
Wide Guarantees::supply(const Scope& scope) const {
  const auto [entry, is_new] = state_.supplies.try_emplace(scope);
  if (!is_new) return entry->second;
  const bool is_of_devices = is_device(capacity_.fleet().slots().name(scope.second));
  Supply all;
  for (const Pool* pool : capacity_.known_pools()) {
    if ((scope.first != nullptr && pool != scope.first) || !capacity_.takes_work(*pool)) continue;
    const Supply own = supply_in(*pool, scope.second);
    all.usable += own.usable;
    (is_of_devices && !own.has_usable_nodes ? all.usable : all.others) += own.others;
    all.has_usable_nodes |= own.has_usable_nodes;
  }
  return entry->second = all.usable + (all.has_usable_nodes ? 0 : all.others);
}

double Guarantees::coverage(const Scope& scope) const {
  const auto stated = tree_.stated_sums.find(scope);
  if (stated == tree_.stated_sums.end() || stated->second == 0) return 1;
  return std::clamp(static_cast<double>(supply(scope)) / static_cast<double>(stated->second), 0.0,
                    1.0);
}

Wide Guarantees::in_force(const Promise& stated) const {
  const double part =
      std::min(coverage({stated.pool, stated.slot}), coverage({nullptr, stated.slot}));
  if (part == 1) return stated.amount;
  return part_of_amount(part, stated.amount);
}

Guarantees::Promises Guarantees::in_pool(const Pool& pool, const Queue& queue) const {
  if (queue.spec.guarantees.empty()) return {};
  catch_up();
  Promises promises;
  for (Promise promise : tree_.stated.at(&queue)) {
    if (promise.pool != nullptr && promise.pool != &pool) continue;
    promise.amount = in_force(promise);
    if (promise.pool == nullptr) {
      const Wide held_elsewhere = usage_.allocated(queue)[promise.slot] -
                                  usage_.account(pool, queue).allocated[promise.slot];
      promise.amount = std::max<Wide>(promise.amount - held_elsewhere, 0);
    }
    auto* other = std::ranges::find(promises, promise.slot, &Promise::slot);
    if (other == promises.end()) {
      promises.push_back(promise);
    } else if (other->amount < promise.amount) {
      *other = promise;
    }
  }
  return promises;
}

bool Guarantees::cover(const Pool& pool, const Queue& queue, const Totals& job,
                       const Totals& more) const {
  const Promises promises = in_pool(pool, queue);
  if (promises.empty()) return false;
  const Totals& held = usage_.account(pool, queue).allocated;
  // The largest parts of the pool that the job and the guarantees are of what is guaranteed.
  double part_of_job = 0;
  double part_promised = 0;
  const auto part_of_pool = [&](Slot slot, Wide amount) {
    return static_cast<double>(amount) /
           static_cast<double>(std::max<Wide>(pool.capacity[slot], 1));
  };
  for (const Promise& promise : promises) {
    const Slot slot = promise.slot;
    if (job[slot] == 0) continue;
    if (held[slot] + more[slot] + job[slot] > promise.amount) return false;
    part_of_job = std::max(part_of_job, part_of_pool(slot, job[slot]));
    part_promised = std::max(part_promised, part_of_pool(slot, promise.amount));
  }
  const auto takes_too_much = [&](Slot slot) {
    if (job[slot] == 0 || slot == nodedb::pods_slot || find_promise(promises, slot) != nullptr)
      return false;
    return is_gpu(capacity_.fleet().slots().name(slot)) ||
           (part_of_pool(slot, job[slot]) > part_of_job + 1e-12 &&
            part_of_pool(slot, held[slot] + more[slot] + job[slot]) > part_promised + 1e-12);
  };
  return part_of_job > 0 && std::ranges::none_of(pool.shared_slots, takes_too_much);
}

const Queue* Guarantees::find_cover(const Pool& pool, std::span<const Queue* const> levels,
                                    const Totals& job) const {
  const auto found =
      std::ranges::find_if(levels, [&](const Queue* level) { return cover(pool, *level, job); });
  return found == levels.end() ? nullptr : *found;
}

bool Guarantees::may_cover(const Pool& pool, std::span<const Queue* const> levels,
                           const Totals& job) const {
  return std::ranges::any_of(levels, [&](const Queue* level) {
    const Account& account = usage_.account(pool, *level);
    return std::ranges::any_of(in_pool(pool, *level), [&](const Promise& promise) {
      return account.queued[promise.slot] > 0 &&
             account.allocated[promise.slot] + std::max<Wide>(job[promise.slot], 1) <=
                 promise.amount;
    });
  });
}

bool Guarantees::favour(const Payer& payer, const Totals& job, const Payer& rival,
                        const Totals& rival_job) const {
  const auto is_covered = [&](const Payer& one, const Totals& amounts, const Payer& other) {
    return one.queue->inherited.has_guarantees &&
           find_cover(*one.pool, one.queue->lineage_apart_from(*other.queue), amounts) != nullptr;
  };
  return is_covered(payer, job, rival) && !is_covered(rival, rival_job, payer);
}

std::optional<Wide> Guarantees::room_under_caps(const Scope& scope, const Queue& queue,
                                                bool as_stated) const {
  if (!queue.inherited.has_caps) return std::nullopt;
  const Pool* pool = scope.first;
  const std::string& resource = capacity_.fleet().slots().name(scope.second);
  std::optional<Wide> least;
  const auto count = [&](Wide limit, const Pool* in) {
    const Wide room = std::max<Wide>(limit - (as_stated ? 0 : fixed({in, scope.second}, queue)), 0);
    least = std::min(least.value_or(room), room);
  };
  for (const AmountCap& cap : queue.spec.amount_caps) {
    if (cap.resource != resource) continue;
    if (cap.pool.empty()) count(cap.amount, nullptr);
    if (pool != nullptr && cap.pool == pool->name()) count(cap.amount, pool);
  }
  const auto cap = queue.spec.fraction_caps.find(resource);
  if (pool != nullptr && cap != queue.spec.fraction_caps.end()) {
    count(part_of_amount(cap->second, pool->capacity[scope.second]), pool);
  }
  return least;
}

Wide Guarantees::fixed(const Scope& scope, const Queue& queue) const {
  const auto fixed_in = [&](const Account& account) { return account.fixed(scope.second); };
  return scope.first == nullptr ? usage_.sum_over_pools(queue, fixed_in)
                                : fixed_in(usage_.account(*scope.first, queue));
}

Wide Guarantees::guaranteed(const Scope& scope, const Queue& queue, bool as_stated) const {
  const auto stated = tree_.stated.find(&queue);
  if (stated == tree_.stated.end()) return 0;
  Wide in_pools = 0;
  Wide over_all = 0;
  for (const Promise& promise : stated->second) {
    if (promise.slot != scope.second || (scope.first != nullptr && promise.pool != scope.first)) {
      continue;
    }
    (promise.pool == nullptr ? over_all : in_pools) +=
        as_stated ? promise.amount : in_force(promise);
  }
  return std::max(in_pools, over_all);
}

Guarantees::Pledges Guarantees::sum_pledges(const Scope& scope, bool as_stated) const {
  Pledges pledges;
  for (const Queue* queue : tree_.queues) {
    const Wide own = guaranteed(scope, *queue, as_stated) - (as_stated ? 0 : fixed(scope, *queue));
    const Wide uncapped = std::max(own, pledged_below(pledges.below, *queue));
    const Wide pledged =
        std::min(uncapped, room_under_caps(scope, *queue, as_stated).value_or(uncapped));
    (queue->parent == nullptr ? pledges.total : pledges.below[queue->parent->id]) += pledged;
    if (as_stated || own <= 0) continue;
    for (const Queue* level : queue->lineage) {
      if (level->parent == nullptr || level->parent->inherited.has_caps) {
        keep_if_among_idlest(pledges.idlest[level->parent], own, *queue);
      }
    }
  }
  return pledges;
}

std::optional<Guarantees::Promise> Guarantees::find_threatened(const Pool& pool, const Queue& queue,
                                                               const Totals& job) const {
  if (!exist()) return std::nullopt;
  catch_up();
  for (Slot slot = 0; slot < job.size(); ++slot) {
    for (const Scope& scope : {Scope(&pool, slot), Scope(nullptr, slot)}) {
      if (job[slot] == 0 || !tree_.stated_sums.contains(scope)) continue;
      if (auto threatened = find_threatened(scope, pool, queue, job[slot])) return threatened;
    }
  }
  return std::nullopt;
}

bool Guarantees::could_leave_room_for(const Pool& pool, const Queue& queue,
                                      const Totals& job) const {
  catch_up();
  const auto leaves_room = [&](const Scope& scope, Wide amount) {
    const Pledges pledges = sum_pledges(scope, /*as_stated=*/true);
    work_.add(tree_.queues.size() / 4);
    for (const Queue* level : queue.lineage) {
      const Wide below = pledged_below(pledges.below, *level);
      const auto room = room_under_caps({&pool, scope.second}, *level, /*as_stated=*/true);
      if (room && below + amount > *room) return false;
      amount -= std::max<Wide>(guaranteed(scope, *level, /*as_stated=*/false) - below, 0);
      if (amount <= 0) return true;
    }
    return pledges.total + amount <= supply(scope);
  };
  for (Slot slot = 0; slot < job.size(); ++slot) {
    for (const Scope& scope : {Scope(&pool, slot), Scope(nullptr, slot)}) {
      if (job[slot] > 0 && tree_.stated_sums.contains(scope) && !leaves_room(scope, job[slot]))
        return false;
    }
  }
  return true;
}

// Going up the tree, `amount` is what the job needs beyond the guarantees that it may use. That
// must fit beside the others under each cap on the way, and at the top within what there is.
std::optional<Guarantees::Promise> Guarantees::find_threatened(const Scope& scope, const Pool& pool,
                                                               const Queue& queue,
                                                               Wide amount) const {
  const Slot slot = scope.second;
  const auto [entry, is_new] = state_.pledges.try_emplace(scope);
  if (is_new) {
    entry->second = sum_pledges(scope, /*as_stated=*/false);
    work_.add(tree_.queues.size() / 4);
  }
  const Pledges& pledges = entry->second;
  // The rest of a GPU with a part that cannot be evicted is of use only to other parts.
  const bool needs_whole_gpus = slot == nodedb::gpu_slot && amount >= one_gpu;
  for (const Queue* level : queue.lineage) {
    const Wide below = pledged_below(pledges.below, *level);
    if (const auto room = room_under_caps({&pool, slot}, *level, /*as_stated=*/false);
        room && below + amount > *room) {
      if (auto idle = find_idle(scope, level, queue)) return idle;
    }
    const Wide spare =
        guaranteed(scope, *level, /*as_stated=*/false) - fixed(scope, *level) - below;
    amount -= std::max<Wide>(spare, 0);
    if (amount <= 0) return std::nullopt;
  }
  Wide held = 0;
  for (const Pool* each : capacity_.known_pools()) {
    if (scope.first != nullptr && each != scope.first) continue;
    held +=
        usage_.fixed(*each)[slot] + (needs_whole_gpus ? runs_.on(*each).rest_of_pinned_gpus : 0);
  }
  if (held + pledges.total + amount <= supply(scope)) return std::nullopt;
  return find_idle(scope, nullptr, queue);
}

// The guarantee with the most that is not held for good.
std::optional<Guarantees::Promise> Guarantees::find_idle(const Scope& scope, const Queue* under,
                                                         const Queue& apart_from) const {
  const auto& idlest = state_.pledges.at(scope).idlest;
  const auto found = idlest.find(under);
  if (found == idlest.end()) return std::nullopt;
  for (const auto& [idle, queue] : found->second) {
    if (apart_from.is_within(*queue)) continue;
    return Promise{queue, scope.first, scope.second,
                   guaranteed(scope, *queue, /*as_stated=*/false)};
  }
  return std::nullopt;
}

std::vector<GuaranteeStanding> Guarantees::report(const Queue& queue) const {
  std::vector<GuaranteeStanding> standings;
  for (const AmountCap& stated : queue.spec.guarantees) {
    catch_up();
    GuaranteeStanding& standing = standings.emplace_back(GuaranteeStanding{stated});
    const std::optional<Slot> slot = capacity_.fleet().slots().find(stated.resource);
    const Pool* pool = capacity_.find_pool(stated.pool);
    if (!slot || (pool == nullptr && !stated.pool.empty())) continue;
    standing.in_force = in_force({&queue, pool, *slot, stated.amount});
    standing.held =
        (pool == nullptr ? usage_.allocated(queue) : usage_.account(*pool, queue).allocated)[*slot];
  }
  return standings;
}

bool Guarantees::may_be_preemptible(const Queue& queue) const {
  return std::ranges::any_of(capacity_.config().priority_classes, [&](const auto& job_class) {
    const auto allows_it = [&](const Queue* level) {
      const std::vector<std::string>& allowed = level->spec.allowed_classes;
      return allowed.empty() || std::ranges::count(allowed, job_class.first) > 0;
    };
    return job_class.second.preemptible && std::ranges::all_of(queue.lineage, allows_it);
  });
}

std::string Guarantees::word_threat(const Promise& threatened, const Queue& queue,
                                    const Charge& charge) const {
  const std::string& name = capacity_.fleet().slots().name(threatened.slot);
  return fmt::format(
      "{}needs {} and cannot be evicted, so it must leave room for queue {}'s guarantee of {}{}",
      charge.members > 1 ? "its gang " : "", describe_amount(name, charge.total[threatened.slot]),
      threatened.queue->spec.name, describe_amount(name, threatened.amount),
      may_be_preemptible(queue) ? "; it could borrow that room as a preemptible job" : "");
}

}  // namespace berth::scheduler
