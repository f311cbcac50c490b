#include "executor/reports.h"

#include <algorithm>

#include "model/text.h"
#include "spec/wire/log_tail.h"

namespace berth::executor {
namespace {

constexpr std::size_t max_reported_name_bytes = 256;

void tidy_text(std::string* text, std::size_t max_bytes) { *text = clean_text(*text, max_bytes); }

void tidy_failure(v1::Failure& failure) {
  tidy_text(failure.mutable_message(), max_message_bytes);
  tidy_text(failure.mutable_category(), max_reported_name_bytes);
  tidy_text(failure.mutable_subcategory(), max_reported_name_bytes);
  auto& containers = *failure.mutable_containers();
  if (containers.size() > max_reported_containers) {
    std::stable_partition(containers.pointer_begin(), containers.pointer_end(),
                          [](const api::ContainerStatus* one) { return one->exitcode() != 0; });
    containers.DeleteSubrange(max_reported_containers, containers.size() - max_reported_containers);
  }
  for (api::ContainerStatus& container : containers) {
    tidy_text(container.mutable_name(), max_reported_name_bytes);
    tidy_text(container.mutable_reason(), max_reported_name_bytes);
    tidy_text(container.mutable_message(), max_message_bytes);
  }
}

}  // namespace

v1::RunReport make_report(const std::string& run_id, v1::RunReport::Kind kind, Time at,
                          std::string_view message) {
  v1::RunReport report;
  report.set_run_id(run_id);
  report.set_kind(kind);
  report.set_unix_millis(at.time_since_epoch().count());
  if (!message.empty()) report.mutable_failure()->set_message(clean_text(message));
  return report;
}

v1::RunReport make_attempt_report(const std::string& run_id, std::string_view message) {
  v1::RunReport report = make_report(run_id, v1::RunReport::RETURNED, {}, message);
  report.set_attempted(true);
  return report;
}

v1::RunReport make_exit_report(const std::string& run_id, Time at, const std::string& container,
                               int exit_code, std::string_view detail) {
  const std::string message = fmt::format("container {} exited with code {}{}{}", container,
                                          exit_code, detail.empty() ? "" : ": ", detail);
  v1::RunReport report = make_report(run_id, v1::RunReport::FAILED, at, message);
  api::ContainerStatus& status = *report.mutable_failure()->add_containers();
  status.set_name(clean_text(container));
  status.set_exitcode(exit_code);
  status.set_reason("Error");
  status.set_message(clean_text(detail));
  return report;
}

v1::RunReport make_deadline_report(const std::string& run_id, Time at, Duration deadline) {
  v1::RunReport report =
      make_report(run_id, v1::RunReport::FAILED, at,
                  fmt::format("the job ran longer than its deadline of {}; raise "
                              "activeDeadlineSeconds if it needs more time",
                              format_duration(deadline)));
  report.mutable_failure()->set_cause(api::DeadlineExceeded);
  return report;
}

v1::Reply make_log_reply(std::uint64_t order, v1::LogText text) {
  v1::Reply reply;
  reply.set_order(order);
  *reply.mutable_log() = std::move(text);
  return reply;
}

v1::Reply make_last_reply(std::uint64_t order, const Status& status) {
  v1::Reply reply;
  reply.set_order(order);
  reply.set_last(true);
  if (!status) {
    reply.set_error_code(static_cast<std::int32_t>(status.error().code));
    reply.set_error(status.error().message);
  }
  return reply;
}

void tidy(v1::RunReport& report) {
  if (!report.pod_uid().empty()) tidy_text(report.mutable_pod_uid(), max_reported_name_bytes);
  if (report.has_failure()) tidy_failure(*report.mutable_failure());
  if (report.has_log_tail()) spec::keep_tail(*report.mutable_log_tail());
  for (auto& [port, address] : *report.mutable_ingress_addresses()) {
    tidy_text(&address, max_message_bytes);
  }
}

}  // namespace berth::executor
