#include "spec/job_files/manifests/manifests.h"

#include <algorithm>

#include "model/text.h"
#include "spec/job_files/manifests/kinds.h"

namespace berth::spec {
namespace {

struct ManifestKind {
  std::string_view group;
  std::string_view kind;
  Status (*read)(Workload&);
};

constexpr auto manifest_kinds = std::to_array<ManifestKind>({
    {"", "Pod", read_pod_manifest},
    {"batch", "Job", read_batch_job},
    {"jobset.x-k8s.io", "JobSet", read_job_set},
    {"kubeflow.org", "PyTorchJob", read_pytorch_job},
    {"batch.volcano.sh", "Job", read_volcano_job},
    {"kubeflow.org", "MPIJob", read_mpi_job},
    {"ray.io", "RayJob", read_ray_job},
});

}  // namespace

Status ManifestReader::read(Value object) {
  const std::string_view version = object["apiVersion"].text();
  const std::string_view kind = object["kind"].text();
  if (kind.ends_with("List") && object["items"].is_list()) {
    for (const Value item : object["items"]) BERTH_TRY(read(item));
    return {};
  }
  const std::size_t slash = version.find('/');
  const std::string_view group = slash == std::string_view::npos ? "" : version.substr(0, slash);
  const auto* known = std::ranges::find_if(manifest_kinds, [&](const ManifestKind& each) {
    return each.group == group && equal_ignoring_case(each.kind, kind);
  });
  if (known == manifest_kinds.end()) {
    adviser_.notes.remark(
        object, fmt::format("this {} is no job that Berth reads, and is skipped; if a job needs "
                            "it, apply it with kubectl",
                            printable(clean_text(kind.empty() ? "object" : kind, 60))));
    return {};
  }
  Workload workload(object, adviser_, bytes_left_);
  BERTH_TRY(known->read(workload));
  BERTH_ASSIGN(batches_.emplace_back(), std::move(workload).finish());
  return {};
}

}  // namespace berth::spec
