#include "simulator/gang_domains.h"

#include <algorithm>
#include <set>

namespace berth::simulator {

GangDomains::GangDomains(const ExecutorShape& cluster, std::span<const std::string> levels)
    : levels_(levels.begin(), levels.end()), spans_(levels.size()) {
  for (const NodeShape& node : cluster.nodes) add(node);
}

void GangDomains::add(const NodeShape& node) {
  std::string path;
  for (const std::string& level : levels_) {
    const auto value = node.labels.find(level);
    path += value == node.labels.end() ? "\n\n" + node.name : "\n" + value->second;
    domains_[node.name].push_back(numbers_.try_emplace(path, numbers_.size()).first->second);
  }
}

void GangDomains::count(std::span<const Lease> leases) {
  if (spans_.empty()) return;
  for (auto first = leases.begin(); first != leases.end();) {
    const auto end = std::find_if(first + 1, leases.end(), [&](const Lease& each) {
      return each.gang_leader_run != first->gang_leader_run;
    });
    for (std::size_t depth = 0; first->gang && depth < spans_.size(); ++depth) {
      std::set<std::size_t> used;
      for (const Lease& member : std::span(first, end)) {
        used.insert(domains_.at(member.run.placement->address.node)[depth]);
      }
      ++spans_[depth].starts;
      spans_[depth].in_one_domain += used.size() == 1 ? 1 : 0;
      spans_[depth].domains += used.size();
    }
    first = end;
  }
}

}  // namespace berth::simulator
