#include "scheduler/placement/topology/segments.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "scheduler/placement/topology/domain_rooms.h"
#include "scheduler/placement/topology/ranks.h"

namespace berth::scheduler {
namespace {

// By kind, how many members.
using Makeup = std::map<std::uint32_t, std::uint32_t>;

// Below the level of segments, the roomiest domains go first, so that few are used.
NodeRooms roomiest_first(const Members& members, const NodeRooms& nodes, std::size_t level,
                         WorkMeter& work) {
  if (level == nodes.front()->node->domains.size()) return nodes;
  std::vector<DomainRoom> domains = split_by_domain(members, nodes, level, work);
  std::ranges::stable_sort(domains, std::greater<>(), &DomainRoom::places);
  for (DomainRoom& each : domains)
    each.nodes = roomiest_first(members, each.nodes, level + 1, work);
  return nodes_of(domains);
}

// Packs some of a gang's members into one domain. The bindings have the gang's kinds.
Packing pack_some(const Members& gang, const Makeup& makeup, const NodeRooms& nodes, Work allowance,
                  WorkMeter& work) {
  std::vector<Kind> kinds;
  std::vector<std::uint32_t> indices;
  for (const auto& [kind, count] : makeup) {
    kinds.push_back({gang.kinds()[kind].nodes, gang.kinds()[kind].need, count});
    indices.push_back(kind);
  }
  work.add(10 * kinds.size() + nodes.size());
  const Members some(std::move(kinds), {}, nodedb::Tracking::absent);
  NodeRooms suitable = nodes;
  std::erase_if(suitable, [&](const NodeRoom* node) { return !some.may_use(*node->node); });
  Packing packing = pack_greedily(some, suitable, work);
  if (packing.answer == Answer::unknown && allowance > 0)
    packing = pack_by_search(some, suitable, allowance, work);
  if (packing) packing.bindings = order_by_topology(some, packing.bindings);
  for (Binding& binding : packing.bindings) binding.kind = indices[binding.kind];
  return packing;
}

Packing fill_with_alike_segments(const Members& members, std::span<const DomainRoom> domains,
                                 WorkMeter& work) {
  Packing all{Answer::yes};
  for (const DomainRoom& domain : domains) {
    auto wanted = std::min<std::int64_t>(domain.places, members.count() - std::ssize(all.bindings));
    if (wanted == 0) continue;
    for (const NodeRoom* node :
         roomiest_first(members, domain.nodes, *members.layout().segment_level + 1, work)) {
      const std::int64_t count = std::min(wanted, places_on(members, *node));
      all.bindings.insert(all.bindings.end(), count, {node->node});
      wanted -= count;
    }
  }
  if (all.bindings.size() < members.count()) return {Answer::no};
  auto binding = all.bindings.begin();
  for (std::uint32_t kind = 0; kind < members.kinds().size(); ++kind) {
    for (std::uint32_t left = members.kinds()[kind].members; left > 0; --left)
      (binding++)->kind = kind;
  }
  return house_all(members, nodes_of(domains), all.bindings, work) ? all : Packing{Answer::unknown};
}

std::vector<Makeup> list_makeups(const Members& members) {
  const Layout& layout = members.layout();
  std::vector<Makeup> makeups(members.count() / layout.segment_size);
  for (std::size_t rank = 0; rank < members.count(); ++rank) {
    ++makeups[rank / layout.segment_size][layout.kinds_by_rank[rank]];
  }
  return makeups;
}

// Packs the segment into the first few nodes that it fits, and takes their room. Nodes that come
// before those are given up.
Packing take_next_nodes(const Members& members, const Makeup& segment, std::span<NodeRoom>& left,
                        WorkMeter& work) {
  const std::size_t stride = members.layout().segment_size;
  for (; !left.empty(); left = left.subspan(std::min(stride, left.size()))) {
    NodeRooms nodes;
    for (NodeRoom& node : left.first(std::min(2 * stride, left.size()))) nodes.push_back(&node);
    Packing packing = pack_some(members, segment, nodes, 0, work);
    if (!packing) continue;
    for (const Binding& binding : packing.bindings) {
      std::ranges::find(left, binding.node, &NodeRoom::node)
          ->room.take(members.kinds()[binding.kind].need, binding.gpu);
    }
    return packing;
  }
  return {Answer::unknown};
}

// One walk through the topology, which does for most gangs at a cost that follows their size.
Packing fill_with_segments_in_turn(const Members& members, std::vector<DomainRoom> domains,
                                   WorkMeter& work) {
  std::ranges::sort(domains, is_earlier_in_topology, [](const DomainRoom& each) -> const Node& {
    return *each.nodes.front()->node;
  });
  const std::vector<Makeup> segments = list_makeups(members);
  auto segment = segments.begin();
  Packing all{Answer::yes};
  for (auto domain = domains.begin(); segment != segments.end(); ++domain) {
    if (domain == domains.end()) return {Answer::unknown};
    std::vector<NodeRoom> rooms;
    for (const NodeRoom* node : domain->nodes) rooms.push_back(*node);
    for (std::span<NodeRoom> left(rooms); segment != segments.end(); ++segment) {
      const Packing packing = take_next_nodes(members, *segment, left, work);
      if (!packing) break;
      all.bindings.insert(all.bindings.end(), packing.bindings.begin(), packing.bindings.end());
    }
  }
  std::ranges::stable_sort(all.bindings, {}, &Binding::kind);
  return all;
}

// Gives each segment in turn the first domain that can take it too, and goes back when none can.
// The most common makeup comes last, where going back would be in vain. Most gangs have one or two
// segments of any other.
class SegmentSearch {
 public:
  SegmentSearch(const Members& members, std::vector<DomainRoom> domains, Work allowance,
                WorkMeter& work)
      : members_(members),
        domains_(std::move(domains)),
        work_(work),
        limit_(work.total() + allowance),
        makeups_(list_makeups(members)),
        loads_(domains_.size()) {
    order_.resize(makeups_.size());
    std::iota(order_.begin(), order_.end(), 0);
    std::map<Makeup, std::size_t> counts;
    for (const Makeup& each : makeups_) ++counts[each];
    std::ranges::stable_sort(order_, {}, [&](std::size_t at) {
      return std::tie(counts.at(makeups_[at]), makeups_[at]);
    });
    uncommon_ = order_.size() - counts.at(makeups_[order_.back()]);
  }

  Packing pack() && {
    if (has_room_for_common(/*keeps=*/false) && place_all()) return {Answer::yes, bind()};
    return {is_unsure_ || is_spent() ? Answer::unknown : Answer::no};
  }

 private:
  [[nodiscard]] const Makeup& makeup(std::size_t step) const { return makeups_[order_[step]]; }
  [[nodiscard]] bool is_spent() const { return work_.total() > limit_; }

  bool place_all() {
    for (std::size_t from = 0; !is_spent();) {
      const std::size_t step = chosen_.size();
      if (step == uncommon_ && has_room_for_common(/*keeps=*/true)) return true;
      if (step == uncommon_ || from == domains_.size()) {
        if (step == 0) return false;
        from = retreat(makeup(step - 1)) + 1;
      } else if (!try_domain(from, makeup(step))) {
        ++from;
      } else if (makeup(step + 1) != makeup(step)) {
        // Equal segments take domains in rising order, since any other is the same packing.
        from = 0;
      }
    }
    return false;
  }

  bool has_room_for_common(bool keeps) {
    const Makeup& common = makeup(uncommon_);
    const std::size_t before = chosen_.size();
    const std::size_t after = before + order_.size() - uncommon_;
    for (std::size_t domain = 0;
         chosen_.size() < after && domain < domains_.size() && !is_spent();) {
      if (!try_domain(domain, common)) ++domain;
    }
    const bool has_room = chosen_.size() == after;
    while (!(has_room && keeps) && chosen_.size() > before) retreat(common);
    return has_room;
  }

  bool try_domain(std::size_t domain, const Makeup& segment) {
    work_.add(4);
    chosen_.push_back(domain);
    for (const auto& [kind, count] : segment) loads_[domain][kind] += count;
    const auto [known, is_new] = packings_.try_emplace({domain, loads_[domain]});
    if (is_new) {
      known->second = pack_some(members_, loads_[domain], domains_[domain].nodes,
                                limit_ - std::min(limit_, work_.total()), work_);
    }
    is_unsure_ |= known->second.answer == Answer::unknown;
    if (!known->second) retreat(segment);
    return static_cast<bool>(known->second);
  }

  std::size_t retreat(const Makeup& segment) {
    const std::size_t domain = chosen_.back();
    chosen_.pop_back();
    for (const auto& [kind, count] : segment) {
      loads_[domain][kind] -= count;
      if (loads_[domain][kind] == 0) loads_[domain].erase(kind);
    }
    return domain;
  }

  // Equal segments trade domains, so that ranks follow the topology.
  [[nodiscard]] std::vector<std::size_t> domains_by_segment() {
    std::vector<std::size_t> domains(order_.size());
    for (std::size_t first = 0, end = 0; first < order_.size(); first = end) {
      while (end < order_.size() && makeup(end) == makeup(first)) ++end;
      std::ranges::sort(
          std::span(chosen_).subspan(first, end - first), is_earlier_in_topology,
          [&](std::size_t at) -> const Node& { return *domains_[at].nodes.front()->node; });
      for (std::size_t step = first; step < end; ++step) domains[order_[step]] = chosen_[step];
    }
    return domains;
  }

  Bindings bind() {
    const std::vector<std::size_t> domains = domains_by_segment();
    std::map<std::pair<std::size_t, std::uint32_t>, std::size_t> used;
    Bindings bindings;
    for (std::size_t segment = 0; segment < domains.size(); ++segment) {
      const Bindings& there = packings_.at({domains[segment], loads_[domains[segment]]}).bindings;
      for (const auto& [kind, count] : makeups_[segment]) {
        std::size_t& taken = used[{domains[segment], kind}];
        const auto next = std::ranges::lower_bound(there, kind, {}, &Binding::kind) + taken;
        bindings.insert(bindings.end(), next, next + count);
        taken += count;
      }
    }
    std::ranges::stable_sort(bindings, {}, &Binding::kind);
    return bindings;
  }

  const Members& members_;
  const std::vector<DomainRoom> domains_;
  WorkMeter& work_;
  const Work limit_;
  // By segment.
  std::vector<Makeup> makeups_;
  // The segments, with equal ones together; and the domains of the first so many.
  std::vector<std::size_t> order_;
  std::vector<std::size_t> chosen_;
  // How many come before those of the most common makeup.
  std::size_t uncommon_ = 0;
  // By domain.
  std::vector<Makeup> loads_;
  std::map<std::pair<std::size_t, Makeup>, Packing> packings_;
  bool is_unsure_ = false;
};

}  // namespace

Packing pack_segments(const Members& members, std::span<NodeRoom* const> nodes, Work allowance,
                      WorkMeter& work) {
  std::vector<DomainRoom> domains =
      split_by_domain(members, nodes, *members.layout().segment_level, work);
  std::erase_if(domains, [](const DomainRoom& each) { return each.places == 0; });
  if (members.are_alike()) return fill_with_alike_segments(members, domains, work);
  if (Packing packing = fill_with_segments_in_turn(members, domains, work)) return packing;
  return SegmentSearch(members, std::move(domains), allowance, work).pack();
}

}  // namespace berth::scheduler
