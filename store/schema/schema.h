#pragma once

#include "store/postgres/connection.h"

namespace berth::store {

// Applies the migrations that the database lacks, in one transaction and under a lock, so that
// servers may start together. Refuses a schema that needs a newer program.
[[nodiscard]] Status migrate(Connection& connection);

// The latest that this program knows.
[[nodiscard]] std::int64_t schema_version();

// Refuses a schema whose oldest reader is a later program than this.
[[nodiscard]] Status check_readable(std::int64_t oldest_reader);

}  // namespace berth::store
