#pragma once

#include <span>
#include <string>

#include "berth/v1/queues.pb.h"

namespace berth::cli {

// "4100 of 5000 GPU hours this month".
[[nodiscard]] std::string spending_text(const v1::QueueStatus::Budget& budget);

// Warns of the queue's budgets, and of those above it, that are spent or nearly so and that the
// request's jobs draw on.
void warn_of_budgets(const v1::QueueStatus& queue,
                     std::span<const api::JobSubmitRequestItem* const> jobs);

}  // namespace berth::cli
