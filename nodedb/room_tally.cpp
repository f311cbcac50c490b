#include "nodedb/room_tally.h"

namespace berth::nodedb {
namespace {

constexpr std::size_t most_packing_retreats = 20'000;

}  // namespace

RoomTally::RoomTally(std::span<const GangPart> parts, std::string_view uniformity_label)
    : parts_(parts), label_(uniformity_label) {
  for (const GangPart& part : parts) members_ += part.members;
}

bool RoomTally::suits_any_part(const Node& node) const {
  return std::ranges::any_of(parts_, [&](const GangPart& part) {
    return part.nodes.contains(node) && node.allocatable.covers(part.need);
  });
}

Spot* RoomTally::find(const Node& node) const {
  const auto found = spots_by_node_.find(&node);
  return found == spots_by_node_.end() ? nullptr : found->second;
}

Spot& RoomTally::offer(Node& node, const Amounts& room) {
  Spot*& spot = spots_by_node_[&node];
  if (spot != nullptr) return *spot;
  const std::string_view value = label_.empty() ? std::string_view() : *node.label(label_);
  const auto [entry, is_new] = domain_ids_.try_emplace({node.cluster, value}, domains_.size());
  if (is_new) domains_.emplace_back().places.resize(parts_.size());
  spot = &spots_.emplace_back(Spot{&node, room, entry->second});
  domain_of(*spot).spots.push_back(spot);
  count(*spot, 1);
  return *spot;
}

void RoomTally::add_room(Spot& spot, const Amounts& amounts, Amount times) {
  count(spot, -1);
  spot.room.add(amounts, times);
  count(spot, 1);
}

void RoomTally::count(const Spot& spot, int sign) {
  for (std::size_t index = 0; index < parts_.size(); ++index) {
    const GangPart& part = parts_[index];
    if (parts_.size() > 1 && !part.nodes.contains(*spot.node)) continue;
    domain_of(spot).places[index] += sign * spot.room.times_covered(part.need, members_);
  }
}

void RoomTally::offer_free_room(Access access, const std::function<bool(const Cluster&)>& accepts) {
  for (std::size_t index = 0; index < parts_.size(); ++index) {
    const GangPart& part = parts_[index];
    for (const NodeGroup* group : part.nodes.groups) {
      if (!accepts(*group->cluster)) continue;
      // One member of another part can spoil a whole node, so among unlike parts it counts once.
      absl::flat_hash_map<std::uint32_t, std::int64_t> places_by_domain;
      group->index(access).find(part.need, [&](Node& node) {
        if (part.nodes.excludes(node)) return false;
        const Spot& spot = offer(node, node.room(access));
        std::int64_t& places = places_by_domain[spot.domain];
        places += parts_.size() > 1 ? 1 : spot.room.times_covered(part.need, members_);
        return places >= members_ && has_enough(domain_of(spot));
      });
    }
    for (Node* node : part.nodes.included) {
      if (NodeSet::has_room(*node, part.need, access) && accepts(*node->cluster)) {
        offer(*node, node->room(access));
      }
    }
  }
}

bool RoomTally::has_enough(const Domain& domain) const {
  for (std::size_t index = 0; index < parts_.size(); ++index) {
    if (domain.places[index] < parts_[index].members) return false;
  }
  return true;
}

std::uint32_t RoomTally::most_members() const {
  std::int64_t most = 0;
  for (const Domain& domain : domains_) {
    std::int64_t members = 0;
    for (std::size_t index = 0; index < parts_.size(); ++index) {
      members += std::min<std::int64_t>(domain.places[index], parts_[index].members);
    }
    most = std::max(most, members);
  }
  return static_cast<std::uint32_t>(most);
}

// A depth-first search whose first descent is first fit. Members of one part are interchangeable,
// so each starts looking where the last one sat down.
std::optional<Seating> RoomTally::pack(const Domain& domain) const {
  if (!has_enough(domain)) return std::nullopt;
  Seating seating;
  for (std::uint32_t part = 0; part < parts_.size(); ++part) {
    seating.insert(seating.end(), parts_[part].members, Seat{nullptr, part});
  }
  std::vector<Amounts> rooms;
  for (const Spot* spot : domain.spots) rooms.push_back(spot->room);

  std::vector<std::size_t> chosen;
  std::size_t next = 0;
  for (std::size_t effort = 0; chosen.size() < seating.size();) {
    Seat& seat = seating[chosen.size()];
    const GangPart& part = parts_[seat.part];
    const std::size_t first = next;
    while (next < rooms.size() &&
           !(rooms[next].covers(part.need) && part.nodes.contains(*domain.spots[next]->node))) {
      ++next;
    }
    if (next < rooms.size()) {
      rooms[next].subtract(part.need);
      seat.node = domain.spots[next]->node;
      chosen.push_back(next);
      if (chosen.size() < seating.size() && seating[chosen.size()].part != seat.part) next = 0;
      continue;
    }
    effort += 1 + (next - first) / 16;
    if (chosen.empty() || effort > most_packing_retreats) return std::nullopt;
    rooms[chosen.back()].add(parts_[seating[chosen.size() - 1].part].need);
    next = chosen.back() + 1;
    chosen.pop_back();
  }
  return seating;
}

}  // namespace berth::nodedb
