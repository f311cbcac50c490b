#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "model/time.h"

namespace berth::executor {

// Calls `look` for each key that is poked, on several threads but never on two at once for one key.
// A key that is poked during its call is looked at again.
class WorkQueue {
 public:
  // Returns how soon the key needs another look, if it does.
  using Look = std::function<std::optional<Duration>(const std::string&, const std::stop_token&)>;

  explicit WorkQueue(Look look) : look_(std::move(look)) {}
  ~WorkQueue() { stop(); }

  // Pokes that come before this wait for it.
  void start(std::size_t threads);
  void stop();
  void poke(const std::string& key);

 private:
  using Moment = std::chrono::steady_clock::time_point;
  struct Entry {
    Moment due = Moment::max();
    bool is_busy = false;
  };

  void schedule(const std::string& key, Moment due);
  void work(const std::stop_token& stop);

  Look look_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  absl::flat_hash_map<std::string, Entry> entries_;
  // Those that are not busy.
  std::set<std::pair<Moment, std::string>> agenda_;
  // One idle thread watches the clock; the others sleep until they are needed.
  Moment watched_until_ = Moment::max();
  std::vector<std::jthread> threads_;
};

}  // namespace berth::executor
