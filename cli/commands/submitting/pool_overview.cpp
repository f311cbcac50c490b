#include "cli/commands/submitting/pool_overview.h"

#include <cmath>

#include <google/protobuf/empty.pb.h>

#include "berth/v1/pools.pb.h"
#include "cli/client/format.h"
#include "cli/framework/json_list.h"
#include "model/resources.h"

namespace berth::cli {
namespace {

using PoolFigure = double (v1::Pool::Resource::*)() const;

TextMap pool_amounts(const v1::Pool& pool, PoolFigure figure) {
  TextMap amounts;
  for (const auto& [name, sums] : pool.resources()) {
    const double units = (sums.*figure)() * static_cast<double>(units_per_whole(name));
    amounts[name] = format_amount(name, static_cast<Wide>(std::round(units)));
  }
  return amounts;
}

std::string pool_remarks(const v1::Pool& pool) {
  if (pool.gets_no_work()) return "gets no work: it is not in scheduling.pools";
  std::vector<std::string> remarks;
  if (pool.open_nodes() < pool.nodes()) {
    remarks.push_back(count_of(pool.nodes() - pool.open_nodes(), "node") + " closed");
  }
  const auto gpus = pool.resources().find(std::string(resource::gpu));
  if (gpus != pool.resources().end() && gpus->second.reserved() > 0) {
    remarks.push_back(fmt::format("{:g} of the free GPUs reserved", gpus->second.reserved()));
  }
  return comma_list(remarks);
}

Json pool_overview_json(const v1::Pool& pool) {
  using Sums = v1::Pool::Resource;
  return {{"name", pool.name()},
          {"clusters", json_list(pool.clusters())},
          {"nodes", pool.nodes()},
          {"open_nodes", pool.open_nodes()},
          {"gets_no_work", pool.gets_no_work()},
          {"running_jobs", pool.running_jobs()},
          {"queued_jobs", pool.queued_jobs()},
          {"capacity", amounts_json(pool_amounts(pool, &Sums::capacity))},
          {"available", amounts_json(pool_amounts(pool, &Sums::available))},
          {"allocated", amounts_json(pool_amounts(pool, &Sums::allocated))},
          {"free", amounts_json(pool_amounts(pool, &Sums::free))},
          {"reserved", amounts_json(pool_amounts(pool, &Sums::reserved))}};
}

void print_pool_overview(const v1::PoolList& list) {
  Table table(
      {"POOL", "NODES", "RUNNING", "WAITING", "FREE CPU", "FREE MEMORY", "FREE GPU", "NOTE"});
  for (const v1::Pool& pool : list.pools()) {
    const TextMap free = pool_amounts(pool, &v1::Pool::Resource::free);
    const TextMap capacity = pool_amounts(pool, &v1::Pool::Resource::capacity);
    table.add({pool.name(), with_commas(pool.nodes()), with_commas(pool.running_jobs()),
               with_commas(pool.queued_jobs()), used_of(resource::cpu, free, capacity),
               used_of(resource::memory, free, capacity), used_of(resource::gpu, free, capacity),
               pool_remarks(pool)});
  }
  table.print();
}

}  // namespace

Status show_pool_overview(const ClientOptions& options) {
  BERTH_ASSIGN(const Client client, Client::connect(options));
  BERTH_ASSIGN(const auto list,
               client.call<v1::PoolList>("berth.v1.Pools/ListPools", google::protobuf::Empty()));
  if (options.json) {
    print_json_list(list.pools(), pool_overview_json);
  } else if (list.pools().empty()) {
    note("No cluster has reported yet. Start `berth executor` for each.");
  } else {
    print_pool_overview(list);
  }
  return {};
}

}  // namespace berth::cli
