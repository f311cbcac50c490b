#include "server/relay/reach.h"

#include <algorithm>
#include <string_view>

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include "berth/v1/pools.pb.h"

namespace berth::server {
namespace {

// These read Postgres, or the nodes and queues that every replica holds. Any other is relayed.
constexpr auto answered_by_any_replica = std::to_array<std::string_view>({
    "api.Event.GetJobSetEvents",
    "api.Event.Health",
    "api.Event.Watch",
    "api.Jobs.GetJobDetails",
    "api.Jobs.GetJobErrors",
    "api.Jobs.GetJobRunDetails",
    "api.Jobs.GetJobStatus",
    "api.Jobs.GetJobStatusUsingExternalJobUri",
    "api.Submit.Health",
    "berth.v1.Callers.GetCaller",
    "berth.v1.Callers.GetRights",
    "berth.v1.JobControl.FindTargets",
    "berth.v1.Jobs.CountJobs",
    "berth.v1.Jobs.DescribeJob",
    "berth.v1.Jobs.FindClientIds",
    "berth.v1.Jobs.GetJobDefaults",
    "berth.v1.Jobs.GetLatency",
    "berth.v1.Jobs.GetUsage",
    "berth.v1.Jobs.GroupJobs",
    "berth.v1.Jobs.ListJobs",
    "berth.v1.Jobs.ReadJobFile",
    "berth.v1.Jobs.ResolveJobs",
    "berth.v1.Reports.GetReport",
    "berth.v1.Ties.GetArray",
    "berth.v1.Ties.GetPipeline",
});

// Skips over the message rather than parsing it, since this runs on the transport's thread.
bool holds_field(const std::string& message, int number) {
  using Wire = google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream input(
      reinterpret_cast<const std::uint8_t*>(message.data()), static_cast<int>(message.size()));
  for (std::uint32_t tag = input.ReadTag(); tag != 0; tag = input.ReadTag()) {
    if (Wire::GetTagFieldNumber(tag) == number) return true;
    if (!Wire::SkipField(&input, tag)) break;
  }
  return false;
}

}  // namespace

bool needs_leader(const google::protobuf::MethodDescriptor& method, const std::string& request) {
  // Any replica can place a spec, but only the leader knows a live job's gang.
  if (method.input_type() == v1::AssignPoolsRequest::descriptor()) {
    return !holds_field(request, v1::AssignPoolsRequest::kJobsFieldNumber);
  }
  return std::ranges::count(answered_by_any_replica, method.full_name()) == 0;
}

bool is_for_executors(const google::protobuf::MethodDescriptor* method) {
  const std::string& service = method->service()->full_name();
  return service == "executorapi.ExecutorApi" || service == "berth.v1.Executors";
}

}  // namespace berth::server
