#include <algorithm>

#include "scheduler/support/dice.h"
#include "scheduler/support/gpu_oracle.h"
#include "scheduler/support/rig.h"
#include "support/catch.h"

namespace berth::property {
namespace {

// A few GPU nodes in blocks and racks under a random workload, checked from outside.
class GpuSite {
 public:
  GpuSite(Dice& dice, std::vector<std::string> classes, int queues)
      : site({}, {.placement_score =
                      dice.pick({PlacementScore::keep_gpus_usable, PlacementScore::best_fit}),
                  .topology_levels = {"block", "rack"}}),
        dice_(dice),
        classes_(std::move(classes)),
        queues_(queues) {
    ExecutorShape cluster{.name = "c"};
    for (int index = dice.roll(2, 6); index > 0; --index) {
      NodeShape node = rig::node(fmt::format("n{}", cluster.nodes.size()), dice.pick({4, 8, 16}),
                                 dice.pick({0, 1, 2, 2, 4}));
      node.gpu_sharing = dice.pick(
          {GpuSharing::any, GpuSharing::any, GpuSharing::within_namespace, GpuSharing::none});
      node.labels["block"] = dice.pick({"b1", "b1", "b2", "b3"});
      if (!dice.one_in(8)) node.labels["rack"] = dice.pick({"r1", "r2"});
      if (!dice.one_in(4)) node.labels["nvidia.com/gpu.memory"] = dice.pick({"16384", "40960"});
      cluster.nodes.push_back(std::move(node));
    }
    site.put_cluster(std::move(cluster));
    for (int index = 0; index < queues; ++index)
      site.put_queue({.name = fmt::format("q{}", index)});
    site.observer = [this](const Changes& changes) { check_leases(changes.leases); };
  }

  // Checks the verdict, and the dry run if victims stop at once.
  void submit() {
    const std::vector<JobTraits> jobs = random_request();
    const std::string queue = fmt::format("q{}", dice_.roll(0, queues_ - 1));
    const std::vector<DryRunOutcome> foreseen = site.engine->dry_run(queue, jobs, site.now);
    std::vector<std::pair<std::string, JobTraits>> request;
    for (const JobTraits& job : jobs) request.emplace_back(queue, job);
    const JobId first = site.submit_all(request).front();
    INFO(foreseen.front().reason);
    const bool is_rejected = site.state(first) == JobState::rejected;
    if (is_rejected == (fewest_for(first, false) > 0)) FAIL("the verdict is wrong");
    ++seen[is_rejected ? "rejected" : "accepted"];
    if (site.stops_at_once &&
        foreseen.front().placement.has_value() == site.jobs.at(first).run.empty()) {
      FAIL("the start was not foreseen");
    }
  }

  // Early, or just in time.
  void end_a_run() {
    const rig::Jobs running = in_state(JobState::running);
    if (running.empty()) return;
    const auto deadline_of = [&](JobId job) {
      return site.run_of(job).leased_at +
             std::chrono::seconds(site.jobs.at(job).job.traits.deadline_seconds);
    };
    const JobId due = std::ranges::min(running, {}, deadline_of);
    const bool is_early = dice_.one_in(2);
    site.wait((deadline_of(due) - site.now) / (is_early ? 3 : 1));
    const JobId job = is_early ? dice_.pick_from(running) : due;
    if (site.runs(job)) site.finish(job);
  }

  void check_reasons() {
    for (const JobId job : in_state(JobState::queued)) {
      if (unit_of(job).front() != job) continue;
      const Explanation why = site.why(job);
      const std::string& code = why.pools.at(0).code;
      ++seen[code];
      const bool may_insist = site.jobs.at(job).job.traits.key->topology.wait_seconds > 0;
      const bool fits = fewest_for(job, true) > 0;
      if (code != "claim" && !(code == "reservation" && fits) &&
          !(code == "room" && (!fits || may_insist))) {
        FAIL("untrue: " << why.summary);
      }
    }
  }

  [[nodiscard]] rig::Jobs in_state(JobState state) const {
    rig::Jobs found;
    for (const auto& [id, stored] : site.jobs) {
      if (stored.progress.state == state) found.push_back(id);
    }
    return found;
  }

  rig::Rig site;
  std::map<std::string, int> seen;
  // Each gang that asks for it must then get the fewest blocks that are to be had.
  bool is_all_room_open = false;

 private:
  SchedulingKey random_pod(SchedulingKey key, bool is_member) {
    const Amount gpus = dice_.pick({0, 250, 300, 400, 500, 600, 700, 1000, 1000, 2000});
    key.request = {{"cpu", dice_.pick({1000, 1000, 2000, 4000})}, {"nvidia.com/gpu", gpus}};
    if (gpus == 0 && dice_.one_in(2)) key.gpu_memory = dice_.pick({6, 16, 20}) * rig::gibibyte;
    if (is_member && dice_.one_in(4)) key.spreading.avoids = {"role=worker"};
    if (is_member && dice_.one_in(2)) key.spreading.matches = {"role=worker"};
    return key;
  }

  std::vector<JobTraits> random_request() {
    const auto size = dice_.pick({1U, 1U, 1U, 2U, 3U, 4U, 4U});
    SchedulingKey common{.priority_class = dice_.pick_from(classes_),
                         .pod_namespace = dice_.pick({"x", "x", "y"})};
    TopologyRequest& topology = common.topology;
    topology.required = dice_.pick({"", "", "", "block", "rack"});
    if (topology.required.empty() && dice_.one_in(3)) {
      topology.preferred = dice_.pick({"block", "rack"});
      topology.wait_seconds = dice_.pick({0U, 900U});
    }
    if (size % 2 == 0 && dice_.one_in(3)) {
      topology.segment_level = "rack";
      topology.segment_size = 2;
    }
    JobTraits traits{.deadline_seconds = dice_.pick({600U, 1800U, 3600U}),
                     .requeue_if_preempted = true};
    if (size > 1)
      traits.gang = std::make_shared<const GangSpec>(GangSpec{std::to_string(++gangs_), size});
    std::vector<JobTraits> jobs;
    for (const bool are_alike = dice_.one_in(2); jobs.size() < size; jobs.push_back(traits)) {
      if (jobs.empty() || (!are_alike && dice_.one_in(2))) {
        traits.key = std::make_shared<const SchedulingKey>(random_pod(common, size > 1));
      }
    }
    return jobs;
  }

  [[nodiscard]] rig::Jobs unit_of(JobId job) const {
    const auto& gang = site.jobs.at(job).job.traits.gang;
    rig::Jobs members;
    for (const auto& [id, stored] : site.jobs) {
      if (id == job || (gang && stored.job.traits.gang == gang)) members.push_back(id);
    }
    return members;
  }

  [[nodiscard]] std::vector<KeyPtr> keys_of(JobId job) const {
    std::vector<KeyPtr> keys;
    for (const JobId member : unit_of(job)) keys.push_back(site.jobs.at(member).job.traits.key);
    return keys;
  }

  [[nodiscard]] std::vector<Machine> machines(bool with_runs) const {
    const std::vector<NodeShape>& nodes = site.executors.at("c").shape->nodes;
    std::vector<Machine> all(nodes.begin(), nodes.end());
    for (const auto& [id, run] : site.held) {
      if (with_runs) add(all, run);
    }
    return all;
  }

  static const NodeShape* add(std::vector<Machine>& all, const Run& run) {
    Machine& machine = all.at(std::stoul(run.placement->address.node.substr(1)));
    if (const std::string breach = machine.add(run); !breach.empty()) FAIL(breach);
    return machine.shape;
  }

  [[nodiscard]] std::size_t fewest_for(JobId job, bool with_runs) const {
    return fewest_domains(site.config.topology_levels, keys_of(job), machines(with_runs));
  }

  void check_leases(std::span<const Lease> leases) {
    std::vector<Machine> all = machines(true);
    while (!leases.empty()) {
      const std::vector<KeyPtr> keys = keys_of(leases.front().run.job);
      const std::size_t fewest = fewest_domains(site.config.topology_levels, keys, all);
      std::vector<const NodeShape*> nodes;
      std::vector<std::string> blocks;
      for (const Lease& lease : leases.first(keys.size())) {
        blocks.push_back(nodes.emplace_back(add(all, lease.run))->labels.at("block"));
        seen["parts"] += is_part_of_gpu(lease.run.key->request.get("nvidia.com/gpu")) ? 1 : 0;
      }
      leases = leases.subspan(keys.size());
      const std::string breach = find_breach(site.config.topology_levels, keys, nodes);
      if (!breach.empty()) FAIL(breach);
      if (std::ranges::count(keys, keys.front()) < std::ssize(keys)) continue;
      const std::size_t distinct = std::set(blocks.begin(), blocks.end()).size();
      blocks.erase(std::unique(blocks.begin(), blocks.end()), blocks.end());
      if (blocks.size() != distinct) FAIL("ranks do not follow the blocks");
      if (!is_all_room_open || keys.front()->topology.empty()) continue;
      if (distinct != fewest)
        FAIL("it takes " << distinct << " blocks, and " << fewest << " would do");
      seen["spans blocks"] += distinct > 1 ? 1 : 0;
    }
  }

  Dice& dice_;
  const std::vector<std::string> classes_;
  const int queues_;
  int gangs_ = 0;
};

TEST_CASE("No device is overcommitted, required levels hold, and verdicts equal brute force",
          "[property][gpus]") {
  std::map<std::string, int> seen;
  for (const std::uint64_t seed : seeds(80)) {
    INFO("seed " << seed);
    Dice dice(seed);
    GpuSite lab(dice, {"armada-default", rig::preemptible, rig::preemptible, rig::urgent}, 2);
    lab.site.stops_at_once = dice.one_in(2);
    for (int step = 0; step < 30; ++step) {
      INFO("step " << step);
      const int choice = dice.roll(0, 11);
      if (choice < 7) lab.submit();
      if (choice >= 7 && choice < 11) lab.end_a_run();
      if (choice == 11) lab.site.restart();
      if (dice.one_in(2)) continue;
      for (int waves = 0; !lab.site.stopping.empty(); ++waves) {
        if (waves == 200) FAIL("the evictions do not end");
        lab.site.let_stops_finish();
      }
      lab.check_reasons();
    }
    seen["preemptions"] += lab.site.preemptions;
    for (const auto& [what, count] : lab.seen) seen[what] += count;
  }
  for (const char* what : {"accepted", "rejected", "parts", "preemptions", "room", "reservation"}) {
    INFO(what);
    CHECK(seen[what] > 0);
  }
}

TEST_CASE("Sharers and smaller gangs do not delay a reserved job past its promise",
          "[property][gpus]") {
  int kept = 0;
  for (const std::uint64_t seed : seeds(40)) {
    INFO("seed " << seed);
    Dice dice(seed);
    GpuSite lab(dice, {"armada-default", rig::preemptible}, 1);
    std::map<JobId, Time> promises;
    for (int step = 0; step < 50; ++step) {
      dice.one_in(2) ? lab.submit() : lab.end_a_run();
      for (const JobId job : lab.in_state(JobState::queued)) {
        const Explanation why = lab.site.why(job);
        if (why.summary.find("It should start by") != std::string::npos)
          promises.try_emplace(job, *why.estimated_start);
      }
      std::erase_if(promises, [&](const auto& promise) {
        if (lab.site.state(promise.first) != JobState::queued) return ++kept > 0;
        if (lab.site.now > promise.second) FAIL("late: " << lab.site.why(promise.first).summary);
        return false;
      });
    }
  }
  CHECK(kept > 50);
}

TEST_CASE("A gang that asks anything of the topology takes the fewest blocks", "[property][gpus]") {
  int spanning = 0;
  for (const std::uint64_t seed : seeds(60)) {
    INFO("seed " << seed);
    Dice dice(seed);
    GpuSite lab(dice, {"armada-default"}, 1);
    lab.site.config.reservations = false;
    lab.site.restart();
    lab.is_all_room_open = true;
    for (int step = 0; step < 20; ++step) dice.one_in(2) ? lab.submit() : lab.end_a_run();
    spanning += lab.seen["spans blocks"];
  }
  CHECK(spanning > 0);
}

}  // namespace
}  // namespace berth::property
