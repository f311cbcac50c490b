#include "server/relay/leader_finder.h"

namespace berth::server {
namespace {

constexpr std::chrono::seconds finder_period{1};
constexpr std::chrono::seconds finder_patience{4};

}  // namespace

void LeaderFinder::start(OwnContact own_contact, std::function<void()> on_change) {
  thread_ = std::jthread([this, own_contact = std::move(own_contact),
                          on_change = std::move(on_change)](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const auto found = look(own_contact());
      std::unique_lock lock(mutex_);
      const bool changed =
          found.has_value() != leader_.has_value() || (found && *found != *leader_);
      leader_ = found;
      found_at_ = Steady::now();
      lock.unlock();
      if (changed) on_change();
      lock.lock();
      wake_.wait_for(lock, stop, finder_period, [this] { return std::exchange(due_, false); });
    }
  });
}

void LeaderFinder::look_again() {
  const std::lock_guard lock(mutex_);
  due_ = true;
  wake_.notify_one();
}

Result<std::optional<store::LeaderContact>> LeaderFinder::leader() const {
  const std::lock_guard lock(mutex_);
  if (Steady::now() - found_at_ < finder_patience) return leader_;
  return fail(ErrorCode::unavailable, "Postgres does not answer; try again later");
}

// The leader reads too, since a failover of Postgres can lose what it published.
Result<std::optional<store::LeaderContact>> LeaderFinder::look(
    const std::optional<store::LeaderContact>& own) {
  return database_.read(
      [&](store::Connection& connection) -> Result<std::optional<store::LeaderContact>> {
        BERTH_ASSIGN(std::optional<store::LeaderContact> stored, store::read_contact(connection));
        if (!own || stored == own) return stored;
        BERTH_TRY(store::publish_contact(connection, *own));
        return own;
      },
      finder_patience);
}

}  // namespace berth::server
