#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "scheduler/placement/patterns.h"

namespace berth::scheduler {

// A search that gives up says `unknown`. It says `no` only with proof.
enum class Answer : std::uint8_t { no, unknown, yes };

struct BinPacking {
  Answer answer = Answer::no;
  // For each type, a pattern for some or all of its nodes. Together they have places for all
  // members, and may have more.
  std::vector<std::vector<Pattern>> patterns;
};

// Packs a few kinds of member onto `counts` nodes of each type. The cost follows the kinds and the
// types, and hardly the number of members or nodes.
//
// A linear program finds how the nodes would be filled if they could be cut up. Where even that
// fails, its prices are the proof. Otherwise nearly all nodes are filled as it says, and the last
// few by an exhaustive search, which takes in more nodes each time that it fails.
[[nodiscard]] BinPacking pack_bins(std::span<const Kind> kinds, std::span<const NodeType> types,
                                   std::span<const std::uint32_t> counts, Work allowance,
                                   WorkMeter& work);

}  // namespace berth::scheduler
