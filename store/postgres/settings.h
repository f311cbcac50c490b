#pragma once

#include <cstdint>
#include <string>

#include "model/error.h"

namespace berth::store {

enum class ServerRole : std::uint8_t { primary, standby };

// The URL as a connection string, with the settings that it leaves out and that let a dead or
// read-only server be noticed. Errors never quote `url`, since it may hold a password.
[[nodiscard]] Result<std::string> connection_settings(const std::string& url, ServerRole role);

}  // namespace berth::store
