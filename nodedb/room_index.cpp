#include "nodedb/room_index.h"

namespace berth::nodedb {

RoomSummary RoomSummary::of(Node& node, const Room& room) {
  const Amounts usable = room.for_many_pods();
  const Amount whole = std::clamp<Amount>(room.whole_gpus() / one_gpu, 0, UINT32_MAX);
  return {usable[cpu_slot], usable[memory_slot],
          usable[gpu_slot], static_cast<std::uint32_t>(whole),
          node.id,          &node};
}

const RoomIndex& RoomIndex::of(const NodeGroup& group) {
  if (group.rooms) return *group.rooms;
  group.rooms = std::make_shared<RoomIndex>();
  for (Node* node : group.nodes) {
    if (node->open_entry != FitIndex::none) group.rooms->insert(*node);
  }
  return *group.rooms;
}

template <typename Change>
void RoomIndex::change_shelves_of(Node& node, const Change& change) {
  const Room room = node.room(Access::open);
  const RoomSummary summary = RoomSummary::of(node, room);
  change(by_whole_gpus_, summary.whole_gpus, summary);
  if (summary.gpus == 0) return;
  for (const GpuPart& taken : room.shared) {
    const Amount left = taken.left();
    if (is_part_of_gpu(left)) change(by_leftover_, std::pair(taken.gpu.tenant, left), summary);
  }
}

void RoomIndex::insert(Node& node) {
  change_shelves_of(node, [](auto& shelves, const auto& key, const RoomSummary& summary) {
    shelves[key].insert(summary);
  });
}

void RoomIndex::erase(Node& node) {
  change_shelves_of(node, [](auto& shelves, const auto& key, const RoomSummary& summary) {
    // Two of its GPUs may have the same amount left.
    const auto shelf = shelves.find(key);
    if (shelf == shelves.end()) return;
    shelf->second.erase(summary);
    if (shelf->second.empty()) shelves.erase(shelf);
  });
}

}  // namespace berth::nodedb
