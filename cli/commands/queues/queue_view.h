#pragma once

#include "berth/v1/queues.pb.h"
#include "cli/framework/output.h"

// How queues are shown.

namespace berth::cli {

// The tree, with a row for each pool in which a queue has jobs.
void print_queue_table(const v1::QueueList& list);
void print_queue(const v1::QueueStatus& queue);
[[nodiscard]] Json queue_json(const v1::QueueStatus& queue);

}  // namespace berth::cli
