#pragma once

#include "scheduler/decision.h"

// A job that is placed first gets a claim. Claims become leases at the end of a round, so a
// placement that the same round takes back is never heard of; and a job that has preempted keeps
// its claim until its victims have gone.

namespace berth::scheduler {

// Evicts the victims, takes the room, and takes the job out of its line.
void place(World& world, Job& leader, const Bid& bid, const Option& option,
           const Decision& decision);

// Returns the job, with its gang, to its place in line. Does nothing if it has no claim.
void withdraw_claim(World& world, Job& member);

// Leases the claims whose room is there, and withdraws those that can no longer have it.
void settle_claims(World& world);

// The order that starts a live run.
[[nodiscard]] Lease lease_of(World& world, const Holding& holding);

}  // namespace berth::scheduler
