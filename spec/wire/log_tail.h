#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "berth/v1/executors.pb.h"

// The end of a run's output, as it is reported and stored: a short tail in plain text, which every
// release reads, and for longer output a compressed one that stands in for it.

namespace berth::spec {

constexpr std::size_t short_tail_bytes = 64 << 10;
constexpr std::size_t long_tail_bytes = 2 << 20;
constexpr std::size_t packed_tail_bytes = 256 << 10;

// Stands between lines of a long tail where others may be missing. No program can print it, since
// each of its lines gets a time.
constexpr std::string_view gap_line = "\n";

[[nodiscard]] std::vector<std::string_view> split_at_gaps(std::string_view lines);

// Keeps the last whole lines that fit. A last line that is too long alone loses its middle.
void keep_tail(v1::LogText& log, std::size_t max_bytes = short_tail_bytes);

// For output that is being gathered: cuts it to the long tail now and then.
void bound_growing_tail(v1::LogText& log);

// Cuts `lines` to the short tail, which has no gap, and puts as much in `longer` as can be
// compressed to that size.
void pack_tail(v1::LogText& log, std::size_t packed_bytes = packed_tail_bytes);

// Puts the long tail in `lines`, if there is one that can be read.
void unpack_tail(v1::LogText& log);

}  // namespace berth::spec
