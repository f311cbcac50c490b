#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "scheduler/site.h"
#include "scheduler/verdict.h"

// Finds nodes for a job or a gang in the room that is free.

namespace berth::scheduler {

using nodedb::Seating;

// Whether a job may use the room that a reservation withholds. If so it takes that room first,
// which leaves the open room to those who may not.
enum class Reach : std::uint8_t { open, all };

// Best fit, in clusters of the given availability.
[[nodiscard]] std::optional<Seating> find_seats(const Site& site, const Verdict& verdict,
                                                const Option& option, Reach reach,
                                                Availability wanted = Availability::open);

// Whether the job would fit once all our runs had ended, on the nodes that take work now.
[[nodiscard]] bool fits_if_drained(const Site& site, const Verdict& verdict, const Option& option);

// Offers the option's nodes to `tally` until the job fits. `room_of` gives nothing for a node that
// is not to be used.
[[nodiscard]] bool fits_in(nodedb::RoomTally& tally, const Option& option,
                           const std::function<std::optional<Amounts>(const Node&)>& room_of);

// Packs the tightest nodes first.
[[nodiscard]] std::optional<Seating> pack_tightly(const nodedb::RoomTally& tally,
                                                  nodedb::Domain& domain);

[[nodiscard]] inline bool is_usable(const Site& site, const Verdict& verdict, const Node& node) {
  return node.takes_work() &&
         site.availability(*node.cluster, verdict.total) != Availability::closed;
}

}  // namespace berth::scheduler
