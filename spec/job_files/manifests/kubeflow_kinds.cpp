// PyTorchJob and MPIJob.

#include "model/text.h"
#include "spec/documents/names.h"
#include "spec/job_files/manifests/kinds.h"

namespace berth::spec {
namespace {

constexpr std::int32_t default_pytorch_port = 23456;

struct Replicas {
  // In lower case.
  std::string role;
  std::uint32_t count = 0;
  Workload::Pod pod;
};

Status read_run_policy(Workload& workload) {
  const Value policy = workload.spec()["runPolicy"];
  workload.honour_only(policy,
                       {"activeDeadlineSeconds", "backoffLimit", "suspend", "schedulingPolicy"});
  workload.honour_only(policy["schedulingPolicy"], {"queue"});
  workload.take_queue(policy["schedulingPolicy"]["queue"]);
  BERTH_TRY(workload.take_time_limit(policy["activeDeadlineSeconds"]));
  BERTH_TRY(workload.take_retries(policy["backoffLimit"]));
  return workload.take_suspension(policy["suspend"]);
}

// The first role, if it is there, comes first, and so has rank 0.
Result<std::vector<Replicas>> read_replicas(Workload& workload, std::string_view key,
                                            std::string_view first_role) {
  const Value specs = workload.spec()[key];
  if (!specs.is_map()) return workload.object().error("spec.{} is missing; add it", key);
  workload.honour_only(specs, {first_role, "Worker"});
  std::vector<Replicas> all;
  for (const Value role : {specs[first_role], specs["Worker"]}) {
    if (role.is_null()) continue;
    workload.honour_only(role, {"replicas", "template", "restartPolicy"});
    const Value restarts = role["restartPolicy"];
    if (restarts.is_scalar() && restarts.text() != "Never" &&
        workload.spec()["runPolicy"]["backoffLimit"].is_null()) {
      workload.note(restarts,
                    "has no effect without runPolicy.backoffLimit, which restarts the whole gang");
    }
    Replicas& replicas = all.emplace_back(Replicas{lower_case(role.key())});
    BERTH_ASSIGN(replicas.count, read_count(role["replicas"], 1));
    BERTH_ASSIGN(replicas.pod, workload.read_pod(role, role["template"]));
    if (replicas.count == 0) all.pop_back();
  }
  if (all.empty()) return specs.error("has no replicas; give at least one");
  return all;
}

std::int32_t pytorch_port(const core::PodSpec& pod) {
  for (const core::Container& container : pod.containers()) {
    for (const core::ContainerPort& port : container.ports()) {
      if (port.name() == "pytorchjob-port") return port.containerport();
    }
  }
  return default_pytorch_port;
}

// The number of nodes is fixed, since a gang neither grows nor shrinks.
void add_elastic_variables(Workload& workload, const std::string& host, const std::string& port,
                           Variables& variables) {
  const Value policy = workload.spec()["elasticPolicy"];
  workload.honour_only(policy, {"rdzvBackend", "rdzvHost", "rdzvPort", "rdzvId", "maxRestarts",
                                "nProcPerNode", "minReplicas", "maxReplicas"});
  const Value least = policy["minReplicas"];
  if (!least.is_null() && least.text() != policy["maxReplicas"].text()) {
    workload.warn(policy, "the number of pods stays that of replicas, since a gang is not elastic");
  }
  const auto given_or = [&](std::string_view key, const std::string& otherwise) {
    return policy[key].is_null() ? otherwise : std::string(policy[key].text());
  };
  variables.emplace_back("PET_RDZV_BACKEND", given_or("rdzvBackend", "c10d"));
  variables.emplace_back("PET_RDZV_ENDPOINT",
                         given_or("rdzvHost", host) + ":" + given_or("rdzvPort", port));
  for (const auto& [key, name] :
       {std::pair("rdzvId", "PET_RDZV_ID"), std::pair("maxRestarts", "PET_MAX_RESTARTS"),
        std::pair("nProcPerNode", "PET_NPROC_PER_NODE")}) {
    if (!policy[key].is_null()) variables.emplace_back(name, policy[key].text());
  }
}

// Those that all the pods share.
Variables pytorch_variables(Workload& workload, const std::vector<Replicas>& all) {
  std::uint32_t pods = 0;
  for (const Replicas& replicas : all) pods += replicas.count;
  const std::string host = fmt::format("{}-{}-0", workload.name(), all.front().role);
  const std::string port = std::to_string(pytorch_port(all.front().pod.item.pod_spec()));
  const std::string_view per_node = workload.spec()["nprocPerNode"].text();
  const std::uint64_t processes = to_number<std::uint32_t>(per_node).value_or(1);
  Variables variables{{"PYTHONUNBUFFERED", "1"},
                      {"MASTER_ADDR", host},
                      {"MASTER_PORT", port},
                      {"PET_MASTER_ADDR", host},
                      {"PET_MASTER_PORT", port},
                      {"PET_NNODES", std::to_string(pods)},
                      {"WORLD_SIZE", std::to_string(pods * processes)}};
  if (workload.spec()["elasticPolicy"].is_map()) {
    add_elastic_variables(workload, host, port, variables);
  }
  variables.emplace_back("PET_NPROC_PER_NODE", per_node.empty() ? "auto" : per_node);
  return variables;
}

}  // namespace

Status read_pytorch_job(Workload& workload) {
  workload.honour_only(workload.spec(),
                       {"pytorchReplicaSpecs", "runPolicy", "elasticPolicy", "nprocPerNode"});
  BERTH_TRY(read_run_policy(workload));
  BERTH_ASSIGN(const auto all, read_replicas(workload, "pytorchReplicaSpecs", "Master"));
  const Variables shared = pytorch_variables(workload, all);
  std::uint32_t rank = 0;
  for (const Replicas& replicas : all) {
    for (std::uint32_t index = 0; index < replicas.count; ++index, ++rank) {
      Workload::Pod pod = replicas.pod;
      pod.add_variables({{"RANK", std::to_string(rank)}, {"PET_NODE_RANK", std::to_string(rank)}});
      pod.add_variables(shared);
      pod.give_dns_name(fmt::format("{}-{}-{}", workload.name(), replicas.role, index));
      pod.label("training.kubeflow.org/job-name", workload.name());
      pod.label("training.kubeflow.org/replica-type", replicas.role);
      pod.label("training.kubeflow.org/replica-index", std::to_string(index));
      if (rank == 0) pod.label("training.kubeflow.org/job-role", "master");
      BERTH_TRY(workload.add(std::move(pod)));
    }
  }
  return {};
}

Status read_mpi_job(Workload& workload) {
  workload.annotate(annotation::cannot_run,
                    "an MPIJob needs Kubeflow's MPI Operator, which gives it SSH keys and a host "
                    "file and ends its workers; Berth only sizes it, in pools and simulate");
  BERTH_TRY(read_run_policy(workload));
  BERTH_ASSIGN(const auto all, read_replicas(workload, "mpiReplicaSpecs", "Launcher"));
  for (const Replicas& replicas : all) {
    Workload::Pod pod = replicas.pod;
    pod.label("training.kubeflow.org/job-name", workload.name());
    pod.label("training.kubeflow.org/job-role", replicas.role);
    for (std::uint32_t index = 0; index < replicas.count; ++index) BERTH_TRY(workload.add(pod));
  }
  return {};
}

}  // namespace berth::spec
