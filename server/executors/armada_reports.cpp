#include "server/executors/armada_reports.h"

#include "model/text.h"
#include "spec/wire/wire_values.h"

namespace berth::server {
namespace {

// The two enumerations number their shared values alike.
api::Cause to_api_cause(armadaevents::KubernetesReason reason) {
  return static_cast<api::Cause>(reason);
}

void describe_pod_error(v1::RunReport& report, const armadaevents::PodError& error) {
  report.set_pod_uid(error.objectmeta().kubernetes_id());
  v1::Failure& failure = *report.mutable_failure();
  failure.set_cause(to_api_cause(error.kubernetes_reason()));
  failure.set_message(clean_text(error.message()));
  for (const armadaevents::ContainerError& container : error.containererrors()) {
    api::ContainerStatus& status = *failure.add_containers();
    status.set_name(container.objectmeta().name());
    status.set_exitcode(container.exit_code());
    status.set_message(clean_text(container.message()));
    status.set_reason(clean_text(container.reason()));
    status.set_cause(to_api_cause(container.kubernetes_reason()));
  }
}

void describe_error(v1::RunReport& report, const armadaevents::Error& error) {
  v1::Failure& failure = *report.mutable_failure();
  failure.set_category(error.failure_category());
  failure.set_subcategory(error.failure_subcategory());
  if (error.has_podleasereturned()) {
    const armadaevents::PodLeaseReturned& returned = error.podleasereturned();
    report.set_kind(v1::RunReport::RETURNED);
    report.set_attempted(returned.run_attempted());
    report.set_pod_uid(returned.objectmeta().kubernetes_id());
    failure.set_message(clean_text(returned.message()));
  } else if (error.has_jobrunpreemptederror()) {
    report.set_kind(v1::RunReport::PREEMPTED);
    failure.set_message(clean_text(error.jobrunpreemptederror().reason()));
  } else if (error.has_poderror()) {
    describe_pod_error(report, error.poderror());
  } else {
    failure.set_message("the executor reported a failure without details");
  }
}

void describe_use(v1::UsageReport& report, const armadaevents::ResourceUtilisation& use) {
  report.set_run_id(use.run_id());
  report.set_samples(1);
  *report.mutable_peak() = use.max_resources_for_period();
  *report.mutable_mean() = use.avg_resources_for_period();
  *report.mutable_cumulative() = use.total_cumulative_usage();
}

}  // namespace

void translate(const armadaevents::EventSequence::Event& event, v1::ReportBatch& batch) {
  const std::int64_t millis = spec::to_time(event.created()).time_since_epoch().count();
  const auto add = [&](const std::string& run_id, v1::RunReport::Kind kind) -> v1::RunReport& {
    v1::RunReport& report = *batch.add_runs();
    report.set_run_id(run_id);
    report.set_kind(kind);
    report.set_unix_millis(millis);
    return report;
  };
  const auto add_phase = [&](const auto& phase, v1::RunReport::Kind kind) {
    v1::RunReport& report = add(phase.run_id(), kind);
    if (phase.resourceinfos().empty()) return;
    report.set_pod_uid(phase.resourceinfos(0).objectmeta().kubernetes_id());
  };

  if (event.has_jobrunassigned()) {
    add_phase(event.jobrunassigned(), v1::RunReport::PENDING);
  } else if (event.has_jobrunrunning()) {
    add_phase(event.jobrunrunning(), v1::RunReport::RUNNING);
  } else if (event.has_jobrunsucceeded()) {
    add_phase(event.jobrunsucceeded(), v1::RunReport::SUCCEEDED);
  } else if (event.has_jobrunerrors()) {
    for (const armadaevents::Error& error : event.jobrunerrors().errors()) {
      if (!error.terminal()) continue;
      describe_error(add(event.jobrunerrors().run_id(), v1::RunReport::FAILED), error);
    }
  } else if (event.has_jobrunpreempted()) {
    add(event.jobrunpreempted().preempted_run_id(), v1::RunReport::PREEMPTED)
        .mutable_failure()
        ->set_message(clean_text(event.jobrunpreempted().reason()));
  } else if (event.has_standaloneingressinfo()) {
    // Armada's executor sends this only for a running pod.
    const armadaevents::StandaloneIngressInfo& info = event.standaloneingressinfo();
    v1::RunReport& report = add(info.run_id(), v1::RunReport::RUNNING);
    report.set_pod_uid(info.objectmeta().kubernetes_id());
    *report.mutable_ingress_addresses() = info.ingress_addresses();
  } else if (event.has_resourceutilisation()) {
    v1::UsageReport& report = *batch.add_usage();
    describe_use(report, event.resourceutilisation());
    report.set_unix_millis(millis);
  }
}

}  // namespace berth::server
