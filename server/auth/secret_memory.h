#pragma once

#include <cstddef>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <absl/container/flat_hash_map.h>

#include "model/time.h"

namespace berth::server {

// A hash under a key that lives and dies with the process. It can be kept and compared where the
// secret cannot: it is no use to a reader, and the time a comparison takes tells nothing.
[[nodiscard]] std::string fingerprint(std::string_view secret);

// Remembers something about each secret for a while, without keeping the secret. It may forget
// early when it is full. Thread-safe.
template <typename Fact>
class SecretMemory {
 public:
  [[nodiscard]] std::optional<Fact> recall(std::string_view secret, Time now) const {
    const std::string key = fingerprint(secret);
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(key);
    if (found == entries_.end() || found->second.until <= now) return std::nullopt;
    return found->second.fact;
  }

  void remember(std::string_view secret, Fact fact, Time until, Time now) {
    std::string key = fingerprint(secret);
    const std::lock_guard lock(mutex_);
    if (entries_.size() >= capacity) {
      absl::erase_if(entries_, [&](const auto& entry) { return entry.second.until <= now; });
      if (entries_.size() >= capacity / 2) entries_.clear();
    }
    entries_.insert_or_assign(std::move(key), Entry{std::move(fact), until});
  }

 private:
  static constexpr std::size_t capacity = 50'000;

  struct Entry {
    Fact fact;
    Time until;
  };

  mutable std::mutex mutex_;
  absl::flat_hash_map<std::string, Entry> entries_;
};

}  // namespace berth::server
