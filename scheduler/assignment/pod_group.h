#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <absl/container/inlined_vector.h>

#include "jobdb/job_db.h"

namespace berth::scheduler {

// The pods of a job or of a whole gang: all that a verdict on its pools reads.
struct PodGroup {
  // Pods with one key.
  struct Kind {
    KeyPtr key;
    std::uint32_t members = 1;
  };

  // Largest first, which is the order that packs best.
  absl::InlinedVector<Kind, 1> kinds;
  std::string uniformity_label;
  // For unlike members that ask something of the topology: the kind of each.
  std::vector<std::uint32_t> kinds_by_rank;
  // For now it requires the level that it prefers.
  bool insists = false;

  [[nodiscard]] const TopologyRequest& topology() const { return kinds.front().key->topology; }
  // Empty if there is none.
  [[nodiscard]] const std::string& required_level() const {
    return insists ? topology().preferred : topology().required;
  }

  [[nodiscard]] static PodGroup of(std::span<const KeyPtr> members, std::string uniformity_label);
  [[nodiscard]] static PodGroup of(const jobdb::JobDb& jobs, const jobdb::Job& member);

  // The node labels that it reads, each once.
  [[nodiscard]] std::vector<std::string> labels() const;

  // One member that never preempts holds back its gang.
  [[nodiscard]] bool may_preempt() const;

  // Keys compare by value.
  bool operator==(const PodGroup& other) const;
};

struct PodGroupHash {
  std::size_t operator()(const PodGroup& group) const;
};

}  // namespace berth::scheduler
