// Each pool as a whole: what it has, what is handed out, and what is really used.

#include "server/api/surveys.h"
#include "server/messages/conversions.h"
#include "server/metrics/activity.h"

namespace berth::server {
namespace {

// Keeps the pools in the order in which they are first named.
class PoolTable {
 public:
  v1::Pool& operator[](std::string_view name) {
    const auto [entry, is_new] = by_name_.try_emplace(std::string(name));
    if (is_new) {
      entry->second = list_.add_pools();
      entry->second->set_name(entry->first);
    }
    return *entry->second;
  }

  v1::PoolList take() { return std::move(list_); }

 private:
  v1::PoolList list_;
  std::map<std::string, v1::Pool*> by_name_;
};

void add_cluster_part(v1::Pool& pool, const ClusterStanding& cluster, const ClusterPool& part) {
  pool.add_clusters(cluster.name);
  pool.set_nodes(pool.nodes() + part.nodes);
  pool.set_open_nodes(pool.open_nodes() + part.open_nodes);
  pool.set_gets_no_work(part.gets_no_work);
  pool.set_free_whole_gpus(pool.free_whole_gpus() + part.free_whole_gpus);
  pool.set_unusable_gpus(pool.unusable_gpus() + to_whole_units(resource::gpu, part.unusable_gpus));
  const bool takes_work = !cluster.silent && !cluster.cordon;
  for (const auto& [name, capacity] : part.capacity) {
    v1::Pool::Resource& sums = (*pool.mutable_resources())[name];
    sums.set_capacity(sums.capacity() + to_whole_units(name, capacity));
    sums.set_allocated(sums.allocated() + to_whole_units(name, part.allocated.get(name)));
    sums.set_free(sums.free() + to_whole_units(name, part.free.get(name)));
    sums.set_reserved(sums.reserved() + to_whole_units(name, part.reserved.get(name)));
    if (takes_work) {
      sums.set_available(sums.available() + to_whole_units(name, part.available.get(name)));
    }
  }
}

void add_run_use(v1::Pool& pool, const Run& run, const RunUse::mapped_type& use) {
  for (const auto& [name, amount] : use) {
    const auto found = pool.mutable_resources()->find(name);
    if (found == pool.mutable_resources()->end()) continue;
    v1::Pool::Resource& sums = found->second;
    sums.set_used(sums.used() + amount);
    sums.set_measured(sums.measured() + to_whole_units(name, run.key->request.get(name)));
  }
}

Result<v1::PoolList> sum_pools(Services& services, std::span<const ClusterStanding> clusters) {
  const RunUse use = services.activity.use();
  return services.loop.inspect([&](Ledger& ledger, Time now) -> Result<v1::PoolList> {
    Engine& engine = ledger.engine();
    PoolTable pools;
    for (const std::string& name : engine.pools()) pools[name];
    for (const ClusterStanding& cluster : clusters) {
      for (const ClusterPool& part : cluster.pools)
        add_cluster_part(pools[part.pool], cluster, part);
    }
    for (const QueueStanding& queue : engine.queues(now)) {
      if (!queue.is_leaf) continue;
      for (const QueueShare& share : queue.pools) {
        v1::Pool& pool = pools[share.pool];
        pool.set_queued_jobs(pool.queued_jobs() + share.queued_jobs);
        pool.set_running_jobs(pool.running_jobs() + share.running_jobs);
      }
    }
    if (use.empty()) return pools.take();
    engine.for_each_run([&](const RunView& view) {
      const auto used = use.find(view.run.id);
      if (used != use.end()) add_run_use(pools[view.physical_pool], view.run, used->second);
    });
    return pools.take();
  });
}

Status list_pools(Services& services, const ExchangePtr& exchange, const Empty& /*request*/) {
  const auto reply = [&services, exchange](const ClusterSurvey& survey) -> Status {
    BERTH_ASSIGN(const v1::PoolList list, sum_pools(services, survey.clusters));
    return reply_now(exchange, list);
  };
  return take_survey(services, exchange, ClusterSurvey(), reply);
}

}  // namespace

void add_pool_methods(Router& router) { router.add("berth.v1.Pools.ListPools", list_pools); }

}  // namespace berth::server
