#pragma once

#include <cstdint>
#include <span>
#include <string>

#include <absl/container/inlined_vector.h>

#include "model/scheduling_key.h"

namespace berth::scheduler {

// What a job or a whole gang asks for: all that a verdict on its pools reads.
struct Ask {
  // Members that are alike.
  struct Part {
    KeyPtr key;
    std::uint32_t members = 1;
  };

  // Largest first, which is the order that packs best.
  absl::InlinedVector<Part, 1> parts;
  std::string uniformity_label;

  [[nodiscard]] static Ask of(std::span<const KeyPtr> members, std::string uniformity_label);

  [[nodiscard]] std::uint32_t members() const;
  // Requires that some part has the key.
  [[nodiscard]] std::uint32_t part_of(const KeyPtr& key) const;

  // Keys compare by value.
  bool operator==(const Ask& other) const;
};

struct AskHash {
  std::size_t operator()(const Ask& ask) const;
};

}  // namespace berth::scheduler
