#include "scheduler/growth/growth_words.h"

#include <algorithm>

#include <fmt/ranges.h>

namespace berth::scheduler {
namespace {

constexpr std::size_t most_worded_templates = 3;

std::string word_template(const Template& source) {
  return fmt::format("template {} of cluster {}", source.name(), source.cluster().name);
}

std::string word_second(Time time) {
  return format_time(std::chrono::ceil<std::chrono::seconds>(time));
}

PoolWait pool_wait(const Pool& pool, WaitReason reason, std::string words) {
  return {pool.name(), std::string(code_of(reason)), std::move(words)};
}

bool has_code(const PoolWait& wait, WaitReason reason) { return wait.code == code_of(reason); }

// Pools that refuse the job stay last.
void put_wait(Explanation& explanation, PoolWait wait) {
  std::vector<PoolWait>& waits = explanation.pools;
  if (const auto old = std::ranges::find(waits, wait.pool, &PoolWait::pool); old != waits.end()) {
    *old = std::move(wait);
    return;
  }
  const auto refuses = [](const PoolWait& each) { return has_code(each, WaitReason::no_fit); };
  waits.insert(std::ranges::find_if(waits, refuses), std::move(wait));
}

void lead_with(Explanation& explanation, PoolWait wait, std::string_view outlook) {
  explanation.summary = fmt::format("Waiting for pool {}: {}. {}", wait.pool, wait.reason, outlook);
  explanation.estimated_start.reset();
  put_wait(explanation, std::move(wait));
}

// For a pool of which nothing may have been said, since it has no nodes for the job.
void add_obstacle(Explanation& explanation, PoolWait obstacle) {
  std::vector<PoolWait>& waits = explanation.pools;
  const auto old = std::ranges::find(waits, obstacle.pool, &PoolWait::pool);
  const auto refuses = [](const PoolWait& each) { return has_code(each, WaitReason::no_fit); };
  if (old != waits.end()) {
    if (!has_code(obstacle, WaitReason::no_growth) || refuses(*old)) return;
    old->reason += "; " + obstacle.reason;
  } else if (std::ranges::all_of(waits, refuses)) {
    lead_with(explanation, std::move(obstacle), "There is no start estimate while that holds.");
  } else {
    put_wait(explanation, std::move(obstacle));
  }
}

}  // namespace

void GrowthWords::amend(const Lane& lane, const Position& position,
                        Explanation& explanation) const {
  const NodeRequests& requests = growth_.requests();
  const LaneGrowth* surveyed = growth_.of(lane);
  const LaneGrowth::Served* served = nullptr;
  for (std::size_t index = 0; surveyed != nullptr && index < surveyed->served.size(); ++index) {
    if (served == nullptr && position <= lane.in_line(surveyed->served[index].last)) {
      served = &surveyed->served[index];
    }
  }
  const bool is_unserved = served == nullptr && surveyed != nullptr && surveyed->has_unserved;
  const bool is_starting = std::ranges::any_of(
      explanation.pools, [](const PoolWait& each) { return has_code(each, WaitReason::turn); });
  if (served != nullptr && (is_starting || requests.of(*served->source).awaited == 0)) {
    served = nullptr;
  }
  for (const PoolVerdict& here : lane.verdict().pools) {
    if (here.prospects.empty() || (served != nullptr && served->pool == here.pool)) continue;
    if (auto obstacle = find_obstacle(lane, here, is_unserved ? surveyed : nullptr)) {
      add_obstacle(explanation, std::move(*obstacle));
    } else if (here.options.empty()) {
      add_obstacle(explanation, pool_wait(*here.pool, WaitReason::growth,
                                          "it has no nodes for the job, and has not been asked "
                                          "for any yet"));
    }
  }
  if (served == nullptr) return;
  const Template& source = *served->source;
  const NodeRequest& request = requests.of(source);
  lead_with(explanation,
            pool_wait(*served->pool, WaitReason::growth,
                      fmt::format("nodes are being added from {}, with {} still to come",
                                  word_template(source), request.awaited)),
            fmt::format("It takes any room that comes free sooner. The request is given up at {} "
                        "unless a node comes.",
                        word_second(request.waiting_since + source.spec.timeout)));
}

std::string GrowthWords::word_supposed(const Lane& lane) const {
  if (const std::optional<GrowthChoice> choice = find_choice(lane)) {
    return fmt::format("Pool {}: nodes would be added from {}, which may have up to {}.",
                       choice->here->pool->name(), word_template(*choice->prospect->front().source),
                       choice->prospect->front().source->spec.max_nodes);
  }
  const std::vector<PoolVerdict>& pools = lane.verdict().pools;
  if (std::ranges::any_of(pools, [](const auto& each) { return !each.options.empty(); })) return {};
  for (const PoolVerdict& here : pools) {
    if (here.prospects.empty()) continue;
    if (const auto obstacle = find_obstacle(lane, here, nullptr)) {
      return fmt::format("Pool {}: {}.", obstacle->pool, obstacle->reason);
    }
  }
  return {};
}

std::optional<GrowthChoice> GrowthWords::find_choice(const Lane& lane) const {
  const auto is_unhindered = [&](const ProspectPart& part) {
    return word_closure(lane, *part.source, /*is_known_full=*/false).empty();
  };
  for (const GrowthChoice& choice : list_choices(lane, growth_.requests())) {
    if (std::ranges::all_of(*choice.prospect, is_unhindered) &&
        !find_obstacle(lane, *choice.here, nullptr)) {
      return choice;
    }
  }
  return std::nullopt;
}

std::optional<PoolWait> GrowthWords::find_obstacle(const Lane& lane, const PoolVerdict& here,
                                                   const LaneGrowth* surveyed) const {
  const Pool& pool = *here.pool;
  const Queue& queue = *lane.queue;
  const Charge& charge = lane.verdict().charge;
  if (queue.is_cordoned()) {
    return pool_wait(pool, WaitReason::cordoned_queue,
                     word_queue(*queue.inherited.cordon, queue) + " is cordoned");
  }
  if (const auto spent = budgets_.find_spent(queue, charge.total)) {
    return pool_wait(pool, WaitReason::budget, budgets_.word(*spent, queue));
  }
  for (const Cap& cap : caps_.list_all({&pool, &queue, lane.user}, charge)) {
    if (cap.excess_with(charge.total) > 0) {
      return pool_wait(pool, WaitReason::cap, caps_.word(cap, queue, charge));
    }
  }
  for (std::size_t index = 0; surveyed != nullptr && index < surveyed->caps.size(); ++index) {
    if (const Cap& cap = surveyed->caps[index]; cap.on.pool == &pool) {
      return pool_wait(pool, WaitReason::cap,
                       caps_.word(cap, queue, charge) + " once the jobs ahead have started");
    }
  }
  std::vector<std::string> closures;
  for (const GrowthProspect& prospect : here.prospects) {
    std::string closure;
    for (const ProspectPart& part : prospect) {
      if (closure.empty()) closure = word_closure(lane, *part.source, surveyed != nullptr);
    }
    if (closure.empty()) return std::nullopt;
    if (closures.size() < most_worded_templates && std::ranges::count(closures, closure) == 0) {
      closures.push_back(std::move(closure));
    }
  }
  return pool_wait(
      pool, WaitReason::no_growth,
      fmt::format("no nodes are added for it, since {}", fmt::join(closures, ", and ")));
}

std::string GrowthWords::word_closure(const Lane& lane, const Template& source,
                                      bool is_known_full) const {
  const NodeRequests& requests = growth_.requests();
  const NodeRequest& request = requests.of(source);
  if (requests.is_paused(source)) {
    return fmt::format("{} failed ({}) and is tried again at {}", word_template(source),
                       request.failure, word_second(request.paused_until));
  }
  if (requests.closes_too_soon(source, lane.limit_seconds)) {
    return fmt::format("it cannot end by {}, when maintenance begins for the nodes of {}",
                       word_second(request.closes_at), word_template(source));
  }
  if (!requests.is_open(source, lane.limit_seconds)) {
    return fmt::format(
        "cluster {} is {}", source.cluster().name,
        capacity_.executor(source.cluster()).cordon ? "cordoned" : "without its executor");
  }
  if (is_known_full || requests.room_to_grow(source) <= request.awaited) {
    return fmt::format("{} may have only {} node{}", word_template(source), source.spec.max_nodes,
                       source.spec.max_nodes == 1 ? "" : "s");
  }
  return {};
}

}  // namespace berth::scheduler
