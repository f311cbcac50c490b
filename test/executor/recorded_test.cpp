// Replays the statuses that a real kubelet wrote.

#include <filesystem>
#include <map>
#include <span>

#include "executor/pods/pod_start.h"
#include "os/files.h"
#include "support/catch.h"

namespace berth::executor::testing {
namespace {

struct Expected {
  v1::RunReport::Kind kind;
  std::string words;
  bool concerns_cluster = false;
};

std::map<std::string, Expected> expected_outcomes() {
  constexpr auto succeeded = v1::RunReport::SUCCEEDED;
  constexpr auto failed = v1::RunReport::FAILED;
  constexpr auto returned = v1::RunReport::RETURNED;
  return {
      {"deadline-exits-0", {failed, "longer than its deadline"}},
      {"deleted-after-success", {succeeded}},
      {"deleted-exits-0", {returned, "deleted by somebody"}},
      {"eviction-api-exits-0", {returned, "EvictionByEvictionAPI"}},
      {"exits-3", {failed, "main exited with code 3"}},
      {"init-fails", {failed, "init exited with code 4"}},
      {"log-rotated", {succeeded}},
      {"missing-claim", {returned, "absent-claim", true}},
      {"missing-image", {failed, "not found"}},
      {"missing-secret", {returned, "absent-secret", true}},
      {"missing-secret-volume", {returned, "stuck pending"}},
      {"node-pressure-exits-0", {returned, "the node ended the pod"}},
      {"one-container-fails", {failed, "main exited with code 5"}},
      {"out-of-memory", {failed, "main ran out of memory"}},
      {"over-storage-limit-exits-0", {failed, "exceeds the total limit"}},
      {"over-storage-limit-killed", {failed, "exceeds the total limit"}},
      {"power-loss", {returned, "the node lost"}},
      {"preempted-for-critical", {returned, "critical pod"}},
      {"pull-504", {returned, "504"}},
      {"pull-dns", {returned, "lookup"}},
      {"pull-eof", {returned, "EOF"}},
      {"reboot", {returned, "lost container main"}},
      {"rejected", {returned, "Pod was rejected"}},
      {"rejected-affinity", {returned, "Pod was rejected"}},
      {"sidecar-oom-after-failure", {failed, "main exited with code 5"}},
      {"sidecar-succeeds", {succeeded}},
      {"succeeds", {succeeded}},
  };
}

// For an executor that sees the first `seen` statuses, is then away, and sees the last.
v1::RunReport verdict_on(const std::vector<kube::Value>& states, std::size_t seen) {
  const Time now(std::chrono::days(40'000));
  std::optional<PodState> pod;
  for (const kube::Value state : std::span(states).first(seen)) {
    pod = read_pod(state, pod ? &*pod : nullptr, now);
  }
  pod = read_pod(states.back(), pod ? &*pod : nullptr, now);
  if (pod->runs_on_after_failure) mark_gone(*pod);
  return pod->outcome.value_or(patience_for(*pod, {}).verdict);
}

v1::RunReport verdict_on_status(std::string_view status) {
  const auto pod = kube::Object::parse(
      fmt::format(R"({{"spec": {{"containers": [{{"name": "main"}}]}}, "status": {}}})", status));
  return verdict_on({pod.value().root()}, 0);
}

TEST_CASE("Each recorded pod has its true outcome, whichever of its statuses were missed") {
  std::map<std::string, Expected> left = expected_outcomes();
  for (const auto& file :
       std::filesystem::directory_iterator(BERTH_SOURCE_DIR "/test/executor/recorded")) {
    const std::string name = file.path().stem();
    const Expected expected = left.at(name);
    left.erase(name);
    const kube::Object recording = kube::Object::parse(os::read_file(file.path()).value()).value();
    std::vector<kube::Value> states;
    for (const kube::Value state : recording["states"]) states.push_back(state);
    for (std::size_t seen = 0; seen < states.size(); ++seen) {
      CAPTURE(name, seen);
      const v1::RunReport report = verdict_on(states, seen);
      CHECK(report.kind() == expected.kind);
      CHECK(report.attempted() == (expected.kind == v1::RunReport::RETURNED));
      CHECK(report.concerns_cluster() == expected.concerns_cluster);
      CHECK_THAT(report.failure().message(), ContainsSubstring(expected.words));
    }
  }
  CHECK(left.empty());
}

TEST_CASE("A node's reasons cost an attempt whatever their names, and whatever the exit code") {
  const std::string status = GENERATE(
      R"({"phase": "Failed", "reason": "SomeLaterReason", "message": "Pod was rejected: no"})",
      R"({"phase": "Failed", "reason": "Evicted", "message": "Pod was rejected: The node had condition"})",
      R"({"phase": "Failed", "containerStatuses": [{"name": "main", "state": {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}}]})",
      R"({"phase": "Succeeded", "reason": "Terminated", "containerStatuses": [{"name": "main", "state": {"terminated": {"exitCode": 0}}}]})",
      R"({"phase": "Succeeded", "conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "DeletionByPodGC"}]})");
  CAPTURE(status);
  const v1::RunReport report = verdict_on_status(status);
  CHECK(report.kind() == v1::RunReport::RETURNED);
  CHECK(report.attempted());
}

// One container's states, a minute apart. `metadata` goes with all but the first.
PodState state_after(const std::vector<std::pair<std::string, std::string>>& phases_and_states,
                     std::string_view metadata = "{}") {
  std::optional<PodState> pod;
  Time now;
  for (const auto& [phase, state] : phases_and_states) {
    const auto object = kube::Object::parse(fmt::format(
        R"({{"metadata": {}, "spec": {{"containers": [{{"name": "main"}}]}},
             "status": {{"phase": "{}", "containerStatuses": [{{"name": "main", "state": {}}}]}}}})",
        pod ? metadata : "{}", phase, state));
    pod = read_pod(object.value().root(), pod ? &*pod : nullptr, now += std::chrono::minutes(1));
  }
  return *pod;
}

TEST_CASE("A pod that a power cut has left pending for good is taken for lost") {
  const auto verdict_if = [](std::string_view has_sandbox) {
    return verdict_on_status(fmt::format(
        R"({{"phase": "Pending", "conditions": [{{"type": "PodReadyToStartContainers", "status": "{}"}}],
             "containerStatuses": [{{"name": "main", "containerID": "x", "state": {{"waiting": {{}}}}}}]}})",
        has_sandbox));
  };
  CHECK_THAT(verdict_if("False").failure().message(), ContainsSubstring("the node lost"));
  CHECK_THAT(verdict_if("True").failure().message(), ContainsSubstring("stuck pending"));
}

TEST_CASE("A node's slow clock does not turn a deleted pod into a success") {
  const std::pair running{"Running", R"({"running": {}})"};
  const PodState pod = state_after(
      {running,
       running,
       {"Succeeded", R"({"terminated": {"exitCode": 0, "finishedAt": "2030-01-01T11:00:00Z"}})"}},
      R"({"deletionTimestamp": "2030-01-01T12:00:30Z", "deletionGracePeriodSeconds": 30})");
  CHECK(pod.outcome.value().kind() == v1::RunReport::RETURNED);
}

TEST_CASE("A wait is timed from its start, and a refusal from the first refusal") {
  using std::chrono::minutes;
  const auto waiting = [](std::string_view reason, std::string_view message) {
    return std::pair<std::string, std::string>(
        "Pending",
        fmt::format(R"({{"waiting": {{"reason": "{}", "message": "{}"}}}})", reason, message));
  };
  const StartLimits limits{.pending = minutes(10), .refused_image = minutes(2)};
  const PodState looping = state_after(
      {waiting("CrashLoopBackOff", ""), waiting("", ""), waiting("CrashLoopBackOff", "")});
  CHECK(patience_for(looping, limits).until == Time(minutes(11)));
  const PodState refused =
      state_after({waiting("ErrImagePull", "504"), waiting("ErrImagePull", "not found"),
                   waiting("ImagePullBackOff", "")});
  CHECK(patience_for(refused, limits).until == Time(minutes(4)));
}

TEST_CASE("A pull fails a job only on the registry's own no, whatever the image is called") {
  const auto kind_after = [](const std::string& message) {
    return patience_for({.pull_fault = pull_fault_of("ErrImagePull", message)}, {}).verdict.kind();
  };
  CHECK(kind_after("reading manifest 1 in lab/x: manifest unknown") == v1::RunReport::FAILED);
  CHECK(kind_after("pull access denied, repository does not exist") == v1::RunReport::FAILED);
  CHECK(kind_after("unexpected status: 401 Unauthorized") == v1::RunReport::FAILED);
  CHECK(kind_after("failed to pull lab/forbidden:1: i/o timeout") == v1::RunReport::RETURNED);
  CHECK(kind_after("open /var/lib/x: permission denied") == v1::RunReport::RETURNED);
  CHECK(kind_after("content digest sha256:0a: not found") == v1::RunReport::RETURNED);
  CHECK(kind_after("something that nobody has seen before") == v1::RunReport::RETURNED);
}

}  // namespace
}  // namespace berth::executor::testing
