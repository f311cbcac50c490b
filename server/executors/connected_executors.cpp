#include "server/executors/connected_executors.h"

namespace berth::server {
namespace {

// Three heartbeats.
constexpr Duration presumed_dead_after = std::chrono::seconds(15);

bool is_alive(const LinkPtr& link, Time now) {
  return link && !link->is_closed() && now - link->last_heard() < presumed_dead_after;
}

tl::unexpected<Error> name_in_use(std::string_view executor) {
  return fail(ErrorCode::already_exists,
              "another executor named {} is connected; stop it, or give this one its own name",
              executor);
}

}  // namespace

Status ConnectedExecutors::join(const LinkPtr& link, Time now) {
  std::unique_lock lock(mutex_);
  LinkPtr& held = links_[link->name()];
  if (is_alive(held, now) && held->instance() != link->instance()) return name_in_use(link->name());
  const LinkPtr replaced = std::exchange(held, link);
  pollers_.erase(link->name());
  lock.unlock();
  if (replaced) replaced->close({ErrorCode::aborted, "a newer stream of this executor took over"});
  return {};
}

bool ConnectedExecutors::leave(const LinkPtr& link) {
  const std::lock_guard lock(mutex_);
  const auto held = links_.find(link->name());
  if (held == links_.end() || held->second != link) return false;
  links_.erase(held);
  return true;
}

Result<std::unique_ptr<PolledCluster>> ConnectedExecutors::note_poll(const std::string& executor,
                                                                     Time now) {
  if (is_alive(find(executor), now)) return name_in_use(executor);
  const std::lock_guard lock(mutex_);
  return std::move(pollers_[executor]);
}

void ConnectedExecutors::keep_poll(const std::string& executor,
                                   std::unique_ptr<PolledCluster> cluster) {
  const std::lock_guard lock(mutex_);
  if (const auto held = pollers_.find(executor); held != pollers_.end()) held->second.swap(cluster);
}

void ConnectedExecutors::forget_poller(const std::string& executor) {
  const std::lock_guard lock(mutex_);
  pollers_.erase(executor);
}

void ConnectedExecutors::drop_all(const Error& reason) {
  std::unique_lock lock(mutex_);
  const auto dropped = std::exchange(links_, {});
  for (auto& [name, cluster] : pollers_) cluster.reset();
  lock.unlock();
  for (const auto& [name, link] : dropped) link->close(reason);
}

LinkPtr ConnectedExecutors::find(std::string_view executor) const {
  const std::lock_guard lock(mutex_);
  const auto held = links_.find(executor);
  return held == links_.end() ? nullptr : held->second;
}

Result<LinkPtr> ConnectedExecutors::require(std::string_view executor) const {
  if (LinkPtr link = find(executor)) return link;
  const std::lock_guard lock(mutex_);
  if (pollers_.contains(executor)) {
    return fail(ErrorCode::failed_precondition,
                "cluster {} is served by Armada's executor, which takes no log or cordon "
                "requests; use kubectl, or run berth executor there",
                executor);
  }
  return fail(ErrorCode::unavailable,
              "executor {} is not connected; berth clusters shows when it was last heard",
              executor);
}

void ConnectedExecutors::deliver(const Changes& committed) const {
  for (const NodeDemand& demand : committed.node_demands) {
    if (const LinkPtr link = find(demand.executor)) link->deliver(demand);
  }
  if (committed.leases.empty() && committed.stops.empty()) return;
  const auto has_link = [&](const std::string& executor) { return find(executor) != nullptr; };
  for (auto& [executor, orders] : split_by_executor(committed, has_link)) {
    if (const LinkPtr link = find(executor)) link->deliver(std::move(orders));
  }
}

}  // namespace berth::server
