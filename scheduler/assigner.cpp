#include "scheduler/assigner.h"

#include <algorithm>

#include "nodedb/selection.h"
#include "scheduler/limits.h"
#include "scheduler/refusals.h"
#include "scheduler/seating.h"

namespace berth::scheduler {
namespace {

// The ways in which a class may run in a pool, best first, without their nodes.
std::vector<Option> list_options(const Site& site, const Verdict& verdict, Pool& pool) {
  const PriorityClass& rules = verdict.job_class->rules;
  std::vector<Option> options;
  if (!pool.config.disable_home_scheduling) {
    options.push_back({.pool = &pool, .host = &pool, .priority = rules.priority});
  }
  if (!rules.preemptible || pool.config.disable_away_scheduling ||
      (verdict.members > 1 && pool.config.disable_gang_away_scheduling)) {
    return options;
  }
  const auto add_tainted_nodes_of = [&](Pool& host) {
    for (const AwayNodeType& type : rules.away_node_types) {
      options.push_back({&pool, &host, true, type.priority, site.tolerations_for(type)});
    }
  };
  add_tainted_nodes_of(pool);
  for (Pool* lender : pool.lenders) {
    if (rules.away_node_types.empty()) options.push_back({&pool, lender, true, rules.priority});
    add_tainted_nodes_of(*lender);
  }
  return options;
}

bool has_nodes(const Pool* pool) { return pool->nodes->size() > 0; }

// A job that is at home in a pool has no need to borrow that pool's nodes.
void drop_needless_borrowing(Verdict& verdict) {
  for (PoolVerdict& each : verdict.pools) {
    const auto dropped = std::erase_if(each.options, [&](const Option& option) {
      const PoolVerdict* lender = option.host == each.pool ? nullptr : verdict.in(*option.host);
      return lender != nullptr && lender->home() != nullptr;
    });
    if (dropped == 0 || !each.options.empty()) continue;
    each.fit = Fit::never;
    each.refusal = "it could only borrow nodes of a pool that the job already has";
  }
}

void share_submission_groups(Verdict& verdict) {
  for (PoolVerdict& each : verdict.pools) {
    const std::string& group = each.pool->config.submission_group;
    if (group.empty() || !allows_pool(verdict.ask, *each.pool)) continue;
    const auto grants = [&](const PoolVerdict& other) {
      return !other.options.empty() && other.pool->config.submission_group == group;
    };
    if (std::ranges::any_of(verdict.pools, grants)) each.fit = Fit::fits;
  }
}

bool fits_somewhere(const Verdict& verdict) {
  return std::ranges::count(verdict.pools, Fit::fits, &PoolVerdict::fit) > 0;
}

}  // namespace

void Assigner::prepare(const Ask& ask) {
  for (const Ask::Part& part : ask.parts) nodedb::distinguish_labels(site_.fleet, *part.key);
  if (!ask.uniformity_label.empty()) site_.fleet.distinguish(ask.uniformity_label);
}

void Assigner::forget_if_outdated() {
  if (std::exchange(layout_, site_.fleet.layout()) == site_.fleet.layout()) return;
  by_ask_.clear();
  recent_.clear();
  site_.measure_pools();
}

VerdictPtr Assigner::judge(const Ask& ask) {
  forget_if_outdated();
  if (const auto cached = by_ask_.find(&ask); cached != by_ask_.end()) {
    ++hits_;
    recent_.splice(recent_.begin(), recent_, cached->second);
    return recent_.front();
  }
  ++misses_;
  prepare(ask);
  forget_if_outdated();
  auto verdict = std::make_shared<Verdict>(make_verdict(ask, /*avoid_tried_nodes=*/true));
  // A node that failed the job before is better than none.
  const auto was_tried = [](const Ask::Part& part) { return !part.key->avoided_nodes.empty(); };
  if (!fits_somewhere(*verdict) && std::ranges::any_of(ask.parts, was_tried)) {
    *verdict = make_verdict(ask, /*avoid_tried_nodes=*/false);
  }
  recent_.push_front(verdict);
  by_ask_.emplace(&verdict->ask, recent_.begin());
  if (recent_.size() > site_.config.key_cache_size) {
    by_ask_.erase(&recent_.back()->ask);
    recent_.pop_back();
  }
  return verdict;
}

Verdict Assigner::make_verdict(const Ask& ask, bool avoid_tried_nodes) {
  Verdict verdict{.ask = ask,
                  .job_class = &site_.job_class(ask.parts.front().key->priority_class),
                  .members = ask.members()};
  for (const Ask::Part& part : ask.parts) {
    verdict.total.add(verdict.charges.emplace_back(site_.charge_of(*part.key)), part.members);
    for (const auto& [name, amount] : part.key->request) {
      if (!site_.fleet.slots().find(name)) verdict.unknown_resource = name;
    }
  }
  verdict.pools.reserve(site_.known_pools().size());
  for (Pool* pool : site_.known_pools()) {
    verdict.pools.push_back(judge_pool(verdict, *pool, avoid_tried_nodes));
  }
  drop_needless_borrowing(verdict);
  share_submission_groups(verdict);
  return verdict;
}

PoolVerdict Assigner::judge_pool(const Verdict& verdict, Pool& pool, bool avoid_tried_nodes) {
  ++work_;
  PoolVerdict judged{.pool = &pool};
  if (!site_.takes_work(pool) || !allows_pool(verdict.ask, pool) ||
      find_floating_excess(site_, verdict, pool)) {
    return judged;
  }
  if (!has_nodes(&pool) && std::ranges::none_of(pool.lenders, has_nodes)) judged.fit = Fit::later;
  if (!verdict.unknown_resource.empty()) return judged;
  for (Option& option : list_options(site_, verdict, pool)) {
    const Fit fit = select_nodes(verdict, option, avoid_tried_nodes);
    judged.fit = std::max(judged.fit, fit);
    if (fit == Fit::fits) judged.options.push_back(std::move(option));
  }
  return judged;
}

Fit Assigner::select_nodes(const Verdict& verdict, Option& option, bool avoid_tried_nodes) {
  for (std::size_t index = 0; index < verdict.ask.parts.size(); ++index) {
    const Ask::Part& part = verdict.ask.parts[index];
    Amounts need = site_.need_of(verdict.charges[index]);
    nodedb::NodeSet nodes = nodedb::select(site_.fleet, *option.host->nodes,
                                           {*part.key, need, option.tolerations, verdict.members,
                                            verdict.ask.uniformity_label, avoid_tried_nodes});
    work_ += option.host->nodes->groups().size();
    if (nodes.empty()) return Fit::never;
    option.parts.push_back({std::move(nodes), std::move(need), part.members});
  }
  const auto is_heard = [](const auto* item) { return !item->cluster->silent; };
  const nodedb::NodeSet& nodes = option.parts.front().nodes;
  if (verdict.members == 1 && nodes.excluded.empty()) {
    const bool heard = std::ranges::any_of(nodes.groups, is_heard) ||
                       std::ranges::any_of(nodes.included, is_heard);
    return heard ? Fit::fits : Fit::later;
  }
  for (const Fit fit : {Fit::fits, Fit::later}) {
    nodedb::RoomTally tally(option.parts, verdict.ask.uniformity_label);
    const bool fits = fits_in(tally, option, [&](const Node& node) {
      ++work_;
      return is_heard(&node) == (fit == Fit::fits) ? std::optional(node.allocatable) : std::nullopt;
    });
    if (fits) return fit;
  }
  return Fit::never;
}

bool Assigner::is_hopeless(const Verdict& verdict, Queue* queue) const {
  const auto has_hope = [&](const PoolVerdict& each) {
    return each.fit != Fit::never &&
           (queue == nullptr || !find_impossible_cap(site_, verdict, *queue, *each.pool));
  };
  return std::ranges::any_of(site_.known_pools(), has_nodes) &&
         std::ranges::none_of(verdict.pools, has_hope);
}

PoolAssignment Assigner::describe(const Verdict& verdict, Queue* queue) const {
  PoolAssignment assignment{.never = is_hopeless(verdict, queue)};
  for (const PoolVerdict& each : verdict.pools) {
    if (each.fit != Fit::fits) {
      if (each.refusal.empty()) each.refusal = word_refusal(site_, verdict, each);
      assignment.refusals.push_back({each.pool->name(), each.refusal});
      continue;
    }
    const auto cap =
        queue == nullptr ? std::nullopt : find_impossible_cap(site_, verdict, *queue, *each.pool);
    if (cap) {
      assignment.refusals.push_back({each.pool->name(), word_cap(site_, verdict, *queue, *cap)});
    } else {
      assignment.pools.push_back(each.pool->name());
    }
  }
  return assignment;
}

}  // namespace berth::scheduler
