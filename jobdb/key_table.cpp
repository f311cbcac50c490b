#include "jobdb/key_table.h"

namespace berth::jobdb {

Ref KeyTable::acquire(const KeyPtr& key) {
  if (latest_ == no_ref || !KeyEqual()(entries_[latest_].key, key)) {
    const auto [entry, is_new] = refs_.try_emplace(key, no_ref);
    if (is_new) {
      entry->second = entries_.allocate();
      entries_[entry->second].key = key;
    }
    latest_ = entry->second;
  }
  ++entries_[latest_].uses;
  return latest_;
}

void KeyTable::release(Ref ref) {
  if (--entries_[ref].uses > 0) return;
  if (latest_ == ref) latest_ = no_ref;
  refs_.erase(entries_[ref].key);
  entries_.free(ref);
}

}  // namespace berth::jobdb
