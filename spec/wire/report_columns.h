// The columns of a report, and its CSV, which the command prints and the web page downloads.

#pragma once

#include <array>
#include <string>
#include <vector>

#include "berth/v1/reports.pb.h"

namespace berth::spec {

inline constexpr std::array hour_columns{"cpu_hours", "memory_gib_hours", "gpu_hours",
                                         "idle_gpu_hours"};

[[nodiscard]] std::array<double, hour_columns.size()> hours_in(const v1::Report::Row& row);
[[nodiscard]] std::vector<std::string> report_headings(const v1::ReportRequest& request);
[[nodiscard]] std::string report_csv(const v1::ReportRequest& request, const v1::Report& report);

}  // namespace berth::spec
