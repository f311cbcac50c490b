#include "spec/wire/queue_file.h"

#include "spec/wire/wire_values.h"
#include "support/job_samples.h"

namespace berth::spec::samples {

TEST_CASE("A queue file has Armada's keys and Berth's, and retry policies beside them") {
  const QueueFile file = value_of(parse_queue_file(R"(
apiVersion: armadaproject.io/v1beta1
kind: Queue
name: research
cordond: true
userOwners: [ada]
resourceLimits: {memory: 0.1}
resourceLimitsByPriorityClassName:
  armada-default:
    maximumResourceFraction: {cpu: 0.5}
    maximumResourceFractionByPool: {gpu: {maximumResourceFraction: {cpu: 0.25}}}
limits: [{resource: nvidia.com/gpu, amount: 16, pool: gpu}]
defaultNamespace: lab
allowedNamespaces: [lab]
---
kind: RetryPolicy
name: more-memory
retryLimit: 3
defaultAction: Fail
rules:
  - action: Retry
    onCategory: oom
    mutate: {affinity: {avoidSameNode: true}, resources: {memory: {static: 1Gi}}}
)",
                                                   "q.yaml"));

  CHECK(file.warnings == std::vector<std::string>{
                             "q.yaml:5: cordond: unknown key; did you mean cordoned?",
                             "q.yaml:6: userOwners: is skipped, as in armadactl; use permissions"});
  CHECK(file.queues.at(0).queue().user_owners().empty());
  CHECK(file.queues[0].default_namespace() == "lab");
  const QueueSpec queue = to_queue(file.queues[0]);
  CHECK(queue.priority_factor == 1);
  CHECK(queue.fraction_caps == Fractions{{"memory", 0.1}});
  CHECK(queue.caps_by_class.at("armada-default").in_any_pool == Fractions{{"cpu", 0.5}});
  CHECK(queue.caps_by_class.at("armada-default").by_pool.at("gpu") == Fractions{{"cpu", 0.25}});
  CHECK(queue.amount_caps.at(0).amount == 16'000);
  CHECK(queue.amount_caps[0].pool == "gpu");

  const RetryPolicy policy = value_of(to_retry_policy(file.retry_policies.at(0)));
  CHECK(policy.retry_limit == 3);
  CHECK_FALSE(policy.retry_by_default);
  CHECK(policy.rules.at(0).retry);
  CHECK(policy.rules[0].category == "oom");
  CHECK(policy.rules[0].avoid_same_node);
  CHECK(policy.rules[0].memory_increase == gibi);
}

TEST_CASE("A fault in a queue file is named by file, line and field") {
  const std::string queue = "kind: Queue\nname: a\n";
  const std::string policy = "kind: RetryPolicy\nname: p\ndefaultAction: Fail\n";
  const std::string bump = policy + "rules:\n- {action: Retry, onCategory: c, mutate: {resources: ";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "q.yaml: is empty"},
      {"name: a", "q.yaml:1: kind: is missing"},
      {"kind: Pod", "q.yaml:1: kind: is \"Pod\""},
      {"kind: Queue", "q.yaml:1: name: is missing"},
      {queue + "apiVersion: v1", "q.yaml:3: apiVersion: is \"v1\""},
      {queue + "---\n" + queue, "q.yaml:5: name: \"a\" is defined twice"},
      {queue + "priorityFactor: 0.5", "q.yaml:3: priorityFactor: 0.5 is out of range"},
      {queue + "resourceLimits:\n  cpu: 20", "q.yaml:4: resourceLimits.cpu: 20 is not a fraction"},
      {queue + "labels: {team: ''}", "q.yaml:3: labels.team: a label needs both"},
      {queue + "permissions:\n- verbs: [sumbit]", "q.yaml:4: permissions[0].verbs: \"sumbit\""},
      {queue + "permissions:\n- subjects: [{kind: user, name: a}]", "did you mean User?"},
      {queue + "limits: [{resource: cpu, amount: -1}]", "q.yaml:3: limits[0].amount: \"-1\""},
      {queue + "limits: [{resource: cpu, amount: 1}, {resource: cpu, amount: 2}]",
       "limits[1].resource: \"cpu\" has a limit already"},
      {queue + "defaultNamespace: x\nallowedNamespaces: [y]",
       "q.yaml:3: defaultNamespace: x is not among allowedNamespaces"},
      {policy + "retryLimt: 1", "q.yaml:4: retryLimt: unknown key; did you mean retryLimit?"},
      {"kind: RetryPolicy\nname: p", "q.yaml:1: defaultAction: is missing"},
      {policy + "rules:\n- action: Retry", "q.yaml:5: rules[0].onCategory: is missing"},
      {bump + "{memory: {factor: 1}}}}", "q.yaml:5: rules[0].mutate.resources.memory.factor: 1"},
      {bump + "{memory: {factor: 2, static: 1Gi}}}}", "give either static or factor"},
  };
  for (const auto& [text, expected] : cases) {
    CHECK_THAT(refusal_of(parse_queue_file(text, "q.yaml")), ContainsSubstring(expected));
  }
}

TEST_CASE("A server refuses caps on classes, resources and pools that it does not know") {
  Config site;
  site.scheduling.pools = {{.name = "gpu"}};
  const std::vector<std::string> reported{"example.com/fpga"};
  const auto outcome = [&](const std::string& keys) {
    const QueueFile file = value_of(parse_queue_file("kind: Queue\nname: a\n" + keys, "q.yaml"));
    return refusal_of(validate_queue(file.queues[0], site, reported));
  };
  CHECK(outcome("limits: [{resource: example.com/fpga, amount: 0, pool: gpu}]") == "(accepted)");
  CHECK(outcome("limits: [{resource: nvidia.com/gpus, amount: 1}]") ==
        "limits[0].resource: \"nvidia.com/gpus\" is not a known resource; did you mean "
        "nvidia.com/gpu?");
  CHECK_THAT(
      outcome("limits: [{resource: cpu, amount: 1, pool: elsewhere}]"),
      ContainsSubstring("limits[0].pool: \"elsewhere\" is not a known pool; use one of: gpu"));
  CHECK_THAT(outcome("resourceLimitsByPriorityClassName: {urgent: {}}"),
             ContainsSubstring("\"urgent\" is not a known priority class"));
}

}  // namespace berth::spec::samples
