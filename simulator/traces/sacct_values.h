#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "model/error.h"
#include "model/time.h"

// Values as Slurm's sacct spells them. An error gives the cause alone.

namespace berth::simulator {

// Since the epoch, with local time taken for UTC. Nothing for a time that has not happened.
[[nodiscard]] Result<std::optional<Duration>> parse_sacct_time(std::string_view text);

// [[DAYS-]HOURS:]MINUTES:SECONDS, or a count of `raw_unit` if that is given. Zero if there is no
// limit, or no value.
[[nodiscard]] Result<Duration> parse_sacct_span(std::string_view text,
                                                std::optional<Duration> raw_unit = {});

// Such as 12, or 1.50K for 1,536. Zero if there is no value.
[[nodiscard]] Result<std::uint32_t> parse_sacct_count(std::string_view text);

// What a job holds over all its nodes.
struct Tres {
  std::uint32_t nodes = 0;
  std::uint32_t cpus = 0;
  std::uint32_t gpus = 0;
  std::int64_t memory_bytes = 0;
};

// Such as billing=8,cpu=8,gres/gpu:a100=2,gres/gpu=2,mem=64G,node=1.
[[nodiscard]] Result<Tres> parse_tres(std::string_view text);

}  // namespace berth::simulator
