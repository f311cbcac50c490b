#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

// Bytes as one zstd frame.

namespace berth::spec {

[[nodiscard]] std::string compress_bytes(std::string_view plain);
// Nothing if the frame is damaged, or holds more than `most_bytes`.
[[nodiscard]] std::optional<std::string> decompress_bytes(std::string_view packed,
                                                          std::size_t most_bytes);

}  // namespace berth::spec
