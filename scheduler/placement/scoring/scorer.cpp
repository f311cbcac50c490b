#include "scheduler/placement/scoring/scorer.h"

#include "scheduler/placement/score.h"
#include "scheduler/placement/scoring/preferred_nodes.h"

namespace berth::scheduler {
namespace {

constexpr std::uint64_t jobs_in_flood = 32;
// Once a pool has seen a few hundred jobs, its prices last for this many, or for as many as it
// takes to pay for renewing them.
constexpr std::uint64_t least_jobs_per_renewal = 128;
constexpr Work renewal_work_per_job = 8;
constexpr int most_suspects_passed = 4;

bool has_gpus(const Node& node) { return node.allocatable[nodedb::gpu_slot] > 0; }

std::optional<Binding> find_best_fit(const RoomQuery& query, bool shuns_gpus) {
  Node* best = nullptr;
  const auto consider = [&](Node* node) {
    if (node != nullptr && (best == nullptr || scores_better(*node, *best, query.access)) &&
        query.filter.accepts(*node->group) && query.filter.reaches(*node, query.access)) {
      best = node;
    }
  };
  const auto suits = [&](const Node& node) { return !query.skips(node); };
  for (const nodedb::NodeGroup* group : query.nodes.groups) {
    if (shuns_gpus && group->capacity[nodedb::gpu_slot] > 0) continue;
    consider(group->find_room(query.need, query.access, suits));
  }
  for (Node* node : query.nodes.included) {
    if (!(shuns_gpus && has_gpus(*node)) && node->has_room(query.need, query.access))
      consider(node);
  }
  if (best == nullptr) return std::nullopt;
  if (!query.need.shares_gpu()) return Binding{best};
  return Binding{best, 0, best->room(query.access).tightest_gpu(query.need)};
}

}  // namespace

void Scorer::learn(const PoolOption& option, const GroupIds& groups) {
  const Pool& pool = *option.host;
  for (const Kind& family : option.members.at_least()) {
    add(pool, family.need, family.members, groups, pool.nodes->groups_made());
  }
  const Lessons& lessons = std::as_const(pools_)[pool.id];
  if (lessons.seen - lessons.seen_before_round > jobs_in_flood) renew_if_due(pool);
}

void Scorer::recall(const Pool& pool, const Need& need) { add(pool, need, 1, {}, 0); }

void Scorer::add(const Pool& pool, const Need& need, std::uint32_t pods, const GroupIds& groups,
                 std::uint32_t groups_known) {
  if (need[nodedb::gpu_slot] == 0) return;
  Lessons& lessons = pools_[pool.id];
  if (!lessons.mix.add(need, pods, groups, groups_known)) return;
  if (lessons.seen++ == lessons.seen_before_round) taught_.push_back(&pool);
}

void Scorer::catch_up() {
  for (const Pool* pool : taught_) {
    renew_if_due(*pool);
    pools_[pool->id].seen_before_round = pools_[pool->id].seen;
  }
  taught_.clear();
}

void Scorer::renew_if_due(const Pool& pool) {
  Lessons& lessons = pools_[pool.id];
  if (lessons.seen < lessons.due_at) return;
  const Work start = work_.total();
  if (keeps_gpus_usable()) lessons.prices.follow(lessons.mix, *pool.nodes, work_);
  lessons.mix.fade();
  const std::uint64_t affordable =
      std::max(least_jobs_per_renewal, work_.since(start) / renewal_work_per_job);
  lessons.due_at = lessons.seen + std::min(1 + lessons.seen / 4, affordable);
}

std::optional<Binding> Scorer::pick(const PoolOption& option, nodedb::Access access,
                                    const NodeFilter& filter) const {
  const Kind& job = option.members.kinds().front();
  if (!job.tiers) return pick(*option.host, {*job.nodes, job.need, access, filter});
  for (const nodedb::NodeSet& tier : job.tiers->sets()) {
    if (auto binding = pick(*option.host, {tier, job.need, access, filter})) return binding;
  }
  return std::nullopt;
}

std::optional<Binding> Scorer::pick(const Pool& host, const RoomQuery& query) const {
  const std::optional<Binding> best = pick_by_score(host, query);
  if (!best || !best->node->restraint.is_last_resort) return best;
  nodedb::NodeSet others = query.nodes;
  std::optional<Binding> next = best;
  for (int passed = 0; next && passed < most_suspects_passed; ++passed) {
    if (std::erase(others.included, next->node) == 0) {
      others.excluded.insert(
          std::ranges::upper_bound(others.excluded, next->node->id, {}, &Node::id), next->node);
    }
    next = pick_by_score(host, {others, query.need, query.access, query.filter});
    if (next && !next->node->restraint.is_last_resort) return next;
  }
  return best;
}

std::optional<Binding> Scorer::pick_by_score(const Pool& host, const RoomQuery& query) const {
  work_.add(query.nodes.entries());
  if (!keeps_gpus_usable() || host.nodes->capacity()[nodedb::gpu_slot] == 0) {
    return find_best_fit(query, /*shuns_gpus=*/false);
  }
  if (query.need[nodedb::gpu_slot] == 0) {
    if (auto binding = find_best_fit(query, /*shuns_gpus=*/true)) return binding;
  }
  return find_cheapest_room(query, pools_[host.id].prices, work_);
}

bool Scorer::goes_before(const PoolOption& option, const Node& a, const Node& b,
                         nodedb::Access access) const {
  if (option.prefers_nodes) {
    const std::uint64_t of_a = dislike_of(option.members, a);
    const std::uint64_t of_b = dislike_of(option.members, b);
    if (of_a != of_b) return of_a < of_b;
  }
  if (a.restraint.is_last_resort != b.restraint.is_last_resort) return b.restraint.is_last_resort;
  if (has_gpus(a) != has_gpus(b) && keeps_gpus_usable()) return has_gpus(b);
  return scores_better(a, b, access);
}

Amount Scorer::unusable_gpus(const Node& node) const {
  if (!has_gpus(node) || !capacity_.is_usable(node, {})) return 0;
  const Room room = node.room();
  const Amount free = room.for_many_pods()[nodedb::gpu_slot];
  if (free == 0) return 0;
  const JobMix& mix = pools_[node.group->pool->id()].mix;
  if (mix.shapes().empty()) {
    return room.amounts[nodedb::cpu_slot] <= 0 || room.amounts[nodedb::pods_slot] <= 0 ? free : 0;
  }
  // What can hold the smallest job that fits can be of use.
  const Amount least = mix.least_gpus_in(room.amounts, *node.group).value_or(nodedb::boundless);
  Amount unusable = room.whole_gpus() < least ? room.whole_gpus() : 0;
  for (const nodedb::GpuPart& taken : room.shared) {
    const Amount left = taken.left();
    if (left < least) unusable += left;
  }
  return unusable;
}

}  // namespace berth::scheduler
