#pragma once

#include <string>

#include "scheduler/decision/decider.h"

namespace berth::scheduler {

struct Wait {
  WaitReason reason = WaitReason::turn;
  std::string words;
};

// Puts a decision into words, with the numbers behind it.
class WaitWords {
 public:
  WaitWords(const Capacity& capacity, const Caps& caps, const Guarantees& guarantees,
            const Budgets& budgets, const Reservations& reservations, const NodeFinder& nodes,
            WorkMeter& work)
      : capacity_(capacity),
        caps_(caps),
        guarantees_(guarantees),
        budgets_(budgets),
        reservations_(reservations),
        nodes_(nodes),
        work_(work) {}

  [[nodiscard]] Wait of(const Candidate& candidate, const PoolOption& option,
                        const Decision& decision) const;

 private:
  [[nodiscard]] std::string of_closure(const Node& node, const Charge& charge) const;
  [[nodiscard]] std::string of_closed_nodes(const Candidate& candidate,
                                            const PoolOption& option) const;
  [[nodiscard]] std::string of_maintenance(const Candidate& candidate, const Node& node) const;
  [[nodiscard]] std::string of_reserved_limit(const Candidate& candidate,
                                              const LimitReservation& reservation) const;
  [[nodiscard]] std::string of_deferred_cap(const Candidate& candidate, const Cap& cap) const;
  [[nodiscard]] std::string of_reserved_room(const Candidate& candidate,
                                             const Reservation& reservation) const;

  const Capacity& capacity_;
  const Caps& caps_;
  const Guarantees& guarantees_;
  const Budgets& budgets_;
  const Reservations& reservations_;
  const NodeFinder& nodes_;
  WorkMeter& work_;
};

}  // namespace berth::scheduler
