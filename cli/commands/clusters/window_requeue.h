#pragma once

#include "cli/framework/command.h"

namespace berth::cli {

// `berth maintenance requeue`.
void add_window_requeue_command(Command& maintenance);

}  // namespace berth::cli
