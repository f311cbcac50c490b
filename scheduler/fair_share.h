#pragma once

#include <cstdint>

#include "scheduler/holdings.h"

// Weighted dominant resource fairness within one pool.

namespace berth::scheduler {

// Shares closer than this are equal. A thousandth of a CPU among a billion is still more.
constexpr double share_tolerance = 1e-13;

// The largest part of the pool that `amounts` is of any resource that counts.
[[nodiscard]] double share_of(const Pool& pool, const Totals& amounts);

// Where one more job would leave a queue, against its entitlement. Serving queues in this order
// brings each within one job of its entitlement; going by share alone would favour heavy queues.
enum class Standing : std::uint8_t { within, crossing, beyond };

struct Prospect {
  Standing standing = Standing::within;
  // The queue's share with the job.
  double share = 0;
};

[[nodiscard]] Prospect prospect_of(const Pool& pool, const Account& account, const Totals& job);

// The same for a job that the queue already runs.
[[nodiscard]] Standing standing_with(const Pool& pool, const Account& account, const Totals& job);

// Whether a queue that holds `held` may lose runs of `lost` to a job with this prospect.
[[nodiscard]] bool may_lose(const Site& site, const Pool& pool, const Account& victim,
                            const Totals& held, const Totals& lost, const Prospect& taker,
                            double taker_entitlement);

// Works out the entitlements, and who is over theirs.
void divide(const Site& site, Holdings& holdings, Pool& pool);

}  // namespace berth::scheduler
