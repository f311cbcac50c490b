#pragma once

#include "store/connection.h"

namespace berth::store {

// Applies the migrations that the database lacks, in one transaction and under a lock, so that
// servers may start together. Refuses a schema that needs a newer program.
[[nodiscard]] Status migrate(Connection& connection);

}  // namespace berth::store
