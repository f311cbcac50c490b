#include "scheduler/explanation.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "scheduler/fair_share.h"
#include "scheduler/forecast.h"
#include "scheduler/intake.h"
#include "scheduler/refusals.h"
#include "scheduler/round.h"

namespace berth::scheduler {
namespace {

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string word_time(const World& world, Time time) {
  const auto rounded = std::chrono::ceil<std::chrono::seconds>(time);
  const auto left = std::chrono::ceil<std::chrono::seconds>(time - world.now());
  return fmt::format("{} (in {})", format_time(rounded), format_duration(left));
}

// Why a node that suits the job is of no use to it. Empty if it only lacks room.
std::string word_closure(World& world, const Verdict& verdict, const Node& node) {
  const Executor& executor = world.site.executor(*node.cluster);
  const std::string& cluster = node.cluster->name;
  if (executor.cordon) {
    const std::string& reason = executor.cordon->reason;
    return fmt::format("in cluster {}, which is cordoned{}", cluster,
                       reason.empty() ? "" : " (" + reason + ")");
  }
  if (node.cluster->silent) return fmt::format("in cluster {}, which is silent", cluster);
  if (node.cordoned) return "cordoned";
  if (node.unschedulable) return "cordoned in Kubernetes or not ready";
  if (node.has_stranger) return "waiting for a run that Berth does not know to stop";
  if (world.site.availability(*node.cluster, verdict.total) == Availability::closed) {
    return executor.connected
               ? fmt::format("in cluster {}, whose capacity metric leaves too little", cluster)
               : fmt::format("in cluster {}, whose executor is not connected", cluster);
  }
  return {};
}

std::string word_closed_nodes(World& world, const Verdict& verdict, const Option& option) {
  std::map<std::string, std::uint64_t> causes;
  absl::flat_hash_set<const Node*> seen;
  for (const nodedb::GangPart& part : option.parts) {
    (void)part.nodes.any_of([&](const Node& node) {
      if (!node.allocatable.covers(part.need) || !seen.insert(&node).second) return false;
      std::string cause = word_closure(world, verdict, node);
      if (cause.empty() && !node.foreign.is_zero())
        cause = "partly taken by pods that are not Berth's";
      if (!cause.empty()) ++causes[cause];
      return false;
    });
  }
  if (seen.size() == 1 && causes.size() == 1) {
    return "the only node that suits it is " + causes.begin()->first;
  }
  std::vector<std::string> words;
  for (const auto& [cause, count] : causes) {
    words.push_back(fmt::format("{} {} {}", count, count == 1 ? "is" : "are", cause));
  }
  return fmt::format("of the {} nodes that suit it, {}", seen.size(), fmt::join(words, " and "));
}

std::string word_lack_of_room(World& world, const Verdict& verdict, const Option& option) {
  const auto free_room = [&](const Node& node) {
    return is_usable(world.site, verdict, node) ? std::optional(node.free) : std::nullopt;
  };
  const Amounts& need = option.parts.front().need;
  if (verdict.members == 1) {
    Amounts most;
    (void)option.parts.front().nodes.any_of([&](const Node& node) {
      if (node.allocatable.covers(need)) most.raise_to(free_room(node).value_or(Amounts()));
      return false;
    });
    return word_shortage(world.site, need, most, "the most free on one node is",
                         "no one node has all of that free");
  }
  nodedb::RoomTally tally(option.parts, verdict.ask.uniformity_label);
  (void)fits_in(tally, option, free_room);
  return fmt::format("its gang needs {} members of {}{} at once {}; there is room for {}",
                     verdict.members, option.parts.size() > 1 ? "up to " : "",
                     word_amounts(world.site, need), word_domain(verdict.ask),
                     std::min(tally.most_members(), verdict.members - 1));
}

std::string word_reserved_room(World& world, const Bid& bid, const Reservation& reservation) {
  std::string text = fmt::format("the room that it could use is reserved for job {} of queue {}",
                                 to_text(reservation.job), reservation.queue->spec.name);
  if (!is_known(reservation.horizon) || reservation.horizon <= world.now()) return text;
  const auto gap = std::chrono::floor<std::chrono::seconds>(reservation.horizon - world.now());
  const std::string own = bid.deadline_seconds == 0
                              ? "none"
                              : format_duration(std::chrono::seconds(bid.deadline_seconds));
  return fmt::format("{}; a job with a time limit of {} or less could pass, and this one has {}",
                     text, format_duration(gap), own);
}

std::uint64_t count_ahead(const Bid& bid, const Place& place, const Pool& pool) {
  std::uint64_t ahead = 0;
  for (const auto& [first, lane] : bid.queue.lanes) {
    if (first >= place) break;
    if (lane->verdict().in(pool) == nullptr) continue;
    ahead += lane->verdict().members *
             std::distance(lane->jobs.cbegin(), std::as_const(lane->jobs).lower_bound(place));
  }
  return ahead;
}

std::string word_place(const Bid& bid, const Place& place, Pool& pool) {
  if (pool.reservation && pool.reservation->job == bid.job) {
    return "It is first in line, and room is being reserved for it.";
  }
  const std::uint64_t ahead = count_ahead(bid, place, pool);
  const std::string& queue = bid.queue.spec.name;
  std::string text = ahead == 0
                         ? fmt::format("It is first in queue {}", queue)
                         : fmt::format("It is behind {} in queue {}", counted(ahead, "job"), queue);
  const Account& account = pool.account(bid.queue);
  if (account.fair_share < 1) {
    text += fmt::format(", which holds {:.3g}% of the pool and is entitled to {:.3g}%",
                        100 * share_of(pool, account.usage.allocated), 100 * account.entitlement);
  }
  return text + ".";
}

struct Finding {
  PoolWait wait;
  // About the start, for the summary.
  std::string outlook;
};

Finding find_wait(World& world, const Bid& bid, const Place& place, const PoolVerdict& here) {
  Pool& pool = *here.pool;
  divide(world.site, world.holdings, pool);
  std::uint64_t effort = 0;
  for (const Option& option : here.options) {
    if (decide(world, bid, option, &effort).starts()) {
      return {{pool.name(), "turn", "it has room, and starts when the next round reaches it"}};
    }
  }
  const Option& option = here.options.front();
  const Decision decision = decide(world, bid, option, nullptr);
  Finding finding{word_wait(world, bid, option, decision)};
  if (decision.obstacle != Obstacle::room) {
    finding.outlook = "There is no start estimate while that holds.";
    if (decision.obstacle == Obstacle::rate_limit) finding.outlook.clear();
    return finding;
  }
  const Forecast forecast = forecast_start(world, bid, place, option);
  finding.wait.estimated_start = forecast.start;
  finding.outlook = word_place(bid, place, pool) + " ";
  if (!forecast.start) {
    finding.outlook += fmt::format("There is no start estimate: {}.", forecast.why_not);
  } else if (*forecast.start <= world.now()) {
    finding.outlook += "It should start at any moment: the runs in its way are due to end.";
  } else {
    finding.outlook += fmt::format(
        forecast.is_promise
            ? fmt::runtime("It should start by {}, going by the time limits of running jobs.")
            : fmt::runtime("It would start at about {} if all jobs ran to their time limits."),
        word_time(world, *forecast.start));
  }
  return finding;
}

Explanation explain_lane(World& world, Job& leader) {
  const VerdictPtr verdict = verdict_of(world, leader);
  catch_up(world);
  const Bid bid{world.queue_of(leader), *verdict, world.lines.deadline_of(leader), leader.id};
  const Place place = world.lines.place_of(leader, *verdict);
  const PoolAssignment assignment = world.assigner.describe(*verdict, &bid.queue);

  Explanation explanation;
  std::optional<Finding> best;
  for (const PoolVerdict& here : verdict->pools) {
    if (here.options.empty() || std::ranges::count(assignment.pools, here.pool->name()) == 0)
      continue;
    Finding finding = find_wait(world, bid, place, here);
    explanation.pools.push_back(finding.wait);
    if (!best || finding.wait.estimated_start.value_or(Time::max()) <
                     best->wait.estimated_start.value_or(Time::max())) {
      best = std::move(finding);
    }
  }
  for (const PoolReason& refusal : assignment.refusals) {
    explanation.pools.push_back({refusal.pool, "no_fit", refusal.reason});
  }
  if (!best) {
    explanation.summary = word_refusals(assignment) + " It waits for that to change.";
    return explanation;
  }
  explanation.estimated_start = best->wait.estimated_start;
  explanation.summary =
      fmt::format("Waiting for pool {}: {}.{}{}", best->wait.pool, best->wait.reason,
                  best->outlook.empty() ? "" : " ", best->outlook);
  return explanation;
}

// For a job that is not in line, and so waits for the same thing in all its pools.
Explanation explain_alike(World& world, const Job& job, const std::string& code,
                          const std::string& reason, std::string_view outlook) {
  Explanation explanation{.summary = fmt::format("Waiting: {}. {}", reason, outlook)};
  const VerdictPtr verdict = verdict_of(world, job);
  for (const std::string& pool : world.assigner.describe(*verdict, &world.queue_of(job)).pools) {
    explanation.pools.push_back({pool, code, reason});
  }
  return explanation;
}

Explanation explain_incomplete(World& world, const Job& job, const jobdb::Gang& gang) {
  const Time patience = patience_of(world, gang);
  return explain_alike(
      world, job, "gang",
      fmt::format("gang {} has {} of {} members", gang.spec->id, gang.members.size(),
                  gang.spec->cardinality),
      patience == Time::max()
          ? "It holds nothing until the rest are submitted."
          : fmt::format("It holds nothing, and is rejected unless the rest are submitted by {}.",
                        word_time(world, patience)));
}

Explanation explain_claim(const Holding& claim) {
  const std::string reason = fmt::format(
      "it has claimed room on node {} of cluster {}, and starts once the runs that are "
      "being stopped there have gone",
      claim.node->name, claim.node->cluster->name);
  return {.summary = fmt::format("Waiting for pool {}: {}.", claim.pool->name(), reason),
          .pools = {{claim.pool->name(), "claim", reason}}};
}

Explanation explain_run(World& world, const Job& job, const Run& run) {
  const auto& [address, pool] = *run.placement;
  const std::string place =
      fmt::format("node {} of cluster {}, in pool {}", address.node, address.executor, pool);
  const auto since = [&](Time start) {
    return format_duration(std::chrono::floor<std::chrono::seconds>(world.now() - start));
  };
  Explanation explanation{.state = job.state};
  if (job.state == JobState::running) {
    explanation.summary = fmt::format("Running for {} on {}.", since(run.started_at), place);
  } else if (job.state == JobState::pending) {
    explanation.summary = fmt::format("Starting for {} on {}.", since(run.pending_at), place);
  } else {
    explanation.summary = fmt::format("Leased {} ago to {}. Its executor has yet to start it.",
                                      since(run.leased_at), place);
  }
  if (world.holdings[job.run].node->cluster->silent)
    explanation.summary += " That cluster is silent.";
  return explanation;
}

}  // namespace

PoolWait word_wait(World& world, const Bid& bid, const Option& option, const Decision& decision) {
  const std::string& pool = option.pool->name();
  const std::string& queue = bid.queue.spec.name;
  switch (decision.obstacle) {
    case Obstacle::cordoned_queue:
      return {pool, "cordoned_queue",
              fmt::format("queue {0} is cordoned; `berth queue uncordon {0}` opens it", queue)};
    case Obstacle::cap:
      return {pool, "cap", word_cap(world.site, bid.verdict, bid.queue, decision.cap)};
    case Obstacle::rate_limit:
      return {pool, "rate_limit",
              fmt::format("a limit on the scheduling rate lets the next job start in {}",
                          format_duration(decision.rate_allows_at - world.now()))};
    case Obstacle::busy_executor:
      return {pool, "executor",
              "there is room, but that cluster's executor is reconnecting or has yet to confirm "
              "its earlier leases"};
    case Obstacle::closed_nodes:
      return {pool, "closed_nodes", word_closed_nodes(world, bid.verdict, option)};
    case Obstacle::room:
    case Obstacle::none:
      break;
  }
  if (option.host->reservation && find_seats(world.site, bid.verdict, option, Reach::all)) {
    return {pool, "reservation", word_reserved_room(world, bid, *option.host->reservation)};
  }
  return {pool, "room", word_lack_of_room(world, bid.verdict, option)};
}

Explanation explain_job(World& world, Job& job) {
  if (job.run != no_ref) {
    const Holding& holding = world.holdings[job.run];
    return holding.phase == Phase::claim ? explain_claim(holding)
                                         : explain_run(world, job, holding.run);
  }
  if (const jobdb::Gang* gang = world.jobs.gang(job); gang != nullptr && !gang->sealed) {
    return explain_incomplete(world, job, *gang);
  }
  if (job.not_before > world.now()) {
    return explain_alike(
        world, job, "back_off",
        fmt::format("it is pausing after {} that came to nothing", counted(job.returns, "attempt")),
        fmt::format("It is back in line at {}.", word_time(world, job.not_before)));
  }
  return explain_lane(world, world.jobs.leader(job));
}

}  // namespace berth::scheduler
