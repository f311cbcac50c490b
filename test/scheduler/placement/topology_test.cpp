#include "scheduler/support/rig.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

constexpr const char* block_level = "example.org/block";

// Nodes of 8 GPUs. Neighbours by name are in different blocks, as a cloud gives them.
Rig blocks_of(int size, int blocks) {
  std::vector<NodeShape> shapes = nodes(size * blocks, 64, 8);
  for (int index = 0; index < size * blocks; ++index) {
    shapes[index].labels[block_level] = fmt::format("b{}", index % blocks);
  }
  return Rig(std::move(shapes), {.topology_levels = {block_level}});
}

Wish whole_nodes(const TopologyRequest& topology = {}, Wish wish = {.deadline = 1h}) {
  wish.gpus = 8;
  wish.refine = [=](SchedulingKey& key) { key.topology = topology; };
  return wish;
}

// Of those that run.
std::set<std::string> blocks_used(const Rig& rig, const Jobs& jobs) {
  std::set<std::string> blocks;
  for (const JobId job : jobs) {
    if (rig.runs(job))
      blocks.insert(rig.engine->nodes("c", "", rig.node_of(job)).at(0).topology.at(0));
  }
  return blocks;
}

// Leaves one running in each block.
Jobs break_every_block(Rig& rig, int size, int blocks, const Wish& wish) {
  Jobs kept;
  for (const JobId job : rig.submit(wish, size * blocks)) {
    kept.push_back(job);
    if (blocks_used(rig, kept).size() == kept.size()) continue;
    kept.pop_back();
    rig.finish(job);
  }
  return kept;
}

TEST_CASE("Other jobs and gangs leave whole blocks whole") {
  Rig rig = blocks_of(8, 3);
  Jobs others = rig.submit(whole_nodes(), 3);
  for (const JobId member : rig.submit_gang(whole_nodes(), 4)) others.push_back(member);
  CHECK(blocks_used(rig, others).size() == 1);
  CHECK(rig.count(rig.submit_gang(whole_nodes({.required = block_level}), 8)) == 8);
  const LevelRoom level = rig.engine->clusters(rig.now).at(0).pools.at(0).levels.at(0);
  CHECK(level.domains == 3);
  CHECK(level.most_idle_nodes == 8);
  CHECK(level.most_free_gpus == 64);
}

TEST_CASE("A gang that requires a block is told what it lacks, and has one block reserved") {
  Rig rig = blocks_of(4, 3);
  const Jobs in_the_way = break_every_block(rig, 4, 3, whole_nodes());
  const Jobs gang = rig.submit_gang(whole_nodes({.required = block_level}), 4);
  CHECK(rig.why(gang[0]).pools.at(0).reason ==
        "needs 4 nodes in one block; the most free in one is 3");
  const Jobs later = rig.submit(whole_nodes({}, {.deadline = 9h}), 9);
  CHECK(rig.count(later) == 6);
  for (const JobId job : in_the_way) {
    if (!blocks_used(rig, later).contains(*blocks_used(rig, {job}).begin())) rig.finish(job);
  }
  CHECK(blocks_used(rig, gang).size() == 1);
  CHECK(rig.message(rig.submit_gang(whole_nodes({.required = block_level}), 5)[0])
            .find("in one block; at most 4 fit") != std::string::npos);
}

TEST_CASE("Preemption frees one block") {
  const TopologyRequest topology =
      GENERATE(TopologyRequest{.required = block_level}, TopologyRequest{.preferred = block_level});
  Rig rig = blocks_of(4, 3);
  for (const NodeShape& shape : rig.executors.at("c").shape->nodes) {
    Wish pinned = evictable("q");
    pinned.gpus = 8;
    pinned.refine = [&](SchedulingKey& key) { key.node_selector = shape.labels; };
    rig.submit(pinned);
  }
  const Jobs gang = rig.submit_gang(whole_nodes(topology, {.priority_class = urgent}), 4);
  CHECK(blocks_used(rig, gang).size() == 1);
  CHECK(rig.preemptions == 4);
}

TEST_CASE("A gang that prefers a block waits the stated time for one") {
  Rig rig = blocks_of(4, 2);
  const Jobs in_the_way = break_every_block(rig, 4, 2, whole_nodes());
  const Jobs gang =
      rig.submit_gang(whole_nodes({.preferred = block_level, .wait_seconds = 600}), 4);
  rig.wait(9min);
  rig.restart();
  CHECK(rig.why(gang[0]).summary.find("stops waiting for that at") != std::string::npos);
  SECTION("and takes it when it comes") {
    rig.finish(in_the_way[0]);
    CHECK(blocks_used(rig, gang).size() == 1);
  }
  SECTION("and then takes what there is") {
    rig.wait(1min);
    CHECK(blocks_used(rig, gang).size() == 2);
  }
}

TEST_CASE("A gang that waits for a block leaves the nodes in none to another reservation") {
  std::vector<NodeShape> shapes = nodes(3, 64, 8);
  shapes[0].labels[block_level] = shapes[1].labels[block_level] = "b0";
  shapes[2].labels["loose"] = "yes";
  Rig rig(std::move(shapes), {.topology_levels = {block_level}});
  const auto on_loose_node = [](Wish wish) {
    wish.refine = [](SchedulingKey& key) { key.node_selector = {{"loose", "yes"}}; };
    return wish;
  };
  const JobId in_the_way = rig.submit(on_loose_node({.gpus = 4, .deadline = 1h}));
  rig.submit(whole_nodes({}, {.deadline = 5h}), 2);
  rig.submit_gang(whole_nodes({.preferred = block_level, .wait_seconds = 86'400}), 2);
  const JobId large = rig.submit(on_loose_node({.gpus = 8, .deadline = 1h}));
  CHECK_THAT(rig.why(large).summary, ContainsSubstring(". Room is being reserved for it."));
  CHECK(!rig.runs(rig.submit(on_loose_node({.gpus = 4, .deadline = 9h}))));
  rig.finish(in_the_way);
  CHECK(rig.runs(large));
}

TEST_CASE("A gang does not wait for a block that could never hold it") {
  Rig rig = blocks_of(4, 3);
  const Jobs gang =
      rig.submit_gang(whole_nodes({.preferred = block_level, .wait_seconds = 600}), 6);
  CHECK(blocks_used(rig, gang).size() == 2);
}

TEST_CASE("A node that moves to another block counts there") {
  Rig rig = blocks_of(2, 2);
  ExecutorShape cluster = *rig.executors.at("c").shape;
  cluster.nodes[1].labels[block_level] = "b0";
  cluster.nodes[3].labels.clear();
  rig.put_cluster(cluster);
  CHECK(rig.count(rig.submit_gang(whole_nodes({.required = block_level}), 3)) == 3);
  CHECK(!rig.runs(rig.submit(whole_nodes({.required = block_level}))));
}

TEST_CASE("A large gang with one odd member and segments has its verdict, reservation and start") {
  Rig rig = blocks_of(4, 40);
  const Jobs in_the_way = rig.submit_gang(whole_nodes({.preferred = block_level}), 33);
  const auto gang = std::make_shared<const GangSpec>(GangSpec{"g", 128});
  const Wish worker =
      whole_nodes({.segment_level = block_level, .segment_size = 4}, {.gang = gang});
  std::vector members(128, std::pair(std::string("q"), worker.traits()));
  Wish leader = worker;
  leader.cpus = 2;
  members.front().second = leader.traits();
  const Jobs jobs = rig.submit_all(members);
  CHECK(rig.why(jobs[0]).pools.at(0).code == "room");
  CHECK(rig.why(jobs[0]).estimated_start == rig.now + 1h);
  rig.cancel(in_the_way[0]);
  CHECK(blocks_used(rig, jobs).size() == 32);
  CHECK(rig.work_of_longest_round < 500'000);
}

TEST_CASE("A large gang with segments fits an empty cluster, however its members differ") {
  const int kinds = GENERATE(2, 100);
  Rig rig = kinds == 2 ? blocks_of(1024, 1) : blocks_of(16, 64);
  const auto gang = std::make_shared<const GangSpec>(GangSpec{"g", 1024});
  std::vector<std::pair<std::string, JobTraits>> members;
  for (int rank = 0; rank < 1024; ++rank) {
    const Wish member{
        .gpus = 4,
        .refine =
            [&](SchedulingKey& key) {
              key.request.set("cpu", 1000 + 100 * (kinds == 2 ? std::min(rank, 1) : rank % kinds));
              key.topology = {.segment_level = block_level, .segment_size = 4};
              key.spreading = {{"app=a"}, {"app=a"}};
            },
        .gang = gang};
    members.emplace_back("q", member.traits());
  }
  CHECK(rig.count(rig.submit_all(members)) == 1024);
}

TEST_CASE("A gang without GPUs takes a block without any") {
  std::vector<NodeShape> shapes = nodes(6, 64);
  for (int index = 0; index < 6; ++index) {
    shapes[index].labels[block_level] = index < 2 ? "gpus" : "cpus";
    if (index < 2) shapes[index].allocatable.set(resource::gpu, 8000);
  }
  Rig rig(shapes, {.topology_levels = {block_level}});
  const Wish member{.cpus = 64,
                    .refine = [](SchedulingKey& key) { key.topology.required = block_level; }};
  CHECK(blocks_used(rig, rig.submit_gang(member, 2)) == std::set<std::string>{"cpus"});
}

TEST_CASE("Members must agree on their topology") {
  Rig rig = blocks_of(2, 2);
  const auto gang = std::make_shared<const GangSpec>(GangSpec{"g", 2});
  rig.submit(whole_nodes({.required = block_level}, {.gang = gang}));
  const Status agrees =
      rig.engine->check_gangs("q", std::vector{whole_nodes({}, {.gang = gang}).traits()});
  REQUIRE(!agrees);
  CHECK(agrees.error().message.find("requires example.org/block") != std::string::npos);
}

TEST_CASE("Members that avoid each other get a node each") {
  Rig rig(nodes(4, 64));
  const Wish worker{.refine = [](SchedulingKey& key) { key.spreading = {{"app=a"}, {"app=a"}}; }};
  std::set<std::string> used;
  for (const JobId member : rig.submit_gang(worker, 4)) used.insert(rig.node_of(member));
  CHECK(used.size() == 4);
  CHECK(rig.message(rig.submit_gang(worker, 5)[0]).find("anti-affinity; at most 4 fit") !=
        std::string::npos);
}

}  // namespace
}  // namespace berth::rig
