#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <ranges>
#include <vector>

#include "scheduler/state/reservations/limit_reservations.h"
#include "scheduler/state/runs/run_time.h"
#include "scheduler/state/runs/runs.h"

namespace berth::scheduler {

constexpr std::size_t most_reservations_per_pool = 16;

// Some of one pool's reservations, by their places.
struct ReservationSet {
  std::uint32_t bits = 0;

  [[nodiscard]] static constexpr ReservationSet all() { return {UINT32_MAX}; }
  [[nodiscard]] bool has(std::uint8_t place) const { return (bits >> place & 1) != 0; }
  [[nodiscard]] bool includes(ReservationSet other) const { return (other.bits & ~bits) == 0; }
  [[nodiscard]] bool empty() const { return bits == 0; }
  [[nodiscard]] ReservationSet with(std::uint8_t place) const { return {bits | 1U << place}; }
  bool operator==(const ReservationSet&) const = default;
};

// The nodes that a reserved job is to start on.
struct ReservedNodes {
  struct Held {
    Node* node = nullptr;
    // One for each kind of member that goes there, with their number.
    absl::InlinedVector<std::pair<Need, Amount>, 1> needs;
    // How much is kept idle now.
    Holding withheld;
  };

  // By node id.
  std::map<std::uint32_t, Held> by_id;
  // For unlike members.
  std::vector<Binding> bindings;
  // When the last run that is in the way is expected to end.
  Time horizon;
  // Some of them have maintenance to go through first.
  bool follow_maintenance = false;
  // What choosing them cost, and the pool's count of releases at that time.
  std::uint64_t cost = 0;
  std::uint64_t chosen_at = 0;
};

// The empty nodes of one template that a gang takes.
struct AwaitedPart {
  const Template* source = nullptr;
  std::uint32_t nodes = 0;
  // How many the template could have up at once.
  std::uint32_t most_up = 0;

  bool operator==(const AwaitedPart&) const = default;
};

using AwaitedNodes = std::vector<AwaitedPart>;

// Room that is being gathered for one job or gang.
struct Reservation {
  std::uint64_t serial = 0;
  const Pool* pool = nullptr;
  JobId job;
  const Queue* queue = nullptr;
  UserId user = 0;
  Charge charge;
  std::uint32_t limit_seconds = 0;
  // No other of its pool has the same.
  std::uint8_t place = 0;
  Time since;
  // Empty until they are chosen.
  ReservedNodes nodes;
  // maxReservedFraction lets it hold less than it needs, so the horizon is no promise.
  bool is_partial = false;
  // Allocations that must yield its room, oldest first. An entry may be out of date.
  std::vector<Ref> backfilled;
  // Set while its gang needs nodes to be added. It holds those that are there.
  AwaitedNodes awaited;

  // Its job waits for more than runs to end, perhaps for weeks. So it does not take the place of
  // the reservation that EASY backfilling gives to the first job that lacks only room.
  [[nodiscard]] bool is_deferred() const { return nodes.follow_maintenance || !awaited.empty(); }
  // Whether a job that ends by then may have a reservation of the same nodes, and of its caps.
  [[nodiscard]] bool comes_after(Time ends) const {
    return nodes.follow_maintenance && is_known(ends) && ends <= nodes.horizon;
  }
  // It awaits nodes, but first some of a template's busy ones must come free.
  [[nodiscard]] bool drains_template() const { return !awaited.empty() && nodes.horizon != Time{}; }
  [[nodiscard]] Time ends() const { return expected_end(nodes.horizon, limit_seconds); }
  [[nodiscard]] Payer payer() const { return {pool, queue, user}; }
  [[nodiscard]] const PriorityClass& rules() const { return charge.job_class->rules; }
};

// The pools' reservations. A job has one at most. A node has several only if each comes after
// another's job has ended, and withholds the most that any of them says.
class Reservations {
 public:
  // By pool id and serial.
  using All = std::map<std::pair<std::uint32_t, std::uint64_t>, Reservation>;
  using Snapshot = std::pair<All, LimitReservations>;

  Reservations(const SchedulingConfig& config, const Runs& runs, ChangeTracker& changes)
      : config_(config), runs_(runs), changes_(changes) {}

  // Oldest first.
  [[nodiscard]] auto in(const Pool& pool) const {
    return std::ranges::subrange(all_.lower_bound({pool.id, 0}),
                                 all_.lower_bound({pool.id + 1, 0})) |
           std::views::values;
  }
  [[nodiscard]] const Reservation* of(JobId job) const;
  [[nodiscard]] const Reservation* of(JobId job, const Pool& pool) const {
    const Reservation* own = of(job);
    return own != nullptr && own->pool == &pool ? own : nullptr;
  }
  // Of several, the one for the earliest time.
  [[nodiscard]] const Reservation* on(const Pool& pool, const Node& node) const;
  [[nodiscard]] const All& all() const { return all_; }
  [[nodiscard]] const LimitReservations& limits() const { return limits_; }
  [[nodiscard]] LimitReservations& limits() { return limits_; }

  // Wrong guesses could put a reserved job off for ever. So once one has had its reservation for
  // starvationTimeout, its pool goes by time limits until it starts.
  [[nodiscard]] bool trust_guesses(const Pool& pool, Time now) const;

  // What the node would have left at the horizon, with the job on it.
  struct Outlook {
    Room room;
    bool has_room_for_job = true;
  };
  [[nodiscard]] Outlook outlook_on(const Reservation& reservation,
                                   const ReservedNodes::Held& held) const;

  // The job must have none, and the pool fewer than the most.
  const Reservation& open(const Payer& payer, JobId job, const Charge& charge,
                          std::uint32_t limit_seconds, Time now);
  void close(const Reservation& reservation);
  // The others that have some of these nodes, and could not share them.
  [[nodiscard]] std::vector<const Reservation*> list_displaced(const Reservation& reservation,
                                                               const ReservedNodes& nodes) const;
  // Those that it displaces lose all their own.
  void set_nodes(const Reservation& reservation, ReservedNodes nodes);
  void set_awaited(const Reservation& reservation, AwaitedNodes awaited) {
    entry(reservation).awaited = std::move(awaited);
  }
  void add_backfilled(const Reservation& reservation, const Allocation& allocation) {
    entry(reservation).backfilled.push_back(allocation.self);
  }
  // Forgets the backfilled allocations that have gone, and withholds what the job needs.
  void withhold(const Reservation& reservation);
  // Call this after taking or freeing room on a node in the middle of a pass.
  void rebalance(const Pool& pool, const Node& node);

  [[nodiscard]] Snapshot snapshot() const { return {all_, limits_}; }
  void restore(Snapshot snapshot);

 private:
  Reservation& entry(const Reservation& reservation) {
    return all_.at({reservation.pool->id, reservation.serial});
  }
  // What maxReservedFraction leaves it beside the older ones. Nothing if that is enough.
  [[nodiscard]] std::optional<Totals> find_allowance(const Reservation& reservation) const;
  void set_withheld(const Reservation& reservation, ReservedNodes::Held& held,
                    const Holding& withheld);
  // Returns whether that changes what it withholds, or for whom.
  bool update_node(const Pool& pool, Node& node) const;

  const SchedulingConfig& config_;
  const Runs& runs_;
  ChangeTracker& changes_;
  All all_;
  LimitReservations limits_;
  std::uint64_t serials_ = 0;
};

}  // namespace berth::scheduler
