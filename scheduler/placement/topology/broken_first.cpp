#include "scheduler/placement/topology/broken_first.h"

#include <algorithm>
#include <map>

namespace berth::scheduler {
namespace {

// Past this many idle nodes that are of no use, the rest stay where they are.
constexpr std::size_t most_looks_in_vain = 500;

// Members on one idle node.
using Lodgers = std::vector<Binding*>;

// The score would think as well of either.
bool is_as_good(const Node& other, const Node& chosen) {
  for (Slot slot = 0; slot < std::max(other.allocatable.size(), chosen.allocatable.size());
       ++slot) {
    // Nodes of one type differ a little.
    const Amount difference = std::abs(other.allocatable[slot] - chosen.allocatable[slot]);
    if (difference > chosen.allocatable[slot] / 16) return false;
  }
  return other.gpu_memory == chosen.gpu_memory && other.closes_at == chosen.closes_at &&
         other.separates_tenants() == chosen.separates_tenants() &&
         other.shape->taints == chosen.shape->taints;
}

bool could_move(const Members& members, const Lodgers& lodgers, const Node& to) {
  const Node& from = *lodgers.front()->node;
  if (to.restraint.is_last_resort || !is_as_good(to, from) || !members.may_use(to) ||
      members.domain_of(to) != members.domain_of(from)) {
    return false;
  }
  Amounts needed;
  for (const Binding* binding : lodgers) {
    const Kind& kind = members.kinds()[binding->kind];
    if (!kind.nodes->contains(to)) return false;
    needed.add(to.amounts_of(kind.need));
  }
  return to.free.covers(needed);
}

// The nodes that are left have so many GPUs each.
void move_all(const Members& members, Amount gpus, std::map<std::uint32_t, Lodgers> left,
              WorkMeter& work) {
  const nodedb::TopologyDomain& cluster =
      *left.begin()->second.front()->node->domains.front()->parent();
  std::size_t looks_in_vain = 0;
  cluster.any_idle(gpus, [&](Node& idle) {
    work.add(2);
    // A node that is among the chosen keeps its members.
    if (left.erase(idle.id) > 0) return left.empty();
    const auto last = std::prev(left.end());
    if (!could_move(members, last->second, idle)) return ++looks_in_vain > most_looks_in_vain;
    for (Binding* binding : last->second) binding->node = &idle;
    left.erase(last);
    return left.empty();
  });
}

}  // namespace

void move_to_broken_domains(const Members& members, Bindings& bindings, WorkMeter& work) {
  if (bindings.front().node->domains.empty()) return;
  std::map<Amount, std::map<std::uint32_t, Lodgers>> by_gpus;
  for (Binding& binding : bindings) {
    const Node& node = *binding.node;
    if (node.is_idle()) by_gpus[node.allocatable[nodedb::gpu_slot]][node.id].push_back(&binding);
  }
  for (auto& [gpus, nodes] : by_gpus) move_all(members, gpus, std::move(nodes), work);
}

}  // namespace berth::scheduler
