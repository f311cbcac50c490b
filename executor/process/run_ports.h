#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "model/error.h"
#include "os/descriptor.h"

namespace berth::executor {

// Runs share this host's network with all else on it, so this connects only if the socket that
// listens on the port is held by one of the run's processes, or by a command of `berth exec` in it.
[[nodiscard]] Result<os::Descriptor> connect_to_run(pid_t supervisor, const std::string& run_id,
                                                    std::uint16_t port);

}  // namespace berth::executor
