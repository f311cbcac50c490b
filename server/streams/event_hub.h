#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "server/streams/feed.h"

namespace berth::server {

// The feeds of the job sets that someone is watching. Thread-safe.
class EventHub {
 public:
  EventHub(store::ConnectionPool& database, store::SpecReader& specs)
      : database_(database), specs_(specs) {}

  // The feed lasts for as long as anyone holds it.
  [[nodiscard]] std::shared_ptr<Feed> open(const JobSet& job_set);

  void announce(std::span<const store::Digest> job_sets);
  // For when another server may have committed events.
  void announce_all();

 private:
  store::ConnectionPool& database_;
  store::SpecReader& specs_;
  std::mutex mutex_;
  std::map<store::Digest, std::weak_ptr<Feed>> feeds_;
  std::size_t sweep_at_size_ = 0;
};

}  // namespace berth::server
