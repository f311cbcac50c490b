#include <algorithm>
#include <cmath>

#include "property_dice.h"
#include "property_oracle.h"
#include "rig.h"
#include "support/catch.h"

namespace berth::property {
namespace {

using namespace std::chrono_literals;
using rig::Jobs;
using rig::Rig;

// A random site under a random workload, checked from outside after every step.
class BusySite {
 public:
  BusySite(Dice& dice, std::vector<std::string> classes, int queues)
      : dice_(dice),
        classes_(std::move(classes)),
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

  void submit() {
    const auto size = static_cast<std::uint32_t>(dice_.pick({1, 1, 1, 1, 2, 3}));
    const std::string queue =
        fmt::format("q{}", dice_.roll(0, static_cast<int>(rig.queues.size()) - 1));
    JobTraits traits{.key = random_key(dice_, variety_, dice_.pick_from(classes_)),
                     .priority = has_priorities ? dice_.pick({0U, 0U, 1U}) : 0,
                     .deadline_seconds = dice_.pick({600U, 1800U, 3600U, 7200U}),
                     .requeue_if_preempted = !dice_.one_in(4)};
    if (size > 1) {
      traits.gang = std::make_shared<const GangSpec>(
          GangSpec{std::to_string(rig.jobs.size()), size, dice_.one_in(4) ? "rack" : ""});
    }
    std::vector queued(size > 1 ? size : dice_.pick({1, 1, 2, 6}), std::pair(queue, traits));
    if (size > 1 && dice_.one_in(3))
      queued[0].second.key = random_key(dice_, variety_, traits.key->priority_class);
    rig.submit_all(queued);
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

 private:
  enum class Room : std::uint8_t { empty_nodes, drained, free };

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

  [[nodiscard]] bool fits(JobId job, const std::string& pool, Room room) const {
    std::vector<Slot> slots;
    for (const auto& [name, executor] : rig.executors) {
      for (Slot& slot : empty_slots(*executor.shape)) {
        const auto condition = executor.conditions->find(slot.node->name);
        if (room != Room::empty_nodes && condition != executor.conditions->end()) {
          if (condition->second.unschedulable) continue;
          add_to(slot.room, condition->second.foreign_use, -1);
        }
        for (const auto& [id, run] : rig.held) {
          if (room == Room::free && run.placement->address == slot.address()) slot.take(*run.key);
        }
        slots.push_back(slot);
      }
    }
    std::vector<KeyPtr> keys;
    for (const JobId member : unit_of(job)) keys.push_back(rig.jobs.at(member).job.traits.key);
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
      if (!now || !is_live || stored.job.job_set->queue != queue) continue;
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
    if (wait.code == "closed_nodes") return !fits(job, wait.pool, Room::drained);
    if (wait.code == "room")
      return fits(job, wait.pool, Room::drained) && !fits(job, wait.pool, Room::free);
    if (wait.code == "reservation") return fits(job, wait.pool, Room::free);
    return wait.code == "back_off" && rig.jobs.at(job).progress.not_before > rig.now;
  }

  void check_batch(const Changes& changes) {
    for (const Lease& lease : changes.leases) {
      const auto left = cpus_left(lease.job_set->queue, lease.run.placement->pool, true);
      if (left.value_or(0) < 0) FAIL("a cap is exceeded");
    }
    for (const JobEvent& event : changes.events) {
      if (event.kind != EventKind::preempted) continue;
      if (!rig.config.priority_classes.at(event.key->priority_class).preemptible)
        FAIL("not preemptible");
      const Explanation taker = rig.why(event.preempted_for);
      if (taker.state == JobState::queued && taker.pools.at(0).code != "claim")
        FAIL("evicted in vain");
    }
  }

  Dice& dice_;
  const std::vector<std::string> classes_;
  const Variety variety_;
};

TEST_CASE("Nothing is overfilled, split, preempted in vain or left without a true reason",
          "[property]") {
  std::map<std::string, int> reasons;
  int preemptions = 0;
  for (const std::uint64_t seed : seeds(60)) {
    INFO("seed " << seed);
    Dice dice(seed);
    BusySite site(dice,
                  {"armada-default", rig::preemptible, rig::preemptible, rig::urgent,
                   rig::urgent_preemptible},
                  3);
    for (int step = 0; step < 50; ++step) {
      INFO("step " << step);
      const int choice = dice.roll(0, 9);
      choice < 5 ? site.submit() : choice < 9 ? site.end_a_run() : site.disturb();
      site.check_rest();
      if (step % 5 == 4) site.check_reasons();
    }
    preemptions += site.rig.preemptions;
    for (const auto& [code, count] : site.reasons) reasons[code] += count;
  }
  CHECK(preemptions > 100);
  for (const char* code : {"no_fit", "cap", "closed_nodes", "room", "reservation"})
    CHECK(reasons[code] > 0);
}

TEST_CASE("A reserved job starts by its estimate if deadlines hold and nothing more urgent comes",
          "[property]") {
  int kept = 0;
  for (const std::uint64_t seed : seeds(60)) {
    INFO("seed " << seed);
    Dice dice(seed);
    // Among several queues, fair share makes a preemptible job the more urgent at times.
    const bool is_alone = dice.one_in(2);
    BusySite site(dice, {"armada-default", is_alone ? rig::preemptible : "armada-resilient"},
                  is_alone ? 1 : 3);
    site.has_priorities = false;
    std::map<JobId, Time> promises;
    for (int step = 0; step < 60; ++step) {
      dice.one_in(2) ? site.submit() : site.end_a_run();
      for (const JobId job : site.in_state(JobState::queued)) {
        const Explanation why = site.rig.why(job);
        if (why.summary.find("It should start by") != std::string::npos)
          promises.try_emplace(job, *why.estimated_start);
      }
      std::erase_if(promises, [&](const auto& promise) {
        if (site.rig.state(promise.first) != JobState::queued) return ++kept > 0;
        if (site.rig.now > promise.second) FAIL("late: " << site.rig.why(promise.first).summary);
        return false;
      });
    }
  }
  CHECK(kept > 100);
}

// The running jobs of each queue, in the order of `names`.
std::vector<int> share_out(std::uint64_t seed, const std::vector<std::string>& names) {
  Dice dice(seed);
  const int cpus = dice.roll(1, 3);
  std::vector<NodeShape> shapes;
  double slots = 0;
  for (int left = dice.roll(1, 6); left > 0; --left) {
    const int size = dice.roll(3, 16);
    shapes.push_back(rig::node(std::to_string(left), size));
    slots += static_cast<int>(size / cpus);
  }
  Rig rig(shapes);
  std::vector<double> weights;
  std::vector<double> demands;
  std::vector<Jobs> jobs;
  for (const std::string& name : names) {
    const double factor = dice.pick({1, 1, 2, 3, 10});
    const int demand = dice.pick({1, 3, 10, 40, 100});
    weights.push_back(1 / factor);
    demands.push_back(demand);
    rig.put_queue({.name = name, .priority_factor = factor});
    jobs.push_back(rig.submit(
        {.cpus = cpus, .queue = name, .priority_class = rig::preemptible, .requeue = true},
        demand));
    rig.wait(1s);
  }
  const std::vector<double> entitlements = fill_by_weight(slots, weights, demands);
  std::vector<int> counts;
  for (std::size_t index = 0; index < names.size(); ++index) {
    counts.push_back(rig.count(jobs[index]));
    INFO("queue " << index << " runs " << counts.back() << " and is entitled to "
                  << entitlements[index]);
    REQUIRE(std::abs(counts.back() - entitlements[index]) < 1 - 1e-6);
  }
  return counts;
}

TEST_CASE("Identical preemptible jobs end within one of each entitlement, whatever the names",
          "[property]") {
  for (const std::uint64_t seed : seeds(150)) {
    INFO("seed " << seed);
    std::vector<std::string> names{"a", "b", "c", "d", "e"};
    names.resize(2 + seed % 4);
    const std::vector<int> counts = share_out(seed, names);
    std::ranges::reverse(names);
    REQUIRE(share_out(seed, names) == counts);
  }
}

TEST_CASE("Every victim of an urgent job was needed", "[property]") {
  int victims_seen = 0;
  for (const std::uint64_t seed : seeds(200)) {
    INFO("seed " << seed);
    Dice dice(seed);
    Rig rig;
    rig.put_cluster(random_executor(dice, Variety::one_plain_pool, "e1"));
    for (int left = 25; left > 0; --left) {
      const char* job_class = dice.one_in(6) ? "armada-default" : rig::preemptible;
      const JobId job =
          rig.submit_all({{"q", {random_key(dice, Variety::one_plain_pool, job_class)}}}).front();
      if (rig.state(job) == JobState::queued) rig.cancel(job);
    }
    rig.stops_at_once = false;
    const auto size = static_cast<std::uint32_t>(dice.roll(1, 3));
    const auto gang = size > 1 ? std::make_shared<const GangSpec>(GangSpec{"g", size}) : nullptr;
    const std::vector keys(size, random_key(dice, Variety::one_plain_pool, rig::urgent));
    rig.submit_all(std::vector(size, std::pair<std::string, JobTraits>("q", {keys[0], gang})));
    const auto fits_without = [&](const std::set<RunId>& gone) {
      std::vector<Slot> slots = empty_slots(*rig.executors.at("e1").shape);
      for (Slot& slot : slots) {
        for (const auto& [id, run] : rig.held) {
          if (run.placement->address == slot.address() && !gone.contains(id)) slot.take(*run.key);
        }
      }
      return gang_fits(keys, "", "a", slots);
    };
    if (!rig.stopping.empty()) REQUIRE(fits_without(rig.stopping));
    for (const RunId spared : rig.stopping) {
      std::set<RunId> others = rig.stopping;
      others.erase(spared);
      REQUIRE(!fits_without(others));
      ++victims_seen;
    }
  }
  CHECK(victims_seen > 100);
}

}  // namespace
}  // namespace berth::property
