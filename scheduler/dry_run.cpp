#include "scheduler/dry_run.h"

#include <algorithm>

#include "scheduler/assignment/refusals.h"

namespace berth::scheduler {
namespace {

constexpr std::size_t most_units_per_part = 4000;
constexpr Work work_for_verdicts = 300'000;
constexpr Work work_for_rounds = 1'000'000;
constexpr Work work_for_words = 300'000;

}  // namespace

class DryRuns::Part {
 public:
  Part(const Parts& parts, DryRun& dry_run)
      : parts_(parts),
        jobs_(dry_run.jobs),
        outcomes_(dry_run.outcomes),
        progress_(*dry_run.progress),
        queue_names_(dry_run.queues),
        queue_of_(dry_run.queue_of),
        trial_(parts.plan) {}

  void run() {
    suppose_earlier_parts();
    submit_next_units();
    if (!play() && entries_.size() > 1 && own_work_dominates()) {
      progress_.part_size = entries_.size() / 2;
      return;
    }
    conclude();
    progress_.part_size =
        std::min(progress_.part_size + progress_.part_size / 4 + 1, most_units_per_part);
  }

 private:
  // A unit of this part.
  struct Entry {
    std::size_t unit = 0;
    // Null if it would not get into line.
    Job* leader = nullptr;
    DryRunOutcome outcome;
    // One for each member that the request gives, from when it would first start.
    std::vector<Placement> placements;
    std::vector<std::pair<JobId, bool>> victims_and_if_free;
  };

  // One of the question's queues.
  struct Target {
    // Null if it does not exist.
    const Queue* queue = nullptr;
    JobSetPtr job_set;
  };

  const Target& target(std::size_t number) {
    const auto [found, is_new] = targets_.try_emplace(number);
    if (is_new) {
      const std::string& name = queue_names_[number];
      found->second = {parts_.queues.find(name), std::make_shared<const JobSet>(JobSet{name, ""})};
    }
    return found->second;
  }

  [[nodiscard]] std::size_t queue_number(std::size_t unit) const {
    return queue_of_[progress_.units[unit].members.front()];
  }

  [[nodiscard]] bool is_cut_short() const {
    return std::ranges::any_of(targets_, [&](const auto& each) {
      return each.second.queue != nullptr && budget_.was_cut_short(*each.second.queue);
    });
  }

  void suppose_earlier_parts() {
    for (const auto& [id, is_free] : progress_.victims_and_if_free) {
      Job* victim = parts_.jobs.find(id);
      if (victim != nullptr && victim->state != JobState::queued && victim->run != no_ref) {
        trial_.suppose_preempted(parts_.jobs.leader(*victim), is_free);
      }
    }
    trial_.suppose_stopped();
    for (const auto& [place, taken] : progress_.taken) {
      const auto& [number, cluster, name, pool, job_class, gpu] = place;
      const auto node = cluster->nodes.find(name);
      const Queue* queue = target(number).queue;
      if (node == cluster->nodes.end() || queue == nullptr) continue;
      trial_.suppose_taken(
          {.node = &node->second,
           .pool = pool,
           .queue = queue,
           .user = taken.user,
           .job_class = job_class,
           .charge = taken.charge,
           .need = taken.need,
           .gpu = gpu,
           .ends = taken.ends,
           .run = {.scheduled_priority = taken.priority, .leased_at = parts_.capacity.now()}});
    }
    for (const auto& [number, jobs] : progress_.started) {
      if (const Queue* queue = target(number).queue) trial_.suppose_started(*queue, jobs);
    }
    for (const std::size_t unit : progress_.reserved) reserved_.push_back(submit(unit));
  }

  void submit_next_units() {
    const Work start = parts_.work.total();
    const std::size_t end = std::min(progress_.done + progress_.part_size, progress_.units.size());
    for (std::size_t unit = progress_.done;
         unit < end && parts_.work.since(start) < work_for_verdicts; ++unit) {
      entries_.push_back(submit(unit));
      if (const Job* leader = entries_.back().leader) by_leader_[leader->id] = entries_.size() - 1;
    }
  }

  Entry submit(std::size_t index) {
    const AskedUnit& unit = progress_.units[index];
    Entry entry{index};
    const auto& [queue, job_set] = target(queue_number(index));
    if (queue == nullptr) {
      entry.outcome.reason = fmt::format("Queue {} does not exist.", job_set->queue);
      return entry;
    }
    const std::shared_ptr<const GangSpec>& spec = jobs_[unit.members.front()].gang;
    if (spec) {
      std::vector<JobTraits> members;
      for (const std::size_t member : unit.members) members.push_back(jobs_[member]);
      // The gang may have changed since the request was checked.
      if (const Status fits = parts_.jobs.check_gangs(job_set->queue, members); !fits) {
        entry.outcome.reason = fits.error().message;
        return entry;
      }
    }
    Job* job = nullptr;
    for (const std::size_t member : unit.members) {
      job = &trial_.suppose_submitted({trial_.made_up_id(member), {}, job_set, jobs_[member]});
    }
    const bool is_whole = parts_.jobs.is_whole(*job);
    const VerdictPtr verdict = is_whole && parts_.jobs.unit(*job).size() > unit.members.size()
                                   ? parts_.lines.verdict_of(*job)
                                   : parts_.assigner.verdict_on(unit.group);
    PoolAssignment& assignment = entry.outcome.assignment;
    assignment = parts_.assigner.describe(verdict, queue);
    if (assignment.pools.empty()) {
      entry.outcome.reason = word_refusals(assignment);
    } else if (!is_whole) {
      entry.outcome.reason = fmt::format("This gives {} of {} members of gang {}.",
                                         unit.members.size(), spec->cardinality, spec->id);
    }
    assignment.never = parts_.assigner.rejects(*verdict, *queue);
    if (!is_whole || assignment.never) return entry;
    if (parts_.jobs.is_hindered(*job)) {
      entry.outcome.reason = "It would be held until `berth release`.";
      return entry;
    }
    entry.leader = &parts_.jobs.leader(*job);
    trial_.line_up(*entry.leader);
    return entry;
  }

  // Returns whether the rounds came to rest, as far as the question's queues are concerned.
  bool play() {
    bool is_moving = false;
    const auto preempt = [&](const Eviction& eviction) {
      is_moving = true;
      Entry* taker = find_entry(eviction.for_job);
      if (taker == nullptr || find_entry(eviction.victim->id) != nullptr ||
          Plan::Trial::is_made_up(eviction.victim->id)) {
        return;
      }
      taker->victims_and_if_free.emplace_back(eviction.victim->id, eviction.is_free);
      for (const Ref member : parts_.jobs.unit(*eviction.victim)) {
        taker->outcome.would_preempt.push_back(parts_.jobs[member].id);
      }
    };
    const auto lease = [&](const Job& leader) {
      is_moving = true;
      if (Entry* entry = find_entry(leader.id)) record_placements(*entry);
    };
    const Work start = parts_.work.total();
    while (parts_.work.since(start) < work_for_rounds) {
      is_moving = false;
      const RoundProgress round = parts_.rounds.rehearse(trial_, budget_, {preempt, lease});
      has_been_cut_short_ |= is_cut_short();
      const bool waits_for_others =
          !round.unfinished.empty() && round.placements == 0 && !is_cut_short();
      if (!is_moving && (waits_for_others || !parts_.rounds.has_decisions_due())) return true;
      // Each round costs something, so that even a line which never rests is given up on.
      parts_.work.add(work_for_rounds / 200);
    }
    return false;
  }

  // Otherwise the budget went on other queues' jobs, and a smaller part would fare no better.
  [[nodiscard]] bool own_work_dominates() const {
    const auto has_started = [](const Entry& entry) { return !entry.placements.empty(); };
    return has_been_cut_short_ || std::ranges::any_of(entries_, has_started);
  }

  void conclude() {
    const Work start = parts_.work.total();
    progress_.reserved.clear();
    for (const Entry& entry : reserved_) keep_effects(entry);
    for (Entry& entry : entries_) {
      if (parts_.work.since(start) > work_for_words) break;
      if (entry.leader != nullptr && entry.leader->run != no_ref) record_placements(entry);
      if (entry.placements.empty() && entry.outcome.reason.empty()) {
        entry.outcome.reason = word_wait(*entry.leader);
      }
      keep_effects(entry);
      const AskedUnit& unit = progress_.units[entry.unit];
      for (std::size_t member = 0; member < unit.members.size(); ++member) {
        DryRunOutcome& outcome = outcomes_[unit.members[member]] = entry.outcome;
        if (!entry.placements.empty()) outcome.placement = entry.placements[member];
        entry.outcome.would_preempt.clear();
      }
      progress_.done = entry.unit + 1;
    }
  }

  void record_placements(Entry& entry) {
    if (!entry.placements.empty()) return;
    for (const std::size_t member : progress_.units[entry.unit].members) {
      const Allocation& run = parts_.runs[parts_.jobs.find(trial_.made_up_id(member))->run];
      entry.placements.push_back({{run.node->cluster->name, run.node->name}, run.pool->name()});
    }
  }

  void keep_effects(const Entry& entry) {
    if (entry.leader == nullptr) return;
    if (parts_.reservations.of(entry.leader->id) != nullptr)
      progress_.reserved.push_back(entry.unit);
    std::ranges::copy(entry.victims_and_if_free, std::back_inserter(progress_.victims_and_if_free));
    if (entry.leader->run == no_ref) return;
    const std::size_t queue = queue_number(entry.unit);
    for (const Ref member : parts_.jobs.unit(*entry.leader)) {
      const Allocation& run = parts_.runs[parts_.jobs[member].run];
      DryRunProgress::Taken& taken =
          progress_
              .taken[{queue, run.node->cluster, run.node->name, run.pool, run.job_class, run.gpu}];
      taken.charge.add(run.charge);
      taken.need.add(run.need);
      taken.ends = std::max(taken.ends, run.ends);
      taken.priority = run.run.scheduled_priority;
      taken.user = run.user;
      ++progress_.started[queue];
    }
  }

  std::string word_wait(const Job& leader) {
    const Lane* lane = parts_.lines.lane_of(leader);
    if (lane != nullptr && lane->shape->needs.may_grow) {
      const auto [words, is_new] = growth_words_.try_emplace(lane);
      if (is_new) words->second = parts_.growth.word_supposed(*lane);
      if (!words->second.empty()) return words->second;
    }
    const auto has_options = [](const PoolVerdict& each) { return !each.options.empty(); };
    if (lane == nullptr || std::ranges::none_of(lane->verdict().pools, has_options)) {
      return "It would wait for its turn.";
    }
    // A request may hold thousands of jobs that are alike. Only a reserved one differs from them.
    const bool is_reserved = parts_.reservations.of(leader.id) != nullptr;
    std::string& words = words_[{lane, is_reserved}];
    if (!words.empty()) return words;
    const PoolOption& option =
        std::ranges::find_if(lane->verdict().pools, has_options)->options.front();
    const Candidate candidate = candidate_of(*lane, leader.id);
    const Decision decision = parts_.decider.decide(candidate, option, Depth::reason);
    words = decision.starts()
                ? "So much else is about to start that its turn could not be worked out."
                : fmt::format("Pool {}: {}.", option.pool->name(),
                              parts_.words.of(candidate, option, decision).words);
    return words;
  }

  Entry* find_entry(JobId leader) {
    const auto found = by_leader_.find(leader);
    return found == by_leader_.end() ? nullptr : &entries_[found->second];
  }

  const Parts& parts_;
  const std::vector<JobTraits>& jobs_;
  std::vector<DryRunOutcome>& outcomes_;
  DryRunProgress& progress_;
  const std::vector<std::string>& queue_names_;
  const std::vector<std::size_t>& queue_of_;
  std::map<std::size_t, Target> targets_;
  Plan::Trial trial_;
  SearchBudget budget_;
  bool has_been_cut_short_ = false;
  std::vector<Entry> entries_;
  // Those of earlier parts that hold reservations.
  std::vector<Entry> reserved_;
  absl::flat_hash_map<JobId, std::size_t> by_leader_;
  absl::flat_hash_map<std::pair<const Lane*, bool>, std::string> words_;
  absl::flat_hash_map<const Lane*, std::string> growth_words_;
};

bool DryRuns::advance(DryRun& dry_run) {
  if (dry_run.progress->engine.lock() != identity_) begin(dry_run);
  const DryRunProgress& progress = *dry_run.progress;
  if (progress.done < progress.units.size()) Part(parts_, dry_run).run();
  return progress.done == progress.units.size();
}

void DryRuns::begin(DryRun& dry_run) {
  DryRunProgress& progress = *dry_run.progress = DryRunProgress(std::move(dry_run.progress->units));
  progress.engine = identity_;
  progress.part_size = most_units_per_part;
  std::vector<std::tuple<std::int32_t, std::uint32_t, std::size_t>> line;
  for (const AskedUnit& unit : progress.units) {
    const JobClass& job_class = parts_.classes.find(unit.group.kinds.front().key->priority_class);
    std::uint32_t priority = UINT32_MAX;
    for (const std::size_t member : unit.members) {
      priority = std::min(priority, dry_run.jobs[member].priority);
    }
    line.emplace_back(-job_class.rules.priority, priority, line.size());
  }
  if (dry_run.queues.size() == 1 && std::ranges::is_sorted(line)) return;
  std::ranges::sort(line);
  // Queues take turns, or the first would have the room before the others were seen.
  std::vector<std::uint32_t> turns(dry_run.queues.size());
  for (auto& [rank, turn, unit] : line) {
    turn = turns[dry_run.queue_of[progress.units[unit].members.front()]]++;
  }
  if (turns.size() > 1) std::ranges::sort(line);
  std::vector<AskedUnit> units;
  for (const auto& entry : line) units.push_back(std::move(progress.units[std::get<2>(entry)]));
  progress.units = std::move(units);
}

}  // namespace berth::scheduler
