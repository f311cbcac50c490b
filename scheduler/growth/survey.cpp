#include "scheduler/growth/survey.h"

#include <algorithm>
#include <deque>
#include <map>

#include "scheduler/placement/sketch.h"

namespace berth::scheduler {
namespace {

constexpr Work work_per_survey = 300'000;
constexpr Work work_per_surveyed_lane = 20;
constexpr std::uint64_t most_jobs_at_once = 100'000;
constexpr std::size_t most_awaiting_gangs = 64;
constexpr std::uint64_t most_awaiting_gangs_per_lane = 2;

class Survey {
 public:
  Survey(const GrowthParts& parts, NodeRequests& requests)
      : parts_(parts), requests_(requests), limit_(parts.work.total() + work_per_survey) {}

  GrowthByLane run() && {
    std::deque<std::pair<const LaneTree*, std::optional<Position>>> turns;
    for (const Queue& queue : parts_.queues.all()) {
      if (!queue.is_cordoned() && !parts_.lines.of(queue).empty()) {
        turns.emplace_back(&parts_.lines.of(queue), std::nullopt);
      }
    }
    const LaneTree::Filter may_grow = [](const LeastNeeds& needs) { return needs.may_grow; };
    for (; !turns.empty() && !is_spent(); turns.pop_front()) {
      const auto [line, after] = turns.front();
      const ListedLane* listed = line->next(after ? &*after : nullptr, may_grow);
      if (listed == nullptr) continue;
      turns.emplace_back(line, listed->first);
      serve(*listed->lane);
    }
    for (const Template* source : parts_.capacity.templates()) {
      const auto draft = drafts_.find(source->id);
      if (draft == drafts_.end()) {
        requests_.ask(*source, 0, {});
      } else {
        requests_.ask(*source, draft->second.sketch.added(), std::move(draft->second.gangs));
      }
    }
    if (parts_.capacity.config().reservations) {
      parts_.reserver.await_nodes(awaiting_);
      parts_.limit_reserver.reserve_for_growth(capped_);
    }
    return std::move(by_lane_);
  }

 private:
  struct Draft {
    Sketch sketch;
    std::vector<GangDemand> gangs;
  };
  using NextJob = absl::btree_set<Position>::const_iterator;

  [[nodiscard]] bool is_spent() const { return parts_.work.total() > limit_; }

  void serve(const Lane& lane) {
    parts_.work.add(work_per_surveyed_lane);
    if (!parts_.lines.is_current(*lane.shape) ||
        parts_.budgets.find_spent(*lane.queue, lane.verdict().charge.total)) {
      return;
    }
    const std::vector<GrowthChoice> choices = list_choices(lane, requests_);
    if (choices.empty() || needs_no_nodes(lane)) return;
    LaneGrowth& growth = by_lane_[lane.serial];
    NextJob next = lane.jobs.begin();
    std::uint64_t left = lane.jobs.size();
    for (const GrowthChoice& choice : choices) {
      if (left == 0) return;
      if (is_kept_from(lane, choice)) continue;
      const Charge& charge = lane.verdict().charge;
      const Payer payer{choice.here->pool, lane.queue, lane.user};
      const CapList caps = parts_.caps.list_all(payer, charge);
      if (!caps.empty() && next == lane.jobs.begin() && is_in_reach(choice))
        capped_.push_back({payer.pool, &lane});
      const std::uint64_t allowed =
          is_held_up(lane, payer, growth) ? 0 : count_allowed(caps, charge, left, growth);
      const std::uint64_t served = charge.members == 1
                                       ? place_jobs(choice.prospect->front(), allowed)
                                       : place_gangs(lane, choice, next, allowed);
      if (served == 0) continue;
      for (const Cap& cap : caps) promised_[cap.name()] += charge.total[cap.slot] * served;
      parts_.work.add(served / 8);
      std::advance(next, served - 1);
      growth.served.push_back({*next++, choice.here->pool, choice.prospect->front().source});
      left -= served;
    }
    growth.has_unserved = left > 0 && !is_spent();
  }

  // It has free room somewhere.
  bool needs_no_nodes(const Lane& lane) {
    const Candidate candidate = candidate_of(lane, lane.jobs.begin()->job);
    return std::ranges::any_of(lane.verdict().pools, [&](const PoolVerdict& here) {
      if (here.home() == nullptr) return false;
      parts_.shares.divide(*here.pool);
      const Decision decision = parts_.decider.decide(candidate, *here.home(), Depth::reason);
      if (decision.reason == WaitReason::rate_limit)
        return parts_.decider.has_free_room(candidate, *here.home());
      return decision.starts() || decision.reason == WaitReason::busy_executor;
    });
  }

  // A cap is being kept for another job.
  bool is_held_up(const Lane& lane, const Payer& payer, LaneGrowth& growth) const {
    const CapList caps =
        parts_.caps.list_held_up(payer, lane.verdict().charge, lane.jobs.begin()->job,
                                 expected_end(parts_.capacity.now(), lane.limit_seconds));
    if (caps.empty()) return false;
    growth.caps.emplace_back(caps.front()).held_up_by = nullptr;
    return true;
  }

  std::uint64_t count_allowed(const CapList& caps, const Charge& charge, std::uint64_t wanted,
                              LaneGrowth& growth) {
    Wide allowed = wanted;
    std::optional<Cap> tightest;
    for (Cap cap : caps) {
      parts_.work.add(2);
      cap.held += promised_[cap.name()];
      const Wide jobs = std::max<Wide>(cap.limit - cap.held, 0) / charge.total[cap.slot];
      if (jobs >= allowed) continue;
      allowed = jobs;
      cap.held += jobs * charge.total[cap.slot];
      tightest = cap;
    }
    if (tightest) growth.caps.push_back(*tightest);
    return static_cast<std::uint64_t>(allowed);
  }

  std::uint64_t place_jobs(const ProspectPart& part, std::uint64_t count) {
    Sketch& sketch = draft_of(*part.source).sketch;
    const std::uint64_t placed = sketch.place(
        part.kinds.front().need, std::min(count, most_jobs_at_once), /*is_of_gang=*/false);
    sketch.keep();
    return placed;
  }

  std::uint64_t place_gangs(const Lane& lane, const GrowthChoice& choice, NextJob next,
                            std::uint64_t count) {
    for (std::uint64_t placed = 0; placed < count; ++placed, ++next) {
      if (placed > 0 && is_spent()) return placed;
      const bool has_room = std::ranges::all_of(*choice.prospect, [&](const ProspectPart& part) {
        Sketch& sketch = draft_of(*part.source).sketch;
        return std::ranges::all_of(part.kinds, [&](const Kind& kind) {
          return sketch.place(kind.need, kind.members, /*is_of_gang=*/true) == kind.members;
        });
      });
      if (!has_room) {
        for (const ProspectPart& part : *choice.prospect) draft_of(*part.source).sketch.undo();
        if (placed == 0 && must_drain(choice, next->job)) await(lane, choice, next->job);
        return placed;
      }
      bool awaits_nodes = false;
      for (const ProspectPart& part : *choice.prospect) {
        Draft& draft = draft_of(*part.source);
        if (const std::uint32_t nodes = draft.sketch.added_unsettled(); nodes > 0) {
          draft.gangs.push_back({next->job, nodes});
          awaits_nodes = true;
        }
        draft.sketch.keep();
      }
      if (awaits_nodes &&
          (placed < most_awaiting_gangs_per_lane || parts_.reservations.of(next->job) != nullptr))
        await(lane, choice, next->job);
    }
    return count;
  }

  void await(const Lane& lane, const GrowthChoice& choice, JobId job) {
    if (awaiting_.size() >= most_awaiting_gangs && parts_.reservations.of(job) == nullptr) return;
    Reserver::AwaitingGang gang{choice.here->pool, &lane, job};
    for (const ProspectPart& part : *choice.prospect)
      gang.nodes.push_back({part.source, part.nodes, most_up(*part.source)});
    awaiting_.push_back(std::move(gang));
  }

  [[nodiscard]] std::uint32_t most_up(const Template& source) const {
    return static_cast<std::uint32_t>(requests_.of(source).up.size()) +
           requests_.room_to_grow(source);
  }

  [[nodiscard]] bool is_in_reach(const GrowthChoice& choice) const {
    return std::ranges::all_of(*choice.prospect, [&](const ProspectPart& part) {
      return part.nodes <= most_up(*part.source);
    });
  }

  // The templates' own busy nodes are all that is in the gang's way. It asks for no more until
  // those are free, since the new ones would be idle, and be taken away again.
  bool must_drain(const GrowthChoice& choice, JobId job) {
    const auto is_unasked = [&](const ProspectPart& part) {
      return draft_of(*part.source).sketch.added() == 0;
    };
    return is_in_reach(choice) && (parts_.reservations.of(job) != nullptr ||
                                   std::ranges::all_of(*choice.prospect, is_unasked));
  }

  // A gang that drains a template would hold its new nodes against this lane.
  [[nodiscard]] bool is_kept_from(const Lane& lane, const GrowthChoice& choice) const {
    const Time ends = expected_end(parts_.capacity.now(), lane.limit_seconds);
    const PriorityClass& rules = lane.verdict().rules();
    return std::ranges::any_of(
        parts_.reservations.in(*choice.here->pool), [&](const Reservation& other) {
          const auto is_awaited = [&](const ProspectPart& part) {
            return std::ranges::count(other.awaited, part.source, &AwaitedPart::source) > 0;
          };
          return other.drains_template() && lane.jobs.begin()->job != other.job &&
                 !rules.preemptible && rules.priority <= other.rules().priority &&
                 (!is_known(ends) || ends > other.nodes.horizon) &&
                 std::ranges::any_of(*choice.prospect, is_awaited);
        });
  }

  // The round has found no room for a job on its own, but idle nodes count for it all the same: if
  // something keeps it off those, it would keep it off more of them too.
  Draft& draft_of(const Template& source) {
    if (const auto known = drafts_.find(source.id); known != drafts_.end()) return known->second;
    Draft draft{Sketch(source.empty_room(), requests_.room_to_grow(source), parts_.work)};
    for (const Node* node : requests_.of(source).up) {
      if (!node->takes_work() || node->closes_at < requests_.of(source).closes_at) continue;
      // The runs on a node that awaits a gang give way to it.
      const Reservation* holder =
          node->reserved_by == 0 ? nullptr
                                 : parts_.reservations.on(*parts_.capacity.pool_of(*node), *node);
      draft.sketch.offer(holder != nullptr && !holder->awaited.empty() && !holder->drains_template()
                             ? node->drained_room()
                             : node->room(),
                         !node->taken.is_zero() || node->withholds());
    }
    return drafts_.emplace(source.id, std::move(draft)).first->second;
  }

  const GrowthParts& parts_;
  NodeRequests& requests_;
  const Work limit_;
  // By the template's id.
  std::map<std::uint32_t, Draft> drafts_;
  // What the jobs that were served so far will hold under each cap.
  std::map<LimitName, Wide> promised_;
  GrowthByLane by_lane_;
  std::vector<Reserver::AwaitingGang> awaiting_;
  std::vector<LimitReserver::GrowingJob> capped_;
};

}  // namespace

GrowthByLane survey_demand(const GrowthParts& parts, NodeRequests& requests) {
  return Survey(parts, requests).run();
}

std::vector<GrowthChoice> list_choices(const Lane& lane, const NodeRequests& requests) {
  std::vector<GrowthChoice> choices;
  const auto is_open = [&](const ProspectPart& part) {
    return requests.is_open(*part.source, lane.limit_seconds);
  };
  for (const PoolVerdict& here : lane.verdict().pools) {
    for (const GrowthProspect& prospect : here.prospects) {
      if (std::ranges::all_of(prospect, is_open)) choices.push_back({&here, &prospect});
    }
  }
  // The end of a pause must not call off the request that took the failed one's place.
  const auto request_of = [&](const GrowthChoice& choice) -> const NodeRequest& {
    return requests.of(*choice.prospect->front().source);
  };
  if (std::ranges::any_of(choices,
                          [&](const auto& each) { return request_of(each).awaited > 0; })) {
    std::ranges::stable_partition(choices, [&](const GrowthChoice& choice) {
      return request_of(choice).failures == 0 || request_of(choice).awaited > 0;
    });
  }
  return choices;
}

}  // namespace berth::scheduler
