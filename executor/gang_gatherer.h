#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "berth/v1/executors.pb.h"
#include "model/time.h"

namespace berth::executor {

// How long a gang may wait for the rest of its leases.
constexpr Duration gang_gathering_timeout = std::chrono::minutes(1);

// Holds back a gang's leases until all are here, so that a backend never starts a part of one.
class GangGatherer {
 public:
  // Returns the whole gang, by rank, if this lease completes it. Requires a run that was not
  // added before.
  [[nodiscard]] std::vector<v1::RunLease> add(v1::RunLease lease, Time now);

  // Both give gangs up, and return the runs that had been gathered.
  [[nodiscard]] std::vector<std::string> drop_gang_of(const std::string& run_id);
  [[nodiscard]] std::vector<std::string> drop_overdue(Time now);

  [[nodiscard]] std::optional<Time> next_deadline() const;

 private:
  struct Gathering {
    std::vector<v1::RunLease> leases;
    Time deadline;
  };
  using Gatherings = std::map<std::string, Gathering>;

  std::vector<v1::RunLease> take(Gatherings::iterator gang);
  void drop(Gatherings::iterator gang, std::vector<std::string>& run_ids);

  // By rank 0's run, which names one attempt of a gang. Leases of a gang come together, so there
  // is rarely more than one.
  Gatherings gangs_;
  absl::flat_hash_map<std::string, std::string> leader_of_;
};

}  // namespace berth::executor
