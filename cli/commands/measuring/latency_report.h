#pragma once

#include <filesystem>
#include <string>

#include "berth/v1/jobs.pb.h"
#include "model/error.h"

// The forms in which `berth latency` gives its figures.

namespace berth::cli {

// `format` is "table", "json" or "perfdata".
void print_latency(const v1::LatencyResponse& latency, const std::string& format);

// Writes the PerfData into `folder`, under the name that clusterloader2 gives it. Returns the path.
[[nodiscard]] Result<std::filesystem::path> save_latency(const v1::LatencyResponse& latency,
                                                         const std::filesystem::path& folder,
                                                         const std::string& identifier);

}  // namespace berth::cli
