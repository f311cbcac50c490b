#pragma once

#include <span>
#include <string>
#include <vector>

#include "server/api/services.h"
#include "spec/jobs/job_graph.h"
#include "store/history/subjects.h"

// Turns what new jobs say that they wait for into conditions.

namespace berth::server {

enum class Prospect : std::uint8_t { met, open, hopeless };

// `parents` is one job or array, or the members of a gang.
[[nodiscard]] Prospect prospect_of(ConditionKind kind, std::span<const store::Subject> parents);

// Naming a job that is not one's own needs the right to watch it.
[[nodiscard]] Status check_may_name(Services& services, const Caller& caller,
                                    const store::Subject& job);

struct Parents {
  // Null if the job has none.
  ConditionsPtr conditions;
  // The worst among them, and the reference that has it.
  Prospect prospect = Prospect::met;
  std::string reference;
};

// For a dry run, since the rest of a file may be tried in other requests.
enum class UnknownNames : std::uint8_t { refused, awaited };

// One for each item, or none at all if no item has a reference.
[[nodiscard]] Result<std::vector<Parents>> find_parents(Services& services, const Caller& caller,
                                                        std::vector<spec::JobGraph::Item> items,
                                                        UnknownNames unknown_names);

}  // namespace berth::server
