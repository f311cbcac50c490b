#pragma once

#include <string>

#include "spec/job_files/job_file.h"
#include "spec/wire/proto_json.h"
#include "support/catch.h"

// Jobs written in YAML's flow style, so that a table of them stays short.

namespace berth::spec::samples {

template <typename T>
T value_of(Result<T> result) {
  if (!result) FAIL(result.error().message);
  return std::move(*result);
}

template <typename T>
std::string refusal_of(const Result<T>& result) {
  return result ? "(accepted)" : result.error().message;
}

template <typename Message>
Message from_yaml(const std::string& yaml) {
  const DocumentPtr document = value_of(parse_document(yaml, "sample"));
  Message message;
  std::vector<std::string> unknown_keys;
  const Status read = read_message(document->roots().at(0), message, &unknown_keys);
  if (!read) FAIL(read.error().message);
  CAPTURE(unknown_keys);
  REQUIRE(unknown_keys.empty());
  return message;
}

// The arguments are further keys of the container, the pod and the job.
inline std::string job_yaml(const std::string& container = "", const std::string& pod = "",
                            const std::string& job = "") {
  const auto more = [](const std::string& keys) { return keys.empty() ? "" : ", " + keys; };
  return "{podSpec: {containers: [{name: main, image: busybox" + more(container) + "}]" +
         more(pod) + "}" + more(job) + "}";
}
inline std::string job_asking(const std::string& resources) {
  return job_yaml("resources: {" + resources + "}");
}
inline std::string job_with_pod(const std::string& keys) { return job_yaml("", keys); }
inline std::string job_with(const std::string& keys) { return job_yaml("", "", keys); }
inline std::string job_annotated(const std::string& entries) {
  return job_with("annotations: {" + entries + "}");
}
inline std::string job_with_terms(const std::string& terms) {
  return job_with_pod(
      "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "
      "{nodeSelectorTerms: [" +
      terms + "]}}}");
}

struct Prepared {
  JobItems items;
  std::vector<JobTraits> traits;

  [[nodiscard]] const SchedulingKey& key() const { return *traits.at(0).key; }
  [[nodiscard]] const k8s::io::api::core::v1::PodSpec& pod() const { return items[0].pod_spec(); }
};

inline Result<Prepared> try_prepare(const std::vector<std::string>& jobs, const Config& config = {},
                                    std::string_view default_namespace = {}) {
  Prepared prepared;
  for (const std::string& job : jobs) {
    *prepared.items.Add() = from_yaml<api::JobSubmitRequestItem>(job);
  }
  BERTH_ASSIGN(prepared.traits, prepare_jobs(prepared.items, config, default_namespace));
  return prepared;
}

inline Prepared prepare(const std::string& job, const Config& config = {}) {
  return value_of(try_prepare({job}, config));
}

constexpr Amount mebi = Amount{1} << 20;
constexpr Amount gibi = Amount{1} << 30;

}  // namespace berth::spec::samples
