#include "server/executors/leases_and_stops.h"

#include <algorithm>

#include <absl/container/flat_hash_set.h>

#include "spec/jobs/item_scratch.h"

namespace berth::server {

std::map<std::string, LeasesAndStops, std::less<>> split_by_executor(
    const Changes& changes, const std::function<bool(const std::string& executor)>& is_wanted) {
  std::map<std::string, LeasesAndStops, std::less<>> by_executor;
  // Neighbours mostly have one executor.
  std::pair<const std::string*, LeasesAndStops*> last{};
  const auto orders_of = [&](const std::string& executor) {
    if (last.first == nullptr || *last.first != executor) {
      last = {&executor, is_wanted(executor) ? &by_executor[executor] : nullptr};
    }
    return last.second;
  };
  for (const Stop& stop : changes.stops) {
    if (LeasesAndStops* orders = orders_of(stop.executor)) orders->stops.push_back(stop.run);
  }
  absl::flat_hash_set<RunId> due;
  for (const Lease& lease : changes.leases) {
    if (orders_of(lease.run.placement->address.executor) != nullptr) due.insert(lease.run.id);
  }
  if (due.empty()) return by_executor;
  for (const Stop& stop : changes.stops) due.erase(stop.run);
  // A lease that was sent again, of a run whose reports came in the same batch, is stale.
  for (const RunUpdate& update : changes.runs) {
    if (update.run.state != RunState::leased) due.erase(update.run.id);
  }
  for (const Lease& lease : changes.leases) {
    if (due.erase(lease.run.id) == 0) continue;
    orders_of(lease.run.placement->address.executor)->leases.push_back(lease);
  }
  const auto age = [](const Lease& lease) { return lease.run.leased_at; };
  for (auto& [executor, orders] : by_executor) {
    if (!std::ranges::is_sorted(orders.leases, {}, age)) {
      std::ranges::stable_sort(orders.leases, {}, age);
    }
  }
  return by_executor;
}

void add_placement(v1::RunLease& message, const Lease& lease) {
  message.set_node(lease.run.placement->address.node);
  message.set_pool(lease.run.placement->pool);
  for (const std::uint16_t index : lease.run.placement->gpus) message.add_gpus(index);
  if (const Amount gpus = lease.run.key->request.get(resource::gpu); is_part_of_gpu(gpus)) {
    message.set_gpu_part(gpus);
  }
  if (!lease.gang) return;
  v1::GangSeat& seat = *message.mutable_gang();
  seat.set_id(lease.gang->id);
  seat.set_size(lease.gang->cardinality);
  seat.set_rank(lease.gang_rank);
  seat.set_leader_job_id(to_text(lease.gang_leader));
  seat.set_leader_run_id(to_text(lease.gang_leader_run));
}

Status write_out(std::span<const Lease> leases, store::SpecReader& specs,
                 const spec::Config& config, const LeaseTaker& take) {
  std::vector<SpecId> ids;
  for (const Lease& lease : leases) ids.push_back(lease.spec);
  return specs.visit(ids, [&](std::size_t place, auto& item, const spec::Submitter& submitter) {
    const Lease& lease = leases[place];
    auto& message = spec::message_beside<v1::RunLease>(item);
    spec::write_lease(*message.mutable_lease(), item, lease, submitter, config);
    add_placement(message, lease);
    const auto& classes = config.scheduling.priority_classes;
    const auto own = classes.find(lease.run.key->priority_class);
    message.set_keeps_node(own == classes.end() || !own->second.preemptible);
    take(message);
  });
}

}  // namespace berth::server
