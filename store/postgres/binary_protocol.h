#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/error.h"
#include "store/postgres/cells.h"

// The two calls that go past libpqxx to libpq, since libpqxx copies and reads rows only as text.
// docs/architecture.md gives what that would cost.

struct pg_conn;

namespace berth::store {

[[nodiscard]] Status copy_through_libpq(pg_conn* connection, const std::string& sql,
                                        std::string_view data);

[[nodiscard]] Status read_through_libpq(pg_conn* connection, const std::string& sql,
                                        const std::vector<std::string>& parameters,
                                        const CellReader& read);

}  // namespace berth::store
