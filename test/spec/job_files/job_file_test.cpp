#include <fmt/ranges.h>

#include "support/job_samples.h"
#include "support/test_data.h"

namespace berth::spec::samples {
namespace {

std::string job_file_refusal(const std::string& text) {
  return refusal_of(parse_job_file(text, "f.yaml").and_then(check_job_file));
}

bool is_zero_value(Value value) {
  return value.is_scalar() ? value.text().empty() || value.text() == "false" || value.text() == "0"
                           : value.empty();
}

// The places where `kept` lacks or changes something of `written`.
void find_losses(Value written, Value kept, std::vector<std::string>& losses) {
  if (is_zero_value(written) && !kept.exists()) return;
  if (written.kind() != kept.kind() || written.text() != kept.text()) {
    losses.push_back(written.describe(fmt::format("became \"{}\"", kept.text())));
    return;
  }
  auto next = kept.begin();
  for (const Value part : written) {
    if (written.is_map()) {
      find_losses(part, kept[part.key()], losses);
    } else if (next == kept.end()) {
      losses.push_back(part.describe("is lost"));
    } else {
      find_losses(part, *next, losses);
      ++next;
    }
  }
}

std::vector<std::string> losses_in(const JobBatch& batch, const Config& site) {
  JobItems items = batch.items;
  value_of(prepare_jobs(items, site));
  std::vector<std::string> losses;
  int index = 0;
  for (const Value job : batch.source["jobs"]) {
    const DocumentPtr kept = value_of(parse_document(to_json(items[index++].pod_spec()), "kept"));
    find_losses(job["podSpec"].exists() ? job["podSpec"] : *job["podSpecs"].begin(),
                kept->roots()[0], losses);
  }
  return losses;
}

}  // namespace

TEST_CASE("Every document of a job file is read, with anchors and keys in any case") {
  const JobFile file = value_of(parse_job_file(R"(
x-pod: &pod
  containers: [{name: main, image: busybox}]
queue: a
JobSetID: 2026
jobs:
  - podSpec: *pod
  - PodSpec: {<<: *pod, hostname: second}
---
---
jobs: [{podSpec: {containers: [{name: third, image: busybox}]}}]
)",
                                               "f.yaml"));
  REQUIRE(file.batches.size() == 2);
  CHECK(file.batches[0].job_set == JobSet{"a", "2026"});
  CHECK(file.batches[0].items[1].pod_spec().hostname() == "second");
  CHECK(file.batches[0].items[1].pod_spec().containers(0).name() == "main");
  CHECK(file.batches[1].job_set == JobSet{});
  CHECK(file.warnings.empty());
  CHECK(check_job_file(file).has_value());
}

TEST_CASE("A fault in a job file is named by file, line and field") {
  const std::string head = "jobs:\n- podSpec:\n    containers:\n    - name: a\n      image: i\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {head + "      resources:\n        limits:\n          memory: 4GB",
       "f.yaml:8: jobs[0].podSpec.containers[0].resources.limits.memory: \"4GB\" is not a "
       "quantity; did you mean 4Gi?"},
      {head + "      resources:\n        limits:\n          nvidia.com/gpu: 1.5",
       "f.yaml:8: jobs[0].podSpec.containers[0].resources.limits[nvidia.com/gpu]: 1.5"},
      {head + "      command: sleep 1",
       "f.yaml:6: jobs[0].podSpec.containers[0].command: expected a list"},
      {head + "    - name: b", "f.yaml:6: jobs[0].podSpec.containers[1].image: is missing"},
      {head + "- priority: high", "f.yaml:6: jobs[1].priority: \"high\" is not a number"},
      {head + "- namespace: n", "f.yaml:6: jobs[1].podSpec: is missing"},
      {head + "queue: [a]", "f.yaml:6: queue: expected a single value"},
      {head + "jobSetId: " + std::string(2000, 's'), "f.yaml:6: jobSetId: has 2000 bytes"},
      {"jobs:\n- podSpec:\n    containers:\n    name: a\n    image: i",
       "f.yaml:3: jobs[0].podSpec.containers: is empty, and the container's keys are on the pod"},
      {"kind: Queue\nname: a", "berth queue create -f"},
      {"kind: Pod\nspec: {}", "put the pod spec under podSpec"},
      {"just words", "f.yaml:1: this is not a job file"},
  };
  for (const auto& [text, expected] : cases) {
    CHECK_THAT(job_file_refusal(text), ContainsSubstring(expected));
  }
}

TEST_CASE("A site's rules are left to its server, whose refusal gets its line back") {
  const JobFile file = value_of(parse_job_file(
      "jobs:\n- " + job_yaml() + "\n- " + job_with_pod("priorityClassName: local"), "f.yaml"));
  CHECK(check_job_file(file).has_value());

  JobItems second_request(file.batches[0].items.begin() + 1, file.batches[0].items.end());
  const Error refusal = prepare_jobs(second_request, {}).error();

  CHECK_THAT(locate(file.batches[0], refusal, std::array{1}).message,
             ContainsSubstring("f.yaml:3: jobs[1].podSpec.priorityClassName: \"local\""));
  CHECK(locate(file.batches[0], {ErrorCode::unavailable, "down"}).message == "down");
}

TEST_CASE("Slips are warnings, and what Berth does not evaluate is a note") {
  const auto remarks = [](const std::string& job) {
    const JobFile file = value_of(parse_job_file("jobs:\n- " + job + "\n- " + job, "f.yaml"));
    return fmt::format("warnings {} notes {}", fmt::join(file.warnings, "|"),
                       fmt::join(file.notes, "|"));
  };
  CHECK(remarks(job_yaml()) == "warnings  notes ");
  CHECK(remarks(job_yaml("comand: [a]")) ==
        "warnings f.yaml:2: jobs[0].podSpec.containers[0].comand: unknown key; did you mean "
        "command? (and 1 more like it) notes ");
  const std::vector<std::pair<std::string, std::string>> cases{
      {job_with("priorityClassName: a"), "unknown key here; it belongs under podSpec"},
      {job_asking("cpu: 1"), "it belongs under requests or limits"},
      {job_asking("limits: {gpu: 1}"), "did you mean nvidia.com/gpu?"},
      {job_annotated("armadaproject.io/gangID: g"), "did you mean armadaproject.io/gangId?"},
      {job_annotated("berth/pool: a"), "did you mean berth/pools?"},
      {job_annotated("armadaproject.io/gangCardinality: 2"), "makes no gang without"},
      {job_with("clientId: same"), "notes f.yaml:3: jobs[1].clientId: an earlier job"},
      {job_with("requiredNodeLabels: {a: b}"), "notes f.yaml:2: jobs[0].requiredNodeLabels"},
      {job_with("services: [{ports: [80]}]"), "no container lists it"},
      {job_with_pod("restartPolicy: OnFailure"), "becomes Never"},
      {job_with_pod("topologySpreadConstraints: [{maxSkew: 1}]"), "does not evaluate it"},
      {job_with_pod("resourceClaims: [{name: c}]"), "does not evaluate it"},
      {job_yaml("ports: [{containerPort: 1, hostPort: 1}]"), "does not evaluate it"},
      {job_with_pod("affinity: {podAntiAffinity: "
                    "{requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: k}]}}"),
       "does not evaluate it"},
  };
  for (const auto& [job, expected] : cases) CHECK_THAT(remarks(job), ContainsSubstring(expected));
}

TEST_CASE("Published job files keep their pod specs whole, or are refused by field") {
  const auto folder = test::test_data("data/jobs");
  if (!folder) return;
  const std::map<std::string, std::string> refusals{
      {"docs--all-parameters", "jobs[0].podSpecs[0].containers: is empty"},
      {"example--demo", "jobs: is missing"},
      {"example--loadtest", "jobs: is missing"},
      {"example--loadtest-cpu-bound", "jobs: is missing"},
      {"example--queue", "berth queue create -f"},
      {"testsuite--queue--crud_1x1", "jobs: is missing"},
      {"pytorch--fsdp-unfilled-template", "[nvidia.com/gpu]: \"$GPU_PER_NODE\" is not a quantity"},
      {"spark--driver-ebs", "containers[0].image: is missing"},
      {"spark--executor-nvme", "containers[0].image: is missing"}};
  Config site;
  site.scheduling.priority_classes["opportunistic"] = {};
  // So that a grace period of zero stays as written.
  site.submission.min_grace_period = Duration(0);

  int whole = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(*folder)) {
    if (entry.path().extension() != ".yaml") continue;
    CAPTURE(entry.path());
    const Result<JobFile> file = read_job_file(entry.path());
    const std::string outcome = refusal_of(file.and_then(check_job_file));
    if (const auto expected = refusals.find(entry.path().stem()); expected != refusals.end()) {
      CHECK_THAT(outcome, ContainsSubstring(expected->second));
      CHECK(outcome.starts_with(entry.path().string() + ":"));
      continue;
    }
    REQUIRE(outcome == "(accepted)");
    for (const JobBatch& batch : file->batches) {
      const std::vector<std::string> losses = losses_in(batch, site);
      CAPTURE(losses);
      CHECK(losses.empty());
    }
    ++whole;
  }
  CHECK(whole == 44);
}

}  // namespace berth::spec::samples
