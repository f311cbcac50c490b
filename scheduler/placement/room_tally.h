#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "scheduler/placement/node_filter.h"
#include "scheduler/placement/packing.h"
#include "scheduler/placement/pool_option.h"

namespace berth::scheduler {

// Nodes that a whole gang may share, since they have one `DomainName`.
struct Domain {
  std::vector<NodeRoom*> nodes;
  // How many members of each family the nodes could hold, were there no other families.
  absl::InlinedVector<std::int64_t, 2> places;
  // How many members they could hold in whole segments. Too many for members that differ.
  std::int64_t places_in_segments = 0;
  // For unlike members: the nodes' room together, and when `pack_as_room_grows` next tries.
  Totals room;
  std::uint32_t calls = 0;
  std::uint32_t next_try = 0;
  bool is_undecided = false;
};

// Counts the room for a gang on nodes as they are or might become, and changes none of them.
// Verdicts offer it empty nodes, placement their free room, and reservation and preemption add
// what runs would give back. All its searches share one allowance.
class RoomTally {
 public:
  using NodePredicate = std::function<bool(const Node&)>;
  // Nothing for a node that is not to be used.
  using RoomOf = std::function<std::optional<Room>(const Node&)>;

  static constexpr Work usual_allowance = 600'000;

  RoomTally(const PoolOption& option, WorkMeter& work, Work allowance = usual_allowance);

  // A packing to fall back on, which must outlive the tally. One of another gang is ignored.
  void suggest(std::span<const Binding> bindings);

  [[nodiscard]] NodeRoom* find(const Node& node) const;
  // Keeps the room that a node already has here. The members must be able to use the node.
  NodeRoom& offer(Node& node, const Room& room);
  void add_room(NodeRoom& node, const Holding& holding, Amount times = 1);
  // Offers nodes with room for a member, as many from each group as the gang can use.
  void offer_free_room(const NodeFilter& filter, const NodePredicate& is_allowed = {});
  // Both offer the nodes that suit the members; the second, only until they fit.
  void offer_all(const RoomOf& room_of);
  [[nodiscard]] Packing offer_until_fit(const RoomOf& room_of);

  [[nodiscard]] std::deque<Domain>& domains() { return domains_; }
  [[nodiscard]] Domain& domain_of(const NodeRoom& node) { return domains_[node.domain]; }
  // Exact for members that are alike. For others, `pack` has the last word.
  [[nodiscard]] bool has_enough(const Domain& domain) const;
  // The most members that any one domain has places for. Too high for members that differ.
  [[nodiscard]] std::uint32_t most_members() const;

  // Both prefer the domain's nodes in their order, once the topology has had its say. The second
  // gives up on unlike members unless they are easy.
  [[nodiscard]] Packing pack(const Domain& domain);
  [[nodiscard]] Packing pack_quickly(const Domain& domain);
  // For a caller that adds room bit by bit and asks after each. Once that has been costly, it tries
  // ever more rarely, so the caller must end with `pack_undecided`. Both prefer nodes by score.
  [[nodiscard]] Packing pack_as_room_grows(Domain& domain);
  [[nodiscard]] Packing pack_undecided();

 private:
  void count(const NodeRoom& node, int sign);
  // Null if the node is known already, or of no use.
  const NodeRoom* offer_if_new(Node& node, const RoomOf& room_of);
  void offer_free_room(nodedb::Access access, const NodeFilter& filter,
                       const NodePredicate& is_allowed);
  void offer_free_room(const Kind& family, const nodedb::NodeGroup& group, nodedb::Access access,
                       const NodePredicate& is_allowed);
  [[nodiscard]] Packing pack_greedily_on(std::span<NodeRoom* const> nodes);
  [[nodiscard]] Packing search_on(std::span<NodeRoom* const> nodes);
  [[nodiscard]] Packing follow_suggestions(const Domain& domain) const;
  [[nodiscard]] Packing compacted(Packing packing, const Domain& domain);
  [[nodiscard]] bool has_room_for(std::span<const Binding> bindings, const Domain& domain) const;

  const Members& members_;
  WorkMeter& work_;
  const Work full_allowance_;
  Work allowance_;
  Work wasted_ = 0;
  std::vector<std::span<const Binding>> suggestions_;
  std::deque<NodeRoom> nodes_;
  absl::flat_hash_map<const Node*, NodeRoom*> by_node_;
  std::deque<Domain> domains_;
  absl::flat_hash_map<DomainName, std::uint32_t> domain_ids_;
  // By the index of a domain, and a domain of the segments' level.
  absl::flat_hash_map<std::pair<std::uint32_t, const nodedb::TopologyDomain*>, std::int64_t>
      segment_places_;
};

// Puts the nodes that score best first.
void sort_by_score(Domain& domain);

}  // namespace berth::scheduler
