#pragma once

#include <algorithm>

#include "scheduler/support/dice.h"
#include "scheduler/support/oracle.h"
#include "scheduler/support/rig.h"
#include "support/catch.h"

namespace berth::property {

using namespace std::chrono_literals;
using rig::Jobs;
using rig::Rig;

// A random site under a random workload, checked from outside after every step.
class BusySite {
 public:
  BusySite(Dice& dice, std::vector<std::string> classes, int queues, SchedulingConfig config = {})
      : rig({}, std::move(config)),
        dice_(dice),
        classes_(std::move(classes)),
        leaves_(queues),
        variety_(dice.pick({Variety::one_plain_pool, Variety::some_constraints})) {
    for (const char* name : {"e1", "e2"}) {
      ExecutorShape shape = random_executor(dice, variety_, name);
      NodeConditions conditions = random_conditions(dice, shape);
      rig.put_cluster(std::move(shape), std::move(conditions));
    }
    for (int index = 0; index < queues; ++index) {
      QueueSpec queue{.name = fmt::format("q{}", index),
                      .priority_factor = dice.pick({1.0, 1.0, 2.0, 3.0})};
      if (dice.one_in(4))
        queue.amount_caps = {{"cpu", dice.pick({8000, 20'000}), dice.pick({"", "a"})}};
      rig.put_queue(queue);
    }
    rig.observer = [this](const Changes& changes) { check_batch(changes); };
  }

  // Puts the queues under two departments, with guarantees, caps and users of all kinds.
  void form_teams() {
    has_teams_ = true;
    std::vector<QueueSpec> specs{{.name = "d0"}, {.name = "d1", .priority_factor = 2}};
    for (const auto& [name, queue] : rig.queues) specs.push_back(queue);
    for (QueueSpec& queue : specs) {
      const bool is_leaf = queue.name.starts_with('q');
      const AmountCap some{"cpu", dice_.pick({4000, 8000, 20'000}), dice_.pick({"", "a"})};
      if (is_leaf) queue.parent = dice_.pick({"", "d0", "d0", "d1"});
      if (is_leaf && dice_.one_in(3)) queue.guarantees = {{"cpu", some.amount / 2, some.pool}};
      if (!is_leaf && dice_.one_in(3)) queue.amount_caps = {some};
      if (dice_.one_in(6)) queue.user_caps = {some};
      if (dice_.one_in(8)) queue.budgets = {{"cpu", 2, Period::day}};
      queue.share_by_user = dice_.one_in(3);
    }
    rig.put_queues(specs);
  }

  void move_a_team() {
    QueueSpec queue = rig.queues.at(fmt::format("q{}", dice_.roll(0, leaves_ - 1)));
    queue.parent = dice_.pick({"", "d0", "d1"});
    rig.put_queue(queue);
  }

  void submit() { rig.submit_all(random_request(dice_)); }

  // Victims stop at once meanwhile, as a dry run supposes.
  void submit_after_dry_run() {
    Request request = random_request(dice_);
    for (int more = dice_.roll(0, 2); more > 0; --more) {
      for (const auto& [queue, traits] : random_request(dice_)) {
        request.emplace_back(request.front().first, traits);
      }
    }
    const std::vector<DryRunOutcome> outcomes = dry_run(request);
    const bool stops_at_once = std::exchange(rig.stops_at_once, true);
    const std::size_t earlier_leases = rig.leases.size();
    const Jobs jobs = rig.submit_all(request);
    rig.stops_at_once = stops_at_once;

    for (std::size_t index = 0; index < jobs.size(); ++index) {
      const DryRunOutcome& outcome = outcomes[index];
      INFO("job " << index << ": " << outcome.reason << " " << show(*request[index].second.key));
      const auto leases = std::span(rig.leases).subspan(earlier_leases);
      const auto first = std::ranges::find(leases, jobs[index], [](auto& l) { return l.run.job; });
      const bool is_rejected = rig.state(jobs[index]) == JobState::rejected;
      if (outcome.assignment.never != is_rejected) FAIL("a rejection was not foreseen");
      if (outcome.placement.has_value() != (first != leases.end() || has_claim(jobs[index]))) {
        FAIL("the start was not foreseen");
      }
      if (first != leases.end() && (outcome.placement->address != first->run.placement->address ||
                                    outcome.placement->pool != first->run.placement->pool)) {
        FAIL("the node was not foreseen");
      }
      if (std::set(outcome.would_preempt.begin(), outcome.would_preempt.end()) !=
          victims_of(jobs[index], jobs.front())) {
        FAIL("the victims were not foreseen");
      }
      if (outcome.placement.has_value() == !outcome.reason.empty())
        FAIL("no reason, or one too many");
      ++foreseen[is_rejected ? "rejections" : outcome.placement ? "starts" : "waits"];
      foreseen["victims"] += static_cast<int>(outcome.would_preempt.size());
    }
  }

  void ask_questions(Dice& dice) {
    (void)dry_run(random_request(dice));
    (void)rig.engine->queues(rig.now);
    for (const JobId job : in_state(JobState::queued)) (void)rig.why(job);
    if (rig.engine->next_wakeup().value_or(Time::max()) <= rig.now) FAIL("a question made work");
  }

  void let_victims_stop() {
    for (int waves = 0; !rig.stopping.empty(); ++waves) {
      if (waves == 200) FAIL("the evictions do not end");
      rig.let_stops_finish();
    }
  }

  [[nodiscard]] int count_guests() const {
    return static_cast<int>(std::ranges::count_if(rig.leases, [&](const Lease& lease) {
      const Placement& placement = *lease.run.placement;
      const auto& nodes = rig.executors.at(placement.address.executor).shape->nodes;
      return std::ranges::find(nodes, placement.address.node, &NodeShape::name)->pool !=
             placement.pool;
    }));
  }

  // Time passes up to the next deadline at most, and some run ends: early, or just in time.
  void end_a_run() {
    const Jobs running = in_state(JobState::running);
    if (running.empty()) return;
    const JobId due = std::ranges::min(running, {}, [&](JobId job) { return deadline_of(job); });
    const bool is_early = dice_.one_in(2);
    rig.wait((deadline_of(due) - rig.now) / (is_early ? 3 : 1));
    const JobId job = is_early ? dice_.pick_from(running) : due;
    if (rig.runs(job)) rig.finish(job);
  }

  void disturb() {
    const Jobs running = in_state(JobState::running);
    const Jobs queued = in_state(JobState::queued);
    const int choice = dice_.roll(0, 4);
    if (choice == 0 && !running.empty()) rig.report(dice_.pick_from(running), ReportKind::returned);
    if (choice == 1 && !running.empty()) rig.cancel(dice_.pick_from(running));
    if (choice == 2 && !queued.empty()) rig.cancel(dice_.pick_from(queued));
    if (choice == 3) rig.restart();
    rig.wait(10min * (choice == 0));
  }

  void check_rest() {
    const int before = rig.preemptions;
    const std::size_t leases = rig.leases.size();
    for (const auto& [name, queue] : std::map(rig.queues)) rig.put_queue(queue);
    REQUIRE(rig.preemptions == before);
    REQUIRE(rig.leases.size() == leases);
  }

  void check_reasons() {
    for (const JobId job : in_state(JobState::queued)) {
      const Explanation why = rig.why(job);
      INFO(why.summary << "\n" << show(*rig.jobs.at(job).job.traits.key));
      if (why.summary.empty() || why.pools.empty()) FAIL("a job waits without a reason");
      for (const PoolWait& wait : why.pools) {
        ++reasons[wait.code];
        if (!is_true(job, wait))
          FAIL("untrue in pool " << wait.pool << ": " << wait.code << ", " << wait.reason);
      }
    }
  }

  [[nodiscard]] Jobs in_state(JobState state) const {
    Jobs found;
    for (const auto& [id, stored] : rig.jobs) {
      if (stored.progress.state == state) found.push_back(id);
    }
    return found;
  }

  Rig rig;
  bool has_priorities = true;
  std::map<std::string, int> reasons;
  std::map<std::string, int> foreseen;

 private:
  enum class Room : std::uint8_t { empty_nodes, drained, without_less_urgent, free };
  using Request = std::vector<std::pair<std::string, JobTraits>>;

  // Some like jobs, or one gang.
  Request random_request(Dice& dice) {
    const auto size = static_cast<std::uint32_t>(dice.pick({1, 1, 1, 1, 2, 3}));
    const std::string queue = fmt::format("q{}", dice.roll(0, leaves_ - 1));
    const std::string priority_class = dice.pick_from(classes_);
    // Only a job that is not at home in the lender's pool borrows its nodes.
    const bool borrows = !rig.config.pools.empty() && dice.one_in(2);
    const auto next_key = [&] {
      SchedulingKey key = *random_key(dice, variety_, priority_class);
      if (borrows) key.pools = {"a"};
      return std::make_shared<const SchedulingKey>(std::move(key));
    };
    JobTraits traits{.key = next_key(),
                     .priority = has_priorities ? dice.pick({0U, 0U, 1U}) : 0,
                     .deadline_seconds = dice.pick({600U, 1800U, 3600U, 7200U}),
                     .requeue_if_preempted = !dice.one_in(4)};
    if (has_teams_) traits.owner = std::make_shared<const std::string>(dice.pick({"u", "v"}));
    if (size > 1) {
      traits.gang = std::make_shared<const GangSpec>(
          GangSpec{std::to_string(++gangs_), size, dice.one_in(4) ? "rack" : ""});
    }
    Request request(size > 1 ? size : dice.pick({1, 1, 2, 6}), std::pair(queue, traits));
    if (size > 1 && dice.one_in(3)) request[0].second.key = next_key();
    return request;
  }

  std::vector<DryRunOutcome> dry_run(const Request& request) {
    std::vector<JobTraits> jobs;
    for (const auto& [queue, traits] : request) jobs.push_back(traits);
    return rig.engine->dry_run(request.front().first, jobs, rig.now);
  }

  [[nodiscard]] bool has_claim(JobId job) {
    if (rig.state(job) != JobState::queued || rig.stopping.empty()) return false;
    const Explanation why = rig.why(job);
    return !why.pools.empty() && why.pools.front().code == "claim";
  }

  // Among the jobs that were submitted before `newer`.
  [[nodiscard]] std::set<JobId> victims_of(JobId taker, JobId newer) const {
    std::set<JobId> victims;
    for (const auto& [victim, for_job] : evictions_) {
      if (for_job == taker && victim < newer) victims.insert(victim);
    }
    return victims;
  }

  [[nodiscard]] const PriorityClass& class_of(const SchedulingKey& key) const {
    return rig.config.priority_classes.at(key.priority_class);
  }

  // Whether nothing but the runs' classes decides if the job may evict.
  [[nodiscard]] bool may_evict_less_urgent(JobId job, const std::string& pool) const {
    const int priority = class_of(*rig.jobs.at(job).job.traits.key).priority;
    const auto could_have_reserved = [&](JobId other) {
      return std::ranges::count(unit_of(job), other) == 0 &&
             class_of(*rig.jobs.at(other).job.traits.key).priority >= priority;
    };
    const bool is_off =
        pool == "a" && !rig.config.pools.empty() && rig.config.pools[0].disable_urgency_scheduling;
    return !is_off && (!rig.config.reservations ||
                       std::ranges::none_of(in_state(JobState::queued), could_have_reserved));
  }

  [[nodiscard]] Time deadline_of(JobId job) const {
    return rig.run_of(job).leased_at +
           std::chrono::seconds(rig.jobs.at(job).job.traits.deadline_seconds);
  }

  [[nodiscard]] Jobs unit_of(JobId job) const {
    const auto& gang = rig.jobs.at(job).job.traits.gang;
    Jobs members;
    for (const auto& [id, stored] : rig.jobs) {
      if (id == job || (gang && stored.job.traits.gang == gang)) members.push_back(id);
    }
    return members;
  }

  [[nodiscard]] bool fits(JobId job, const std::string& pool, Room room,
                          bool as_guest = false) const {
    const int priority = class_of(*rig.jobs.at(job).job.traits.key).priority;
    const auto stays = [&](const Run& run) {
      const PriorityClass& rules = class_of(*run.key);
      return room == Room::free || (room == Room::without_less_urgent &&
                                    (!rules.preemptible || rules.priority >= priority));
    };
    std::vector<Slot> slots;
    for (const auto& [name, executor] : rig.executors) {
      for (Slot& slot : empty_slots(*executor.shape)) {
        const auto condition = executor.conditions->find(slot.node->name);
        if (room != Room::empty_nodes && condition != executor.conditions->end()) {
          if (condition->second.unschedulable) continue;
          add_to(slot.room, condition->second.foreign_use, -1);
        }
        for (const auto& [id, run] : rig.held) {
          if (run.placement->address == slot.address() && stays(run)) slot.take(*run.key);
        }
        slots.push_back(slot);
      }
    }
    std::vector<KeyPtr> keys;
    for (const JobId member : unit_of(job)) {
      SchedulingKey key = *rig.jobs.at(member).job.traits.key;
      if (as_guest) key.pools.clear();
      keys.push_back(std::make_shared<const SchedulingKey>(std::move(key)));
    }
    const auto& gang = rig.jobs.at(job).job.traits.gang;
    return gang_fits(keys, gang ? gang->uniformity_label : "", pool, slots);
  }

  // The CPUs that the queue's cap leaves in the pool, if it has one there.
  [[nodiscard]] std::optional<Amount> cpus_left(const std::string& queue, const std::string& pool,
                                                bool now) const {
    const auto& caps = rig.queues.at(queue).amount_caps;
    if (caps.empty() || (!caps[0].pool.empty() && caps[0].pool != pool)) return std::nullopt;
    Amount left = caps[0].amount;
    for (const auto& [id, stored] : rig.jobs) {
      const bool is_live =
          stored.progress.state != JobState::queued && !is_final(stored.progress.state);
      const std::string& own = stored.job.job_set->queue;
      if (!now || !is_live || (own != queue && rig.queues.at(own).parent != queue)) continue;
      if (caps[0].pool.empty() || rig.run_of(id).placement->pool == pool)
        left -= stored.job.traits.key->request.get("cpu");
    }
    return left;
  }

  [[nodiscard]] bool is_true(JobId job, const PoolWait& wait) const {
    Amount cpus = 0;
    for (const JobId member : unit_of(job))
      cpus += rig.jobs.at(member).job.traits.key->request.get("cpu");
    const std::string& queue = rig.jobs.at(job).job.job_set->queue;
    if (wait.code == "no_fit") {
      return !fits(job, wait.pool, Room::empty_nodes) ||
             cpus > cpus_left(queue, wait.pool, false).value_or(cpus);
    }
    if (wait.code == "cap") {
      const auto left = cpus_left(queue, wait.pool, true);
      return left &&
             (cpus > *left || wait.reason.find("reserved for another job") != std::string::npos);
    }
    const bool may_borrow = wait.pool == "a" && !rig.config.pools.empty() &&
                            class_of(*rig.jobs.at(job).job.traits.key).preemptible &&
                            !fits(job, "b", Room::empty_nodes);
    if (may_borrow && fits(job, "b", Room::free, true)) return false;
    const bool is_guest = may_borrow && !fits(job, "a", Room::empty_nodes);
    const auto has = [&](Room room) {
      return fits(job, is_guest ? "b" : wait.pool, room, is_guest);
    };
    if (wait.code == "closed_nodes") return !has(Room::drained);
    if (wait.code == "room") {
      const bool may_evict = !is_guest && may_evict_less_urgent(job, wait.pool);
      return has(Room::drained) && !has(may_evict ? Room::without_less_urgent : Room::free);
    }
    if (wait.code == "reservation") return has(Room::free);
    return wait.code == "back_off" && rig.jobs.at(job).progress.not_before > rig.now;
  }

  void check_batch(const Changes& changes) {
    for (const Lease& lease : changes.leases) {
      const auto left = cpus_left(lease.job_set->queue, lease.run.placement->pool, true);
      if (left.value_or(0) < 0) FAIL("a cap is exceeded");
      const std::string& parent = rig.queues.at(lease.job_set->queue).parent;
      if (!parent.empty() && cpus_left(parent, lease.run.placement->pool, true).value_or(0) < 0) {
        FAIL("a parent's cap is exceeded");
      }
    }
    for (const JobEvent& event : changes.events) {
      if (event.kind != EventKind::preempted) continue;
      if (!rig.config.priority_classes.at(event.key->priority_class).preemptible)
        FAIL("not preemptible");
      evictions_.emplace_back(event.job, event.preempted_for);
      const Explanation taker = rig.why(event.preempted_for);
      if (taker.state == JobState::queued && taker.pools.at(0).code != "claim")
        FAIL("evicted in vain");
    }
  }

  Dice& dice_;
  const std::vector<std::string> classes_;
  const int leaves_;
  const Variety variety_;
  bool has_teams_ = false;
  int gangs_ = 0;
  // Each victim, with the job that it made room for.
  std::vector<std::pair<JobId, JobId>> evictions_;
};

}  // namespace berth::property
