// Parts of GPUs, preferences, topology and spreading, from a job's text to its key and its lease.

#include "spec/jobs/job_topology.h"
#include "support/job_samples.h"

namespace berth::spec::samples {
namespace {

const std::string required_key = "kueue.x-k8s.io/podset-required-topology";
const std::string preferred_key = "kueue.x-k8s.io/podset-preferred-topology";
const std::string slice_key = "kueue.x-k8s.io/podset-slice-required-topology";
const std::string slice_size_key = "kueue.x-k8s.io/podset-slice-size";

Config site_with_levels() {
  Config site;
  site.scheduling.topology_levels = {"example.org/block", "example.org/rack",
                                     "kubernetes.io/hostname"};
  site.scheduling.topology_wait = std::chrono::minutes(5);
  return site;
}

std::string in_gang_of(int size) {
  return fmt::format("armadaproject.io/gangId: g, armadaproject.io/gangCardinality: {}", size);
}

std::string member_of_four(const std::string& entries) {
  return job_annotated(in_gang_of(4) + ", " + entries);
}

std::string two_containers(const std::string& first, const std::string& second,
                           const std::string& annotations = "") {
  return "{annotations: {" + annotations +
         "}, podSpec: {containers: [{name: a, image: i, resources: {limits: {" + first +
         "}}}, {name: b, image: i, resources: {limits: {" + second + "}}}]}}";
}

// Each container's request and limit of GPUs, in a run that has `gpus`.
std::string gpus_leased(const Prepared& job, Amount gpus) {
  SchedulingKey key = job.key();
  key.request.set(resource::gpu, gpus);
  const Lease lease{.run = {.placement = std::make_shared<Placement>(),
                            .key = std::make_shared<const SchedulingKey>(key)},
                    .job_set = std::make_shared<JobSet>()};
  const executorapi::JobRunLease message = make_lease(job.items[0], lease, {}, {});
  std::string text;
  for (const auto& container : message.job().mainobject().pod_spec().pod_spec().containers()) {
    for (const auto& amounts : {container.resources().requests(), container.resources().limits()}) {
      text += amounts.contains("nvidia.com/gpu") ? amounts.at("nvidia.com/gpu").string() : "-";
      text += ' ';
    }
  }
  return text;
}

std::string preferring(const std::string& terms) {
  return job_with_pod(
      "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [" + terms +
      "]}}");
}

std::string member_avoiding(int size, const std::string& labels, const std::string& term,
                            const std::string& key = "kubernetes.io/hostname") {
  return job_yaml("",
                  term.empty()
                      ? ""
                      : "affinity: {podAntiAffinity: "
                        "{requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: " +
                            key + ", " + term + "}]}}",
                  "labels: {" + labels + "}, annotations: {" + in_gang_of(size) + "}");
}

bool must_be_apart(const JobTraits& a, const JobTraits& b) {
  const auto avoids = [](const Spreading& one, const Spreading& other) {
    return std::ranges::find_first_of(one.avoids, other.matches) != one.avoids.end();
  };
  return avoids(a.key->spreading, b.key->spreading) || avoids(b.key->spreading, a.key->spreading);
}

}  // namespace

TEST_CASE("Each way to ask for a fraction of a GPU gives the same key and the same pod") {
  const Prepared plain = prepare(job_asking("limits: {nvidia.com/gpu: 500m}"));
  CHECK(plain.key().request.get(resource::gpu) == 500);
  for (const std::string& job :
       {job_asking("requests: {nvidia.com/gpu: 0.5}"), job_annotated("gpu-fraction: '0.50'")}) {
    Prepared other = prepare(job);
    CHECK(other.key() == plain.key());
    CHECK(gpus_leased(other, 500) == "500m 500m ");
    // As when it is run again.
    CHECK(*value_of(prepare_jobs(other.items, {}))[0].key == plain.key());
  }
  const Prepared second =
      prepare(two_containers("", "", "gpu-fraction: .25, gpu-fraction-container-name: b"));
  CHECK(gpus_leased(second, 250) == "- - 250m 250m ");
}

TEST_CASE("A job that asks for GPU memory is a GPU job, and its run has the part") {
  const Prepared whole = prepare(job_asking("limits: {nvidia.com/gpu: 1}"));
  const Prepared job = prepare(job_annotated("gpu-memory: 8192"));
  CHECK(job.key().gpu_memory == 8 * gibi);
  CHECK(job.key().request.get(resource::gpu) == 0);
  CHECK(job.key().tolerations == whole.key().tolerations);
  CHECK(job.traits[0].deadline_seconds == whole.traits[0].deadline_seconds);
  CHECK(gpus_leased(job, 342) == "342m 342m ");
  CHECK(gpus_leased(job, 1000) == "1 1 ");
}

TEST_CASE("A level has its label and short names") {
  const std::vector<std::string> levels{"cloud.google.com/gce-topology-block",
                                        "cloud.google.com/gce-topology-subblock",
                                        "a.org/rack",
                                        "b.org/rack",
                                        "nvidia.com/gpu.clique",
                                        "kubernetes.io/hostname"};
  const std::vector<std::pair<std::string, int>> names{
      {"block", 0},  {"gce-topology-block", 0}, {"subblock", 1}, {"b.org/rack", 3},
      {"clique", 4}, {"hostname", 5},           {"node", 5}};
  for (const auto& [name, level] : names)
    CHECK(value_of(find_level(name, levels)) == levels[level]);
  CHECK_THAT(refusal_of(find_level("rack", levels)),
             ContainsSubstring("could be a.org/rack or b.org/rack"));
  CHECK_THAT(refusal_of(find_level("lock", levels)), ContainsSubstring("is not a known level"));
  CHECK_THAT(refusal_of(find_level("block", {})), ContainsSubstring("scheduling.topologyLevels"));
}

TEST_CASE("Topology annotations become the key's levels") {
  const auto topology = [](const std::string& entries) {
    return prepare(member_of_four(entries), site_with_levels()).key().topology;
  };
  CHECK(topology(required_key + ": block") == TopologyRequest{.required = "example.org/block"});
  CHECK(topology(preferred_key + ": rack") ==
        TopologyRequest{.preferred = "example.org/rack", .wait_seconds = 300});
  CHECK(
      topology(fmt::format("{}: block, {}: rack, berth/topologyWait: 1h, {}: node, {}: 2",
                           required_key, preferred_key, slice_key, slice_size_key)) ==
      TopologyRequest{"example.org/block", "example.org/rack", 3600, "kubernetes.io/hostname", 2});

  const Prepared spelt_differently =
      value_of(try_prepare({member_of_four(required_key + ": block"),
                            member_of_four(required_key + ": example.org/block")},
                           site_with_levels()));
  CHECK(spelt_differently.traits[0].key == spelt_differently.traits[1].key);

  Config anywhere;
  anywhere.submission.for_any_site = true;
  CHECK(try_prepare({member_of_four(required_key + ": row")}, anywhere).has_value());
}

TEST_CASE("Preferred node affinity is in the key") {
  const Prepared job = prepare(preferring(
      "{weight: 7, preference: {matchExpressions: [{key: k, operator: In, values: [b, a]}]}}, "
      "{weight: 1, preference: {}}"));
  CHECK(job.key().preferences ==
        std::vector<PreferredTerm>{{7, {.on_labels = {{"k", Operator::in, {"a", "b"}}}}}});
}

TEST_CASE("A faulty wish for a place is refused with its remedy") {
  std::string many_terms = "{weight: 1}";
  for (int term = 0; term < 32; ++term) many_terms += ", {weight: 1}";
  const std::string slices = slice_key + ": rack, " + slice_size_key;
  const std::vector<std::pair<std::string, std::string>> cases{
      {job_asking("limits: {nvidia.com/gpu: 2.5}"), "give 3, or less than 1"},
      {job_asking("limits: {nvidia.com/gpu: 0.3333}"), "thousandth of a GPU; give 0.333"},
      {job_asking("limits: {amd.com/gpu: 0.5}"), "Kubernetes cannot share this resource"},
      {two_containers("nvidia.com/gpu: 0.5", "nvidia.com/gpu: 0.5"), "goes to one container"},
      {two_containers("nvidia.com/gpu: 1", "nvidia.com/gpu: 0.5"), "goes to one container"},
      {job_with_pod("overhead: {nvidia.com/gpu: 0.5}"), "goes to one container"},
      {job_annotated("gpu-fraction: 1"), "give a number between 0 and 1"},
      {job_annotated("gpu-fraction: half"), "give a number between 0 and 1"},
      {job_annotated("gpu-memory: 8Gi"), "give one without a unit"},
      {job_annotated("gpu-memory: 0"), "is no number of MiB"},
      {job_annotated("gpu-memory: 1, gpu-fraction: 0.5"), "keep one"},
      {two_containers("", "nvidia.com/gpu: 1", "gpu-memory: 100"), "asks for 1 GPU too; keep one"},
      {two_containers("nvidia.com/gpu: 0.25", "", "gpu-fraction: 0.5"), "0.25 GPUs too"},
      {job_annotated("gpu-fraction: 0.5, gpu-fraction-num-devices: 2"), "a part lies on one GPU"},
      {job_annotated("gpu-fraction: 0.5, gpu-fraction-container-name: x"), "names no container"},
      {member_of_four(required_key + ": row"), "use one of: example.org/block, example.org/rack"},
      {member_of_four(slice_key + ": rack"), "a segment needs a size"},
      {member_of_four(slice_size_key + ": 2"), "a segment needs a level"},
      {member_of_four(slices + ": 0"), "\"0\" is not a count"},
      {member_of_four(slices + ": 3"),
       "do not divide a gang of 4; give a size that does, such as 2"},
      {job_annotated(slices + ": 2"), "do not divide a gang of 1"},
      {member_of_four(slices + ": 2, " + required_key + ": node"), "is coarser than the required"},
      {member_of_four(required_key + ": rack, " + preferred_key + ": rack"), "is not finer"},
      {member_of_four(required_key + ": rack, berth/topologyWait: 1h"), "no preferred level"},
      {member_of_four(preferred_key + ": rack, berth/topologyWait: soon"), "[berth/topologyWait]"},
      {member_of_four(slice_key + "-constraints: '[]'"), "segments on one level"},
      {preferring("{weight: 0}"), "[0].weight: give a number from 1 to 100"},
      {preferring("{weight: 101}"), "[0].weight: give a number from 1 to 100"},
      {preferring("{weight: 1, preference: {matchExpressions: [{key: k, operator: In}]}}"),
       "[0].preference.matchExpressions[0].values"},
      {preferring(many_terms), "has 33 terms; give at most 32"},
      {member_avoiding(2, "", "labelSelector: {matchExpressions: [{key: k, operator: Gt}]}"),
       "[0].labelSelector.matchExpressions[0].operator"},
  };
  for (const auto& [job, expected] : cases) {
    CAPTURE(job);
    CHECK_THAT(refusal_of(try_prepare({job}, site_with_levels())), ContainsSubstring(expected));
  }
  CHECK_THAT(
      refusal_of(
          try_prepare({member_of_four(required_key + ": rack"), job_annotated(in_gang_of(4))},
                      site_with_levels())),
      ContainsSubstring("jobs[1].annotations[" + required_key +
                        "]: is none, but the earlier jobs of gang \"g\" have example.org/rack"));
}

TEST_CASE("Members are apart where one's anti-affinity selects the other") {
  struct Scenario {
    std::string term;
    bool is_apart;
  };
  const std::string any = "labelSelector: {}";
  // The second member has the term, and the labels app=a and role=worker.
  const std::vector<Scenario> scenarios{
      {"labelSelector: {matchLabels: {role: leader}}", true},
      {"labelSelector: {matchLabels: {role: worker}}", false},
      {"labelSelector: {matchExpressions: [{key: role, operator: NotIn, values: [worker]}]}", true},
      {"labelSelector: {matchExpressions: [{key: app, operator: DoesNotExist}]}", false},
      {"labelSelector: {matchExpressions: [{key: armada_job_id, operator: Exists}]}", true},
      {"labelSelector: {matchLabels: {armada_queue_id: research}}", true},
      {"labelSelector: {matchLabels: {armada_queue_id: other}}", false},
      {"namespaces: [default]", false},
      {any, true},
      {any + ", matchLabelKeys: [app, berth/gang-run, absent]", true},
      {any + ", matchLabelKeys: [role]", false},
      {any + ", matchLabelKeys: [armada_job_id]", false},
      {any + ", mismatchLabelKeys: [role, armada_job_id]", true},
      {any + ", mismatchLabelKeys: [app]", false},
      {any + ", namespaces: [other]", false},
      {any + ", namespaces: [other], namespaceSelector: {}", true},
      {any + ", namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: other}}", false},
  };
  for (const auto& [term, is_apart] : scenarios) {
    CAPTURE(term);
    JobItems items;
    for (const std::string& job : {member_avoiding(2, "app: a, role: leader", ""),
                                   member_avoiding(2, "app: a, role: worker", term)}) {
      *items.Add() = from_yaml<api::JobSubmitRequestItem>(job);
    }
    const std::vector<JobTraits> jobs = value_of(prepare_jobs(items, {}, {}, "research"));
    CHECK(must_be_apart(jobs[0], jobs[1]) == is_apart);
  }
}

TEST_CASE("Spreading keeps equal members' keys shared, and is only for gangs and host names") {
  const std::string term = "labelSelector: {matchLabels: {app: a}}";
  const std::string member = member_avoiding(2, "app: a", term);
  const Prepared gang = value_of(try_prepare({member, job_yaml(), member}));
  CHECK(gang.traits[0].key == gang.traits[2].key);
  CHECK(gang.key().spreading ==
        Spreading{{"app=a in namespace default"}, {"app=a in namespace default"}});
  CHECK(gang.traits[1].key->spreading == Spreading());
  CHECK(prepare(member).key() == gang.key());

  CHECK(prepare(member_avoiding(1, "app: a", term)).key().spreading == Spreading());
  CHECK(prepare(member_avoiding(2, "app: a", term, "zone")).key().spreading == Spreading());
  const std::string stranger = member_avoiding(2, "app: b", term);
  CHECK(value_of(try_prepare({stranger, stranger})).key().spreading == Spreading());

  std::vector<std::string> unlike;
  unlike.reserve(33);
  for (int rank = 0; rank < 33; ++rank) {
    unlike.push_back(member_avoiding(33, fmt::format("rank: r{}", rank),
                                     "labelSelector: {}, mismatchLabelKeys: [rank]"));
  }
  CHECK_THAT(refusal_of(try_prepare(unlike)), ContainsSubstring("33 different terms"));
}

}  // namespace berth::spec::samples
