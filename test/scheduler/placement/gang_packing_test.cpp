#include "scheduler/support/dice.h"
#include "scheduler/support/oracle.h"
#include "scheduler/support/rig.h"
#include "support/catch.h"

namespace berth::property {
namespace {

using rig::gibibyte;
using rig::Jobs;
using rig::Rig;

struct Role {
  int members = 1;
  Amount cpus = 1;
  Amount gibibytes = 1;
  Amount gpus = 0;
  Labels selector;

  [[nodiscard]] KeyPtr key(Amount more_bytes = 0) const {
    return std::make_shared<const SchedulingKey>(
        SchedulingKey{.request = {{"cpu", cpus * 1000},
                                  {"memory", gibibytes * gibibyte + more_bytes},
                                  {"nvidia.com/gpu", gpus * 1000}},
                      .node_selector = selector,
                      .priority_class = "armada-default",
                      .pod_namespace = "default"});
  }
};

std::vector<KeyPtr> keys_of(const std::vector<Role>& roles) {
  std::vector<KeyPtr> keys;
  for (const Role& role : roles) keys.insert(keys.end(), role.members, role.key());
  return keys;
}

Jobs submit_gang(Rig& rig, const std::vector<KeyPtr>& keys) {
  const auto gang = std::make_shared<const GangSpec>(
      GangSpec{std::to_string(rig.jobs.size()), static_cast<std::uint32_t>(keys.size())});
  std::vector<std::pair<std::string, JobTraits>> members;
  for (const KeyPtr& key : keys) members.emplace_back("q", JobTraits{key, gang});
  return rig.submit_all(members);
}

void add_nodes(std::vector<NodeShape>& nodes, const Role& size) {
  for (int left = size.members; left > 0; --left) {
    nodes.push_back({fmt::format("n{:05}", nodes.size()), "a", size.key()->request, size.selector});
  }
}

template <typename Item>
void shuffle(Dice& dice, std::vector<Item>& items) {
  for (int left = static_cast<int>(items.size()); left > 1; --left) {
    std::swap(items[left - 1], items[dice.roll(0, left - 1)]);
  }
}

TEST_CASE("Gangs of unlike members start where they plainly fit") {
  struct Scenario {
    std::string story;
    std::vector<Role> nodes;
    std::vector<Role> gang;
  };
  const std::vector<Scenario> scenarios{
      {"a trainer and a loader on each node", {{8, 64, 256, 8}}, {{8, 16, 32, 4}, {8, 48, 64}}},
      {"some need CPUs and others memory", {{8, 64, 256}}, {{8, 24, 32}, {8, 8, 200}}},
      {"the smaller members need the nodes that fit the larger best",
       {{8, 32, 128, 0, {{"disk", "ssd"}}}, {8, 64, 128}},
       {{8, 32, 100}, {8, 16, 100, 0, {{"disk", "ssd"}}}}},
      {"some nodes must be filled one way, and the others another",
       {{450, 100, 999}},
       {{300, 51}, {300, 27}, {300, 26}, {600, 23}}},
  };
  for (const Scenario& scenario : scenarios) {
    DYNAMIC_SECTION(scenario.story) {
      std::vector<NodeShape> nodes;
      for (const Role& size : scenario.nodes) add_nodes(nodes, size);
      Rig rig(nodes);
      rig.starts_runs = false;
      CHECK(rig.state(submit_gang(rig, keys_of(scenario.gang)).front()) == JobState::leased);
    }
  }
}

TEST_CASE("An unlike gang is reserved room, and starts in it, on the nodes that it needs") {
  std::vector<NodeShape> nodes;
  add_nodes(nodes, {8, 64, 256, 8});
  Rig rig(nodes);
  const Jobs running = rig.submit({.cpus = 64, .deadline = std::chrono::hours(1)}, 8);
  const Jobs gang = submit_gang(rig, keys_of({{8, 16, 32, 4}, {8, 48, 64}}));
  CHECK(rig.why(gang.front()).estimated_start == rig.now + std::chrono::hours(1));
  rig.submit({}, 20);
  for (const JobId job : running) rig.finish(job);
  CHECK(rig.count(gang) == 16);
}

TEST_CASE("Thousands of members that all differ a little are packed as a few families") {
  std::vector<NodeShape> nodes;
  add_nodes(nodes, {1000, 64, 256, 8});
  Rig rig(nodes);
  rig.starts_runs = false;
  std::vector<KeyPtr> keys;
  for (Amount number = 0; number < 1000; ++number) {
    keys.push_back(Role{1, 16, 32, 4}.key(number));
    keys.push_back(Role{1, 48, 64}.key(number));
  }
  const bool is_too_many = GENERATE(false, true);
  if (is_too_many) keys.push_back(Role{1, 1, 1}.key());
  CHECK(rig.state(submit_gang(rig, keys).front()) ==
        (is_too_many ? JobState::rejected : JobState::leased));
}

TEST_CASE("Members that are pinned to their hosts do not make the others hard to pack") {
  const int hosts = GENERATE(12, 100);
  std::vector<NodeShape> nodes;
  std::vector<Role> roles{{hosts, 16, 32, 4}, {hosts, 44, 64}};
  for (int host = 0; host < hosts; ++host) {
    add_nodes(nodes, {1, 64, 256, 8, {{"host", std::to_string(host)}}});
    roles.push_back({1, 2, 1, 0, nodes.back().labels});
  }
  Rig rig(nodes);
  CHECK(rig.count(submit_gang(rig, keys_of(roles))) == 3 * hosts);

  roles.push_back({1, 3, 1, 0, nodes.back().labels});
  const JobId refused = submit_gang(rig, keys_of(roles)).front();
  CHECK_THAT(rig.message(refused), ContainsSubstring("they do not all fit"));
}

TEST_CASE("A hard gang's verdict costs no more in many pools than in a few") {
  Dice dice(2);
  std::vector<Role> roles;
  for (int kind = 0; kind < 11; ++kind) roles.push_back({6, 16 + kind, 120 - 7 * kind});
  const auto gang = std::make_shared<const GangSpec>(GangSpec{"g", 66});
  std::vector<JobTraits> members;
  for (const KeyPtr& key : keys_of(roles)) members.push_back({key, gang});
  std::vector<NodeShape> nodes;
  for (int number = 0; number < 200 * 23; ++number) {
    add_nodes(nodes, {1, 64, dice.roll(235, 265)});
    nodes.back().pool = std::to_string(number / 23);
  }
  Rig rig(nodes);
  const std::uint64_t work =
      rig.work_of([&] { (void)rig.engine->assign_pools("", members, rig.now); });
  CHECK(work > 1'000'000);
  CHECK(work < 1'500'000);
}

TEST_CASE("A gang on which the search gives up is not rejected, and is told so") {
  // Sizes that would fill the nodes to the last byte, if only the right threes were found.
  Dice dice(1);
  std::vector<NodeShape> nodes;
  add_nodes(nodes, {60, 64, 3});
  std::vector<KeyPtr> keys;
  for (int node = 0; node < 60; ++node) {
    const Amount first = dice.roll(-100'000'000, 100'000'000);
    const Amount second = dice.roll(-100'000'000, 100'000'000);
    for (const Amount more : {first, second, -first - second}) keys.push_back(Role().key(more));
  }
  Rig rig(nodes);
  const JobId member = submit_gang(rig, keys).front();
  CHECK(rig.why(member).pools.at(0).code == "packing");
  CHECK_THAT(rig.why(member).summary, ContainsSubstring("180 members of 180 kinds"));
  CHECK(rig.runs(rig.submit({})));

  add_nodes(nodes, {10, 64, 3});
  rig.put_cluster({.name = "c", .nodes = nodes});
  CHECK(rig.runs(member));
}

Role random_role(Dice& dice, int most_cpus) {
  Role role{0, dice.roll(1, most_cpus), dice.roll(1, 4 * most_cpus), dice.pick({0, 0, 0, 1, 2, 4})};
  if (dice.one_in(5)) role.selector = {{"zone", dice.pick({"x", "y"})}};
  return role;
}

Role random_size(Dice& dice, int cpus) {
  return {1,
          dice.pick({cpus, cpus * 3 / 2, cpus * 2}),
          dice.pick({cpus * 4, cpus * 8}),
          dice.pick({0, 4, 8}),
          {{"zone", dice.pick({"x", "y"})}}};
}

TEST_CASE("A small gang's verdict is that of brute force, in any order of nodes",
          "[property][packing]") {
  std::map<bool, int> verdicts;
  for (const std::uint64_t seed : seeds(300)) {
    INFO("seed " << seed);
    Dice dice(seed);
    ExecutorShape cluster{.name = "c"};
    for (int left = dice.roll(2, 4); left > 0; --left)
      add_nodes(cluster.nodes, random_size(dice, 8));
    std::vector<Role> roles(dice.roll(2, 6));
    for (Role& role : roles) {
      role = random_role(dice, 8);
      role.members = dice.roll(1, roles.size() > 3 ? 2 : 3);
    }
    std::vector<KeyPtr> keys = keys_of(roles);
    const bool fits = gang_fits(keys, "", "a", empty_slots(cluster));
    ++verdicts[fits];
    for (int order = 0; order < 2; ++order) {
      shuffle(dice, cluster.nodes);
      shuffle(dice, keys);
      Rig rig(cluster.nodes);
      REQUIRE(rig.state(submit_gang(rig, keys).front()) ==
              (fits ? JobState::running : JobState::rejected));
    }
  }
  CHECK(verdicts.size() == 2);
}

// The gang is made by filling every node to the brim, so it is known to fit, and only just.
TEST_CASE("A gang of up to four kinds that fits is never refused, at any size",
          "[property][packing]") {
  std::size_t gangs = 0;
  std::size_t started = 0;
  for (const std::uint64_t seed : seeds(100)) {
    INFO("seed " << seed);
    Dice dice(seed);
    std::vector<Role> roles(dice.roll(2, 4));
    for (Role& role : roles) role = random_role(dice, dice.pick({16, 32, 48}));
    const std::vector sizes{random_size(dice, 48), random_size(dice, 48), random_size(dice, 48)};
    const bool differ_by_bytes = dice.one_in(2);
    ExecutorShape cluster{.name = "c"};
    for (int left = dice.one_in(50) ? 1000 : dice.pick({5, 10, 20, 60}); left > 0; --left) {
      add_nodes(cluster.nodes, dice.pick_from(sizes));
      ResourceList& size = cluster.nodes.back().allocatable;
      if (differ_by_bytes) size.set("memory", size.get("memory") + dice.roll(0, 4096));
    }
    std::vector<KeyPtr> keys;
    for (const Role& role : roles) keys.push_back(role.key());
    std::vector<KeyPtr> members;
    for (Slot& slot : empty_slots(cluster)) {
      for (std::vector<KeyPtr> open = keys; !open.empty() && members.size() < 10'000;) {
        const KeyPtr key = dice.pick_from(open);
        if (slot.has_room_for(*key) && may_use(*key, slot)) {
          slot.take(*members.emplace_back(key));
        } else {
          std::erase(open, key);
        }
      }
    }
    if (members.size() < 2) continue;
    shuffle(dice, cluster.nodes);
    Rig rig(cluster.nodes);
    rig.starts_runs = members.size() < 100;
    const JobState state = rig.state(submit_gang(rig, members).front());
    REQUIRE(state != JobState::rejected);
    ++gangs;
    started += state == JobState::queued ? 0 : 1;
    if (state == JobState::queued) WARN("seed " << seed << ": the search gave up");
  }
  CHECK(started >= gangs * 99 / 100);
}

}  // namespace
}  // namespace berth::property
