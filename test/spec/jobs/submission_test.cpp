#include <cmath>
#include <functional>

#include "support/job_samples.h"

namespace berth::spec::samples {

TEST_CASE("A bare job gets the defaults") {
  const Prepared job = prepare(job_yaml());

  CHECK(job.items[0].namespace_() == "default");
  CHECK(job.key().request == ResourceList{{"cpu", 1000}, {"memory", gibi}});
  CHECK(job.traits[0].deadline_seconds == 72 * 3600);
  CHECK(
      to_json(job.pod()) ==
      R"({"containers":[{"name":"main","image":"busybox","resources":{)"
      R"("limits":{"cpu":"1","memory":"1Gi"},"requests":{"cpu":"1","memory":"1Gi"}}}],)"
      R"("terminationGracePeriodSeconds":30,"activeDeadlineSeconds":259200,"tolerations":[)"
      R"({"key":"armadaproject.io/armada","operator":"Equal","value":"true","effect":"NoSchedule"},)"
      R"({"key":"armadaproject.io/pc-armada-default","operator":"Equal","value":"true",)"
      R"("effect":"NoSchedule"}],"priorityClassName":"armada-default"})");
}

TEST_CASE("Preparing a prepared job changes nothing") {
  const Prepared first = prepare(job_asking("limits: {nvidia.com/gpu: 1}"));
  const Prepared second = prepare(to_json(first.items[0]));
  CHECK(to_json(second.items[0]) == to_json(first.items[0]));
  CHECK(second.key() == first.key());
}

TEST_CASE("A GPU job gets its toleration, its longer deadline and the limit Kubernetes wants") {
  const Prepared job = prepare(job_asking("requests: {nvidia.com/gpu: 2}"));
  CHECK(job.pod().tolerations(2).key() == "armadaproject.io/gpu");
  CHECK(job.traits[0].deadline_seconds == 336 * 3600);
  CHECK(job.pod().containers(0).resources().limits().at("nvidia.com/gpu").string() == "2");

  const Prepared none = prepare(job_asking("limits: {nvidia.com/gpu: 0}"));
  CHECK(none.pod().tolerations_size() == 2);
  CHECK(none.traits[0].deadline_seconds == 72 * 3600);
}

TEST_CASE("A request alone gets no limit, and a zero request no default") {
  const Prepared job = prepare(job_asking("requests: {cpu: 4, memory: 0}"));
  CHECK(job.key().request == ResourceList{{"cpu", 4000}});
  CHECK(job.pod().containers(0).resources().limits().empty());
}

TEST_CASE("A grace period of zero becomes the least one") {
  const auto grace = [](const std::string& given) {
    const Prepared job = prepare(job_with_pod("terminationGracePeriodSeconds: " + given));
    return job.pod().terminationgraceperiodseconds();
  };
  CHECK(grace("0") == 1);
  CHECK(grace("300") == 300);
}

TEST_CASE("The namespace is the job's, else the queue's") {
  const auto jobs = value_of(try_prepare({job_with("namespace: own"), job_yaml()}, {}, "team"));
  CHECK(jobs.traits[0].key->pod_namespace == "own");
  CHECK(jobs.traits[1].key->pod_namespace == "team");
  CHECK(jobs.items[1].namespace_() == "team");
}

TEST_CASE("A pod in podSpecs moves to podSpec") {
  const Prepared job = prepare("{podSpecs: [{containers: [{name: only, image: i}]}]}");
  CHECK(job.items[0].pod_specs().empty());
  CHECK(job.pod().containers(0).name() == "only");
}

TEST_CASE("Annotations become traits") {
  const Prepared job = prepare(job_annotated(
      "berth/pools: 'b, a', berth/clusters: east, berth/requeueIfPreempted: yes, "
      "armadaproject.io/failFast: 'true', armadaproject.io/externalJobUri: 'airflow://x', "
      "armadaproject.io/priceBand: c"));
  CHECK(job.key().pools == std::vector<std::string>{"a", "b"});
  CHECK(job.key().clusters == std::vector<std::string>{"east"});
  CHECK(job.traits[0].requeue_if_preempted);
  CHECK(job.traits[0].fail_fast);
  CHECK(job.items[0].external_job_uri() == "airflow://x");
}

TEST_CASE("Priorities are rounded and clamped") {
  CHECK(to_priority(1.5) == 2);
  CHECK(to_priority(-3) == 0);
  CHECK(to_priority(1e30) == 4'294'967'295U);
  CHECK(to_priority(NAN) == 0);
}

TEST_CASE("Equal needs share a key, however they are spelt") {
  const auto jobs = value_of(try_prepare({
      job_yaml("resources: {limits: {cpu: 0.5, memory: 1Gi}}", "tolerations: [{key: a}, {key: b}]"),
      job_yaml(),
      job_yaml("resources: {requests: {cpu: 500m, memory: 1024Mi}}, args: [other]",
               "tolerations: [{key: b, operator: Equal}, {key: a}]"),
  }));
  CHECK(jobs.traits[0].key == jobs.traits[2].key);
  CHECK(jobs.traits[0].key != jobs.traits[1].key);
}

TEST_CASE("The members of a gang share it, and must agree") {
  const auto member = [](const std::string& size, const std::string& pod = "",
                         const std::string& more = "") {
    return job_yaml("", pod,
                    "annotations: {armadaproject.io/gangId: g, armadaproject.io/gangCardinality: " +
                        size + more + "}");
  };
  const auto gang =
      value_of(try_prepare({member("2"), member("2", "priorityClassName: armada-default")}));
  CHECK(gang.traits[0].gang == gang.traits[1].gang);
  CHECK(*gang.traits[0].gang == GangSpec{"g", 2, ""});
  CHECK_FALSE(gang.traits[0].fail_fast);
  CHECK(prepare(member("1")).traits[0].gang == nullptr);

  CHECK(refusal_of(try_prepare({member("2"), member("3")})) ==
        "jobs[1].annotations[armadaproject.io/gangCardinality]: is 3, but the earlier jobs of gang "
        "\"g\" have 2; make them agree");
  CHECK_THAT(
      refusal_of(try_prepare({member("2"), member("2", "priorityClassName: armada-preemptible")})),
      ContainsSubstring("jobs[1].podSpec.priorityClassName: is \"armada-preemptible\""));
  const std::string in_one_zone =
      member("2", "", ", armadaproject.io/gangNodeUniformityLabel: zone");
  CHECK_THAT(refusal_of(try_prepare({member("2"), in_one_zone})),
             ContainsSubstring("gangNodeUniformityLabel]: is \"zone\""));

  Config site;
  site.submission.default_uniformity_label = "rack";
  site.submission.add_gang_id_label = true;
  const Prepared labelled = prepare(member("2"), site);
  CHECK(labelled.traits[0].gang->uniformity_label == "rack");
  CHECK(labelled.items[0].annotations().at("armadaproject.io/gangNodeUniformityLabel") == "rack");
  CHECK(labelled.items[0].labels().at("armadaproject.io/gangId") == "g");
  CHECK(prepare(in_one_zone, site).traits[0].gang->uniformity_label == "zone");
}

TEST_CASE("A faulty job is refused by its index and field") {
  const std::string term =
      "podSpec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution."
      "nodeSelectorTerms";
  const std::string resources = "podSpec.containers[0].resources";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"{priority: 1}", "podSpec: is missing"},
      {job_with("podSpecs: [{}]"), "podSpecs: the job also has a podSpec"},
      {"{podSpecs: [{}, {}]}", "podSpecs: a job has one pod, not 2"},
      {"{podSpecs: [{}]}", "podSpecs[0].containers: is empty"},
      {"{podSpec: {containers: [{name: a}]}}", "podSpec.containers[0].image: is missing"},
      {"{podSpec: {containers: [{name: A_b, image: i}]}}", "podSpec.containers[0].name: \"A_b\""},
      {job_with_pod("initContainers: [{name: main, image: i}]"),
       "podSpec.initContainers[0].name: another container"},
      {job_with_pod("initContainers: [{name: i, image: i, restartPolicy: always}]"),
       "podSpec.initContainers[0].restartPolicy: \"always\" is not a known policy; did you mean "
       "Always?"},
      {job_yaml("ports: [{containerPort: 80}, {containerPort: 80}]"),
       "podSpec.containers[0].ports[1].containerPort: the pod already has port 80"},
      {job_yaml("args: [" + std::string(70'000, 'x') + "]"), "podSpec: has 70"},
      {job_with_pod("nodeName: n1"),
       "podSpec.nodeName: would skip every check of the node; use nodeSelector: "
       "{kubernetes.io/hostname: \"n1\"}"},
      {job_with_pod("activeDeadlineSeconds: 0"), "podSpec.activeDeadlineSeconds: give"},
      {job_with_pod("terminationGracePeriodSeconds: 301"),
       "podSpec.terminationGracePeriodSeconds: 301 is out of this site's range; give 1 to 300"},
      {job_with_pod("priorityClassName: armada-defualt"),
       "podSpec.priorityClassName: \"armada-defualt\" is not a known class for jobs here; did you "
       "mean armada-default?"},
      {job_asking("requests: {cpu: 2}, limits: {cpu: 1}"),
       resources + ".requests.cpu: the request of 2 is above the limit of 1"},
      {job_asking("requests: {cpu: -1}"), resources + ".requests.cpu: \"-1\" is negative"},
      {job_asking("limits: {memory: 512m}"),
       resources + ".limits.memory: \"512m\" is 0.512 bytes, since m means a thousandth; did you "
                   "mean 512Mi?"},
      {job_asking("limits: {memory: 9Ei}"), resources + ".limits.memory: 9223372036854775807 of"},
      {job_asking("limits: {pods: 1}"), resources + ".limits.pods: is not a resource"},
      {job_asking("limits: {nvidia.com/gpu: 1.5}"),
       resources + ".limits[nvidia.com/gpu]: 1.5 is not a whole number"},
      {job_asking("requests: {nvidia.com/gpu: 1}, limits: {nvidia.com/gpu: 2}"),
       resources + ".requests[nvidia.com/gpu]: the request of 1 differs"},
      {job_yaml("resources: {limits: {memory: 7Ei}}", "overhead: {memory: 7Ei}"),
       "podSpec.containers: in total,"},
      {job_yaml("resources: {limits: {cpu: 4}}", "resources: {requests: {cpu: 1}}"),
       "podSpec.resources.requests.cpu: 1 is less than the 4 that the containers request"},
      {job_with_pod("resources: {limits: {nvidia.com/gpu: 1}}"),
       "podSpec.resources.limits[nvidia.com/gpu]: only cpu, memory and huge pages"},
      {job_with_pod("nodeSelector: {zone: 'a b'}"), "podSpec.nodeSelector.zone: \"a b\" is not"},
      {job_with_pod("tolerations: [{value: x}]"), "podSpec.tolerations[0].key: is missing"},
      {job_with_pod("tolerations: [{key: k, operator: Exists, value: x}]"),
       "podSpec.tolerations[0].value: Exists takes no value"},
      {job_with_pod("tolerations: [{key: k, effect: NoShedule}]"),
       "podSpec.tolerations[0].effect: \"NoShedule\" is not a known effect; did you mean "
       "NoSchedule?"},
      {job_with_terms(""), term + ": is empty"},
      {job_with_terms("{matchExpressions: [{key: k, operator: In}]}"),
       term + "[0].matchExpressions[0].values: In needs"},
      {job_with_terms("{matchExpressions: [{key: k, operator: Gt, values: [many]}]}"),
       term + "[0].matchExpressions[0].values: Gt needs exactly one whole number"},
      {job_with_terms("{}, {matchFields: [{key: zone, operator: In, values: [a]}]}"),
       term + "[1].matchFields[0].key: only metadata.name"},
      {job_with("namespace: Team"), "namespace: \"Team\" is not a valid name"},
      {job_with("clientId: " + std::string(101, 'c')), "clientId: has 101 bytes"},
      {job_with("labels: {id: '{JobId}-{JobId}-{JobId}'}"), "labels.id: "},
      {job_annotated("'a b': c"), "annotations[a b]: \"a b\" is not a valid key"},
      {job_annotated("armadaproject.io/priceBand: Z"), "annotations[armadaproject.io/priceBand]"},
      {job_annotated("armadaproject.io/failFast: maybe"), "annotations[armadaproject.io/failFast]"},
      {job_annotated("armadaproject.io/gangId: ''"), "annotations[armadaproject.io/gangId]: is"},
      {job_annotated("armadaproject.io/gangId: g"),
       "annotations[armadaproject.io/gangCardinality]: is missing"},
      {job_annotated("armadaproject.io/gangId: g, armadaproject.io/gangCardinality: -2"),
       "annotations[armadaproject.io/gangCardinality]: \"-2\" is not a count"},
      {job_with("ingress: [{}]"), "ingress[0].ports: is empty"},
      {job_with("ingress: [{ports: [80]}, {ports: [80]}]"), "ingress[1].ports: port 80 already"},
  };
  for (const auto& [job, expected] : cases) {
    CAPTURE(job.substr(0, 300));
    CHECK_THAT(refusal_of(try_prepare({job_yaml(), job})),
               ContainsSubstring("jobs[1]." + expected));
  }
}

TEST_CASE("Each of a site's rules refuses a job that is otherwise taken") {
  struct Rule {
    std::function<void(SubmissionConfig&)> set;
    std::string job;
    std::string refusal;
  };
  const auto strict = [](SubmissionConfig& rules) { rules.require_requests_and_limits = true; };
  const auto restricted = [](SubmissionConfig& rules) { rules.restricted_toleration_keys = {"k"}; };
  const std::vector<Rule> cases{
      {[](auto& rules) { rules.require_namespace = true; }, job_yaml(), "namespace: is missing"},
      {strict, job_yaml(), "resources: this site needs requests and limits"},
      {strict, job_asking("limits: {cpu: 1}"), "limits.cpu: this site needs both"},
      {strict, job_asking("requests: {cpu: 1}, limits: {cpu: 2}"), "at most 1 times the request"},
      {[](auto& rules) { rules.max_oversubscription["cpu"] = 1.5; },
       job_asking("requests: {cpu: 1}, limits: {cpu: 2}"), "at most 1.5 times the request"},
      {[](auto& rules) { rules.min_container_request.set("memory", mebi); },
       job_asking("limits: {memory: 1Ki}"), "ask for at least 1Mi"},
      {[](auto& rules) { rules.require_fractional_init_cpu = true; },
       job_with_pod("initContainers: [{name: i, image: i, resources: {limits: {cpu: 1}}}]"),
       "refuses whole CPUs for init containers; use, say, 900m"},
      {[](auto& rules) { rules.refuse_preferred_affinity = true; },
       job_with_pod("affinity: {nodeAffinity: "
                    "{preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1}]}}"),
       "this site refuses preferences"},
      {restricted, job_with_pod("tolerations: [{key: k}]"), "does not let jobs tolerate k"},
      {restricted, job_with_pod("tolerations: [{operator: Exists}]"), "tolerate k"},
      {[](auto& rules) { rules.allowed_priority_classes["armada-default"] = true; },
       job_with_pod("priorityClassName: armada-resilient"), "use one of: armada-default"},
      {[](auto& rules) { rules.max_pod_spec_bytes = 10; }, job_yaml(), "limit of 10"},
      {[](auto& rules) { rules.min_grace_period = std::chrono::seconds(10); },
       job_with_pod("terminationGracePeriodSeconds: 5"), "give 10 to 300"},
      {[](auto& rules) { rules.max_gang_size = 2; },
       job_annotated("armadaproject.io/gangId: g, armadaproject.io/gangCardinality: 3"),
       "give at most 2"},
      {[](auto& rules) { rules.allow_custom_service_names = true; },
       job_with("services: [{name: Not_A_Name}]"), "services[0].name"},
  };
  for (const Rule& rule : cases) {
    CAPTURE(rule.job);
    Config site;
    rule.set(site.submission);
    CHECK(refusal_of(try_prepare({rule.job})) == "(accepted)");
    CHECK_THAT(refusal_of(try_prepare({rule.job}, site)), ContainsSubstring(rule.refusal));
  }
}

TEST_CASE("A site chooses the defaults") {
  Config site;
  site.scheduling.default_priority_class = "armada-resilient";
  site.submission.default_limits = {{"ephemeral-storage", 8 * gibi}};
  site.submission.default_tolerations = {{.any_value = true}};
  site.submission.default_grace_period = std::chrono::seconds(7);
  site.submission.default_deadline = Duration(0);

  const Prepared job = prepare(job_yaml(), site);

  CHECK(job.key().priority_class == "armada-resilient");
  CHECK(job.key().request == ResourceList{{"ephemeral-storage", 8 * gibi}});
  REQUIRE(job.pod().tolerations_size() == 1);
  CHECK(to_json(job.pod().tolerations(0)) == R"({"operator":"Exists"})");
  CHECK(job.pod().terminationgraceperiodseconds() == 7);
  CHECK_FALSE(job.pod().has_activedeadlineseconds());
  CHECK(job.traits[0].deadline_seconds == 0);
}

TEST_CASE("A request needs a queue and a job set of bounded length") {
  CHECK(validate_job_set({"q", std::string(1023, 's')}).has_value());
  CHECK_THAT(refusal_of(validate_job_set({"q", std::string(1024, 's')})),
             ContainsSubstring("jobSetId: has 1024 bytes"));
  CHECK_THAT(refusal_of(validate_job_set({"", "s"})), ContainsSubstring("queue: is missing"));
  CHECK_THAT(refusal_of(validate_job_set({"q", ""})), ContainsSubstring("jobSetId: is missing"));
}

}  // namespace berth::spec::samples
