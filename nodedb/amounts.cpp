#include "nodedb/amounts.h"

namespace berth::nodedb {

ResourceSlots::ResourceSlots() {
  for (const auto name : {resource::gpu, resource::cpu, resource::memory, resource::pods})
    add(name);
}

Slot ResourceSlots::add(std::string_view name) {
  const auto [entry, is_new] = slots_.try_emplace(lookup_key(name), names_.size());
  if (is_new) names_.emplace_back(name);
  return entry->second;
}

std::optional<Slot> ResourceSlots::find(std::string_view name) const {
  const auto found = slots_.find(lookup_key(name));
  return found == slots_.end() ? std::nullopt : std::optional(found->second);
}

Amounts ResourceSlots::to_dense(const ResourceList& list) const {
  Amounts amounts;
  for (const auto& [name, amount] : list) {
    if (const auto slot = find(name)) amounts.set(*slot, amount);
  }
  return amounts;
}

}  // namespace berth::nodedb
