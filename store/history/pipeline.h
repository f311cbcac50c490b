#pragma once

#include <map>
#include <set>
#include <vector>

#include "model/conditions.h"
#include "store/history/subjects.h"

// The jobs that dependencies join together.

namespace berth::store {

// A job, or a whole array or gang.
struct PipelineBox {
  enum class Kind : std::uint8_t { job, array, gang, hidden, gone };

  Kind kind = Kind::job;
  // The job, the array, or the gang's first member. If hidden or gone, it has only its id.
  Subject subject;
  std::map<JobState, std::uint64_t> by_state;
};

struct PipelineLink {
  // Places among the boxes.
  std::size_t parent = 0;
  std::size_t child = 0;
  ConditionKind kind = ConditionKind::success;

  auto operator<=>(const PipelineLink&) const = default;
};

struct Pipeline {
  // Nearest first, from the one that holds the job asked for.
  std::vector<PipelineBox> boxes;
  std::set<PipelineLink> links;
  bool is_cut_short = false;
};

// Its work is bounded, however large the pipeline. It goes no further than a box that is not in
// `visible_queues`, if those are given.
[[nodiscard]] Result<Pipeline> find_pipeline(
    Connection& connection, const Subject& start,
    const std::optional<std::vector<std::string>>& visible_queues);

}  // namespace berth::store
