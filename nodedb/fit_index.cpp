#include "nodedb/fit_index.h"

namespace berth::nodedb {

FitIndex::FitIndex(std::size_t width) : width_(width), values_(2 * width) {
  BERTH_CHECK(width > memory_slot);
}

FitIndex::Handle FitIndex::insert(Node* node, std::uint32_t id, const Amounts& room) {
  const Handle handle = allocate({id, node});
  values_.resize(2 * width_ * entries_.size());
  store(handle, room);
  link(handle);
  return handle;
}

void FitIndex::set_room(Handle handle, const Amounts& room) {
  revise(handle, [&] { store(handle, room); });
}

void FitIndex::store(Handle handle, const Amounts& room) {
  Amount* const own = &values_[2 * width_ * handle];
  for (Slot slot = 0; slot < width_; ++slot) own[slot] = std::max<Amount>(room[slot], 0);
}

Amounts FitIndex::most_room() const {
  Amounts amounts;
  for (Slot slot = 0; slot < width_; ++slot) amounts.set(slot, most(root_)[slot]);
  return amounts;
}

}  // namespace berth::nodedb
