#pragma once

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
    const Changes& changes);

// Adds where the run goes, its GPUs, and its seat in its gang.
[[nodiscard]] v1::RunLease to_message(const Lease& lease, executorapi::JobRunLease run);

// Reads the jobs' specs, so it may block.
[[nodiscard]] Result<std::vector<v1::RunLease>> write_out(std::span<const Lease> leases,
                                                          store::SpecReader& specs,
                                                          const spec::Config& config);

}  // namespace berth::server
