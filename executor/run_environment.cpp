#include "executor/run_environment.h"

#include "spec/documents/names.h"

namespace berth::executor {

Variables run_variables(const v1::RunLease& lease, std::string_view leader_address) {
  const executorapi::JobRunLease& run = lease.lease();
  Variables variables{{"ARMADA_JOB_ID", run.job().job_id()},
                      {"ARMADA_QUEUE", run.queue()},
                      {"ARMADA_JOB_SET_ID", run.jobset()},
                      {"BERTH_RUN_ID", run.job_run_id()}};
  if (!lease.has_gang()) return variables;

  const v1::GangSeat& seat = lease.gang();
  variables.emplace_back("ARMADA_GANG_ID", seat.id());
  variables.emplace_back("ARMADA_GANG_CARDINALITY", std::to_string(seat.size()));
  variables.emplace_back("BERTH_GANG_RANK", std::to_string(seat.rank()));
  variables.emplace_back("BERTH_GANG_SIZE", std::to_string(seat.size()));
  variables.emplace_back("BERTH_GANG_LEADER", leader_address);
  const auto& annotations = run.job().objectmeta().annotations();
  for (const char* name : {spec::annotation::uniformity_name, spec::annotation::uniformity_value}) {
    if (const auto found = annotations.find(name); found != annotations.end()) {
      variables.emplace_back(name, found->second);
    }
  }
  return variables;
}

}  // namespace berth::executor
