#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/error.h"

namespace berth::net {

// One end of a TCP connection.
struct Endpoint {
  // Numeric, without brackets.
  std::string address;
  std::uint16_t port = 0;
};

// "10.0.0.1:80" or "[::1]:80".
[[nodiscard]] std::string to_text(const Endpoint& endpoint);
[[nodiscard]] std::optional<Endpoint> parse_endpoint(std::string_view text);

[[nodiscard]] bool is_numeric_address(const std::string& host);
// False for any name, "localhost" included.
[[nodiscard]] bool is_loopback_address(const std::string& host);
// For HOST:PORT, where the host may be "localhost".
[[nodiscard]] bool names_this_machine(std::string_view address);

// The numeric address to listen on for `host`. IPv4 is preferred.
[[nodiscard]] Result<std::string> resolve_host(const std::string& host);

// Why a port could not be opened, and what to do about it.
[[nodiscard]] Error listen_failure(const Endpoint& endpoint, int error_number);

// An address at which other machines may reach this one, or loopback if it has no other.
[[nodiscard]] std::string outward_address();

// The user of this machine whose socket at `client` is connected to `server`. Fails if there is
// none, as when the client has closed it. It is one lookup in the kernel's hash table, so callers
// need no cache, which a reused port would make wrong.
[[nodiscard]] Result<std::uint32_t> socket_owner(const Endpoint& client, const Endpoint& server);

}  // namespace berth::net
