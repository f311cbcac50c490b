#include "scheduler/placement/scoring/scorer.h"

#include "scheduler/placement/score.h"

namespace berth::scheduler {

std::optional<Binding> Scorer::pick(const PoolOption& option, nodedb::Access access,
                                    const ClusterFilter& accepts) const {
  const Kind& job = option.members.kinds().front();
  Node* best = nullptr;
  work_.add(job.nodes->entries());
  job.nodes->offer_candidates(job.need, access, [&](Node& node) {
    if ((best == nullptr || scores_better(node, *best, access)) && accepts(*node.cluster)) {
      best = &node;
    }
  });
  if (best == nullptr) return std::nullopt;
  return Binding{best, 0,
                 job.need.shares_gpu() ? best->room(access).tightest_gpu(job.need) : SharedGpu()};
}

bool Scorer::goes_before(const PoolOption& /*option*/, const Node& a, const Node& b,
                         nodedb::Access access) const {
  return scores_better(a, b, access);
}

Amount Scorer::unusable_gpus(const Node& node) const {
  const bool is_out_of_room = node.free[nodedb::cpu_slot] <= 0 || node.free[nodedb::pods_slot] <= 0;
  return is_out_of_room && capacity_.is_usable(node, {})
             ? node.room().for_many_pods()[nodedb::gpu_slot]
             : 0;
}

}  // namespace berth::scheduler
