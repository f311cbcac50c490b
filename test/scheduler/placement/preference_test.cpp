#include "scheduler/support/rig.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

constexpr const char* host_label = "kubernetes.io/hostname";

// Every preference holds under both.
SchedulingConfig with_either_score() {
  return {.placement_score = GENERATE(PlacementScore::keep_gpus_usable, PlacementScore::best_fit)};
}

// n1, n2 and so on, of one GPU each and ever more CPUs, so that best fit takes them in order.
// They are in the zones a, b and c in turn.
std::vector<NodeShape> zoned_nodes(int count) {
  std::vector<NodeShape> shapes;
  for (int index = 0; index < count; ++index) {
    NodeShape& shape = shapes.emplace_back(node(fmt::format("n{}", index + 1), 8 + index, 1));
    shape.labels = {{host_label, shape.name},
                    {"zone", std::string(1, static_cast<char>('a' + index % 3))},
                    {"serial", std::to_string(index + 1)}};
  }
  return shapes;
}

PreferredTerm liking(std::int32_t weight, std::string label, std::vector<std::string> values,
                     Operator op = Operator::in) {
  return {weight, {.on_labels = {{std::move(label), op, std::move(values)}}}};
}

Wish preferring(const std::vector<PreferredTerm>& terms, int cpus = 1) {
  return {.cpus = cpus, .gpus = 1, .refine = [=](SchedulingKey& key) {
            key.preferences = terms;
            normalize(key);
          }};
}

using NodeNames = std::vector<std::string>;

NodeNames nodes_taken_by(const Rig& rig, const Jobs& jobs) {
  NodeNames names;
  for (const JobId job : jobs) names.push_back(rig.node_of(job));
  return names;
}

TEST_CASE("Jobs take nodes by the sum of their preferences' weights, and then the rest") {
  Rig rig(zoned_nodes(4), with_either_score());
  const Wish wish = preferring(
      {liking(10, "zone", {"b"}), liking(7, "zone", {"c"}), liking(6, host_label, {"n3", "n4"})});
  CHECK(nodes_taken_by(rig, rig.submit(wish, 4)) == NodeNames{"n3", "n2", "n4", "n1"});
}

TEST_CASE("A preference may single out a few of many nodes") {
  Rig rig(zoned_nodes(100), with_either_score());
  const auto [term, expected] = GENERATE(table<PreferredTerm, NodeNames>({
      {liking(1, host_label, {"n70", "n90", "gone"}), {"n70", "n90", "n1"}},
      {liking(1, host_label, {"n1", "n3"}, Operator::not_in), {"n2", "n4", "n5"}},
      {liking(1, "serial", {"98"}, Operator::greater), {"n99", "n100", "n1"}},
      {{1, {.on_name = {{"metadata.name", Operator::in, {"n50"}}}}}, {"n50", "n1", "n2"}},
      {liking(1, "unheard-of", {"x"}), {"n1", "n2", "n3"}},
  }));
  const bool is_gang = GENERATE(false, true);
  const Jobs jobs =
      is_gang ? rig.submit_gang(preferring({term}), 3) : rig.submit(preferring({term}), 3);
  CHECK_THAT(nodes_taken_by(rig, jobs), Catch::Matchers::UnorderedEquals(expected));
}

TEST_CASE("A preference follows a change of labels, and never overrides a requirement") {
  Rig rig(zoned_nodes(100), with_either_score());
  const Wish wish = preferring({liking(1, "serial", {"60"})});
  rig.finish(rig.submit(wish));
  std::vector<NodeShape> shapes = zoned_nodes(100);
  std::swap(shapes[59].labels["serial"], shapes[79].labels["serial"]);
  rig.put_cluster({.name = "c", .nodes = shapes});
  Wish bound = wish;
  bound.refine = [&](SchedulingKey& key) {
    wish.refine(key);
    key.node_selector = {{"zone", "a"}};
  };
  CHECK(rig.node_of(rig.submit(bound)) == "n1");
  CHECK(rig.node_of(rig.submit(wish)) == "n80");
}

TEST_CASE("Nodes with an untolerated PreferNoSchedule taint come last") {
  Rig rig(zoned_nodes(3), with_either_score());
  rig.finish(rig.submit({.gpus = 1}));
  std::vector<NodeShape> shapes = zoned_nodes(3);
  shapes[0].taints = {{"draining", "soon", TaintEffect::prefer_no_schedule}};
  rig.put_cluster({.name = "c", .nodes = shapes});
  SECTION("for lone jobs, even if they prefer them") {
    const Wish wish = GENERATE(Wish{.gpus = 1}, preferring({liking(100, "zone", {"a"})}));
    CHECK(nodes_taken_by(rig, rig.submit(wish, 3)) == NodeNames{"n2", "n3", "n1"});
  }
  SECTION("for a gang") {
    CHECK(nodes_taken_by(rig, rig.submit_gang({.gpus = 1}, 2)) == NodeNames{"n2", "n3"});
  }
  SECTION("but not for a job that tolerates it") {
    const auto tolerate = [](SchedulingKey& key) {
      key.tolerations = {{.key = "draining", .value = "soon"}};
    };
    CHECK(rig.node_of(rig.submit({.gpus = 1, .refine = tolerate})) == "n1");
  }
}

TEST_CASE("A gang goes to the cluster that it prefers") {
  Rig rig(zoned_nodes(2), with_either_score());
  std::vector<NodeShape> others{node("far1", 64, 1), node("far2", 64, 1)};
  for (NodeShape& shape : others) shape.labels = {{"zone", "z"}};
  rig.put_cluster({.name = "d", .nodes = others});
  CHECK(nodes_taken_by(rig, rig.submit_gang(preferring({liking(1, "zone", {"z"})}), 2)) ==
        NodeNames{"far1", "far2"});
}

TEST_CASE("Members of a gang may prefer different nodes") {
  Rig rig(zoned_nodes(6), with_either_score());
  const auto gang = std::make_shared<const GangSpec>(GangSpec{"g", 3});
  std::vector<std::pair<std::string, JobTraits>> members;
  for (const char* zone : {"c", "b", "b"}) {
    Wish wish = preferring({liking(1, "zone", {zone})});
    wish.gang = gang;
    members.emplace_back("q", wish.traits());
  }
  CHECK(nodes_taken_by(rig, rig.submit_all(members)) == NodeNames{"n3", "n2", "n5"});
}

TEST_CASE("Among domains that would hold it, a gang takes the one that it prefers") {
  SchedulingConfig config = with_either_score();
  config.topology_levels = {"zone"};
  Rig rig(zoned_nodes(6), config);
  const bool is_required = GENERATE(false, true);
  const auto refine = [&](SchedulingKey& key) {
    key.preferences = {liking(1, host_label, {"n3", "n6"})};
    (is_required ? key.topology.required : key.topology.preferred) = "zone";
  };
  CHECK(nodes_taken_by(rig, rig.submit_gang({.gpus = 1, .refine = refine}, 2)) ==
        NodeNames{"n3", "n6"});
}

}  // namespace
}  // namespace berth::rig
