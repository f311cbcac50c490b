#include "scheduler/reports/explainer.h"

#include <algorithm>

#include "model/topology.h"
#include "scheduler/assignment/refusals.h"
#include "scheduler/lifecycle/intake.h"

namespace berth::scheduler {
namespace {

constexpr Work most_work_for_why = 1'500'000;

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

PoolWait to_answer(const std::string& pool, const Wait& wait) {
  return {pool, std::string(code_of(wait.reason)), wait.words};
}

Explanation explain_claim(const Allocation& claim) {
  const std::string words = fmt::format(
      "it has claimed room on node {} of cluster {}, and starts once the runs that are "
      "being stopped there have gone",
      claim.node->name, claim.node->cluster->name);
  return {.summary = fmt::format("Waiting for pool {}: {}.", claim.pool->name(), words),
          .pools = {to_answer(claim.pool->name(), {WaitReason::claim, words})}};
}

}  // namespace

Explanation Explainer::explain(const Job& job) {
  if (job.run != no_ref) {
    const Allocation& run = parts_.runs[job.run];
    return run.phase == Phase::claim ? explain_claim(run) : explain_run(job, run);
  }
  if (const jobdb::Gang* gang = parts_.jobs.gang(job); gang != nullptr && !gang->sealed) {
    return explain_incomplete(job, *gang);
  }
  if (const auto hindrance = parts_.ties.find_hindrance(job)) {
    return explain_alike(job, {hindrance->reason, hindrance->words}, hindrance->outlook);
  }
  if (job.not_before > parts_.capacity.now()) {
    const std::string words =
        fmt::format("it is pausing after {} that came to nothing", counted(job.returns, "attempt"));
    return explain_alike(job, {WaitReason::back_off, words},
                         fmt::format("It is back in line at {}.", word_time(job.not_before)));
  }
  Explanation explanation = explain_in_line(parts_.jobs.leader(job));
  if (const jobdb::Gang* gang = parts_.jobs.gang(job); gang != nullptr && gang->wait.is_on) {
    explanation.summary += fmt::format(" It only prefers one {}, and stops waiting for that at {}.",
                                       level_noun(parts_.jobs.key(job)->topology.preferred),
                                       word_time(gang->wait.until));
  }
  return explanation;
}

Explanation Explainer::explain_run(const Job& job, const Allocation& allocation) const {
  const Run& run = allocation.run;
  const std::string place =
      fmt::format("node {} of cluster {}, in pool {}", run.placement->address.node,
                  run.placement->address.executor, run.placement->pool);
  const auto since = [&](Time start) {
    return format_duration(std::chrono::floor<std::chrono::seconds>(parts_.capacity.now() - start));
  };
  Explanation explanation{.state = job.state};
  if (job.state == JobState::running) {
    explanation.summary = fmt::format("Running for {} on {}.", since(run.started_at), place);
  } else if (job.state == JobState::pending) {
    explanation.summary = fmt::format("Starting for {} on {}.", since(run.pending_at), place);
    if (!allocation.obstacle.empty()) {
      explanation.summary += " Kubernetes says: " + allocation.obstacle;
      if (!allocation.obstacle.ends_with('.')) explanation.summary += '.';
    }
  } else {
    explanation.summary = fmt::format("Leased {} ago to {}. Its executor has yet to start it.",
                                      since(run.leased_at), place);
  }
  if (allocation.node->cluster->silent) explanation.summary += " That cluster is silent.";
  return explanation;
}

Explanation Explainer::explain_alike(const Job& job, const Wait& wait, std::string_view outlook) {
  Explanation explanation{.summary = fmt::format("Waiting: {}. {}", wait.words, outlook)};
  const PoolAssignment assignment =
      parts_.assigner.describe(parts_.lines.verdict_of(job), &parts_.queues.of(job));
  for (const std::string& pool : assignment.pools)
    explanation.pools.push_back(to_answer(pool, wait));
  return explanation;
}

Explanation Explainer::explain_incomplete(const Job& job, const jobdb::Gang& gang) {
  const Time patience = patience_of(parts_.capacity, gang);
  return explain_alike(
      job,
      {WaitReason::incomplete_gang, fmt::format("gang {} has {} of {} members", gang.spec->id,
                                                gang.members.size(), gang.spec->cardinality)},
      patience == Time::max()
          ? "It holds nothing until the rest are submitted."
          : fmt::format("It holds nothing, and is rejected unless the rest are submitted by {}.",
                        word_time(patience)));
}

Explanation Explainer::explain_in_line(const Job& leader) {
  const VerdictPtr verdict = parts_.lines.verdict_of(leader);
  const Lane* lane = parts_.lines.lane_of(leader);
  std::vector<FitMemory> own_memories(verdict->option_count);
  const Candidate candidate = lane != nullptr ? candidate_of(*lane, leader.id)
                                              : Candidate{parts_.queues.of(leader),
                                                          leader.owner,
                                                          verdict,
                                                          own_memories,
                                                          limit_seconds(parts_.jobs, leader),
                                                          leader.id,
                                                          limit_seconds(parts_.jobs, leader)};
  const Position position = parts_.lines.position_of(leader, *verdict);
  const PoolAssignment assignment = parts_.assigner.describe(verdict, &candidate.queue);

  Explanation explanation;
  std::optional<Finding> best;
  const Work start = parts_.work.total();
  for (const PoolVerdict& here : verdict->pools) {
    if (here.options.empty() || std::ranges::count(assignment.pools, here.pool->name()) == 0) {
      continue;
    }
    if (best && parts_.work.since(start) > most_work_for_why) {
      explanation.pools.push_back(to_answer(
          here.pool->name(),
          {WaitReason::not_examined,
           "the answers for its other pools took all the work that one question may cause"}));
      continue;
    }
    Finding finding = find_wait(candidate, position, here);
    explanation.pools.push_back(finding.wait);
    if (!best || finding.wait.estimated_start.value_or(Time::max()) <
                     best->wait.estimated_start.value_or(Time::max())) {
      best = std::move(finding);
    }
  }
  for (const PoolReason& refusal : assignment.refusals) {
    explanation.pools.push_back(to_answer(refusal.pool, {WaitReason::no_fit, refusal.reason}));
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

Explainer::Finding Explainer::find_wait(const Candidate& candidate, const Position& position,
                                        const PoolVerdict& here) {
  const Pool& pool = *here.pool;
  parts_.shares.divide(pool);
  const PoolOption& first = here.options.front();
  Decision decision = parts_.decider.decide(candidate, first, Depth::victims);
  // A round asks only for a lane's first job, which may have spent its turn to use the guarantee.
  if (const Lane* lane = parts_.lines.lane_of(parts_.jobs[position.ref]);
      lane != nullptr && decision.terms.uses_guarantee &&
      parts_.reservations.of(candidate.job, pool) == nullptr) {
    decision =
        parts_.decider.decide(candidate_of(*lane, lane->jobs.begin()->job), first, Depth::victims);
  }
  for (const PoolOption& other : std::span(here.options).subspan(1)) {
    if (parts_.decider.decide(candidate, other, Depth::free_room).starts()) decision = {};
  }
  Finding finding{to_answer(pool.name(), parts_.words.of(candidate, first, decision))};
  if (decision.starts() || decision.reason == WaitReason::rate_limit) return finding;
  if (decision.reason == WaitReason::budget) {
    finding.outlook = "It cannot start before then, unless the budget is raised.";
    return finding;
  }
  const bool needs_closed_nodes =
      decision.reason == WaitReason::maintenance || decision.reason == WaitReason::closed_nodes;
  const bool may_follow_window =
      needs_closed_nodes && !parts_.capacity.maintenance().windows().empty();
  Forecast forecast{.why_not = "it is about to join the line"};
  if ((decision.reason == WaitReason::room || may_follow_window) &&
      parts_.jobs[position.ref].lane != no_ref) {
    forecast = parts_.forecaster.forecast(candidate.job, first);
  }
  if (decision.reason != WaitReason::room && !forecast.start) {
    finding.outlook = "There is no start estimate while that holds.";
    return finding;
  }
  finding.outlook = word_position(candidate, position, pool) + " ";
  finding.wait.estimated_start = forecast.start;
  finding.outlook += word_forecast(forecast);
  return finding;
}

std::string Explainer::word_forecast(const Forecast& forecast) const {
  if (!forecast.start) return fmt::format("There is no start estimate: {}.", forecast.why_not);
  if (*forecast.start <= parts_.capacity.now()) {
    return "It should start at any moment: the runs in its way are due to end.";
  }
  const std::string time = word_time(*forecast.start);
  if (forecast.is_promise) {
    std::string text =
        fmt::format("It should start by {}, going by the time limits of running jobs.", time);
    if (!forecast.likely_start) return text;
    return text + fmt::format(" Going by how long earlier jobs took, the forecast is {}.",
                              word_time(*forecast.likely_start));
  }
  std::string text = fmt::format(
      "It would start at about {} if all jobs {}.", time,
      forecast.is_learned ? "took as long as earlier ones like them" : "ran to their time limits");
  if (forecast.may_be_overtaken)
    return text + " That is a forecast: cheaper jobs may yet go first.";
  return forecast.is_learned || parts_.capacity.config().learned_times == LearnedTimes::always
             ? text + " That is a forecast, not a promise."
             : text;
}

std::string Explainer::word_position(const Candidate& candidate, const Position& position,
                                     const Pool& pool) const {
  if (const Reservation* own = parts_.reservations.of(candidate.job, pool)) {
    if (own->nodes.follow_maintenance)
      return "Room is being reserved for it, for after the maintenance.";
    const Reservation* oldest = &parts_.reservations.in(pool).front();
    return oldest != own || oldest->is_deferred()
               ? "Room is being reserved for it."
               : "It is first in line, and room is being reserved for it.";
  }
  const Queue& queue = candidate.queue;
  const std::uint64_t ahead = count_ahead(parts_.lines.of(queue, candidate.user), position, pool);
  const bool is_by_user = queue.inherited.shares_by_user;
  std::string text = fmt::format(
      "It is {}{} in queue {}{}", ahead == 0 ? "first" : "behind " + counted(ahead, "job"),
      !is_by_user  ? ""
      : ahead == 0 ? " of its owner's jobs"
                   : " of its owner",
      queue.spec.name, is_by_user ? ", where users take turns, and" : ",");
  std::string shares;
  for (const Queue* level : queue.lineage) {
    const Share& share = parts_.shares.share(pool, *level);
    if (share.fair_share >= 1) break;
    shares += fmt::format(
        "{} holds {:.3g}% of the pool and is entitled to {:.3g}%",
        level == &queue ? " which" : fmt::format("; queue {} above it", level->spec.name),
        100 * parts_.shares.held(pool, *level), 100 * share.entitlement);
    if (share.past >= 0.005)
      shares += fmt::format(", having lately held {:.3g}%", 100 * share.past);
  }
  text = (shares.empty() ? text.substr(0, text.rfind(',')) : text + shares) + ".";
  const Guarantees& guarantees = parts_.shares.guarantees();
  if (const Queue* owner = guarantees.find_cover(pool, queue.lineage, candidate.charge().total)) {
    text += fmt::format(" The guarantee of queue {} covers it.", owner->spec.name);
  }
  return text;
}

std::string Explainer::word_time(Time time) const {
  const auto rounded = std::chrono::ceil<std::chrono::seconds>(time);
  const auto left = std::chrono::ceil<std::chrono::seconds>(time - parts_.capacity.now());
  return fmt::format("{} (in {})", format_time(rounded), format_duration(left));
}

}  // namespace berth::scheduler
