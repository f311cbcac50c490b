#pragma once

#include <string_view>

#include "model/error.h"

// What Postgres's failures mean to Berth. Valid C++17, as `pqxx_connection.cpp` needs.

namespace berth::store {

[[nodiscard]] tl::unexpected<Error> out_of_reach(std::string_view cause);

// `unavailable` if it may pass, and `already_exists` if a unique index refused a row.
[[nodiscard]] tl::unexpected<Error> refusal(std::string_view sqlstate, std::string_view message);

}  // namespace berth::store
