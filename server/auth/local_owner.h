#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/error.h"

namespace berth::server {

// PERMISSION_DENIED unless the connection from `peer` to `local` was made by this user of the
// machine. Both are "address:port".
[[nodiscard]] Status check_local_owner(std::uint32_t owner_uid, std::string_view peer,
                                       std::string_view local);

// The user's login name, or else the number.
[[nodiscard]] std::string login_name(std::uint32_t uid);

}  // namespace berth::server
