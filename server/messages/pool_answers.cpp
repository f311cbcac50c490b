#include "server/messages/pool_answers.h"

namespace berth::server {
namespace {

std::size_t weight_of_text(const std::string& text) { return text.size() / 1024; }

}  // namespace

PoolAnswers::QueuePtr PoolAnswers::find(std::uint64_t version, const std::string& queue) {
  const std::lock_guard lock(mutex_);
  const auto found = queues_.find(queue);
  return version == version_ && found != queues_.end() ? found->second : nullptr;
}

PoolAnswers::QueuePtr PoolAnswers::add(std::uint64_t version, const std::string& queue,
                                       std::string default_namespace, std::size_t most) {
  auto added = std::make_shared<OfQueue>(std::move(default_namespace));
  Queues forgotten;
  const std::lock_guard lock(mutex_);
  if (version < version_) return added;
  if (std::exchange(version_, version) != version || weight_ >= most) forgotten = forget_all();
  weight_ += 1 + weight_of_text(queue);
  if (weight_ > most) return added;
  return queues_.try_emplace(queue, std::move(added)).first->second;
}

PoolAnswers::Answer PoolAnswers::find(const OfQueue& queue, const scheduler::PodGroup& group) {
  const std::lock_guard lock(mutex_);
  const auto found = queue.answers_.find(group);
  return found == queue.answers_.end() ? nullptr : found->second;
}

// The engine's own cache is still there behind this one, so starting afresh costs little.
void PoolAnswers::add(OfQueue& queue, const scheduler::PodGroup& group, Answer answer,
                      std::size_t most) {
  Queues forgotten;
  const std::lock_guard lock(mutex_);
  weight_ += group.kinds.size() + weight_of_text(*answer);
  if (weight_ > most) {
    forgotten = forget_all();
  } else {
    queue.answers_.try_emplace(group, std::move(answer));
  }
}

PoolAnswers::Queues PoolAnswers::forget_all() {
  weight_ = 0;
  return std::exchange(queues_, {});
}

}  // namespace berth::server
