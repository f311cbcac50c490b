#pragma once

#include <cstddef>
#include <string_view>

namespace berth::net {

// One gRPC message, before and after gunzip, or one HTTP body.
constexpr std::size_t max_request_bytes = std::size_t{64} << 20;
// The headers of one request. Tokens that list many groups are long.
constexpr std::size_t max_header_bytes = std::size_t{64} << 10;
// All that the gRPC library holds for one port, which is mostly messages that are arriving.
constexpr std::size_t max_arriving_bytes = std::size_t{2} << 30;

// Starts the message of a call that was refused untouched, and so is safe to repeat.
constexpr std::string_view overload_prefix = "the server is overloaded";

}  // namespace berth::net
