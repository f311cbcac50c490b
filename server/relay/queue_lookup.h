#pragma once

#include <string_view>
#include <vector>

#include "server/core/commit_loop.h"
#include "store/postgres/connection_pool.h"

namespace berth::server {

// A queue's definition, or NOT_FOUND. A standby hears of a new queue a moment after its creator
// does, so it asks Postgres before it says that there is none.
[[nodiscard]] Result<store::QueuePtr> look_up_queue(CommitLoop& loop,
                                                    store::ConnectionPool& database,
                                                    std::string_view name);

// All that this replica has heard of.
[[nodiscard]] Result<spec::QueuesByName> look_up_queues(CommitLoop& loop);

}  // namespace berth::server
