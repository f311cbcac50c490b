#pragma once

#include <span>
#include <string>
#include <string_view>

#include <absl/container/flat_hash_set.h>

#include "spec/documents/document.h"
#include "spec/documents/skipped_keys.h"

namespace berth::spec {

// Finds what a job file says that is allowed, but will not do what its author probably expects.
class JobAdviser {
 public:
  // For a key that the reader skipped, among those of `known`.
  void skip(Value unknown, std::span<const std::string> known);
  // For each job of one queue, in order.
  void review(Value job);
  void start_queue() { client_ids_.clear(); }
  // The parts of `review` that a manifest needs too.
  void review_annotations(Value annotations);
  void review_pod(Value pod);
  void review_anti_affinity(Value pod, bool is_in_gang);
  void review_restart_policy(Value pod);

  // Probable slips.
  SkippedKeys warnings;
  // Valid, but without the effect that they have elsewhere.
  SkippedKeys notes;

 private:
  void review_container(Value container);
  void review_network(Value job, Value pod);

  absl::flat_hash_set<std::string_view> client_ids_;
};

}  // namespace berth::spec
