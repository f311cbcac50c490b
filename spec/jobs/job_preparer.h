#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "spec/jobs/job.h"
#include "spec/jobs/job_ties.h"

namespace berth::spec {

// Takes the items of one request in turn: see `prepare_jobs`. The arguments must outlive it.
class JobPreparer {
 public:
  explicit JobPreparer(const Config& config, std::string_view default_namespace = {})
      : config_(config), default_namespace_(default_namespace) {}

  // An error names the field within the item.
  [[nodiscard]] Result<JobTraits> prepare(api::JobSubmitRequestItem& item);
  // Those of the item that was last prepared.
  [[nodiscard]] JobTies take_ties() { return std::move(ties_); }

 private:
  using GangPtr = std::shared_ptr<const GangSpec>;
  struct FirstMember {
    GangPtr gang;
    std::string priority_class;
  };

  [[nodiscard]] Status settle_namespace(api::JobSubmitRequestItem& item) const;
  [[nodiscard]] Result<GangPtr> join_gang(GangSpec gang, const std::string& priority_class);
  [[nodiscard]] KeyPtr intern(SchedulingKey key);

  const Config& config_;
  std::string_view default_namespace_;
  absl::flat_hash_set<KeyPtr, KeyHash, KeyEqual> keys_;
  KeyPtr last_key_;
  JobTies ties_;
  absl::flat_hash_map<std::string, FirstMember> gangs_;
};

}  // namespace berth::spec
