#include "scheduler/assignment/assigner.h"

#include <algorithm>

#include "scheduler/assignment/refusals.h"

namespace berth::scheduler {
namespace {

// Verdicts that list many nodes or kinds must not fill the memory. This is some 100 MiB.
constexpr std::size_t most_weight = 10'000'000;
constexpr std::size_t weight_per_kind = 30;

std::size_t weight_of(const Verdict& verdict) {
  std::size_t weight = weight_per_kind * verdict.group.kinds.size();
  for (const PoolVerdict& each : verdict.pools) {
    weight += weight_per_kind * verdict.group.kinds.size() * each.prospects.size();
    for (const PoolOption& option : each.options) {
      weight += option.proof.size();
      for (const Kind& kind : option.members.kinds()) {
        weight += weight_per_kind + kind.nodes->entries() / kind.nodes.use_count();
        if (kind.tiers) weight += 4 * kind.tiers->entries() / kind.tiers.use_count();
      }
    }
  }
  return weight;
}

}  // namespace

VerdictPtr Assigner::verdict_on(const PodGroup& group) {
  const nodedb::Fleet::Revision revision = capacity_.fleet().revision();
  work_.add(group.kinds.size());
  if (const auto cached = by_group_.find(&group); cached != by_group_.end()) {
    Entry& entry = *cached->second;
    if (judge_.still_holds(*entry.verdict, entry.holds_for)) {
      ++hits_;
      entry.holds_for = revision;
      recent_.splice(recent_.begin(), recent_, cached->second);
      return entry.verdict;
    }
    forget(cached->second);
  }
  ++misses_;
  VerdictPtr verdict = std::make_shared<const Verdict>(judge_.make(group));
  weight_ += recent_.emplace_front(Entry{verdict, revision, weight_of(*verdict)}).weight;
  by_group_.emplace(&verdict->group, recent_.begin());
  while (recent_.size() > capacity_.config().key_cache_size || weight_ > most_weight) {
    forget(std::prev(recent_.end()));
  }
  return verdict;
}

void Assigner::forget(Entries::iterator entry) {
  weight_ -= entry->weight;
  refusals_.erase(entry->verdict);
  by_group_.erase(&entry->verdict->group);
  recent_.erase(entry);
}

bool Assigner::is_hopeless(const Verdict& verdict, const Queue* queue) const {
  const auto has_hope = [&](const PoolVerdict& each) {
    return each.fit != Fit::never &&
           (queue == nullptr || !caps_.find_impossible(*each.pool, *queue, verdict.charge));
  };

  return std::ranges::any_of(capacity_.known_pools(), &Pool::is_reported) &&
         std::ranges::none_of(verdict.pools, has_hope);
}

const std::vector<std::string>& Assigner::refusals_of(const VerdictPtr& verdict) {
  if (std::exchange(worded_at_, capacity_.fleet().revision()) != capacity_.fleet().revision() ||
      refusals_.size() > capacity_.config().key_cache_size) {
    refusals_.clear();
  }
  const auto [entry, is_new] = refusals_.try_emplace(verdict);
  if (!is_new) return entry->second;
  const RefusalWords words{capacity_, caps_, work_};
  for (const PoolVerdict& each : verdict->pools) {
    entry->second.push_back(each.fit == Fit::fits ? "" : words.of(*verdict, each));
  }
  return entry->second;
}

PoolAssignment Assigner::describe(const VerdictPtr& verdict, const Queue* queue) {
  PoolAssignment assignment{.never = is_hopeless(*verdict, queue)};
  work_.add(2 * verdict->pools.size());
  for (std::size_t index = 0; index < verdict->pools.size(); ++index) {
    const Pool& pool = *verdict->pools[index].pool;
    if (verdict->pools[index].fit != Fit::fits) {
      assignment.refusals.push_back({pool.name(), refusals_of(verdict)[index]});
      continue;
    }
    const auto cap =
        queue == nullptr ? std::nullopt : caps_.find_impossible(pool, *queue, verdict->charge);
    if (cap) {
      assignment.refusals.push_back({pool.name(), caps_.word(*cap, *queue, verdict->charge)});
    } else {
      assignment.pools.push_back(pool.name());
    }
  }
  return assignment;
}

}  // namespace berth::scheduler
