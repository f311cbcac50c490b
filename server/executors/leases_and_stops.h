#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "berth/v1/executors.pb.h"
#include "model/changes.h"
#include "store/repositories/specs.h"

namespace berth::server {

// What one commit asks of one executor.
struct LeasesAndStops {
  std::vector<RunId> stops;
  // Oldest first, each once, and none that is stopped too.
  std::vector<Lease> leases;
};

[[nodiscard]] std::map<std::string, LeasesAndStops, std::less<>> split_by_executor(
    const Changes& changes, const std::function<bool(const std::string& executor)>& is_wanted);

// Adds where the run goes, its GPUs, and its seat in its gang.
void add_placement(v1::RunLease& message, const Lease& lease);

// The message lasts until the call returns.
using LeaseTaker = std::function<void(v1::RunLease&)>;

// Reads the jobs' specs, so it may block.
[[nodiscard]] Status write_out(std::span<const Lease> leases, store::SpecReader& specs,
                               const spec::Config& config, const LeaseTaker& take);

}  // namespace berth::server
