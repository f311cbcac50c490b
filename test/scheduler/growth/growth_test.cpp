#include "scheduler/support/rig.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

// Its nodes have 8 CPUs.
NodeTemplate node_kind(const std::string& name, std::uint32_t max_nodes, int gpus = 0,
                       const std::string& pool = "a") {
  NodeTemplate kind{node(name, 8, gpus, pool), max_nodes};
  kind.node.labels = {{"kind", name}};
  return kind;
}

// A rig with the cluster "cloud", whose autoscaler the test plays.
struct Cloud : Rig {
  explicit Cloud(std::vector<NodeTemplate> templates, SchedulingConfig settings = {})
      : Rig({}, std::move(settings)), shape{.name = "cloud"} {
    observer = [this](const Changes& changes) {
      for (const NodeDemand& each : changes.node_demands) {
        REQUIRE(each.executor == "cloud");
        demand = each.templates;
        ++messages;
      }
    };
    shape.node_templates = std::move(templates);
    put_cluster(shape);
  }

  void add_nodes(std::size_t kind, int count, bool are_ready = true) {
    for (; count > 0; --count) {
      NodeShape& added = shape.nodes.emplace_back(shape.node_templates[kind].node);
      added.name = fmt::format("new{:03}", shape.nodes.size());
      if (!are_ready) conditions[added.name].unschedulable = true;
    }
    put_cluster(shape, conditions);
  }

  // Lets a survey happen first.
  std::uint32_t target(std::string_view name) {
    settle();
    wait(2s);
    const auto found = std::ranges::find(demand, name, &TemplateDemand::name);
    return found == demand.end() ? 0 : found->target_nodes;
  }

  DryRunOutcome suppose(const Wish& wish) {
    put_queue(queues.contains("q") ? queues["q"] : QueueSpec{.name = "q"});
    return engine->dry_run("q", std::vector{wish.traits()}, now).front();
  }

  ExecutorShape shape;
  NodeConditions conditions;
  std::vector<TemplateDemand> demand;
  int messages = 0;
};

TEST_CASE("A gang in an empty pool gets its nodes, and runs when all are up") {
  Cloud rig({node_kind("gpu", 6, 4)});
  CHECK(rig.suppose({.gpus = 4}).reason ==
        "Pool a: nodes would be added from template gpu of cluster cloud, which may have up to 6.");
  CHECK(rig.target("gpu") == 0);
  const Jobs gang = rig.submit_gang({.gpus = 2}, 7);
  CHECK(rig.engine->assign_pools(gang[0], rig.now)->pools == std::vector<std::string>{"a"});
  CHECK(rig.target("gpu") == 4);
  CHECK(rig.demand[0].gangs == std::vector<GangDemand>{{gang[0], 4}});
  CHECK(rig.why(gang[3]).pools[0].code == "growth");
  CHECK_THAT(rig.why(gang[3]).summary,
             ContainsSubstring("template gpu of cluster cloud, with 4 still to"));

  rig.add_nodes(0, 1);
  rig.add_nodes(0, 3, /*are_ready=*/false);
  CHECK(rig.target("gpu") == 4);
  CHECK(rig.demand[0].gangs == std::vector<GangDemand>{{gang[0], 3}});
  CHECK(rig.engine->node_templates()[0].awaited_nodes == 3);
  CHECK(rig.count(gang) == 0);
  rig.put_cluster(rig.shape);
  CHECK(rig.count(gang) == 7);
  CHECK(rig.target("gpu") == 0);
}

TEST_CASE("A gang holds the nodes that have come for it") {
  Cloud rig({node_kind("gpu", 3, 4)});
  const Jobs gang = rig.submit_gang({.gpus = 4}, 3);
  CHECK(rig.target("gpu") == 3);
  rig.add_nodes(0, 1);
  const JobId later = rig.submit({.gpus = 1, .queue = "other", .deadline = 1min});
  CHECK_THAT(rig.why(later).summary, ContainsSubstring("reserved for job " + to_text(gang[0])));
  const JobId lodger = rig.submit({.gpus = 1, .queue = "other", .priority_class = preemptible});
  CHECK(rig.runs(lodger));
  CHECK(rig.target("gpu") == 3);
  SECTION("until all are there") {
    rig.add_nodes(0, 2, /*are_ready=*/GENERATE(false, true));
    CHECK(rig.target("gpu") == (rig.conditions.empty() ? 0 : 3));
    rig.put_cluster(rig.shape);
    CHECK(rig.count(gang) == 3);
    CHECK(rig.state(lodger) == JobState::queued);
  }
  SECTION("until the request fails") {
    rig.engine->report_failed_growth("cloud", "gpu", "no quota", rig.now);
    CHECK(rig.target("gpu") == 0);
    CHECK(rig.runs(later));
  }
  SECTION("until the template goes") {
    rig.shape.node_templates.clear();
    rig.put_cluster(rig.shape);
    CHECK(rig.runs(later));
  }
  SECTION("until it is cancelled") {
    rig.cancel(gang[0]);
    CHECK(rig.runs(later));
  }
}

TEST_CASE("A job that only a template suits reserves its cap") {
  Cloud rig({node_kind("large", 1, 8)});
  rig.put_cluster({.name = "c", .nodes = nodes(4, 8, 4)});
  rig.put_queue({.name = "q", .amount_caps = {{"nvidia.com/gpu", 8000}}});
  const Jobs in_the_way = rig.submit({.gpus = 2, .deadline = 1h}, 4);
  const JobId large = rig.submit({.gpus = 8});
  const Jobs later = rig.submit({.gpus = 1, .deadline = 2h}, 3);
  CHECK(rig.target("large") == 0);
  for (const JobId job : in_the_way) rig.finish(job);
  CHECK(rig.count(later) == 0);
  CHECK(rig.target("large") == 1);
  SECTION("and starts") {
    rig.add_nodes(0, 1);
    CHECK(rig.runs(large));
  }
  SECTION("until the request fails") {
    rig.engine->report_failed_growth("cloud", "large", "no quota", rig.now);
    CHECK(rig.target("large") == 0);
    CHECK(rig.count(later) == 3);
  }
}

TEST_CASE("What no template or node could take is rejected, with the reason") {
  Cloud rig({node_kind("gpu", 2, 4)}, {.topology_levels = {"rack", "kind"}});
  const auto refusal = [&](const Jobs& jobs) {
    CHECK(rig.state(jobs[0]) == JobState::rejected);
    return rig.message(jobs[0]);
  };
  const auto in_one = [](const std::string& level) {
    return Wish{.refine = [=](SchedulingKey& key) { key.topology.required = level; }};
  };
  const Wish part{.refine = [](SchedulingKey& key) { key.request.set(resource::gpu, 500); }};
  CHECK_THAT(refusal(rig.submit({.gpus = 8}, 1)),
             ContainsSubstring("template gpu would not do: needs 8 GPUs; a new node has 4"));
  CHECK_THAT(refusal(rig.submit_gang({.gpus = 3}, 3)), ContainsSubstring("may have only 2 nodes"));
  CHECK_THAT(refusal(rig.submit_gang(in_one("rack"), 2)),
             ContainsSubstring("gives no value of rack"));
  CHECK_THAT(refusal(rig.submit_gang({}, 2, "zone")), ContainsSubstring("gives no value of zone"));
  rig.shape.node_templates[0].node.gpu_sharing = GpuSharing::none;
  rig.put_cluster(rig.shape);
  CHECK_THAT(refusal(rig.submit(part, 1)), ContainsSubstring("cannot share GPUs"));
  CHECK(rig.target("gpu") == 0);

  rig.submit_gang(in_one("kind"), 2);
  CHECK(rig.target("gpu") == 1);
  rig.shape.node_templates[0].node.gpu_sharing = GpuSharing::any;
  rig.put_cluster(rig.shape);
  rig.submit(part, 6);
  CHECK(rig.target("gpu") == 1);
  rig.submit(part, 1);
  CHECK(rig.target("gpu") == 2);
}

TEST_CASE("Parts of a GPU's memory are packed by the template's label") {
  NodeTemplate kind = node_kind("gpu", 9, 1);
  kind.node.gpu_sharing = GpuSharing::any;
  kind.node.labels[std::string(gpu_memory_label)] = "16384";
  Cloud rig({kind});
  const Jobs jobs =
      rig.submit({.refine = [](SchedulingKey& key) { key.gpu_memory = 4 * gibibyte; }}, 8);
  CHECK(rig.target("gpu") == 2);
  rig.add_nodes(0, 2);
  CHECK(rig.count(jobs) == 8);
}

TEST_CASE("Unlike members of a gang get nodes of several templates, and spread ones a node each") {
  NodeTemplate gpu = node_kind("gpu", 4, 4);
  gpu.node.taints = {{"gpu"}};
  Cloud rig({node_kind("cpu", 4), gpu});
  const auto spec = std::make_shared<const GangSpec>(GangSpec{"mixed", 3});
  const Wish worker{
      .gpus = 4, .refine = [](SchedulingKey& key) { key.tolerations = {{"gpu"}}; }, .gang = spec};
  const Jobs gang = rig.submit_all(
      {{"q", Wish{.gang = spec}.traits()}, {"q", worker.traits()}, {"q", worker.traits()}});
  CHECK(rig.target("cpu") == 1);
  CHECK(rig.target("gpu") == 2);
  rig.add_nodes(0, 1);
  rig.add_nodes(1, 2);
  CHECK(rig.count(gang) == 3);
  rig.submit_gang({.refine = [](SchedulingKey& key) { key.spreading = {{"x"}, {"x"}}; }}, 3);
  CHECK(rig.target("cpu") == 3);
}

TEST_CASE("Free nodes elsewhere come first, and demand goes with its jobs") {
  Cloud rig({node_kind("cpu", 3)});
  rig.put_cluster({.name = "own", .nodes = {node("n", 8, 0, "b")}});
  const JobId first = rig.submit({.cpus = 8});
  CHECK(rig.runs(first));
  CHECK(rig.target("cpu") == 0);
  const Jobs more = rig.submit({.cpus = 8}, 4);
  CHECK(rig.target("cpu") == 3);
  CHECK(rig.why(more[2]).pools[1].code == "growth");
  CHECK(rig.why(more[3]).pools[1].reason ==
        "no nodes are added for it, since template cpu of cluster cloud may have only 3 nodes");
  rig.finish(first);
  rig.cancel(more[1]);
  CHECK(rig.target("cpu") == 2);
  rig.engine->set_held({.ids = {more[2]}}, true, rig.now);
  CHECK(rig.target("cpu") == 1);
  rig.cancel(more[3]);
  CHECK(rig.target("cpu") == 0);
  const int messages = rig.messages;
  rig.wait(1h);
  CHECK(rig.messages == messages);
}

TEST_CASE("Only the demand that caps and cordons allow is shown") {
  Cloud rig({node_kind("cpu", 10)});
  QueueSpec team{.name = "team"};
  team.amount_caps = {{.resource = "cpu", .amount = 24'000}};
  QueueSpec one{.name = "q"};
  QueueSpec other{.name = "other"};
  one.parent = other.parent = "team";
  rig.put_queues({team, one, other});
  rig.submit({.cpus = 8}, 2);
  const Jobs late = rig.submit({.cpus = 8, .queue = "other"}, 5);
  CHECK(rig.target("cpu") == 3);
  CHECK(rig.why(late[0]).pools[0].code == "growth");
  CHECK(rig.why(late[1]).pools[0].code == "cap");
  rig.add_nodes(0, 3);
  CHECK(rig.target("cpu") == 0);

  team.amount_caps.clear();
  team.fraction_caps = {{"cpu", 0.5}};
  rig.put_queue(team);
  CHECK(rig.target("cpu") == 5);
  rig.engine->cordon({{"cloud"}});
  CHECK(rig.target("cpu") == 0);
  rig.engine->uncordon({"cloud"});
  CHECK(rig.target("cpu") == 5);
  team.cordoned = true;
  rig.put_queue(team);
  CHECK(rig.target("cpu") == 0);
}

TEST_CASE("A spent budget brings no nodes") {
  Cloud rig({node_kind("cpu", 10)});
  QueueSpec queue{.name = "q"};
  queue.budgets = {{.resource = "cpu", .hours = 8}};
  rig.put_queue(queue);
  rig.add_nodes(0, 1);
  rig.submit({.cpus = 8});
  rig.wait(2h);
  rig.submit({.cpus = 8});
  CHECK(rig.target("cpu") == 0);
  rig.put_queue({.name = "q"});
  CHECK(rig.target("cpu") == 2);
}

TEST_CASE("No nodes are added that maintenance would close to the job") {
  Cloud rig({node_kind("cpu", 10)});
  rig.engine->put_window(
      {.name = "w", .cluster = "cloud", .from = rig.now + 1h, .until = rig.now + 2h}, rig.now);
  const JobId lengthy = rig.submit({.cpus = 8, .deadline = 3h});
  CHECK(rig.target("cpu") == 0);
  CHECK_THAT(rig.why(lengthy).summary, ContainsSubstring("when maintenance begins"));
  rig.submit({.cpus = 8, .deadline = 10min});
  CHECK(rig.target("cpu") == 1);
}

TEST_CASE("A request that fails or times out moves its jobs to another pool, for a pause") {
  Cloud rig({node_kind("spot", 4), node_kind("dear", 4, 0, "b")});
  const JobId job = rig.submit({.cpus = 8});
  CHECK(rig.target("spot") == 1);
  CHECK(rig.target("dear") == 0);
  rig.engine->report_failed_growth("cloud", "spot", "sold out", rig.now);
  CHECK(rig.target("spot") == 0);
  CHECK(rig.target("dear") == 1);
  CHECK_THAT(rig.why(job).summary, ContainsSubstring("Waiting for pool b: nodes are being added"));
  CHECK_THAT(rig.why(job).pools[0].reason,
             ContainsSubstring("failed (sold out) and is tried again at"));

  rig.wait(12min);
  CHECK(rig.target("dear") == 1);
  CHECK(rig.target("spot") == 0);
  rig.wait(3min);
  CHECK(rig.target("dear") == 0);
  CHECK(rig.target("spot") == 1);
  CHECK_THAT(rig.why(job).pools[0].reason, ContainsSubstring("no node came within 15m"));
  CHECK(rig.engine->node_templates()[1].is_paused);
  CHECK(rig.engine->node_templates()[1].failures == 1);
}

TEST_CASE("A reload keeps a template's timeout and its pause") {
  Cloud rig({node_kind("cpu", 3)});
  rig.submit({.cpus = 8}, 2);
  rig.add_nodes(0, 1);
  rig.wait(2s);
  rig.wait(10min);
  rig.reload();
  CHECK(rig.target("cpu") == 2);
  rig.wait(6min);
  CHECK(rig.target("cpu") == 0);
  rig.reload();
  CHECK(rig.target("cpu") == 0);
  rig.wait(10min);
  CHECK(rig.target("cpu") == 2);
}

TEST_CASE("Each node that comes gives the rest more time, and one that is down counts as one") {
  Cloud rig({node_kind("cpu", 3)});
  rig.submit({.cpus = 8}, 5);
  rig.wait(10min);
  rig.add_nodes(0, 1);
  rig.wait(10min);
  CHECK(rig.target("cpu") == 3);
  rig.put_cluster(rig.shape, {{"new001", {.unschedulable = true}}});
  CHECK(rig.target("cpu") == 2);
}

TEST_CASE("A gang that needs a template's busy nodes drains those, and then asks for the rest") {
  Cloud rig({node_kind("cpu", 3)});
  const bool has_had_all = GENERATE(false, true);
  rig.add_nodes(0, has_had_all ? 3 : 1);
  const JobId in_the_way = rig.submit({.deadline = 9h});
  const Jobs gang = rig.submit_gang({.cpus = 8}, 3);
  CHECK(rig.target("cpu") == 0);
  const JobId too_long = rig.submit({.deadline = 10h});
  std::erase_if(rig.shape.nodes,
                [&](const NodeShape& each) { return each.name != rig.node_of(in_the_way); });
  rig.put_cluster(rig.shape);
  CHECK(rig.target("cpu") == 0);
  CHECK(!rig.runs(too_long));
  const JobId in_time = rig.submit({.deadline = 1h});
  REQUIRE(rig.runs(in_time));
  if (GENERATE(false, true)) rig.cancel(too_long);
  rig.finish(in_time);
  rig.finish(in_the_way);
  CHECK(rig.target("cpu") == 3);
  rig.add_nodes(0, 2);
  CHECK(rig.count(gang) == 3);
}

TEST_CASE("A new leader asks for the same nodes, and tells an executor that returns") {
  Cloud rig({node_kind("cpu", 9)});
  const Jobs gang = rig.submit_gang({.cpus = 8}, 3);
  CHECK(rig.target("cpu") == 3);
  const std::vector<TemplateDemand> before = rig.demand;
  const int messages = rig.messages;
  rig.restart();
  rig.wait(2s);
  CHECK(rig.messages > messages);
  CHECK(std::exchange(rig.demand, {}) == before);
  rig.list_runs("cloud", /*resend=*/true);
  CHECK(rig.target("cpu") == 3);
}

TEST_CASE("Working out demand has a budget, and jobs that no template suits do not use it up") {
  Cloud rig({node_kind("cpu", 10'000)});
  rig.put_cluster({.name = "own", .nodes = {node("n", 64, 0, "b")}});
  rig.submit({.cpus = 64});
  const auto submit_unlike = [&](int cpus) {
    std::vector<std::pair<std::string, JobTraits>> jobs;
    for (Amount bytes = 1; bytes <= 3000; ++bytes) {
      const auto refine = [=](SchedulingKey& key) { key.request.set(resource::memory, bytes); };
      jobs.emplace_back("q", Wish{.cpus = cpus, .refine = refine}.traits());
    }
    rig.submit_all(jobs);
    rig.wait(2s);
    return rig.work_of([&] { rig.wait(1s); });
  };
  CHECK(submit_unlike(32) < 100);
  CHECK(submit_unlike(8) < 350'000);
  CHECK(rig.target("cpu") > 500);
}

}  // namespace
}  // namespace berth::rig
