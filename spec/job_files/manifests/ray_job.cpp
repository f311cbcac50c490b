#include "spec/documents/names.h"
#include "spec/job_files/manifests/kinds.h"

namespace berth::spec {

Status read_ray_job(Workload& workload) {
  workload.annotate(annotation::cannot_run,
                    "a RayJob needs the KubeRay operator, which starts Ray on its pods and submits "
                    "its entry point; Berth only sizes it, in pools and simulate");
  const Value cluster = workload.spec()["rayClusterSpec"];
  if (!cluster.is_map()) {
    return workload.object().error(
        "has no spec.rayClusterSpec, so it has no pods of its own; give it to the KubeRay "
        "operator");
  }
  BERTH_TRY(workload.take_time_limit(workload.spec()["activeDeadlineSeconds"]));
  const Value head = cluster["headGroupSpec"];
  BERTH_ASSIGN(Workload::Pod head_pod, workload.read_pod(head, head["template"]));
  head_pod.label("ray.io/node-type", "head");
  BERTH_TRY(workload.add(std::move(head_pod)));
  for (const Value group : cluster["workerGroupSpecs"]) {
    BERTH_ASSIGN(const std::uint32_t least, read_count(group["minReplicas"], 0));
    BERTH_ASSIGN(const std::uint32_t replicas, read_count(group["replicas"], least));
    BERTH_ASSIGN(const std::uint32_t hosts, read_count(group["numOfHosts"], 1));
    BERTH_ASSIGN(Workload::Pod pod, workload.read_pod(group, group["template"]));
    pod.label("ray.io/node-type", "worker");
    pod.label("ray.io/group", std::string(group["groupName"].text()));
    for (std::uint32_t index = 0; index < std::max(replicas, least) * hosts; ++index) {
      BERTH_TRY(workload.add(pod));
    }
  }
  return {};
}

}  // namespace berth::spec
