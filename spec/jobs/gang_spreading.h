#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "armada/submit.pb.h"
#include "model/constraints.h"
#include "model/error.h"

namespace berth::spec {

// Works out which members of one gang must not share a node, from their required pod anti-affinity
// by host name. A later member's term may match an earlier one, so the answer comes at the end.
class GangSpreading {
 public:
  // For each member in turn, once it has its defaults. An error names the field within its pod.
  [[nodiscard]] Status add(const api::JobSubmitRequestItem& item, bool is_preemptible);

  // One for each member, or none if no member has a term. `queue` may be unknown, and so empty.
  [[nodiscard]] Result<std::vector<Spreading>> settle(std::string_view queue,
                                                      std::uint32_t cardinality) const;

  struct Member {
    std::string pod_namespace;
    Labels labels;
    bool is_preemptible = false;
    std::vector<k8s::io::api::core::v1::PodAffinityTerm> terms;
  };

 private:
  std::vector<Member> members_;
  bool has_terms_ = false;
};

}  // namespace berth::spec
