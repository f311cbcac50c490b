#include <array>

#include "model/job.h"
#include "model/run.h"

namespace berth {

std::string_view to_text(JobState state) {
  constexpr std::array<std::string_view, 9> names{"queued",    "leased",    "pending",
                                                  "running",   "succeeded", "failed",
                                                  "cancelled", "preempted", "rejected"};
  return names.at(static_cast<std::size_t>(state));
}

std::string_view to_text(RunState state) {
  constexpr std::array<std::string_view, 9> names{"leased",    "pending",  "running",
                                                  "succeeded", "failed",   "cancelled",
                                                  "preempted", "returned", "lost"};
  return names.at(static_cast<std::size_t>(state));
}

}  // namespace berth
