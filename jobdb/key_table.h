#pragma once

#include <cstdint>

#include <absl/container/flat_hash_map.h>

#include "jobdb/slab.h"
#include "model/scheduling_key.h"

namespace berth::jobdb {

// Keeps one copy of each scheduling key for as long as a job uses it.
class KeyTable {
 public:
  // Counts one more use of the key.
  [[nodiscard]] Ref acquire(const KeyPtr& key);
  void release(Ref ref);

  [[nodiscard]] const KeyPtr& operator[](Ref ref) const { return entries_[ref].key; }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }

 private:
  struct Entry {
    KeyPtr key;
    std::uint32_t uses = 0;
  };

  Slab<Entry> entries_;
  absl::flat_hash_map<KeyPtr, Ref, KeyHash, KeyEqual> refs_;
  // Jobs come in runs with one key, and comparing is cheaper than hashing.
  Ref latest_ = no_ref;
};

}  // namespace berth::jobdb
