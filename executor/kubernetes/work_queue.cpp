#include "executor/kubernetes/work_queue.h"

namespace berth::executor {

void WorkQueue::start(std::size_t threads) {
  while (threads_.size() < threads) {
    threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }
}

void WorkQueue::stop() {
  for (std::jthread& thread : threads_) thread.request_stop();
  threads_.clear();
}

void WorkQueue::poke(const std::string& key) {
  const std::lock_guard lock(mutex_);
  schedule(key, std::chrono::steady_clock::now());
}

void WorkQueue::schedule(const std::string& key, Moment due) {
  Entry& entry = entries_[key];
  if (due >= entry.due) return;
  const Moment earlier = std::exchange(entry.due, due);
  if (entry.is_busy) return;
  agenda_.erase({earlier, key});
  agenda_.emplace(due, key);
  if (due < watched_until_) changed_.notify_one();
}

void WorkQueue::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto needs_me = [this] {
    return !agenda_.empty() && agenda_.begin()->first < watched_until_;
  };
  while (!stop.stop_requested()) {
    if (agenda_.empty() || agenda_.begin()->first > std::chrono::steady_clock::now()) {
      if (!needs_me()) {
        changed_.wait(lock, stop, needs_me);
        continue;
      }
      const Moment until = watched_until_ = agenda_.begin()->first;
      changed_.wait_until(lock, stop, until, needs_me);
      if (watched_until_ == until) watched_until_ = Moment::max();
      continue;
    }
    const std::string key = agenda_.extract(agenda_.begin()).value().second;
    entries_[key] = {.is_busy = true};
    if (needs_me()) changed_.notify_one();
    lock.unlock();
    const std::optional<Duration> again = look_(key, stop);
    lock.lock();
    Moment due = entries_.extract(key).mapped().due;
    if (again) due = std::min(due, std::chrono::steady_clock::now() + *again);
    if (due != Moment::max()) schedule(key, due);
  }
}

}  // namespace berth::executor
