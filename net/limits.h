#pragma once

#include <cstddef>

namespace berth::net {

// One gRPC message, before and after gunzip, or one HTTP body.
constexpr std::size_t max_request_bytes = std::size_t{64} << 20;
// The headers of one request. Tokens that list many groups are long.
constexpr std::size_t max_header_bytes = std::size_t{64} << 10;

}  // namespace berth::net
