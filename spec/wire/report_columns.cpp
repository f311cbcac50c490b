#include "spec/wire/report_columns.h"

#include <fmt/ranges.h>

#include "model/text.h"

namespace berth::spec {

std::array<double, hour_columns.size()> hours_in(const v1::Report::Row& row) {
  return {row.cpu_hours(), row.memory_gib_hours(), row.gpu_hours(), row.idle_gpu_hours()};
}

std::vector<std::string> report_headings(const v1::ReportRequest& request) {
  std::vector<std::string> headings(request.by().begin(), request.by().end());
  headings.emplace_back("jobs");
  headings.insert(headings.end(), hour_columns.begin(), hour_columns.end());
  return headings;
}

std::string report_csv(const v1::ReportRequest& request, const v1::Report& report) {
  std::string text = fmt::format("{}\n", fmt::join(report_headings(request), ","));
  for (const v1::Report::Row& row : report.rows()) {
    for (const std::string& key : row.keys()) text += csv_cell(key) + ",";
    text += fmt::format("{},{}\n", row.jobs(), fmt::join(hours_in(row), ","));
  }
  return text;
}

}  // namespace berth::spec
