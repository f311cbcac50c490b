#include "server/executors/leases_and_stops.h"

#include <algorithm>

#include <absl/container/flat_hash_set.h>

namespace berth::server {

std::map<std::string, LeasesAndStops, std::less<>> split_by_executor(const Changes& changes) {
  std::map<std::string, LeasesAndStops, std::less<>> by_executor;
  absl::flat_hash_set<RunId> settled;
  for (const Stop& stop : changes.stops) {
    settled.insert(stop.run);
    by_executor[stop.executor].stops.push_back(stop.run);
  }
  // A lease that was sent again, of a run whose reports came in the same batch, is stale.
  for (const RunUpdate& update : changes.runs) {
    if (update.run.state != RunState::leased) settled.insert(update.run.id);
  }
  for (const Lease& lease : changes.leases) {
    if (!settled.insert(lease.run.id).second) continue;
    by_executor[lease.run.placement->address.executor].leases.push_back(lease);
  }
  for (auto& [executor, orders] : by_executor) {
    std::ranges::stable_sort(orders.leases, {},
                             [](const Lease& lease) { return lease.run.leased_at; });
  }
  return by_executor;
}

v1::RunLease to_message(const Lease& lease, executorapi::JobRunLease run) {
  v1::RunLease message;
  *message.mutable_lease() = std::move(run);
  message.set_node(lease.run.placement->address.node);
  message.set_pool(lease.run.placement->pool);
  for (const std::uint16_t index : lease.run.placement->gpus) message.add_gpus(index);
  if (const Amount gpus = lease.run.key->request.get(resource::gpu); is_part_of_gpu(gpus)) {
    message.set_gpu_part(gpus);
  }
  if (!lease.gang) return message;
  v1::GangSeat& seat = *message.mutable_gang();
  seat.set_id(lease.gang->id);
  seat.set_size(lease.gang->cardinality);
  seat.set_rank(lease.gang_rank);
  seat.set_leader_job_id(to_text(lease.gang_leader));
  seat.set_leader_run_id(to_text(lease.gang_leader_run));
  return message;
}

Result<std::vector<v1::RunLease>> write_out(std::span<const Lease> leases, store::SpecReader& specs,
                                            const spec::Config& config) {
  std::vector<SpecId> ids;
  for (const Lease& lease : leases) ids.push_back(lease.spec);
  BERTH_ASSIGN(std::vector<store::StoredSpec> stored, specs.read(ids));

  std::vector<v1::RunLease> messages;
  messages.reserve(leases.size());
  for (std::size_t i = 0; i < leases.size(); ++i) {
    auto& [item, submitter] = stored[i];
    messages.push_back(
        to_message(leases[i], spec::make_lease(std::move(item), leases[i], submitter, config)));
    const auto& classes = config.scheduling.priority_classes;
    const auto own = classes.find(leases[i].run.key->priority_class);
    messages.back().set_keeps_node(own == classes.end() || !own->second.preemptible);
  }
  return messages;
}

}  // namespace berth::server
