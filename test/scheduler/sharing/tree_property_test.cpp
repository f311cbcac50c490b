#include <cmath>
#include <numeric>

#include "scheduler/support/busy_site.h"
#include "scheduler/support/teams.h"

namespace berth::property {
namespace {

constexpr int no_cap = 1000;

// A random tree, in units of one job. Parents come before their children.
struct TeamTree {
  struct Team {
    int parent = -1;
    double factor = 1;
    int guarantee = 0;
    int cap = no_cap;
    int demand = 0;
  };

  explicit TeamTree(Dice& dice, int slots) {
    for (int left = dice.roll(2, 10); left > 0; --left) {
      int parent = dice.roll(-2, static_cast<int>(teams.size()) - 1);
      if (parent < 0 || depth_of(parent) == 3) parent = -1;
      teams.push_back({parent, dice.pick({1.0, 1.0, 2.0, 3.0, 10.0})});
    }
    if (dice.one_in(2)) hand_out_guarantees(dice, -1, slots);
    for (int team = 0; team < std::ssize(teams); ++team) {
      if (dice.one_in(5)) teams[team].cap = std::max(guaranteed(team), dice.roll(1, slots));
      if (children_of(team).empty()) teams[team].demand = dice.pick({0, 1, 3, 10, 40});
    }
  }

  void hand_out_guarantees(Dice& dice, int parent, int left) {
    for (const int child : children_of(parent)) {
      const int part = dice.roll(0, left);
      left -= part;
      if (dice.one_in(2)) teams[child].guarantee = part;
      hand_out_guarantees(dice, child, part);
    }
  }

  [[nodiscard]] int depth_of(int team) const {
    return team < 0 ? -1 : 1 + depth_of(teams[team].parent);
  }
  [[nodiscard]] std::vector<int> children_of(int parent) const {
    std::vector<int> children;
    for (int team = 0; team < std::ssize(teams); ++team) {
      if (teams[team].parent == parent) children.push_back(team);
    }
    return children;
  }
  template <typename Measure>
  [[nodiscard]] int sum_below(int parent, const Measure& measure) const {
    int sum = 0;
    for (const int child : children_of(parent)) sum += measure(child);
    return sum;
  }
  [[nodiscard]] int guaranteed(int team) const {
    return std::max(teams[team].guarantee,
                    sum_below(team, [&](int child) { return guaranteed(child); }));
  }
  [[nodiscard]] int wanted(int team) const {
    return std::min(teams[team].cap,
                    teams[team].demand + sum_below(team, [&](int child) { return wanted(child); }));
  }
  [[nodiscard]] int wanted_of_guarantee(int team) const {
    const int below = sum_below(team, [&](int child) { return wanted_of_guarantee(child); });
    return std::min(wanted(team), std::max(teams[team].guarantee, below));
  }

  // The manual's rule, by bisection on what a unit of weight gets.
  void divide(int parent, double amount, std::vector<double>& entitlements) const {
    const auto part_at = [&](int team, double level) {
      return std::min<double>(wanted(team), wanted_of_guarantee(team) + level / teams[team].factor);
    };
    double low = 0;
    double high = 1e4;
    for (int step = 0; step < 80; ++step) {
      double sum = 0;
      for (const int child : children_of(parent)) sum += part_at(child, (low + high) / 2);
      (sum > amount ? high : low) = (low + high) / 2;
    }
    for (const int child : children_of(parent)) {
      divide(child, entitlements[child] = part_at(child, low), entitlements);
    }
  }

  std::vector<Team> teams;
};

// Runs a tree's jobs, which all have one size, and checks its caps after every batch.
class TreeSite {
 public:
  explicit TreeSite(Dice& dice)
      : dice_(dice), size_(dice.roll(1, 3)), counts_gpus_(dice.one_in(2)) {
    for (int left = dice.roll(1, 4); left > 0; --left) {
      const int room = dice.roll(3, 12);
      // The CPUs that go with the GPUs may be just as scarce.
      shapes_.push_back(rig::node(std::to_string(left), counts_gpus_ ? dice.pick({room, 64}) : room,
                                  counts_gpus_ ? room : 0));
      slots += room / size_;
    }
  }

  // Gives how many jobs run in each queue, those below it included.
  std::vector<int> run(const TeamTree& tree) {
    Rig rig;
    rig.stops_at_once = dice_.one_in(2);
    const bool are_nodes_late = dice_.one_in(4);
    if (!are_nodes_late) rig.put_cluster({.name = "c", .nodes = shapes_});
    rig.put_queues(specs_of(tree));
    rig.observer = [&](const Changes&) {
      const std::vector<int> held = count_held(rig, tree);
      for (std::size_t team = 0; team < held.size(); ++team) {
        if (held[team] > tree.teams[team].cap) FAIL("the cap of queue " << team << " is exceeded");
      }
    };
    std::vector<int> order(tree.teams.size());
    std::iota(order.begin(), order.end(), 0);
    for (int left = static_cast<int>(order.size()); left > 0; --left) {
      std::swap(order[dice_.roll(0, left - 1)], order[left - 1]);
      const int team = order[left - 1];
      rig::Wish wish = rig::evictable(std::to_string(team), size_);
      wish.gpus = counts_gpus_ ? size_ : 0;
      rig.submit(wish, tree.teams[team].demand);
      if (dice_.one_in(2)) rig.let_stops_finish();
      rig.wait(1s);
    }
    if (are_nodes_late) rig.put_cluster({.name = "c", .nodes = shapes_});
    for (int waves = 0; !rig.stopping.empty(); ++waves) {
      if (waves == 100) FAIL("the evictions do not end");
      rig.let_stops_finish();
    }
    const std::size_t leases = rig.leases.size();
    rig.wait(10min);
    // That wakes every pool.
    rig.engine->put_queue(rig.queues.begin()->second, rig.now);
    rig.settle();
    REQUIRE(rig.leases.size() == leases);
    return count_held(rig, tree);
  }

  int slots = 0;

 private:
  [[nodiscard]] std::vector<QueueSpec> specs_of(const TeamTree& tree) const {
    const auto amount = [&](int jobs) {
      return counts_gpus_ ? rig::gpus(jobs * size_) : rig::cpus(jobs * size_);
    };
    std::vector<QueueSpec> specs;
    for (const TeamTree::Team& team : tree.teams) {
      QueueSpec& spec = specs.emplace_back(QueueSpec{std::to_string(specs.size()), team.factor});
      if (team.parent >= 0) spec.parent = std::to_string(team.parent);
      if (team.guarantee > 0) spec.guarantees = amount(team.guarantee);
      if (team.cap != no_cap) spec.amount_caps = amount(team.cap);
    }
    std::ranges::reverse(specs);
    return specs;
  }

  static std::vector<int> count_held(const Rig& rig, const TeamTree& tree) {
    std::vector<int> held(tree.teams.size());
    for (const auto& [id, stored] : rig.jobs) {
      if (stored.progress.state == JobState::queued || is_final(stored.progress.state)) continue;
      for (int team = std::stoi(stored.job.job_set->queue); team >= 0;
           team = tree.teams[team].parent)
        ++held[team];
    }
    return held;
  }

  Dice& dice_;
  const int size_;
  const bool counts_gpus_;
  std::vector<NodeShape> shapes_;
};

void check_against_entitlements(const TeamTree& tree, int slots, const std::vector<int>& held) {
  std::vector<double> entitlements(tree.teams.size());
  tree.divide(-1, slots, entitlements);
  std::string story = fmt::format("{} slots", slots);
  for (std::size_t index = 0; index < held.size(); ++index) {
    const TeamTree::Team& team = tree.teams[index];
    story +=
        fmt::format("\n{} in {}: factor {}, guarantee {}, cap {}, demand {}; holds {} of {:.3f}",
                    index, team.parent, team.factor, team.guarantee, team.cap, team.demand,
                    held[index], entitlements[index]);
  }
  INFO(story);
  for (int team = 0; team < std::ssize(held); ++team) {
    REQUIRE(std::abs(held[team] - entitlements[team]) < 1 - 1e-6);
    REQUIRE(held[team] >= tree.wanted_of_guarantee(team));
  }
}

TEST_CASE(
    "In any tree every queue ends within one job of its entitlement, with its guarantee and under "
    "its cap",
    "[property][tree]") {
  for (const std::uint64_t seed : seeds(600)) {
    INFO("seed " << seed);
    Dice dice(seed);
    TreeSite site(dice);
    const TeamTree tree(dice, site.slots);
    check_against_entitlements(tree, site.slots, site.run(tree));
  }
}

TEST_CASE("Splitting a team gains its department nothing", "[property][tree]") {
  int splits = 0;
  for (const std::uint64_t seed : seeds(100)) {
    INFO("seed " << seed);
    Dice dice(seed);
    TreeSite site(dice);
    TeamTree tree(dice, site.slots);
    const auto team = std::ranges::find_if(tree.teams, [](const TeamTree::Team& each) {
      return each.parent >= 0 && each.demand >= 10 && each.cap == no_cap && each.guarantee == 0;
    });
    if (team == tree.teams.end()) continue;
    std::vector<double> entitlements(tree.teams.size());
    tree.divide(-1, site.slots, entitlements);
    const int department = team->parent;
    team->demand /= 2;
    tree.teams.push_back(TeamTree::Team(*team));
    const std::vector<int> held = site.run(tree);
    check_against_entitlements(tree, site.slots, held);
    REQUIRE(held[department] < entitlements[department] + 1 - 1e-6);
    ++splits;
  }
  CHECK(splits > 20);
}

TEST_CASE(
    "With mixed jobs, users and moving queues, a tree comes to rest and does what a dry run said",
    "[property][tree]") {
  int preemptions = 0;
  std::vector<std::uint64_t> chosen = seeds(80);
  // Here the first job of a lane has spent its turn to use a guarantee, and those behind it not.
  chosen.push_back(407);
  for (const std::uint64_t seed : chosen) {
    INFO("seed " << seed);
    Dice dice(seed);
    SchedulingConfig config{.usage_half_life = dice.pick({0h, 0h, 1h}),
                            .protected_fraction_of_fair_share = dice.pick({0.5, 1.0, 1.0, 1.5}),
                            .reservations = !dice.one_in(4)};
    BusySite site(dice,
                  {"armada-default", rig::preemptible, rig::preemptible, rig::urgent,
                   rig::urgent_preemptible},
                  4, config);
    site.form_teams();
    site.rig.stops_at_once = dice.one_in(2);
    for (int step = 0; step < 24; ++step) {
      INFO("step " << step);
      const int choice = dice.roll(0, 9);
      if (choice < 4) site.submit();
      if (choice >= 4 && choice < 7) site.submit_after_dry_run();
      if (choice == 7) site.move_a_team();
      if (choice >= 8) site.end_a_run();
      if (dice.one_in(2)) site.let_victims_stop();
      site.check_rest();
    }
    site.let_victims_stop();
    for (const JobId job : site.in_state(JobState::queued)) {
      for (const PoolWait& wait : site.rig.why(job).pools) REQUIRE(wait.code != "turn");
    }
    preemptions += site.rig.preemptions;
  }
  CHECK(preemptions > 50);
}

}  // namespace
}  // namespace berth::property
