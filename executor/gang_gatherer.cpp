#include "executor/gang_gatherer.h"

#include <algorithm>

namespace berth::executor {

std::vector<v1::RunLease> GangGatherer::add(v1::RunLease lease, Time now) {
  const std::uint32_t size = lease.gang().size();
  const auto gang = gangs_.try_emplace(lease.gang().leader_run_id()).first;
  leader_of_[lease.lease().job_run_id()] = gang->first;
  gang->second.deadline = now + gang_gathering_timeout;
  gang->second.leases.push_back(std::move(lease));
  if (gang->second.leases.size() < size) return {};

  std::vector<v1::RunLease> leases = take(gang);
  std::sort(leases.begin(), leases.end(), [](const v1::RunLease& a, const v1::RunLease& b) {
    return a.gang().rank() < b.gang().rank();
  });
  return leases;
}

std::vector<std::string> GangGatherer::drop_gang_of(const std::string& run_id) {
  std::vector<std::string> run_ids;
  if (const auto leader = leader_of_.find(run_id); leader != leader_of_.end()) {
    drop(gangs_.find(leader->second), run_ids);
  }
  return run_ids;
}

std::vector<std::string> GangGatherer::drop_overdue(Time now) {
  std::vector<std::string> run_ids;
  for (auto next = gangs_.begin(); next != gangs_.end();) {
    const auto gang = next++;
    if (gang->second.deadline <= now) drop(gang, run_ids);
  }
  return run_ids;
}

std::optional<Time> GangGatherer::next_deadline() const {
  std::optional<Time> soonest;
  for (const auto& [leader, gang] : gangs_) {
    soonest = std::min(soonest.value_or(Time::max()), gang.deadline);
  }
  return soonest;
}

std::vector<v1::RunLease> GangGatherer::take(Gatherings::iterator gang) {
  std::vector<v1::RunLease> leases = std::move(gang->second.leases);
  gangs_.erase(gang);
  for (const v1::RunLease& lease : leases) leader_of_.erase(lease.lease().job_run_id());
  return leases;
}

void GangGatherer::drop(Gatherings::iterator gang, std::vector<std::string>& run_ids) {
  for (const v1::RunLease& lease : take(gang)) run_ids.push_back(lease.lease().job_run_id());
}

}  // namespace berth::executor
