#pragma once

#include <cstddef>

namespace berth {

// How much one end of a tunnel may have sent that the other has not dealt with. Tunnels share their
// executor's stream, so none may ever make that wait.
constexpr std::size_t tunnel_window_bytes = 256 << 10;
// The most that one message carries.
constexpr std::size_t tunnel_piece_bytes = 32 << 10;

}  // namespace berth
