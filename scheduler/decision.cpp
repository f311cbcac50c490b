#include "scheduler/decision.h"

#include <algorithm>

namespace berth::scheduler {
namespace {

std::optional<Decision> find_limit(World& world, const Bid& bid, Pool& pool) {
  Site& site = world.site;
  if (bid.queue.spec.cordoned) return Decision{Obstacle::cordoned_queue};
  if (const auto cap = find_reached_cap(site, bid.verdict, bid.job, bid.queue, pool)) {
    return Decision{.obstacle = Obstacle::cap, .cap = *cap};
  }
  const std::optional<Time> allowed_at =
      std::max(site.starts.next_start(site.config.rate_limit, site.now()),
               bid.queue.starts.next_start(site.config.rate_limit_per_queue, site.now()));
  if (allowed_at) return Decision{.obstacle = Obstacle::rate_limit, .rate_allows_at = *allowed_at};
  return std::nullopt;
}

bool has_busy_executor(Site& site, const Verdict& verdict) {
  return std::ranges::any_of(site.executors(), [&](const Executor& executor) {
    return site.availability(*executor.cluster, verdict.total) == Availability::busy;
  });
}

// Claims are not stored, so after a restart the job's victims may be among the strangers.
bool may_have_victims_already(Site& site, const Option& option) {
  if (site.now() >= site.started + recovery_period) return false;
  for (const Executor& executor : site.executors()) {
    for (const auto& [run, name] : executor.strangers) {
      const auto node = executor.cluster->nodes.find(name);
      if (node != executor.cluster->nodes.end() &&
          option.parts.front().nodes.contains(node->second))
        return true;
    }
  }
  return false;
}

}  // namespace

Decision decide(World& world, const Bid& bid, const Option& option, std::uint64_t* effort) {
  if (std::optional<Decision> limited = find_limit(world, bid, *option.pool)) return *limited;

  const Passage passage = passage_of(world, bid, option);
  const Reach reach = passage == Passage::free ? Reach::all : Reach::open;
  if (auto seating = find_seats(world.site, bid.verdict, option, reach)) {
    return {.seating = std::move(*seating)};
  }
  if (passage == Passage::yielding) {
    if (auto seating = find_seats(world.site, bid.verdict, option, Reach::all)) {
      return {.seating = std::move(*seating), .must_yield = true};
    }
  }
  if (has_busy_executor(world.site, bid.verdict) &&
      find_seats(world.site, bid.verdict, option, reach, Availability::busy)) {
    return {Obstacle::busy_executor};
  }
  if (!fits_if_drained(world.site, bid.verdict, option)) return {Obstacle::closed_nodes};
  if (effort != nullptr && may_preempt(bid, option) &&
      !may_have_victims_already(world.site, option)) {
    if (std::optional<Eviction> eviction = plan_eviction(world, bid, option, *effort)) {
      return {.seating = std::move(eviction->seating), .victims = std::move(eviction->victims)};
    }
  }
  return {Obstacle::room};
}

Pool* find_free_pool(World& world, const Bid& bid, const Pool& apart_from) {
  for (const PoolVerdict& other : bid.verdict.pools) {
    if (other.pool == &apart_from || other.home() == nullptr) continue;
    if (decide(world, bid, *other.home(), nullptr).starts()) return other.pool;
  }
  return nullptr;
}

Holding claim_for(const World& world, const Bid& bid, const Option& option,
                  const nodedb::Seat& seat) {
  return {.node = seat.node,
          .pool = option.pool,
          .queue = &bid.queue,
          .job_class = bid.verdict.job_class,
          .charge = bid.verdict.charges[seat.part],
          .need = option.parts[seat.part].need,
          .ends = end_of(world.now(), bid.deadline_seconds),
          .run = {.scheduled_priority = option.priority, .leased_at = world.now()}};
}

}  // namespace berth::scheduler
