#pragma once

#include <optional>

#include "scheduler/world.h"

namespace berth::scheduler {

// Rules out lanes by the subtree, for one pass over one pool. It may pass a lane that cannot start,
// which `decide` then refuses, but never fails one that can.
class Sieve {
 public:
  Sieve(World& world, Pool& pool);

  // At home in the pool, and within the queue's caps.
  [[nodiscard]] bool may_belong(const Account& account, const Wants& wants);

  // That, and it has room or may make some.
  [[nodiscard]] bool may_start(const Account& account, const Wants& wants);

 private:
  [[nodiscard]] bool may_pass_reservation(const Wants& wants) const;
  [[nodiscard]] bool has_room(const Wants& wants, nodedb::Access access);

  World& world_;
  Pool& pool_;
  std::uint64_t groups_ = 0;
  // By access, wants that last found no room and the pool's `room_version` then. Many queues want
  // much the same, and each look costs the pool's groups.
  std::array<std::optional<std::pair<Wants, std::uint64_t>>, 2> refused_;
};

}  // namespace berth::scheduler
