#pragma once

#include <filesystem>
#include <string>
#include <variant>

#include "simulator/traces/trace.h"

namespace berth::simulator {

// The text of a job file, or a trace.
using JobsInput = std::variant<std::string, Trace>;

// The content says which it is, and whether it is gzipped. The path "-" is standard input.
[[nodiscard]] Result<JobsInput> read_jobs_input(const std::filesystem::path& path,
                                                QueueBy queue_by);

}  // namespace berth::simulator
