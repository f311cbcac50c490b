#pragma once

#include "cli/framework/command.h"
#include "os/log.h"

namespace berth::cli {

struct LogOptions {
  log::Level level = log::Level::info;
  log::Format format = log::Format::text;
};

// Adds --log-level and --log-format. The command passes the values to `log::configure`.
void add_log_options(Command& command, LogOptions& options);

}  // namespace berth::cli
