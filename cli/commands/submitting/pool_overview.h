#pragma once

#include "cli/client/client.h"

namespace berth::cli {

// Prints each pool with what is free in it.
[[nodiscard]] Status show_pool_overview(const ClientOptions& options);

}  // namespace berth::cli
