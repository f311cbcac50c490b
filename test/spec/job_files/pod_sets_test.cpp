#include <fmt/ranges.h>

#include "model/text.h"
#include "support/job_samples.h"

namespace berth::spec::samples {
namespace {

std::string template_asking(const std::string& entries) {
  std::vector<std::string> annotations = split_list(entries);
  for (std::string& each : annotations) each.insert(0, "kueue.x-k8s.io/podset-");
  return fmt::format(
      "{{metadata: {{annotations: {{{}}}}}, spec: {{containers: [{{name: c, image: i}}]}}}}",
      fmt::join(annotations, ", "));
}

std::string manifest(const std::string& kind, const std::string& spec) {
  return "{" + kind + ", metadata: {name: m}, spec: {" + spec + "}}";
}

std::string replicated(const std::string& name, int replicas, int pods, const std::string& asks) {
  return fmt::format(
      "{{name: {}, replicas: {}, template: {{spec: {{parallelism: {}, template: {}}}}}}}", name,
      replicas, pods, template_asking(asks));
}

std::string job_set_of(const std::vector<std::string>& jobs) {
  return manifest("apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet",
                  fmt::format("replicatedJobs: [{}]", fmt::join(jobs, ", ")));
}

std::string batch_job(const std::string& counts, const std::string& asks) {
  return manifest("apiVersion: batch/v1, kind: Job",
                  counts + ", template: " + template_asking(asks));
}

// The gang's size and topology, then any warning; or the refusal.
std::string gang_of(const std::string& text) {
  Result<JobFile> file = parse_job_file(text, "f.yaml");
  if (!file) return file.error().message;
  Config site;
  site.scheduling.topology_levels = {"block", "rack"};
  const auto jobs = prepare_jobs(file->batches.at(0).items, site);
  if (!jobs) return jobs.error().message;
  const TopologyRequest& topology = jobs->front().key->topology;
  return fmt::format("{} within '{}' near '{}' in '{}' of {}.{}", jobs->size(), topology.required,
                     topology.preferred, topology.segment_level, topology.segment_size,
                     fmt::join(file->warnings, ""));
}

}  // namespace

TEST_CASE("Kueue's wishes for pod sets become those of one gang") {
  const std::string in_rack = "required-topology: rack";
  const std::string grouped = in_rack + ", group-name: all";
  const std::string slices = "slice-required-topology: rack";
  const std::vector<std::pair<std::string, std::string>> cases{
      {batch_job("parallelism: 4", in_rack), "4 within 'rack' near '' in '' of 0."},
      {batch_job("parallelism: 1, completions: 4", in_rack), "1 within 'rack' near '' in '' of 0."},
      {batch_job("parallelism: 4", "unconstrained-topology: true"),
       "1 within '' near '' in '' of 0."},
      {job_set_of({replicated("a", 3, 2, "preferred-topology: block, " + slices)}),
       "6 within '' near 'block' in 'rack' of 2."},
      {job_set_of(
           {replicated("a", 1, 4, slices + ", slice-size: 2"), replicated("b", 3, 2, slices)}),
       "10 within '' near '' in 'rack' of 2."},
      {job_set_of({replicated("launcher", 1, 1, ""), replicated("workers", 1, 4, in_rack)}),
       "5 within 'rack' near '' in '' of 0."},
      {job_set_of({replicated("a", 1, 4, in_rack), replicated("b", 2, 2, in_rack)}),
       "8 within '' near '' in 'rack' of 4."},
      {job_set_of({replicated("a", 1, 4, grouped), replicated("b", 1, 4, grouped)}),
       "8 within 'rack' near '' in '' of 0."},
      {manifest("apiVersion: kubeflow.org/v1, kind: PyTorchJob",
                "pytorchReplicaSpecs: {Master: {template: " + template_asking(in_rack) +
                    "}, Worker: {replicas: 3, template: " + template_asking(in_rack) + "}}"),
       "4 within 'rack' near '' in '' of 0."},
  };
  for (const auto& [text, gang] : cases) CHECK(gang_of(text) == gang);
}

TEST_CASE("What one gang cannot be given is refused by name") {
  const std::string in_rack = "required-topology: rack";
  const std::vector<std::pair<std::string, std::string>> cases{
      {batch_job("parallelism: 2, completions: 4", in_rack), "completions: is above parallelism"},
      {job_set_of({replicated("a", 1, 2, in_rack), replicated("b", 1, 4, in_rack)}),
       "give every template the same kueue.x-k8s.io/podset-group-name"},
      {job_set_of({replicated("a", 1, 1, in_rack), replicated("b", 1, 4, "")}),
       "holds for a whole gang"},
      {job_set_of(
           {replicated("a", 1, 1, "required-topology: block"), replicated("b", 1, 4, in_rack)}),
       "podset-required-topology differs from that of an earlier template"},
      {job_set_of(
           {replicated("a", 1, 1, ""), replicated("b", 2, 2, "slice-required-topology: rack")}),
       "is not in whole slices of 2"},
      {"{apiVersion: batch/v1, kind: Job, metadata: {name: m, annotations: "
       "{kueue.x-k8s.io/podset-" +
           in_rack + "}}, spec: {template: " + template_asking("") + "}}",
       "make it an annotation of the pod's template"},
  };
  for (const auto& [text, refusal] : cases) CHECK_THAT(gang_of(text), ContainsSubstring(refusal));
}

}  // namespace berth::spec::samples
