#include "scheduler/lifecycle/leases.h"

#include <algorithm>

namespace berth::scheduler {
namespace {

// A guest tolerates the taints of the node types that its class names at its priority.
std::vector<Toleration> guest_tolerations(const SchedulingConfig& config, const Allocation& run) {
  std::vector<Toleration> tolerations;
  for (const AwayNodeType& type : run.job_class->rules.away_node_types) {
    if (type.priority != run.run.scheduled_priority) continue;
    std::ranges::copy(tolerations_for(config, type), std::back_inserter(tolerations));
  }
  return tolerations;
}

// Memory of a GPU comes to a part of one only now that the node is known.
KeyPtr key_of_run(const KeyPtr& key, const Allocation& claim) {
  if (key->gpu_memory == 0) return key;
  auto own = std::make_shared<SchedulingKey>(*key);
  own->request.set(resource::gpu, claim.need[nodedb::gpu_slot]);
  return own;
}

}  // namespace

void Leases::open(const Job& leader) {
  if (leader.gang != no_ref) jobs_.wait_of(leader) = {.has_run = true};
  for (const Ref ref : jobs_.unit(leader)) {
    Job& job = jobs_[ref];
    Allocation& claim = runs_[job.run];
    claim.job_set = jobs_.job_set(job);
    claim.sent_in = journal_.batch();
    claim.run.id = run_ids_.next_run(capacity_.now());
    claim.run.job = job.id;
    claim.run.key = key_of_run(jobs_.key(job), claim);
    claim.run.executor_instance = capacity_.executor(*claim.node->cluster).instance;
    claim.run.placement = placement_of(claim);
    runs_.open(claim);
    journal_.open(job, claim.run);
  }
  for (const Ref ref : jobs_.unit(leader)) send(runs_[jobs_[ref].run]);
}

// Small jobs fill one node after another, and so share these.
const std::shared_ptr<const Placement>& Leases::placement_of(const Allocation& claim) {
  const Node& node = *claim.node;
  const Placement* last = last_placement_.get();
  std::vector<std::uint16_t> gpus = runs_.choose_devices(claim);
  if (last == nullptr || last->address.node != node.name || last->gpus != gpus ||
      last->address.executor != node.cluster->name || last->pool != claim.pool->name()) {
    last_placement_ = std::make_shared<const Placement>(
        Placement{{node.cluster->name, node.name}, claim.pool->name(), std::move(gpus)});
  }
  return last_placement_;
}

void Leases::send(const Allocation& run) {
  const Job& job = jobs_[run.job];
  Lease lease{.run = run.run,
              .spec = job.spec,
              .job_set = run.job_set,
              .preemptible = run.job_class->rules.preemptible,
              .extra_tolerations = guest_tolerations(capacity_.config(), run)};
  if (const jobdb::Gang* gang = jobs_.gang(job)) {
    const auto id_of = [&](Ref member) { return jobs_[member].id; };
    const Job& leader = jobs_.leader(job);
    lease.gang = gang->spec;
    lease.gang_rank = static_cast<std::uint32_t>(
        std::ranges::lower_bound(gang->members, job.id, {}, id_of) - gang->members.begin());
    lease.gang_leader = leader.id;
    lease.gang_leader_run = runs_[leader.run].run.id;
    const std::string* value =
        run.node->shape == nullptr ? nullptr : run.node->label(gang->spec->uniformity_label);
    if (value != nullptr) lease.uniformity_value = *value;
  }
  journal_.send(std::move(lease));
}

}  // namespace berth::scheduler
