#include "scheduler/assignment/judge.h"

#include <algorithm>

#include "scheduler/assignment/node_matching.h"
#include "scheduler/assignment/prospects.h"
#include "scheduler/placement/room_tally.h"

namespace berth::scheduler {
namespace {

// What a verdict costs before it has looked at any group.
constexpr Work work_per_kind = 10;
// Over all its pools.
constexpr Work most_packing_work = 1'000'000;

// The ways in which a class may run in a pool, best first, without their nodes.
std::vector<PoolOption> list_options(const SchedulingConfig& config, const Charge& charge,
                                     const Pool& pool) {
  const PriorityClass& rules = charge.job_class->rules;
  std::vector<PoolOption> options;
  if (!pool.config.disable_home_scheduling) {
    options.push_back({.pool = &pool, .host = &pool, .priority = rules.priority});
  }
  if (!rules.preemptible || pool.config.disable_away_scheduling ||
      (charge.members > 1 && pool.config.disable_gang_away_scheduling)) {
    return options;
  }
  const auto add_tainted_nodes_of = [&](const Pool& host) {
    for (const AwayNodeType& type : rules.away_node_types) {
      options.push_back({&pool, &host, true, type.priority, tolerations_for(config, type)});
    }
  };
  add_tainted_nodes_of(pool);
  for (const Pool* lender : pool.lenders) {
    if (rules.away_node_types.empty()) options.push_back({&pool, lender, true, rules.priority});
    add_tainted_nodes_of(*lender);
  }
  return options;
}

// A job that is at home in a pool has no need to borrow that pool's nodes.
void drop_needless_borrowing(Verdict& verdict) {
  for (PoolVerdict& each : verdict.pools) {
    const auto dropped = std::erase_if(each.options, [&](const PoolOption& option) {
      return option.host != each.pool && verdict.home_in(*option.host) != nullptr;
    });
    if (dropped == 0 || !each.options.empty()) continue;
    each.fit = Fit::never;
    each.is_needless = true;
  }
}

void share_submission_groups(Verdict& verdict) {
  for (PoolVerdict& each : verdict.pools) {
    const std::string& group = each.pool->config.submission_group;
    if (group.empty() || !allows_pool(verdict.group, *each.pool)) continue;
    const auto grants = [&](const PoolVerdict& other) {
      return !other.options.empty() && other.pool->config.submission_group == group;
    };
    if (std::ranges::any_of(verdict.pools, grants)) each.fit = Fit::fits;
  }
}

GroupIds list_own_groups(const PoolOption& option) {
  GroupIds ids;
  if (option.host != option.pool) return ids;
  for (const Kind& family : option.members.at_least()) {
    for (const nodedb::NodeGroup* group : family.nodes->groups) ids.push_back(group->id);
    for (const Node* node : family.nodes->included) ids.push_back(node->group->id);
  }
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return ids;
}

// Memory of a GPU counts for the largest part that it could come to on the job's own nodes.
void charge_by_own_gpus(Verdict& verdict) {
  for (std::size_t index = 0; index < verdict.charges.size(); ++index) {
    if (verdict.group.kinds[index].key->gpu_memory == 0) continue;
    Amount part = 0;
    for (const PoolVerdict& each : verdict.pools) {
      for (const PoolOption& option : each.options) {
        const Kind& kind = option.members.kinds()[index];
        const auto include = [&](const Node* node) {
          part = std::max(part, kind.need.gpus_with(node->gpu_memory));
        };
        for (const nodedb::NodeGroup* group : kind.nodes->groups) include(group->nodes.front());
        std::ranges::for_each(kind.nodes->included, include);
      }
    }
    if (part == 0) continue;
    Amounts& charge = verdict.charges[index];
    verdict.charge.total.add(charge, -Wide{verdict.group.kinds[index].members});
    charge.set(nodedb::gpu_slot, part);
    verdict.charge.total.add(charge, verdict.group.kinds[index].members);
  }
}

bool avoids_nodes(const PodGroup& group) {
  return std::ranges::any_of(
      group.kinds, [](const PodGroup::Kind& kind) { return !kind.key->avoided_nodes.empty(); });
}

}  // namespace

bool allows_pool(const PodGroup& group, const Pool& pool) {
  return std::ranges::all_of(group.kinds, [&](const PodGroup::Kind& kind) {
    return kind.key->pools.empty() || std::ranges::count(kind.key->pools, pool.name()) > 0;
  });
}

Verdict Judge::make(const PodGroup& group) const {
  Verdict verdict = make(group, /*avoid_tried_nodes=*/true);
  // A node that failed the job before is better than none.
  if (std::ranges::count(verdict.pools, Fit::fits, &PoolVerdict::fit) == 0 && avoids_nodes(group)) {
    verdict = make(group, /*avoid_tried_nodes=*/false);
    verdict.needs_tried_nodes = true;
  }
  for (PoolVerdict& each : verdict.pools) {
    const Pool& pool = *each.pool;
    if (!pool.templates.empty() && !pool.config.disable_home_scheduling &&
        verdict.unknown_resource.empty() && admits(verdict, pool)) {
      add_prospects(capacity_, verdict, each, work_);
    }
  }
  return verdict;
}

Verdict Judge::make(const PodGroup& group, bool avoid_tried_nodes) const {
  Verdict verdict{.group = group,
                  .charge = {&classes_.find(group.kinds.front().key->priority_class), 0}};
  verdict.charge.may_preempt = group.may_preempt();
  for (const PodGroup::Kind& kind : group.kinds) {
    work_.add(work_per_kind);
    verdict.charge.members += kind.members;
    verdict.charge.total.add(verdict.charges.emplace_back(capacity_.charge_of(*kind.key)),
                             kind.members);
    for (const auto& [name, amount] : kind.key->request) {
      if (!capacity_.fleet().slots().find(name)) verdict.unknown_resource = name;
    }
  }
  const Work began_at = work_.total();
  verdict.pools.reserve(capacity_.known_pools().size());
  for (const Pool* pool : capacity_.known_pools()) {
    verdict.pools.push_back(judge_pool(verdict, *pool, avoid_tried_nodes, began_at));
  }
  drop_needless_borrowing(verdict);
  share_submission_groups(verdict);
  charge_by_own_gpus(verdict);
  for (PoolVerdict& each : verdict.pools) {
    for (PoolOption& option : each.options) option.index = verdict.option_count++;
    if (!each.options.empty()) each.groups = list_own_groups(each.options.front());
  }
  return verdict;
}

bool Judge::admits(const Verdict& verdict, const Pool& pool) const {
  return capacity_.takes_work(pool) && allows_pool(verdict.group, pool) &&
         !caps_.find_floating_excess(pool, verdict.charge);
}

PoolVerdict Judge::judge_pool(const Verdict& verdict, const Pool& pool, bool avoid_tried_nodes,
                              Work began_at) const {
  work_.add();
  PoolVerdict judged{.pool = &pool};
  if (!admits(verdict, pool)) return judged;
  if (!pool.is_reported() && std::ranges::none_of(pool.lenders, &Pool::has_nodes))
    judged.fit = Fit::later;
  if (!verdict.unknown_resource.empty()) return judged;
  for (PoolOption& option : list_options(capacity_.config(), verdict.charge, pool)) {
    const Match match = match_nodes(capacity_, verdict, option, avoid_tried_nodes, work_);
    if (match.is_too_costly) {
      judged.fit = std::max(judged.fit, Fit::later);
      judged.is_too_costly = true;
    }
    if (!match.is_complete()) continue;
    // Where that leaves a gang's fit unknown, each pool's own pass searches on.
    const Work left = most_packing_work - std::min(most_packing_work, work_.since(began_at));
    const Fit fit = fit_on_empty_nodes(option, std::min(left, RoomTally::usual_allowance));
    judged.fit = std::max(judged.fit, fit);
    if (fit == Fit::fits) judged.options.push_back(std::move(option));
  }
  return judged;
}

Fit Judge::fit_on_empty_nodes(PoolOption& option, Work allowance) const {
  const auto is_heard = [](const auto* item) { return !item->cluster->silent; };
  const nodedb::NodeSet& nodes = *option.members.kinds().front().nodes;
  if (option.members.count() == 1 && nodes.excluded.empty()) {
    const bool heard = std::ranges::any_of(nodes.groups, is_heard) ||
                       std::ranges::any_of(nodes.included, is_heard);
    return heard ? Fit::fits : Fit::later;
  }
  for (const Fit fit : {Fit::fits, Fit::later}) {
    Packing packing = RoomTally(option, work_, allowance).offer_until_fit([&](const Node& node) {
      return is_heard(&node) == (fit == Fit::fits) ? std::optional(node.room_of(node.allocatable))
                                                   : std::nullopt;
    });
    if (packing.answer == Answer::no) continue;
    if (!option.members.are_alike()) option.proof = std::move(packing.bindings);
    return fit;
  }
  return Fit::never;
}

bool Judge::still_holds(const Verdict& verdict, nodedb::Fleet::Revision since) const {
  const auto changed = capacity_.fleet().changed_since(since);
  if (!changed || changed->empty()) return changed.has_value();
  if (verdict.charge.members > 1 || avoids_nodes(verdict.group) ||
      verdict.group.kinds.front().key->gpu_memory > 0 || !verdict.rules().away_node_types.empty() ||
      !verdict.group.kinds.front().key->preferences.empty()) {
    return false;
  }
  work_.add(work_per_kind + changed->size());
  return std::ranges::all_of(
      verdict.pools, [&](const PoolVerdict& here) { return still_holds(verdict, here, *changed); });
}

bool Judge::still_holds(const Verdict& verdict, const PoolVerdict& here,
                        std::span<const Node* const> changed) const {
  const bool may_borrow = verdict.rules().preemptible && !here.pool->lenders.empty();
  if (may_borrow || (here.fit == Fit::later && here.pool->has_nodes())) return false;
  if (!allows_pool(verdict.group, *here.pool)) return true;
  static const nodedb::NodeSet no_nodes;
  const nodedb::NodeSet& listed =
      here.options.empty() ? no_nodes : *here.home()->members.kinds().front().nodes;
  const SchedulingKey& key = *verdict.group.kinds.front().key;
  const Need need = capacity_.need_of(key, verdict.charges.front());
  const nodedb::Requirements job{key, need};
  const auto is_still_right = [&](const Node* node) {
    if (listed.names(*node)) return false;
    if (capacity_.pool_of(*node) != here.pool || !node->allocatable.covers(need)) return true;
    return listed.contains(*node) != nodedb::find_misfit(job, *node).has_value();
  };
  const auto is_empty = [](const nodedb::NodeGroup* group) { return group->nodes.empty(); };
  const auto would_do = [&](const Node& node) {
    work_.add();
    return !node.cluster->silent && node.allocatable.covers(need);
  };
  return std::ranges::all_of(changed, is_still_right) &&
         std::ranges::none_of(listed.groups, is_empty) &&
         (here.options.empty() || listed.any_of(would_do));
}

}  // namespace berth::scheduler
