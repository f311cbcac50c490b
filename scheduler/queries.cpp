#include "scheduler/queries.h"

#include <algorithm>

#include "scheduler/explanation.h"
#include "scheduler/fair_share.h"
#include "scheduler/refusals.h"
#include "scheduler/round.h"

namespace berth::scheduler {
namespace {

// A job, or the members of a gang, by their places in the request.
struct Unit {
  std::vector<std::size_t> members;
  Ask ask;
  VerdictPtr verdict;
};

std::vector<Unit> judge_units(World& world, std::span<const JobTraits> jobs) {
  std::vector<Unit> units;
  std::map<std::string_view, std::size_t> gangs;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const auto& gang = jobs[index].gang;
    const std::size_t unit =
        gang ? gangs.try_emplace(gang->id, units.size()).first->second : units.size();
    if (unit == units.size()) units.emplace_back();
    units[unit].members.push_back(index);
  }
  for (Unit& unit : units) {
    std::vector<KeyPtr> keys;
    for (const std::size_t index : unit.members) keys.push_back(jobs[index].key);
    const auto& gang = jobs[unit.members.front()].gang;
    unit.ask = Ask::of(keys, gang ? gang->uniformity_label : "");
    world.assigner.prepare(unit.ask);
  }
  // The layout is settled by now, so all verdicts last equally long.
  for (Unit& unit : units) unit.verdict = world.assigner.judge(unit.ask);
  return units;
}

class Rehearsal {
 public:
  Rehearsal(World& world, Queue& queue, std::span<const JobTraits> jobs)
      : world_(world), queue_(queue), jobs_(jobs), outcomes_(jobs.size()) {}

  std::vector<DryRunOutcome> run() {
    std::vector<Unit> units = judge_units(world_, jobs_);
    catch_up(world_);
    std::ranges::stable_sort(units, {}, [&](const Unit& unit) {
      return std::pair(-unit.verdict->job_class->rules.priority,
                       jobs_[unit.members.front()].priority);
    });
    for (const Unit& unit : units) count_demand(*unit.verdict, 1);
    for (Pool* pool : world_.site.known_pools()) divide(world_.site, world_.holdings, *pool);
    for (const Unit& unit : units) count_demand(*unit.verdict, -1);
    for (const Unit& unit : units) try_unit(unit);
    undo();
    return std::move(outcomes_);
  }

 private:
  struct Evicted {
    Holding* holding;
    Phase phase;
    Time ends;
  };

  void count_demand(const Verdict& verdict, int sign) {
    for (const PoolVerdict& each : verdict.pools) {
      if (each.options.empty()) continue;
      count_queued(each.pool->account(queue_), verdict, sign);
      for (const nodedb::GangPart& part : each.options.front().parts) {
        each.pool->sizes.count(part.need, sign);
      }
    }
  }

  void try_unit(const Unit& unit) {
    const JobTraits& first = jobs_[unit.members.front()];
    const PoolAssignment assignment = world_.assigner.describe(*unit.verdict, &queue_);
    std::string reason;
    if (assignment.pools.empty()) {
      reason = word_refusals(assignment);
    } else if (first.gang && unit.members.size() < first.gang->cardinality) {
      reason = fmt::format("This gives {} of {} members of gang {}.", unit.members.size(),
                           first.gang->cardinality, first.gang->id);
    } else {
      reason = try_to_start(unit);
    }
    for (const std::size_t index : unit.members) {
      outcomes_[index].assignment = assignment;
      outcomes_[index].assignment.never &= world_.site.config.reject_unschedulable_jobs;
      outcomes_[index].reason = reason;
    }
  }

  // Returns why the unit would wait. As in a round: free room, then preemption, then as a guest.
  std::string try_to_start(const Unit& unit) {
    std::uint32_t deadline = 1;
    for (const std::size_t index : unit.members) {
      const std::uint32_t own = jobs_[index].deadline_seconds;
      deadline = own == 0 || deadline == 0 ? 0 : std::max(deadline, own);
    }
    const Bid bid{queue_, *unit.verdict, deadline};
    std::uint64_t effort = 0;
    for (const auto& [as_guest, preempting] :
         {std::pair(false, false), {false, true}, {true, false}}) {
      for (const PoolVerdict& each : unit.verdict->pools) {
        for (const Option& option : each.options) {
          if (option.is_guest != as_guest) continue;
          const Decision decision = decide(world_, bid, option, preempting ? &effort : nullptr);
          if (!decision.starts()) continue;
          start(unit, bid, option, decision);
          return {};
        }
      }
    }
    const auto has_options = [](const PoolVerdict& each) { return !each.options.empty(); };
    const Option& option = std::ranges::find_if(unit.verdict->pools, has_options)->options.front();
    // Wording walks the nodes, and a file may hold thousands of jobs that are alike.
    std::string& reason = reasons_[{unit.verdict.get(), deadline}];
    if (reason.empty()) {
      const PoolWait wait = word_wait(world_, bid, option, decide(world_, bid, option, nullptr));
      reason = fmt::format("Pool {}: {}.", wait.pool, wait.reason);
    }
    return reason;
  }

  void start(const Unit& unit, const Bid& bid, const Option& option, const Decision& decision) {
    for (const Victim& victim : decision.victims) {
      for (const Job* job : world_.members_of(*victim.job)) {
        Holding& holding = world_.holdings[job->run];
        if (holding.phase == Phase::live)
          outcomes_[unit.members.front()].would_preempt.push_back(job->id);
        evicted_.push_back({&holding, holding.phase, holding.ends});
        world_.holdings.begin_stopping(holding);
      }
    }
    std::vector<nodedb::Seat> seats(decision.seating.begin(), decision.seating.end());
    for (const std::size_t index : unit.members) {
      nodedb::Seat& seat = *std::ranges::find(seats, unit.verdict->ask.part_of(jobs_[index].key),
                                              &nodedb::Seat::part);
      Holding claim = claim_for(world_, bid, option, seat);
      claim.acknowledged = true;
      claims_.push_back(&world_.holdings.add(std::move(claim)));
      outcomes_[index].placement = {{seat.node->cluster->name, seat.node->name},
                                    option.pool->name()};
      seat.part = UINT32_MAX;
    }
  }

  void undo() {
    for (const Evicted& evicted : evicted_) {
      world_.holdings.edit(*evicted.holding, [&](Holding& holding) {
        holding.phase = evicted.phase;
        holding.ends = evicted.ends;
      });
    }
    for (Holding* claim : claims_) world_.holdings.release(*claim);
  }

  World& world_;
  Queue& queue_;
  std::span<const JobTraits> jobs_;
  std::vector<DryRunOutcome> outcomes_;
  std::map<std::pair<const Verdict*, std::uint32_t>, std::string> reasons_;
  std::vector<Evicted> evicted_;
  std::vector<Holding*> claims_;
};

}  // namespace

std::vector<PoolAssignment> assign_unsubmitted(World& world, std::string_view queue,
                                               std::span<const JobTraits> jobs) {
  std::vector<PoolAssignment> assignments(jobs.size());
  for (const Unit& unit : judge_units(world, jobs)) {
    const PoolAssignment assignment =
        world.assigner.describe(*unit.verdict, world.find_queue(queue));
    for (const std::size_t index : unit.members) assignments[index] = assignment;
  }
  return assignments;
}

std::vector<DryRunOutcome> rehearse(World& world, std::string_view queue,
                                    std::span<const JobTraits> jobs) {
  if (Queue* found = world.find_queue(queue)) return Rehearsal(world, *found, jobs).run();
  return {jobs.size(), DryRunOutcome{.reason = fmt::format("Queue {} does not exist.", queue)}};
}

}  // namespace berth::scheduler
