#include "spec/wire/pod_request.h"
#include "spec/wire/wire_values.h"
#include "support/job_samples.h"

namespace berth::spec::samples {
namespace {

Lease lease_on_n1(const Prepared& job) {
  IdSource ids(1);
  const Time now{std::chrono::hours(500'000)};
  return {.run = {.id = ids.next_run(now),
                  .job = ids.next_job(now),
                  .placement = std::make_shared<Placement>(Placement{{"east", "n1"}, "gpu"}),
                  .key = job.traits[0].key},
          .job_set = std::make_shared<JobSet>(JobSet{"research", "sweep"})};
}

executorapi::JobRunLease leased(const Prepared& job, const Lease& lease, const Config& site = {}) {
  return make_lease(job.items[0], lease, {"ada", {"staff"}}, site);
}

const core::PodSpec& pod_in(const executorapi::JobRunLease& lease) {
  return lease.job().mainobject().pod_spec().pod_spec();
}

}  // namespace

TEST_CASE("A lease pins the pod to its node and says whose it is") {
  const Prepared job =
      prepare(job_yaml("", "nodeSelector: {zone: a}",
                       "labels: {me: 'j-{JobId}'}, annotations: {literal: '{{JobId}}'}"));
  Lease lease = lease_on_n1(job);
  lease.preemptible = true;
  lease.extra_tolerations = {{.key = "away", .any_value = true}};
  lease.gang = std::make_shared<GangSpec>(GangSpec{"g", 2, "rack"});
  lease.uniformity_value = "r7";
  const std::string id = to_text(lease.run.job);

  const executorapi::JobRunLease message = leased(job, lease);

  CHECK(message.job_run_id() == to_text(lease.run.id));
  CHECK(message.queue() + message.jobset() + message.user() == "researchsweepada");
  CHECK(message.groups(0) == "staff");
  CHECK(message.job().job_id() == id);
  CHECK(to_json(message.job().objectmeta()) ==
        R"({"namespace":"default","annotations":{)"
        R"("ARMADA_GANG_NODE_UNIFORMITY_LABEL_NAME":"rack",)"
        R"("ARMADA_GANG_NODE_UNIFORMITY_LABEL_VALUE":"r7",)"
        R"("armadaproject.io/pool":"gpu","literal":"JobId"},)"
        R"("labels":{"armada_preemptible":"true","me":"j-)" +
            id + "\"}}");
  CHECK(pod_in(message).nodeselector().at("kubernetes.io/hostname") == "n1");
  CHECK(pod_in(message).nodeselector().at("zone") == "a");
  CHECK(pod_in(message).tolerations(2).key() == "away");
  CHECK_FALSE(pod_in(message).has_priorityclassname());
}

TEST_CASE("A site names the pod's class and the node's label, and keeps floating resources") {
  Config site;
  site.pod_priority_class = "batch";
  site.node_id_label = "example.com/id";
  site.scheduling.floating_resources = {{.name = "example.com/licence"}};
  const Prepared job = prepare(job_asking("limits: {example.com/licence: 0.5}"), site);
  REQUIRE(job.key().request.get("example.com/licence") == 500);

  const executorapi::JobRunLease message = leased(job, lease_on_n1(job), site);

  CHECK(pod_in(message).priorityclassname() == "batch");
  CHECK(pod_in(message).nodeselector().at("example.com/id") == "n1");
  CHECK(to_json(pod_in(message).containers(0).resources()) ==
        R"({"limits":{"cpu":"1","memory":"1Gi"},"requests":{"cpu":"1","memory":"1Gi"}})");
}

TEST_CASE("A retry with more memory gives the pod exactly what it is charged") {
  const std::string other = "{name: other, image: i, resources: {limits: {memory: 3Gi}}}";
  for (const std::string& yaml :
       {job_yaml(), job_asking("requests: {memory: 0}"),
        "{podSpec: {containers: [{name: a, image: i}, " + other + "]}}",
        job_with_pod("initContainers: [" + other + "]"),
        job_with_pod("initContainers: [{name: s, image: i, restartPolicy: Always}, " + other + "]"),
        job_with_pod("resources: {requests: {memory: 2Gi}}"),
        job_with_pod("resources: {limits: {memory: 2Gi}}"),
        job_yaml("resources: {limits: {memory: 1Gi}}", "resources: {limits: {memory: 1Gi}}")}) {
    CAPTURE(yaml);
    const Prepared job = prepare(yaml);
    Lease lease = lease_on_n1(job);
    lease.run.key = std::make_shared<SchedulingKey>(SchedulingKey{.added_memory = gibi + 1});

    const executorapi::JobRunLease message = leased(job, lease);

    // Preparing it again also shows that no request has outgrown its limit.
    const Prepared grown = prepare("{podSpec: " + to_json(pod_in(message)) + "}");
    CHECK(grown.key().request.get("memory") == job.key().request.get("memory") + gibi + 1);
  }
}

TEST_CASE("Services and ingresses cover declared ports, and an ingress gets a service") {
  const Prepared job = prepare(job_yaml(
      "ports: [{containerPort: 80}, {containerPort: 90}, {containerPort: 22, hostPort: 22}]", "",
      "services: [{type: Headless, ports: [80, 22, 7], name: own}, {ports: [7]}], "
      "ingress: [{ports: [80], tlsEnabled: true}, {ports: [90], useClusterIP: true}]"));
  const Lease lease = lease_on_n1(job);
  const std::string id = to_text(lease.run.job);
  const std::string pod = "armada-" + id + "-0";

  const auto objects = leased(job, lease).job().objects();

  REQUIRE(objects.size() == 4);
  CHECK(objects[0].objectmeta().name() == pod + "-service-0");
  CHECK(objects[0].objectmeta().labels().at("armada_queue_id") == "research");
  CHECK(to_json(objects[0].service()) ==
        R"({"ports":[{"name":"main-80","port":80}],"selector":{"armada_job_id":")" + id +
            R"("},"clusterIP":"None","type":"ClusterIP"})");
  CHECK(objects[1].objectmeta().name() == pod + "-ingress-0");
  CHECK(objects[1].ingress().tls(0).hosts(0) == "main-80-" + pod + ".default.");
  CHECK(objects[1].ingress().tls(0).secretname() == "default-");
  CHECK_FALSE(objects[2].service().has_clusterip());
  CHECK(
      objects[3].ingress().rules(0).ingressrulevalue().http().paths(0).backend().service().name() ==
      pod + "-service-1");
}

TEST_CASE("Clients see a job with its defaults and its id") {
  const Prepared prepared = prepare(
      job_yaml("ports: [{containerPort: 80}]", "",
               "priority: 2.4, clientId: c, labels: {me: '{JobId}'}, services: [{ports: [80]}]"));
  const JobId id = lease_on_n1(prepared).run.job;

  const api::Job job = make_job(prepared.items[0], id, {"research", "sweep"}, {"ada", {}});

  CHECK(job.id() == to_text(id));
  CHECK(job.labels().at("me") == job.id());
  CHECK(job.queue() + job.job_set_id() + job.owner() + job.client_id() == "researchsweepadac");
  CHECK(job.priority() == 2);
  CHECK(to_time(job.created()) == id.made_at());
  CHECK(to_json(job.pod_spec()) == to_json(prepared.pod()));
  CHECK(job.k8s_service(0).spec().type() == "NodePort");
}

}  // namespace berth::spec::samples
