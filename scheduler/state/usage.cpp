#include "scheduler/state/usage.h"

namespace berth::scheduler {
namespace {

Account::OfClass& part_of(Account& account, const JobClass& job_class) {
  if (account.by_class.size() <= job_class.index) account.by_class.resize(job_class.index + 1);
  Account::OfClass& part = account.by_class[job_class.index];
  part.job_class = &job_class;
  return part;
}

}  // namespace

void Usage::count_allocated(const Pool& pool, const Queue& queue, const JobClass& job_class,
                            const Amounts& charge, int sign) {
  Account& account = edit(pool, queue);
  account.allocated.add(charge, sign);
  part_of(account, job_class).allocated.add(charge, sign);
  pools_[pool.id].allocated.add(charge, sign);
  queues_[queue.id].allocated.add(charge, sign);
  // Such a cap may span pools.
  if (!queue.spec.amount_caps.empty()) changes_.usage_changed_everywhere();
}

void Usage::count_queued(const Pool& pool, const Queue& queue, const Charge& charge,
                         std::int64_t units) {
  Account& account = edit(pool, queue);
  account.queued.add(charge.total, units);
  part_of(account, *charge.job_class).queued.add(charge.total, units);
}

void Usage::count_running(const Pool& pool, const Queue& queue, int sign) {
  edit(pool, queue).running_jobs += sign;
  queues_[queue.id].running_jobs += sign;
}

void Usage::count_penalty(const Pool& pool, const Queue& queue, const Amounts& charge, int sign) {
  edit(pool, queue).penalty.add(charge, sign);
  if (sign < 0) changes_.room_grew(pool);
}

Account& Usage::edit(const Pool& pool, const Queue& queue) {
  changes_.usage_changed(pool);
  Account& account = pools_[pool.id].accounts[queue.id];
  account.queue = &queue;
  return account;
}

}  // namespace berth::scheduler
