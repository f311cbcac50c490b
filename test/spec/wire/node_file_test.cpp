#include "spec/wire/node_file.h"

#include "spec/wire/wire_values.h"
#include "support/job_samples.h"

namespace berth::spec::samples {

TEST_CASE("A node list becomes shapes and conditions") {
  const auto nodes = value_of(parse_node_file(R"(
kind: List
items:
- metadata: {name: ready, labels: {armadaproject.io/pool: gpu, cores: 8}}
  spec: {taints: [{key: team, value: a, effect: NoExecute, timeAdded: "2026-01-01T00:00:00Z"}]}
  status:
    capacity: {cpu: 8}
    allocatable: {cpu: 7910m, memory: 1Gi, pods: 110}
    conditions: [{type: Ready, status: "True"}]
- metadata: {name: cordoned}
  spec:
    unschedulable: true
    taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]
  status: {capacity: {cpu: 4}}
---
kind: Node
metadata: {name: down}
status: {allocatable: {cpu: 4}, conditions: [{type: Ready, status: Unknown}]}
---
metadata: {name: no-slots}
status: {allocatable: {cpu: 4, pods: 0}}
)",
                                              "nodes.yaml"));

  const ExecutorRecord record = value_of(to_executor_record("east", nodes, {}));

  const std::vector<NodeShape>& shapes = record.shape->nodes;
  REQUIRE(shapes.size() == 4);
  CHECK(shapes[0] == NodeShape{"cordoned", "default", {{"cpu", 4000}}, {}, {}, GpuSharing::any});
  CHECK(shapes[3] == NodeShape{"ready",
                               "gpu",
                               {{"cpu", 7910}, {"memory", gibi}, {"pods", 110'000}},
                               {{"armadaproject.io/pool", "gpu"}, {"cores", "8"}},
                               {{"team", "a", TaintEffect::no_execute}},
                               GpuSharing::any});
  const NodeCondition closed{.unschedulable = true};
  CHECK(*record.conditions ==
        NodeConditions{{"cordoned", closed}, {"down", closed}, {"no-slots", closed}});
}

TEST_CASE("A reported node has its foreign pods summed, and falls back on its executor's pool") {
  auto info = from_yaml<executorapi::NodeInfo>(
      "{name: n, totalResources: {cpu: 8}, "
      "taints: [{key: node.kubernetes.io/disk-pressure, effect: NoSchedule}], "
      "nonArmadaAllocatedResources: {0: {resources: {cpu: 1}}, 9: {resources: {cpu: 500m}}}}");
  const ReportedNode node = value_of(to_node(info, "spare"));
  CHECK(node.shape == NodeShape{"n", "spare", {{"cpu", 8000}}, {}, {}});
  CHECK(node.condition == NodeCondition{{{"cpu", 1500}}, true});

  (*info.mutable_total_resources())["memory"].set_string("lots");
  CHECK_THAT(refusal_of(to_node(info, "")), ContainsSubstring("totalResources: memory: \"lots\""));
}

TEST_CASE("A fault in a node list is named by file, line and field") {
  const std::string first = "items:\n- metadata: {name: a}\n  status: {allocatable: {cpu: 1}}\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "n.yaml: holds no nodes"},
      {"items: []", "n.yaml: holds no nodes"},
      {"NAME STATUS\nn1 Ready", "kubectl get nodes -o yaml"},
      {"queue: q\njobs: []", "n.yaml:1: has no metadata"},
      {first + "- kind: Pod", "n.yaml:4: items[1].kind: is \"Pod\", not Node"},
      {first + "- metadata: {}", "n.yaml:4: metadata.name: is missing"},
      {first + "- metadata: {name: b}", "n.yaml:4: items[1]: has no status.allocatable"},
      {first + first.substr(7), "n.yaml:4: items[1].metadata.name: \"a\" is also on line 2"},
      {first + "  spec: {taints: [{key: k}]}", "n.yaml:4: items[0].spec.taints[0]: effect: is"},
      {first + "- metadata: {name: b}\n  status: {allocatable: {memory: 64GB}}",
       "n.yaml:5: items[1].status.allocatable.memory: \"64GB\" is not a quantity; did you mean "
       "64Gi?"},
  };
  for (const auto& [text, expected] : cases) {
    CHECK_THAT(refusal_of(parse_node_file(text, "n.yaml")), ContainsSubstring(expected));
  }
}

TEST_CASE("Times cross the wire to the millisecond, and Go's zero time is no time") {
  const Time time{Duration(1'800'000'000'123)};
  CHECK(to_time(to_timestamp(time)) == time);
  google::protobuf::Timestamp year_one;
  year_one.set_seconds(-62'135'596'800);
  CHECK(to_time(year_one) == Time{});
}

}  // namespace berth::spec::samples
