#pragma once

#include "armada/submit.pb.h"
#include "cli/client/tunnel_client.h"

// `berth run -it`. The job itself only waits, and the command runs in it as `berth exec` would run
// it. The job then ends with the command's code, or by itself if the session is lost.

namespace berth::cli {

// Makes the item wait, and returns the opening, without its job, that runs its command.
[[nodiscard]] v1::TunnelOpening turn_into_session(api::JobSubmitRequestItem& item);

// Waits for the job to run, and gives the command's exit code. Requires `catch_stop_signals`.
[[nodiscard]] Result<int> attend_session(const Client& client, const v1::TunnelOpening& opening,
                                         ExecFlags flags);

}  // namespace berth::cli
