#pragma once

#include <vector>

#include "spec/job_files/job_advice.h"
#include "spec/job_files/job_batch.h"

namespace berth::spec {

[[nodiscard]] inline bool is_manifest(Value root) {
  return root["apiVersion"].is_scalar() && root["kind"].is_scalar();
}

// Turns the Kubernetes objects of one file into batches, and notes those that it skips.
class ManifestReader {
 public:
  ManifestReader(std::vector<JobBatch>& batches, JobAdviser& adviser)
      : batches_(batches), adviser_(adviser) {}

  [[nodiscard]] Status read(Value object);

 private:
  std::vector<JobBatch>& batches_;
  JobAdviser& adviser_;
  // A few lines can ask for any number of pods.
  std::size_t bytes_left_ = std::size_t{128} << 20;
};

}  // namespace berth::spec
