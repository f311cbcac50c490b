#include "executor/run_environment.h"

#include "spec/documents/names.h"

namespace berth::executor {

Variables run_variables(const v1::RunLease& lease, const GangAddress& gang) {
  const executorapi::JobRunLease& run = lease.lease();
  Variables variables{{"ARMADA_JOB_ID", run.job().job_id()},
                      {"ARMADA_QUEUE", run.queue()},
                      {"ARMADA_JOB_SET_ID", run.jobset()},
                      {"BERTH_RUN_ID", run.job_run_id()}};
  if (!lease.has_gang()) return variables;

  const v1::GangSeat& seat = lease.gang();
  variables.emplace_back("ARMADA_GANG_ID", seat.id());
  const auto set = [&](std::initializer_list<const char*> names, const auto& value) {
    for (const char* name : names) variables.emplace_back(name, fmt::format("{}", value));
  };
  // A bare torchrun reads those with PET_, and PyTorch itself the ones after them.
  set({"ARMADA_GANG_CARDINALITY", "BERTH_GANG_SIZE", "PET_NNODES", "WORLD_SIZE"}, seat.size());
  set({"BERTH_GANG_RANK", "PET_NODE_RANK", "RANK"}, seat.rank());
  set({"BERTH_GANG_LEADER", "PET_MASTER_ADDR", "MASTER_ADDR"}, gang.leader_host);
  set({"PET_MASTER_PORT", "MASTER_PORT"}, gang.leader_port);
  if (!gang.domain.empty()) set({"BERTH_GANG_DOMAIN"}, gang.domain);
  const auto& annotations = run.job().objectmeta().annotations();
  for (const char* name : {spec::annotation::uniformity_name, spec::annotation::uniformity_value}) {
    if (const auto found = annotations.find(name); found != annotations.end()) {
      variables.emplace_back(name, found->second);
    }
  }
  return variables;
}

}  // namespace berth::executor
