#include "scheduler/state/runs/runs.h"

#include <bitset>

namespace berth::scheduler {
namespace {

// A new run mostly belongs at one end of an index, which the hint names.
template <typename Set>
void include_if(Set& set, typename Set::const_iterator hint, const typename Set::value_type& item,
                bool included) {
  if (included) {
    set.insert(hint, item);
  } else {
    set.erase(item);
  }
}

void count_on_node(const Allocation& allocation, int sign) {
  nodedb::NodeDb::edit(*allocation.node, [&](Node& node) {
    node.taken.add(allocation.need, sign);
    if (allocation.gpu) {
      nodedb::add_part(node.shared, allocation.gpu, sign * allocation.need[nodedb::gpu_slot]);
    }
  });
}

void count_pinned_gpu(HostedRuns& hosted, const Allocation& allocation, int sign) {
  const auto [entry, is_new] =
      hosted.pinned_gpus.try_emplace({allocation.node->id, allocation.gpu}, allocation.node, 0);
  const Amount part = sign * allocation.need[nodedb::gpu_slot];
  hosted.rest_of_pinned_gpus += (is_new ? one_gpu : 0) - part;
  entry->second.second += part;
  if (entry->second.second > 0) return;
  hosted.pinned_gpus.erase(entry);
  hosted.rest_of_pinned_gpus -= one_gpu;
}

}  // namespace

Allocation& Runs::add(Allocation&& allocation) {
  allocation.self = allocations_.allocate();
  allocation.serial = ++serials_;
  allocation.host = capacity_.pool_of(*allocation.node);
  return insert(std::move(allocation));
}

void Runs::put_back(Allocation allocation) {
  BERTH_CHECK(allocations_.allocate() == allocation.self);
  insert(std::move(allocation));
}

Allocation& Runs::insert(Allocation&& allocation) {
  Allocation& added = allocations_[allocation.self];
  added = std::move(allocation);
  added.group = group_of(*added.node);
  added.node->runs.push_back(added.self);
  count_on_node(added, 1);
  if (!added.run.id.empty()) by_run_.emplace(added.run.id, added.self);
  count(added, 1);
  return added;
}

void Runs::release(Allocation& allocation) {
  count(allocation, -1);
  Node& node = *allocation.node;
  std::erase(node.runs, allocation.self);
  count_on_node(allocation, -1);
  if (allocation.host != nullptr) changes_.room_grew(*allocation.host);
  note_freed_queue(allocation);
  if (!allocation.run.id.empty()) by_run_.erase(allocation.run.id);
  allocations_.free(allocation.self);
}

void Runs::follow_fleet() {
  const nodedb::Fleet& fleet = capacity_.fleet();
  const nodedb::Fleet::Revision before = std::exchange(followed_, fleet.revision());
  if (before >= fleet.watched_revision()) return;
  const auto follow = [&](const Node& node) {
    for (const Ref ref : node.runs) {
      if (allocations_[ref].group != group_of(node)) edit(allocations_[ref], [](Allocation&) {});
    }
  };
  if (const auto changed = fleet.changed_since(before)) {
    for (const Node* node : *changed) follow(*node);
    return;
  }
  for (const Executor& executor : capacity_.executors()) {
    for (const auto& [name, node] : executor.cluster->nodes) follow(node);
  }
}

void Runs::begin_stopping(Allocation& allocation) {
  edit(allocation, [](Allocation& edited) {
    edited.phase = Phase::stopping;
    edited.ends = Time{};
  });
  note_freed_queue(allocation);
}

void Runs::open(Allocation& claim) {
  const Cluster& cluster = *claim.node->cluster;
  if (!claim.run.id.empty()) by_run_.emplace(claim.run.id, claim.self);
  capacity_.count_leased(cluster, claim.charge, 1);
  // Victims are sought in another order once it costs a run to evict it.
  if (claim.is_evictable()) changes_.wake(*claim.host);
  // Its queue may now hold more than is guaranteed, which leaves its other runs open to eviction.
  if (claim.queue->inherited.has_guarantees) changes_.wake_all();
  // Most claims are leased in the round that made them, and keep their places in the indexes.
  if (claim.run.leased_at == capacity_.now()) {
    claim.phase = Phase::live;
    capacity_.count_claimed(cluster, claim.charge, -1);
    usage_.count_running(claim.payer(), 1);
    return;
  }
  edit(claim, [&](Allocation& edited) {
    edited.phase = Phase::live;
    edited.run.leased_at = capacity_.now();
    edited.expect(edited.expected_seconds);
  });
}

void Runs::acknowledge(Allocation& allocation) {
  if (!allocation.acknowledged && allocation.phase != Phase::stopping) {
    capacity_.count_unacknowledged(*allocation.node->cluster, -1);
  }
  allocation.acknowledged = true;
  allocation.missed = 0;
}

std::vector<std::uint16_t> Runs::choose_devices(const Allocation& claim) const {
  // Far more than any machine has. A node that claims more is still counted right by amounts.
  constexpr std::uint16_t most_devices = 1024;
  Amount missing = claim.need[nodedb::gpu_slot];
  if (missing == 0) return {};
  std::bitset<most_devices> is_taken;
  for (const Ref ref : claim.node->runs) {
    const Allocation& other = allocations_[ref];
    if (other.run.placement == nullptr) continue;
    if (claim.gpu && other.gpu == claim.gpu) return other.run.placement->gpus;
    for (const std::uint16_t index : other.run.placement->gpus) is_taken.set(index % most_devices);
  }
  std::vector<std::uint16_t> indices;
  for (std::uint16_t index = 0; missing > 0 && index < most_devices; ++index) {
    if (is_taken[index]) continue;
    indices.push_back(index);
    missing -= one_gpu;
  }
  return indices;
}

Allocation* Runs::find(RunId run) {
  const auto found = by_run_.find(run);
  return found == by_run_.end() ? nullptr : &allocations_[found->second];
}

const Holding& Runs::leaving(const Node& node) const {
  static const Holding nothing;
  if (node.group == nullptr) return nothing;
  const auto& emptying = hosted_[node.group->pool->id()].emptying;
  const auto found = emptying.find(node.id);
  return found == emptying.end() ? nothing : found->second.leaving;
}

Charge Runs::charge_of(const jobdb::JobDb& jobs, const Job& member) const {
  Charge charge{allocations_[member.run].job_class, 0};
  for (const Ref ref : jobs.unit(member)) {
    ++charge.members;
    charge.total.add(allocations_[jobs[ref].run].charge);
  }
  return charge;
}

std::vector<Ref> Runs::in_cluster(const Cluster& cluster) {
  std::vector<Ref> refs;
  for (const auto& [name, node] : cluster.nodes) {
    refs.insert(refs.end(), node.runs.begin(), node.runs.end());
  }
  return refs;
}

void Runs::count(const Allocation& allocation, int sign) {
  if (allocation.host != nullptr) count_on_host(allocation, sign);
  if (allocation.phase == Phase::stopping) return;
  const Cluster& cluster = *allocation.node->cluster;
  occupants_[cluster.id] += sign;
  if (!allocation.acknowledged) capacity_.count_unacknowledged(cluster, sign);
  usage_.count_allocated(allocation.payer(), *allocation.job_class,
                         allocation.is_at_home() ? allocation.group : no_group, allocation.charge,
                         sign);
  if (allocation.phase == Phase::claim) {
    capacity_.count_claimed(cluster, allocation.charge, sign);
  } else {
    usage_.count_running(allocation.payer(), sign);
  }
}

void Runs::count_on_host(const Allocation& allocation, int sign) {
  const Pool& host = *allocation.host;
  HostedRuns& hosted = hosted_[host.id];
  changes_.usage_changed(host);
  changes_.node_changed(host, *allocation.node);
  include_if(hosted.endings, hosted.endings.end(),
             {allocation.ends, allocation.serial, allocation.self}, sign > 0);
  hosted.occupied.add(allocation.need, sign);
  count_under(hosted.occupied_by_group, allocation.group, allocation.need, sign);
  if (allocation.is_about_to_leave()) {
    HostedRuns::Emptying& emptying = hosted.emptying[allocation.node->id];
    emptying.node = allocation.node;
    emptying.leaving.add(allocation.holding(), sign);
    if (emptying.leaving.is_zero()) hosted.emptying.erase(allocation.node->id);
  }
  if (allocation.gpu && allocation.phase != Phase::stopping &&
      !allocation.job_class->rules.preemptible) {
    count_pinned_gpu(hosted, allocation, sign);
  }
  if (!allocation.is_evictable()) return;
  const Evictable entry{allocation.rank(), allocation.run.leased_at, allocation.serial,
                        allocation.self};
  include_if(hosted.evictable, hosted.evictable.begin(), entry, sign > 0);
  if (&host == allocation.pool) {
    auto& of_queue = hosted.evictable_by_queue[allocation.queue->id];
    include_if(of_queue, of_queue.begin(), entry, sign > 0);
  }
  hosted.evictable_sizes.count(allocation.need, sign);
}

// Its queue may have been at a cap, and that cap may span pools.
void Runs::note_freed_queue(const Allocation& allocation) {
  if (allocation.host != nullptr) {
    changes_.allocation_released(*allocation.host);
    changes_.wake(*allocation.host);
  }
  changes_.wake(*allocation.pool);
  if (usage_.spans_pools(*allocation.queue)) changes_.wake_all();
}

}  // namespace berth::scheduler
