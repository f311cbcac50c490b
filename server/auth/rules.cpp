#include "server/auth/rules.h"

#include <algorithm>
#include <map>

#include "armada/executor_api.pb.h"
#include "armada/job.pb.h"
#include "armada/scheduler_reporting.pb.h"
#include "berth/v1/executors.pb.h"
#include "berth/v1/job_control.pb.h"
#include "berth/v1/jobs.pb.h"
#include "berth/v1/maintenance.pb.h"
#include "berth/v1/pools.pb.h"
#include "berth/v1/queues.pb.h"

namespace berth::server {
namespace rules {
namespace {

using google::protobuf::Message;
using enum spec::Permission;

template <typename Request>
const Request& as(const Message& request) {
  BERTH_CHECK(request.GetDescriptor() == Request::descriptor());
  return static_cast<const Request&>(request);
}

std::string text_field(const Message& request, const std::string& name) {
  const auto* const field = request.GetDescriptor()->FindFieldByName(name);
  BERTH_CHECK(field != nullptr);
  return request.GetReflection()->GetString(request, field);
}

Result<Demand> anyone(const Message&) { return Demand{}; }

template <spec::Permission permission>
Result<Demand> global(const Message&) {
  return Demand{.permission = permission};
}

// The handler must act on no job outside that queue.
template <spec::Permission permission>
Result<Demand> on_queue(const Message& request) {
  return Demand{permission, verb_for(permission), text_field(request, "queue")};
}

Demand to_watch(std::vector<std::string> job_ids) {
  return {watch_all_events, verb_for(watch_all_events), std::nullopt, std::move(job_ids)};
}

Result<Demand> watch_job(const Message& request) {
  return to_watch({text_field(request, "job_id")});
}

Result<Demand> watch_if_specs(const Message& message) {
  const auto& request = as<api::JobDetailsRequest>(message);
  if (!request.expand_job_spec()) return Demand{};
  return to_watch({request.job_ids().begin(), request.job_ids().end()});
}

Demand to_see_jobs(std::vector<std::string> job_ids) {
  Demand demand = to_watch(std::move(job_ids));
  demand.is_for_hidden_jobs = true;
  return demand;
}

Demand to_see_queue(const std::string& queue) {
  Demand demand = to_see_jobs({});
  demand.queue = queue;
  return demand;
}

Result<Demand> see_job(const Message& request) {
  return to_see_jobs({text_field(request, "job_id")});
}

Result<Demand> see_queue(const Message& request) {
  return to_see_queue(text_field(request, "queue_name"));
}

Result<Demand> see_subject_of_report(const Message& message) {
  const auto& request = as<schedulerobjects::SchedulingReportRequest>(message);
  if (request.has_most_recent_for_job())
    return to_see_jobs({request.most_recent_for_job().job_id()});
  if (!request.has_most_recent_for_queue()) return Demand{};
  return to_see_queue(request.most_recent_for_queue().queue_name());
}

Result<Demand> see_queue_of_report(const Message& request) {
  const std::string queue = text_field(request, "queue");
  return queue.empty() ? Demand{} : to_see_queue(queue);
}

Result<Demand> see_stored_jobs(const Message& message) {
  const auto& ids = as<v1::AssignPoolsRequest>(message).job_ids();
  return ids.empty() ? Demand{} : to_see_jobs({ids.begin(), ids.end()});
}

// To say that there are no such jobs would be untrue.
template <typename Request>
Result<Demand> see_filtered_jobs(const Message& message) {
  const v1::JobFilter* filter = nullptr;
  if constexpr (std::is_same_v<Request, v1::JobFilter>) {
    filter = &as<Request>(message);
  } else {
    filter = &as<Request>(message).filter();
  }
  if (!filter->queue().empty()) return to_see_queue(filter->queue());
  std::vector<std::string> ids(filter->job_ids().begin(), filter->job_ids().end());
  ids.insert(ids.end(), filter->array_ids().begin(), filter->array_ids().end());
  return ids.empty() ? Demand{} : to_see_jobs(std::move(ids));
}

template <typename Request>
Rule filtered_list() {
  return {.demand = see_filtered_jobs<Request>, .lists_jobs = true};
}

Result<Demand> act_on_jobs(const Message& request) {
  return text_field(request, "action") == "cancel" ? on_queue<cancel_any_jobs>(request)
                                                   : on_queue<reprioritize_any_jobs>(request);
}

// With the verb, the handler keeps the caller to their own jobs.
Result<Demand> enter_job(const Message& message) {
  const auto& first = as<v1::TunnelInput>(message);
  if (!first.has_opening() || !first.data().empty()) {
    return invalid("the first message must have `opening` alone");
  }
  return Demand{exec_any_jobs, verb_for(exec_any_jobs), std::nullopt, {first.opening().job_id()}};
}

Result<Demand> put_definitions(const Message& request) {
  const auto& definitions = as<v1::Definitions>(request);
  const bool has_only_policies =
      definitions.queues().empty() && !definitions.retry_policies().empty();
  return Demand{.permission = has_only_policies ? create_retry_policy : create_queue};
}

Result<Demand> cordon_place(const Message& request) {
  const bool whole_cluster = as<v1::PlaceRequest>(request).node().empty();
  return Demand{.permission = whole_cluster ? update_executor_settings : cordon_nodes};
}

// If there are nodes too, the handler asks for the right to those.
Result<Demand> cordon_scope(const Message& request) {
  const v1::Scope& scope = as<v1::ScopeRequest>(request).scope();
  const auto is_cluster = [](const v1::Place& place) { return place.node().empty(); };
  const bool has_clusters = scope.all() || std::ranges::any_of(scope.places(), is_cluster);
  return Demand{.permission = has_clusters ? update_executor_settings : cordon_nodes};
}

Result<Demand> polling_executor(const Message& request) {
  return Demand{.permission = execute_jobs,
                .executor = as<executorapi::LeaseRequest>(request).executor_id()};
}

Result<Demand> connecting_executor(const Message& message) {
  const auto& first = as<v1::ExecutorMessage>(message);
  if (!first.has_hello()) return invalid("an executor's first message must be `hello`");
  return Demand{.permission = execute_jobs, .executor = first.hello().name()};
}

std::map<std::string, Rule> make_table() {
  constexpr bool audited = true;
  constexpr bool lists_jobs = true;
  const Rule job_list{.demand = anyone, .lists_jobs = true};
  std::map<std::string, Rule> table{
      {"api.Submit.SubmitJobs", {on_queue<submit_any_jobs>, audited}},
      {"api.Submit.CancelJobs", {on_queue<cancel_any_jobs>, audited}},
      {"api.Submit.CancelJobSet", {on_queue<cancel_any_jobs>, audited}},
      {"api.Submit.ReprioritizeJobs", {on_queue<reprioritize_any_jobs>, audited}},
      {"api.Submit.PreemptJobs", {on_queue<preempt_any_jobs>, audited}},
      {"api.Submit.Health", {anyone}},

      {"api.QueueService.CordonQueue", {global<cordon_queue>, audited}},
      {"api.QueueService.UncordonQueue", {global<cordon_queue>, audited}},
      {"api.QueueService.PreemptOnQueue", {global<preempt_any_jobs>, audited}},
      {"api.QueueService.CancelOnQueue", {global<cancel_any_jobs>, audited}},

      {"api.RetryPolicyService.CreateRetryPolicy", {global<create_retry_policy>, audited}},
      {"api.RetryPolicyService.UpdateRetryPolicy", {global<update_retry_policy>, audited}},
      {"api.RetryPolicyService.DeleteRetryPolicy", {global<delete_retry_policy>, audited}},
      {"api.RetryPolicyService.GetRetryPolicy", {anyone}},
      {"api.RetryPolicyService.GetRetryPolicies", {anyone}},

      {"api.Event.GetJobSetEvents", {on_queue<watch_all_events>}},
      {"api.Event.Watch", {on_queue<watch_all_events>}},
      {"api.Event.Health", {anyone}},

      {"api.Executor.UpsertExecutorSettings", {global<update_executor_settings>, audited}},
      {"api.Executor.DeleteExecutorSettings", {global<update_executor_settings>, audited}},
      {"api.Executor.DeleteExecutor", {global<update_executor_settings>, audited}},
      {"api.Executor.PreemptOnExecutor", {global<preempt_any_jobs>, audited}},
      {"api.Executor.CancelOnExecutor", {global<cancel_any_jobs>, audited}},
      {"api.Node.PreemptOnNode", {global<preempt_any_jobs>, audited}},
      {"api.Node.CancelOnNode", {global<cancel_any_jobs>, audited}},

      {"api.Jobs.GetJobStatus", job_list},
      {"api.Jobs.GetJobStatusUsingExternalJobUri", job_list},
      {"api.Jobs.GetJobDetails", {.demand = watch_if_specs, .lists_jobs = true}},
      {"api.Jobs.GetJobErrors", job_list},
      {"api.Jobs.GetJobRunDetails", job_list},
      {"api.Jobs.GetActiveQueues", {anyone}},

      {"binoculars.Binoculars.Logs", {watch_job}},
      {"binoculars.Binoculars.Cordon", {global<cordon_nodes>, audited}},

      {"schedulerobjects.SchedulerReporting.GetSchedulingReport", {see_subject_of_report}},
      {"schedulerobjects.SchedulerReporting.GetQueueReport", {see_queue}},
      {"schedulerobjects.SchedulerReporting.GetJobReport", {see_job}},

      {"executorapi.ExecutorApi.LeaseJobRuns", {polling_executor}},
      // It names runs, so its handler asks `Gate::speaks_for` about each.
      {"executorapi.ExecutorApi.ReportEvents", {global<execute_jobs>}},
      {"berth.v1.Executors.Connect", {connecting_executor}},

      {"berth.v1.Jobs.ListJobs", filtered_list<v1::ListJobsRequest>()},
      {"berth.v1.Jobs.CountJobs", filtered_list<v1::JobFilter>()},
      {"berth.v1.Jobs.GroupJobs", filtered_list<v1::GroupJobsRequest>()},
      {"berth.v1.Jobs.ResolveJobs", job_list},
      {"berth.v1.Jobs.ReadJobFile", {anyone}},
      {"berth.v1.Jobs.GetJobDefaults", {anyone}},
      {"berth.v1.Jobs.DescribeJob", {watch_job}},
      {"berth.v1.Jobs.ExplainJob", {see_job}},
      {"berth.v1.Jobs.DryRun", {on_queue<submit_any_jobs>}},
      // Its handler asks `Gate::allows` about each queue.
      {"berth.v1.Jobs.DryRunFile", {anyone}},
      {"berth.v1.Jobs.FindClientIds", {on_queue<submit_any_jobs>}},
      {"berth.v1.Jobs.ReadLogs", {watch_job}},
      {"berth.v1.Jobs.GetUsage", filtered_list<v1::UsageRequest>()},
      {"berth.v1.Jobs.GetLatency", filtered_list<v1::JobFilter>()},

      {"berth.v1.JobControl.HoldJobs", {on_queue<reprioritize_any_jobs>, audited}},
      {"berth.v1.JobControl.ReleaseJobs", {on_queue<reprioritize_any_jobs>, audited}},
      {"berth.v1.JobControl.MoveJobsToFront", {on_queue<reprioritize_any_jobs>, audited}},
      {"berth.v1.JobControl.ThrottleArray", {on_queue<reprioritize_any_jobs>, audited}},
      // Its handler finds the queues, and asks `Gate::allows` about each.
      {"berth.v1.JobControl.RerunJobs", {anyone, audited}},
      {"berth.v1.JobControl.FindTargets", filtered_list<v1::FindTargetsRequest>()},
      {"berth.v1.JobControl.ActOnJobs", {act_on_jobs, audited}},
      {"berth.v1.Ties.GetArray", {see_job}},
      {"berth.v1.Ties.GetPipeline", {see_job, !audited, lists_jobs}},
      {"berth.v1.Tunnels.Exec", {enter_job, audited}},
      {"berth.v1.Tunnels.PortForward", {enter_job, audited}},

      {"berth.v1.Pools.AssignPools", {see_stored_jobs}},
      {"berth.v1.Pools.ListPools", {anyone}},
      {"berth.v1.Callers.GetCaller", {anyone}},
      {"berth.v1.Callers.GetRights", {anyone}},
      {"berth.v1.Clusters.ListClusters", {anyone}},
      {"berth.v1.Clusters.ListNodes", job_list},
      {"berth.v1.Clusters.Cordon", {cordon_place, audited}},
      {"berth.v1.Clusters.Uncordon", {cordon_place, audited}},
      {"berth.v1.Clusters.Requeue", {global<preempt_any_jobs>, audited}},

      {"berth.v1.Nodes.SurveyNodes", job_list},
      {"berth.v1.Nodes.DescribeNode", job_list},
      {"berth.v1.Nodes.PreviewScope", {anyone}},
      {"berth.v1.Timelines.GetTimeline", job_list},

      {"berth.v1.Maintenance.Cordon", {cordon_scope, audited}},
      {"berth.v1.Maintenance.Uncordon", {cordon_scope, audited}},
      {"berth.v1.Maintenance.Requeue", {global<preempt_any_jobs>, audited}},
      {"berth.v1.Maintenance.CreateWindow", {global<cordon_nodes>, audited, lists_jobs}},
      {"berth.v1.Maintenance.ChangeWindow", {global<cordon_nodes>, audited, lists_jobs}},
      {"berth.v1.Maintenance.WithdrawWindow", {global<cordon_nodes>, audited}},
      {"berth.v1.Maintenance.ListWindows", {anyone, !audited, lists_jobs}},
      {"berth.v1.Maintenance.ListJobsInTheWay", job_list},
      {"berth.v1.Maintenance.RequeueJobsInTheWay", {global<preempt_any_jobs>, audited, lists_jobs}},

      {"berth.v1.Queues.PutQueue", {global<create_queue>, audited}},
      // Its handler asks `Gate::allows` about retry policies.
      {"berth.v1.Queues.PutDefinitions", {put_definitions, audited}},
      {"berth.v1.Queues.EditQueue", {global<create_queue>, audited}},
      {"berth.v1.Queues.CordonQueue", {global<cordon_queue>, audited}},
      {"berth.v1.Queues.UncordonQueue", {global<cordon_queue>, audited}},
      {"berth.v1.Queues.ListQueues", {anyone}},
      {"berth.v1.Reports.GetReport", {.demand = see_queue_of_report, .lists_jobs = true}},
  };
  // Armada serves these twice.
  for (const std::string service : {"api.Submit.", "api.QueueService."}) {
    for (const char* method : {"CreateQueue", "CreateQueues", "UpdateQueue", "UpdateQueues"}) {
      table[service + method] = {global<create_queue>, audited};
    }
    table[service + "DeleteQueue"] = {global<delete_queue>, audited};
    table[service + "GetQueue"] = table[service + "GetQueues"] = {anyone};
  }
  return table;
}

}  // namespace
}  // namespace rules

std::string_view verb_for(spec::Permission permission) {
  using enum spec::Permission;
  if (permission == submit_any_jobs) return "submit";
  if (permission == cancel_any_jobs) return "cancel";
  if (permission == preempt_any_jobs) return "preempt";
  if (permission == reprioritize_any_jobs) return "reprioritize";
  if (permission == exec_any_jobs) return "exec";
  return permission == watch_all_events ? "watch" : "";
}

const Rule* find_rule(const google::protobuf::MethodDescriptor& method) {
  static const auto table = rules::make_table();
  const auto found = table.find(method.full_name());
  return found == table.end() ? nullptr : &found->second;
}

}  // namespace berth::server
