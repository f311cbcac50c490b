#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <absl/container/flat_hash_set.h>

#include "spec/jobs/gang_spreading.h"
#include "spec/jobs/job.h"
#include "spec/jobs/job_ties.h"

namespace berth::spec {

// Takes the items of one request in turn: see `prepare_jobs`. The arguments must outlive it.
class JobPreparer {
 public:
  explicit JobPreparer(const Config& config, std::string_view default_namespace = {})
      : config_(config), default_namespace_(default_namespace) {}

  // An error names the field within the item. Knowing the size that it was parsed from spares
  // measuring a small one.
  [[nodiscard]] Result<JobTraits> prepare(api::JobSubmitRequestItem& item,
                                          std::size_t encoded_bytes = SIZE_MAX);
  // Those of the item that was last prepared.
  [[nodiscard]] JobTies take_ties() { return std::move(ties_); }
  // Comes after the last item, with the traits of all, and gives gang members the keys that say
  // how they spread. An error names the item's index and the field.
  [[nodiscard]] Status spread_gangs(std::span<JobTraits> jobs, std::string_view queue);

 private:
  using GangPtr = std::shared_ptr<const GangSpec>;
  struct GangSoFar {
    GangPtr gang;
    KeyPtr first_key;
    // Its members' indices among the items.
    std::vector<std::size_t> places;
    GangSpreading spreading;
  };

  [[nodiscard]] Status settle_namespace(api::JobSubmitRequestItem& item) const;
  [[nodiscard]] Result<GangSoFar*> join_gang(GangSpec gang, const KeyPtr& key);
  [[nodiscard]] KeyPtr intern(SchedulingKey key);

  const Config& config_;
  std::string_view default_namespace_;
  absl::flat_hash_set<KeyPtr, KeyHash, KeyEqual> keys_;
  KeyPtr last_key_;
  JobTies ties_;
  std::size_t prepared_ = 0;
  // In order, so that a request with several faults is always told the same one.
  std::map<std::string, GangSoFar> gangs_;
};

}  // namespace berth::spec
