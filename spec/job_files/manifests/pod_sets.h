#pragma once

#include <string_view>

#include "spec/job_files/job_advice.h"
#include "spec/job_files/job_batch.h"

// Kueue's topology annotations are about one pod set, the pods of one template. Berth's are about
// the whole gang.

namespace berth::spec {

// Whether a key of a pod's annotations is one that is honoured here.
[[nodiscard]] bool is_pod_set_annotation(std::string_view key);

[[nodiscard]] bool asks_for_topology(const api::JobSubmitRequestItem& item);

// Gives all the pods of one object the annotations that keep each set's promise, with a note if
// they promise more. Refuses sets that ask for what one gang cannot be given.
[[nodiscard]] Status unite_pod_sets(JobBatch& batch, JobAdviser& adviser);

}  // namespace berth::spec
