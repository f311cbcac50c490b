#include "scheduler/state/accounts/usage.h"

#include <algorithm>

namespace berth::scheduler {
namespace {

Account::OfClass& part_of(Account& account, const JobClass& job_class) {
  if (account.by_class.size() <= job_class.index) account.by_class.resize(job_class.index + 1);
  Account::OfClass& part = account.by_class[job_class.index];
  part.job_class = &job_class;
  return part;
}

template <typename Change>
void edit_user(Account& account, UserId user, const Change& change) {
  const auto entry = account.by_user.try_emplace(user).first;
  change(entry->second);
  if (entry->second.allocated.is_zero() && entry->second.queued.is_zero()) {
    account.by_user.erase(entry);
  }
}

void add_part(Account::Part& sum, const Account::Part& part, int sign) {
  sum.allocated.add(part.allocated, sign);
  sum.queued.add(part.queued, sign);
}

void add_account(Account& sum, const Account& account, int sign) {
  sum.allocated.add(account.allocated, sign);
  sum.queued.add(account.queued, sign);
  sum.wanted_with_devices.add(account.wanted_with_devices, sign);
  sum.penalty.add(account.penalty, sign);
  sum.running_jobs += sign * account.running_jobs;
  for (const Account::OfClass& part : account.by_class) {
    if (part.job_class != nullptr) add_part(part_of(sum, *part.job_class), part, sign);
  }
  for (const auto& of_user : account.by_user) {
    edit_user(sum, of_user.first, [&](Account::OfUser& own) {
      add_part(own, of_user.second, sign);
      own.preemptible.add(of_user.second.preemptible, sign);
    });
  }
  for (const auto& [group, held] : account.by_group) count_under(sum.by_group, group, held, sign);
}

}  // namespace

const Account::OfUser& Account::of(UserId user) const {
  static const OfUser nothing;
  const auto found = by_user.find(user);
  return found == by_user.end() ? nothing : found->second;
}

Totals Account::allocated_on(const GroupIds& groups) const {
  Totals sum;
  for (const auto& [group, held] : by_group) {
    if (std::ranges::binary_search(groups, group)) sum.add(held);
  }
  return sum;
}

Wide Account::fixed(Slot slot) const {
  Wide sum = 0;
  for (const OfClass& part : by_class) {
    if (part.job_class != nullptr && !part.job_class->rules.preemptible)
      sum += part.allocated[slot];
  }
  return sum;
}

template <typename Number>
bool Usage::has_devices(const nodedb::Dense<Number>& charge) const {
  for (Slot slot = nodedb::pods_slot + 1; slot < charge.size(); ++slot) {
    if (charge[slot] > 0 && is_device(slots_.name(slot))) return true;
  }
  return charge[nodedb::gpu_slot] > 0;
}

void Usage::count_allocated(const Payer& payer, const JobClass& job_class, std::uint32_t group,
                            const Amounts& charge, int sign) {
  const bool is_with_devices = has_devices(charge);
  for (const Queue* queue : payer.queue->lineage) {
    Account& account = edit(*payer.pool, *queue);
    account.allocated.add(charge, sign);
    if (is_with_devices) account.wanted_with_devices.add(charge, sign);
    part_of(account, job_class).allocated.add(charge, sign);
    edit_user(account, payer.user, [&](Account::OfUser& own) {
      own.allocated.add(charge, sign);
      if (job_class.rules.preemptible) own.preemptible.add(charge, sign);
    });
    if (group != no_group) count_under(account.by_group, group, charge, sign);
    queues_[queue->id].allocated.add(charge, sign);
  }
  OfPool& all = pools_[payer.pool->id];
  all.allocated.add(charge, sign);
  if (!job_class.rules.preemptible) all.fixed.add(charge, sign);
  if (spans_pools(*payer.queue)) changes_.usage_changed_everywhere();
}

void Usage::count_queued(const Payer& payer, const Charge& charge, std::int64_t units) {
  const bool is_with_devices = has_devices(charge.total);
  for (const Queue* queue : payer.queue->lineage) {
    Account& account = edit(*payer.pool, *queue);
    account.queued.add(charge.total, units);
    if (is_with_devices) account.wanted_with_devices.add(charge.total, units);
    part_of(account, *charge.job_class).queued.add(charge.total, units);
    edit_user(account, payer.user,
              [&](Account::Part& own) { own.queued.add(charge.total, units); });
  }
}

void Usage::count_running(const Payer& payer, int sign) {
  for (const Queue* queue : payer.queue->lineage) {
    edit(*payer.pool, *queue).running_jobs += sign;
    queues_[queue->id].running_jobs += sign;
  }
}

void Usage::count_penalty(const Payer& payer, const Amounts& charge, int sign) {
  for (const Queue* queue : payer.queue->lineage) {
    edit(*payer.pool, *queue).penalty.add(charge, sign);
  }
  if (sign < 0) changes_.room_grew(*payer.pool);
}

void Usage::count_above(const Queue& queue, int sign) {
  const OfQueue& own = queues_[queue.id];
  for (const Queue* above : std::span(queue.lineage).subspan(1)) {
    for (const Pool* pool : own.pools)
      add_account(edit(*pool, *above), account(*pool, queue), sign);
    queues_[above->id].allocated.add(own.allocated, sign);
    queues_[above->id].running_jobs += sign * own.running_jobs;
  }
}

Account& Usage::edit(const Pool& pool, const Queue& queue) {
  changes_.usage_changed(pool);
  Account& account = pools_[pool.id].accounts[queue.id];
  if (std::exchange(account.queue, &queue) == nullptr) queues_[queue.id].pools.push_back(&pool);
  return account;
}

}  // namespace berth::scheduler
