// Faults that were reported against other schedulers, as far as reading a job decides them.

#include "spec/wire/pod_request.h"
#include "support/job_samples.h"

namespace berth::spec::samples {

TEST_CASE("An init container is charged with the sidecars that start before it") {
  const std::string sidecar =
      "{name: side, image: i, restartPolicy: Always, resources: {limits: {cpu: 1}}}";
  const std::string init = "{name: init, image: i, resources: {limits: {cpu: 4}}}";
  const auto cpu = [](const std::string& first, const std::string& second) {
    const std::string job = job_yaml("resources: {limits: {cpu: 1}}",
                                     "initContainers: [" + first + ", " + second + "]");
    return prepare(job).key().request.get("cpu");
  };
  CHECK(cpu(sidecar, init) == 5000);
  CHECK(cpu(init, sidecar) == 4000);
}

TEST_CASE("A limit fills a missing request before any default does") {
  const Prepared job = prepare(job_asking("limits: {cpu: 3}"));
  CHECK(job.key().request.get("cpu") == 3000);
  CHECK(job.pod().containers(0).resources().requests().at("cpu").string() == "3");
}

TEST_CASE("Overhead is part of the one effective request") {
  const Prepared job =
      prepare(job_yaml("resources: {limits: {memory: 4Gi}}", "overhead: {memory: 256Mi}"));
  CHECK(job.key().request.get("memory") == 4352 * mebi);
  CHECK(value_of(effective_request(job.pod())) == job.key().request);
}

TEST_CASE("Pod-level resources count, and their containers get no defaults") {
  const Prepared job = prepare(job_with_pod("resources: {requests: {cpu: 4}}"));
  CHECK(job.key().request == ResourceList{{"cpu", 4000}});
  CHECK(job.pod().containers(0).resources().requests().empty());

  // As in Kubernetes, a pod-level limit yields to what the containers request.
  const Prepared limited = prepare(
      job_yaml("resources: {requests: {cpu: 1}}", "resources: {limits: {cpu: 4, memory: 2Gi}}"));
  CHECK(limited.key().request == ResourceList{{"cpu", 1000}, {"memory", 2 * gibi}});
}

TEST_CASE("A pod's total is rounded, not each container's part") {
  const std::string half = "image: i, resources: {limits: {cpu: 500u}}}";
  const Prepared job =
      prepare("{podSpec: {containers: [{name: a, " + half + ", {name: b, " + half + "]}}");
  CHECK(job.key().request.get("cpu") == 1);
}

TEST_CASE("An empty affinity term is kept, and is not the same as no affinity") {
  const auto jobs = value_of(try_prepare({job_with_terms("{}"), job_yaml()}));
  CHECK(jobs.traits[0].key->affinity == std::vector<AffinityTerm>(1));
  CHECK_FALSE(jobs.traits[1].key->affinity.has_value());
  CHECK(jobs.traits[0].key != jobs.traits[1].key);
}

TEST_CASE("Jobs that differ in anything that a verdict reads have different keys") {
  Config site;
  site.submission.tolerations_by_class.clear();
  REQUIRE(site.scheduling.priority_classes["armada-default"].priority ==
          site.scheduling.priority_classes["armada-resilient"].priority);
  for (const std::string& other :
       {job_with_pod("priorityClassName: armada-resilient"), job_with("namespace: other"),
        job_asking("limits: {cpu: 1001m}"), job_with_pod("nodeSelector: {zone: ''}"),
        job_with_pod("tolerations: [{key: spot}]"), job_annotated("berth/pools: a"),
        job_annotated("berth/clusters: a"),
        job_with_terms("{matchFields: [{key: metadata.name, operator: NotIn, values: [n1]}]}")}) {
    CAPTURE(other);
    const auto jobs = value_of(try_prepare({job_yaml(), other}, site));
    CHECK_FALSE(*jobs.traits[0].key == *jobs.traits[1].key);
  }
}

TEST_CASE("An unquoted yes or number stays text, and the annotations beside it survive") {
  const JobFile file = value_of(parse_job_file(R"(
jobs:
  - clientId: 007
    annotations:
      reviewed: yes
      version: 1.10
      armadaproject.io/gangId: 1e3
      armadaproject.io/gangCardinality: 2
    podSpec: {containers: [{name: main, image: i, args: [no, 0x1F]}]}
)",
                                               "jobs.yaml"));
  JobItems items = file.batches[0].items;
  const std::vector<JobTraits> jobs = value_of(prepare_jobs(items, {}));
  CHECK(items[0].client_id() == "007");
  CHECK(items[0].annotations().at("reviewed") == "yes");
  CHECK(items[0].annotations().at("version") == "1.10");
  CHECK(items[0].pod_spec().containers(0).args(0) == "no");
  CHECK(items[0].pod_spec().containers(0).args(1) == "0x1F");
  CHECK(*jobs[0].gang == GangSpec{"1e3", 2, ""});
}

TEST_CASE("A file without jobs is an error that names what is missing") {
  const auto refusal = [](const char* text) { return refusal_of(parse_job_file(text, "f.yaml")); };
  CHECK_THAT(refusal("{}"), ContainsSubstring("f.yaml:1: jobs: is missing"));
  CHECK_THAT(refusal("queue: q\njobs: []"), ContainsSubstring("f.yaml:2: jobs: is empty"));
  CHECK_THAT(refusal("# nothing\n---\n"), ContainsSubstring("f.yaml: is empty"));
}

}  // namespace berth::spec::samples
