#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "scheduler/state/pool.h"

namespace berth::scheduler {

struct JobClass {
  std::uint32_t index = 0;
  std::string name;
  PriorityClass rules;
};

// What a job or a whole gang counts for against shares and caps.
struct Charge {
  const JobClass* job_class = nullptr;
  std::uint32_t members = 1;
  Totals total;
  bool may_preempt = true;
};

// The priority classes. They keep their addresses.
class JobClasses {
 public:
  explicit JobClasses(const SchedulingConfig& config);

  // A class that has left the configuration counts as the default one, but is never preempted.
  [[nodiscard]] const JobClass& find(const std::string& name);

 private:
  const SchedulingConfig& config_;
  std::deque<JobClass> classes_;
};

// What a guest needs to run on nodes of that type.
[[nodiscard]] std::vector<Toleration> tolerations_for(const SchedulingConfig& config,
                                                      const AwayNodeType& type);

}  // namespace berth::scheduler
