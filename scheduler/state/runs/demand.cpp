#include "scheduler/state/runs/demand.h"

namespace berth::scheduler {
namespace {

void count_wanted_groups(PoolDemand& demand, const GroupIds& groups, int sign) {
  for (const std::uint32_t group : groups) {
    demand.wanted_groups[group] += sign;
    if (demand.wanted_groups[group] == 0) demand.wanted_groups.erase(group);
  }
}

void count_by_nodes(PoolDemand& demand, const GroupIds& nodes, const Queue& queue,
                    const Totals& job, std::int64_t units) {
  const auto [by_queue, is_new] = demand.by_nodes.try_emplace(nodes);
  if (is_new) count_wanted_groups(demand, nodes, 1);
  count_under(by_queue->second, queue.id, job, units);
  if (!by_queue->second.empty()) return;
  count_wanted_groups(demand, nodes, -1);
  demand.by_nodes.erase(by_queue);
}

}  // namespace

void Demand::count_jobs(const Payer& payer, const GroupIds& nodes, const Charge& charge,
                        std::int64_t units) {
  const Pool& pool = *payer.pool;
  PoolDemand& demand = pools_[pool.id];
  const auto entry =
      demand.queues.try_emplace(payer.queue->id, PoolDemand::OfQueue{payer.queue}).first;
  entry->second.jobs += units * charge.members;
  if (entry->second.jobs == 0) demand.queues.erase(entry);
  const std::size_t wanted_groups = demand.wanted_groups.size();
  count_by_nodes(demand, nodes, *payer.queue, charge.total, units);
  // Tainted nodes count towards what guarantees share only while they are sought.
  if (usage_.has_guarantees() && demand.wanted_groups.size() != wanted_groups) {
    changes_.usage_changed_everywhere();
    changes_.wake_all();
  }
  usage_.count_queued(payer, charge, units);
  // Demand moves entitlements, and with them who may preempt whom.
  if (!runs_.on(pool).evictable.empty()) changes_.wake(pool);
}

}  // namespace berth::scheduler
