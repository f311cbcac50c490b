#include "scheduler/placement/topology/compaction.h"

#include <algorithm>
#include <optional>
#include <ranges>

#include <absl/container/flat_hash_set.h>

namespace berth::scheduler {
namespace {

class Narrowing {
 public:
  // Its sprawl is that from its level on.
  struct Choice {
    NodeRooms nodes;
    Sprawl sprawl;
  };

  Narrowing(const Members& members, const std::function<bool(const NodeRooms&)>& holds,
            WorkMeter& work)
      : members_(members), holds_(holds), work_(work) {}

  Choice narrow(const NodeRooms& nodes, std::size_t level) {
    const std::optional<std::size_t> segment_level = members_.layout().segment_level;
    if (level == nodes.front()->node->domains.size() || (segment_level && level > *segment_level)) {
      return {nodes};
    }
    std::vector<DomainRoom> domains = split_by_domain(members_, nodes, level, work_);
    std::ranges::stable_sort(domains, std::greater<>(), [](const DomainRoom& each) {
      return std::pair(each.domain->is_labelled(), each.places);
    });
    Best best;
    // Tightest first, and otherwise in the order given.
    std::vector<const DomainRoom*> roomy;
    for (const DomainRoom& each : domains) {
      if (each.domain->is_labelled() && each.places >= members_.count()) roomy.push_back(&each);
    }
    std::ranges::stable_sort(roomy, {}, &DomainRoom::places);
    for (const DomainRoom* each : roomy) {
      if (hold({each, 1})) consider({each, 1}, level, best);
    }
    if (!best) consider_several(domains, level, best);
    return *std::move(best);
  }

 private:
  using Best = std::optional<Choice>;

  bool hold(std::span<const DomainRoom> domains) {
    work_.add(1 + domains.size() / 8);
    std::int64_t places = 0;
    for (const DomainRoom& each : domains) places += each.places;
    return places >= members_.count() && (members_.are_alike() || holds_(nodes_of(domains)));
  }

  // The roomiest that are enough. The last may give way to the tightest that will do in its place.
  void consider_several(std::span<DomainRoom> domains, std::size_t level, Best& best) {
    const auto counts = std::views::iota(std::size_t{1}, domains.size());
    const std::size_t count =
        1 + (std::ranges::partition_point(
                 counts, [&](std::size_t first) { return !hold(domains.first(first)); }) -
             counts.begin());
    const std::span<DomainRoom> taken = domains.first(count);
    const auto with_last = [&](DomainRoom& other, const auto& act) {
      std::swap(taken.back(), other);
      const bool outcome = act();
      std::swap(taken.back(), other);
      return outcome;
    };
    const std::span<DomainRoom> spare = domains.subspan(count);
    const auto too_small = std::ranges::partition_point(spare, [&](DomainRoom& other) {
      return other.domain->is_labelled() && with_last(other, [&] { return hold(taken); });
    });
    if (too_small != spare.begin()) {
      with_last(*std::prev(too_small), [&] { return hold(taken) && consider(taken, level, best); });
    }
    consider(taken, level, best);
  }

  // Returns whether they are the best so far.
  bool consider(std::span<const DomainRoom> domains, std::size_t level, Best& best) {
    work_.add(5);
    Choice choice = narrow(nodes_of(domains), level + 1);
    Sprawl& sprawl = choice.sprawl;
    sprawl.domains.insert(sprawl.domains.begin(), domains.size());
    if (domains.size() == 1) {
      const Amount gpus = choice.nodes.front()->node->allocatable[nodedb::gpu_slot];
      sprawl.wholeness.insert(sprawl.wholeness.begin(), domains.front().domain->wholeness(gpus));
    }
    if (best && !(sprawl < best->sprawl)) return false;
    best = std::move(choice);
    return true;
  }

  const Members& members_;
  const std::function<bool(const NodeRooms&)>& holds_;
  WorkMeter& work_;
};

}  // namespace

Sprawl sprawl_of(const Bindings& bindings) {
  const Node& first = *bindings.front().node;
  Sprawl sprawl;
  for (std::size_t level = 0; level < first.domains.size(); ++level) {
    absl::flat_hash_set<const void*> domains;
    for (const Binding& binding : bindings) {
      const nodedb::TopologyDomain* domain = binding.node->domains[level];
      domains.insert(domain->is_labelled() ? static_cast<const void*>(domain) : binding.node);
    }
    sprawl.domains.push_back(domains.size());
    if (domains.size() == 1) {
      sprawl.wholeness.push_back(
          first.domains[level]->wholeness(first.allocatable[nodedb::gpu_slot]));
    }
  }
  return sprawl;
}

NodeRooms narrow_to_few_domains(const Members& members, const NodeRooms& nodes,
                                const std::function<bool(const NodeRooms&)>& holds,
                                WorkMeter& work) {
  return Narrowing(members, holds, work).narrow(nodes, 0).nodes;
}

}  // namespace berth::scheduler
