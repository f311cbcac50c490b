#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "nodedb/node_set.h"

namespace berth::nodedb {

// The members of a gang that are alike. A job that runs alone is one part of one member.
struct GangPart {
  NodeSet nodes;
  Amounts need;
  std::uint32_t members = 1;
};

// Where one member goes.
struct Seat {
  Node* node;
  std::uint32_t part;
};

using Seating = absl::InlinedVector<Seat, 1>;

// A node with the room that it is supposed to have.
struct Spot {
  Node* node;
  Amounts room;
  std::uint32_t domain;
};

// Nodes that a whole gang may share: one cluster, and one value of the uniformity label.
struct Domain {
  std::vector<Spot*> spots;
  // How many members of each part the spots could hold, were there no other parts.
  absl::InlinedVector<std::int64_t, 2> places;
};

// Counts the room for a gang on nodes as they are or might become, and changes none of them.
// Verdicts offer it empty nodes, placement their free room, and reservation and preemption add
// what runs would give back.
class RoomTally {
 public:
  RoomTally(std::span<const GangPart> parts, std::string_view uniformity_label);

  [[nodiscard]] bool suits_any_part(const Node& node) const;
  [[nodiscard]] Spot* find(const Node& node) const;
  // Keeps the room that a node already has here. The node must suit some part.
  Spot& offer(Node& node, const Amounts& room);
  void add_room(Spot& spot, const Amounts& amounts, Amount times = 1);

  // Offers the tightest nodes with room for a member, as many from each group as a gang can use.
  void offer_free_room(Access access, const std::function<bool(const Cluster&)>& accepts);

  [[nodiscard]] std::deque<Domain>& domains() { return domains_; }
  [[nodiscard]] Domain& domain_of(const Spot& spot) { return domains_[spot.domain]; }
  [[nodiscard]] std::size_t size() const { return spots_.size(); }
  // Exact for a gang of one part. With more, `pack` has the last word.
  [[nodiscard]] bool has_enough(const Domain& domain) const;
  // The most members that any one domain has places for.
  [[nodiscard]] std::uint32_t most_members() const;

  // Seats every member, filling the domain's spots in their order. Parts that differ make this bin
  // packing, so the search is exhaustive for small gangs and gives up on hard large ones.
  [[nodiscard]] std::optional<Seating> pack(const Domain& domain) const;

 private:
  void count(const Spot& spot, int sign);

  std::span<const GangPart> parts_;
  std::string_view label_;
  std::int64_t members_ = 0;
  std::deque<Spot> spots_;
  absl::flat_hash_map<const Node*, Spot*> spots_by_node_;
  std::deque<Domain> domains_;
  absl::flat_hash_map<std::pair<const Cluster*, std::string_view>, std::uint32_t> domain_ids_;
};

}  // namespace berth::nodedb
