#pragma once

#include "spec/job_files/manifests/workload.h"

// One reader for each kind of object. Each gives the pods the variables, labels and names that the
// kind's controller would.

namespace berth::spec {

[[nodiscard]] Status read_pod_manifest(Workload& workload);
[[nodiscard]] Status read_batch_job(Workload& workload);
[[nodiscard]] Status read_job_set(Workload& workload);
[[nodiscard]] Status read_pytorch_job(Workload& workload);
[[nodiscard]] Status read_volcano_job(Workload& workload);
// These two are only sized.
[[nodiscard]] Status read_mpi_job(Workload& workload);
[[nodiscard]] Status read_ray_job(Workload& workload);

}  // namespace berth::spec
