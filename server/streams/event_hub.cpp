#include "server/streams/event_hub.h"

#include "store/schema/codec.h"

namespace berth::server {

std::shared_ptr<Feed> EventHub::open(const JobSet& job_set) {
  const store::Digest id = store::digest_of(job_set);
  const std::lock_guard lock(mutex_);
  if (feeds_.size() > sweep_at_size_) {
    std::erase_if(feeds_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_size_ = 2 * feeds_.size();
  }
  std::weak_ptr<Feed>& held = feeds_[id];
  std::shared_ptr<Feed> feed = held.lock();
  if (!feed) held = feed = std::make_shared<Feed>(job_set, database_, specs_);
  return feed;
}

void EventHub::announce(std::span<const store::Digest> job_sets) {
  const std::lock_guard lock(mutex_);
  for (const store::Digest id : job_sets) {
    const auto held = feeds_.find(id);
    if (held == feeds_.end()) continue;
    if (const std::shared_ptr<Feed> feed = held->second.lock()) feed->announce();
  }
}

void EventHub::announce_all() {
  const std::lock_guard lock(mutex_);
  for (const auto& [id, held] : feeds_) {
    if (const std::shared_ptr<Feed> feed = held.lock()) feed->announce();
  }
}

}  // namespace berth::server
