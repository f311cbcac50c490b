#pragma once

#include <utility>

#include <absl/container/flat_hash_map.h>

#include "model/scheduling_key.h"
#include "store/codec.h"

namespace berth::store {

// Gives scheduling keys their ids, and stores those that the database may lack. It trusts that
// what it wrote was committed, so it must not outlive a failed commit.
class KeyTable {
 public:
  [[nodiscard]] Digest id_of(const KeyPtr& key) {
    if (key == last_.first) return last_.second;
    if (known_.size() >= most_remembered) known_.clear();
    const auto [entry, added] = known_.try_emplace(key);
    if (added) {
      const std::string bytes = encode(*key);
      entry->second = digest_of(bytes);
      unwritten_.add(entry->second, Bytes{bytes});
    }
    last_ = {key, entry->second};
    return entry->second;
  }

  [[nodiscard]] Status write_new_keys(Connection& connection) {
    return std::exchange(unwritten_, {})
        .run(connection, "INSERT INTO scheduling_keys {rows} ON CONFLICT DO NOTHING");
  }

 private:
  static constexpr std::size_t most_remembered = 20'000;

  absl::flat_hash_map<KeyPtr, Digest, KeyHash, KeyEqual> known_;
  std::pair<KeyPtr, Digest> last_;
  Rows<Digest, Bytes> unwritten_;
};

}  // namespace berth::store
