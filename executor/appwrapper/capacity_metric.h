#pragma once

#include <stop_token>

#include "executor/backend.h"
#include "kube/client.h"

namespace berth::executor {

// Passes MCAD's figure of a cluster's free capacity on as a cap on new leases, for as long as it is
// served and fresh. Returns when told to stop.
void follow_capacity_metric(const kube::Client& client, BackendEvents& events,
                            const std::stop_token& stop);

}  // namespace berth::executor
