#pragma once

#include <absl/container/flat_hash_map.h>

#include "store/schema/codec.h"

namespace berth::store {

// Gives scheduling keys their ids, and stores those that the database may lack. It trusts that
// what it wrote was committed, so it must not outlive a failed commit.
//
// A stored key names a pack after which no job has it, so that it can be deleted with that pack.
// Naming one well ahead saves most batches from writing it again.
class SchedulingKeyWriter {
 public:
  // Comes before each batch, with a bound on the packs that its jobs are in.
  void cover_packs_until(std::int64_t pack) {
    if (pack <= last_pack_ && known_.size() < most_remembered) return;
    known_.clear();
    last_ = {};
    last_pack_ = pack + packs_ahead;
  }

  [[nodiscard]] Digest id_of(const KeyPtr& key) {
    if (key == last_.first) return last_.second;
    const auto [entry, added] = known_.try_emplace(key);
    if (added) {
      const std::string bytes = encode(*key);
      entry->second = digest_of(bytes);
      unwritten_.add(entry->second, Bytes{bytes}, last_pack_);
    }
    last_ = {key, entry->second};
    return entry->second;
  }

  [[nodiscard]] Status write_new_keys(Connection& connection) {
    return std::exchange(unwritten_, {}).run(connection, R"(
      INSERT INTO scheduling_keys {rows} ON CONFLICT (id) DO UPDATE
      SET last_pack = excluded.last_pack WHERE scheduling_keys.last_pack < excluded.last_pack)");
  }

 private:
  static constexpr std::size_t most_remembered = 20'000;
  static constexpr std::int64_t packs_ahead = 1024;

  absl::flat_hash_map<KeyPtr, Digest, KeyHash, KeyEqual> known_;
  std::pair<KeyPtr, Digest> last_;
  std::int64_t last_pack_ = 0;
  Rows<Digest, Bytes, std::int64_t> unwritten_;
};

}  // namespace berth::store
