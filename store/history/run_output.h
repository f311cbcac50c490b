#pragma once

#include <optional>

#include "berth/v1/executors.pb.h"
#include "store/batch/batch.h"

// What runs leave behind: the end of their output, their use of resources and their addresses.

namespace berth::store {

[[nodiscard]] Status write_run_output(Connection& connection, const Batch& batch);

[[nodiscard]] Result<std::optional<v1::LogText>> read_log_tail(Connection& connection, RunId run);

}  // namespace berth::store
