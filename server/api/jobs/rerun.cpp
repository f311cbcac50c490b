// Making new jobs from stored specs.

#include "server/api/jobs/rerun_plan.h"
#include "server/api/jobs/submission_builder.h"
#include "spec/documents/names.h"
#include "spec/wire/pod_request.h"

namespace berth::server {
namespace {

constexpr int most_named_reruns = 10'000;
constexpr std::size_t longest_rerun_key = 60;

Status check_rerun_request(const v1::RerunJobsRequest& request) {
  if (request.job_ids().empty() || request.job_ids_size() > most_named_reruns) {
    return invalid("job_ids: give from 1 to {} ids", most_named_reruns);
  }
  if (request.memory_bytes() < 0) return invalid("memory_bytes: is negative; give a size, or 0");
  if (request.key().size() > longest_rerun_key || !is_clean(request.key())) {
    return invalid("key: give text of at most {} bytes", longest_rerun_key);
  }
  return {};
}

Status check_rerun_rights(Services& services, const Caller& caller,
                          const std::vector<Original>& originals) {
  std::set<std::string> queues;
  for (const Original& original : originals) {
    const std::string& queue = original.subject.job_set.queue;
    if (queues.insert(queue).second)
      BERTH_TRY(services.gate.allows(caller, spec::Permission::submit_any_jobs, queue));
  }
  return {};
}

Status check_right_to_owners(const Services& services, const Caller& caller,
                             const v1::RerunJobsRequest& request,
                             const std::vector<Original>& originals) {
  const std::string user = clean_text(caller.user);
  const auto foreign = std::ranges::find_if(
      originals, [&](const Original& original) { return original.subject.owner != user; });
  if (!request.keep_owners() || foreign == originals.end()) return {};
  if (const Status allowed = check_may_keep_owners(services, caller); !allowed) {
    return fail(allowed.error().code,
                "job {} is {}'s, and only an operator may rerun it as theirs; add --mine to take "
                "only your own: {}",
                to_text(foreign->subject.id), printable(foreign->subject.owner),
                allowed.error().message);
  }
  if (request.failed_only()) return {};
  return invalid("keep_owners: others' jobs must have failed; set failed_only too");
}

void set_rerun_memory(spec::core::PodSpec& pod, Amount bytes) {
  const std::string name(resource::memory);
  const bool is_for_pod =
      pod.resources().requests().contains(name) || pod.resources().limits().contains(name);
  auto& resources =
      is_for_pod ? *pod.mutable_resources() : *pod.mutable_containers(0)->mutable_resources();
  (*resources.mutable_requests())[name].set_string(format_amount(name, bytes));
  (*resources.mutable_limits())[name].set_string(format_amount(name, bytes));
  for (auto& variable : *pod.mutable_containers(0)->mutable_env()) {
    if (variable.name() == "SLURM_MEM_PER_NODE") variable.set_value(std::to_string(bytes >> 20));
  }
}

void adapt_item(api::JobSubmitRequestItem& item, const Original& original,
                const v1::RerunJobsRequest& request, const std::string& gang_id) {
  auto& annotations = *item.mutable_annotations();
  annotations.erase(spec::annotation::hold);
  item.mutable_labels()->erase(spec::label::rerun_of);
  item.mutable_labels()->erase(spec::label::rerun_of_part);
  const char* const label =
      original.covers_failures ? spec::label::rerun_of : spec::label::rerun_of_part;
  (*item.mutable_labels())[label] = to_text(original.subject.id);
  item.clear_client_id();
  if (!request.key().empty()) {
    item.set_client_id(fmt::format("{}-{}", request.key(), to_text(original.subject.id)));
  }
  if (!gang_id.empty()) annotations[spec::annotation::gang_id] = gang_id;
  if (original.indices) {
    if (!original.subject.name.empty()) annotations[spec::annotation::name] = original.subject.name;
    annotations[spec::annotation::array] =
        fmt::format("{}%{}", original.indices->text(), original.subject.shape.throttle);
  }
  if (original.is_dependant) return;
  if (request.memory_bytes() > 0)
    set_rerun_memory(*item.mutable_pod_spec(), request.memory_bytes());
  if (request.time_limit_seconds() > 0) {
    item.mutable_pod_spec()->set_activedeadlineseconds(request.time_limit_seconds());
  }
}

Result<store::StoredSpec> read_original_spec(Services& services, const store::Subject& original) {
  if (original.is_array()) {
    return services.database.read(
        [&](store::Connection& database) { return store::read_array_spec(database, original.id); });
  }
  BERTH_ASSIGN(auto specs, services.specs.read(std::array{original.spec}));
  return std::move(specs.front());
}

Status add_reruns(Services& services, const Caller& caller, const v1::RerunJobsRequest& request,
                  const std::vector<Original>& originals, SubmissionBuilder& builder) {
  const std::uint64_t token = os::random_seed();
  // By queue and id: how many members have been seen. An id may have served several gangs in turn.
  std::map<std::pair<std::string, std::string>, std::uint32_t> gang_members;
  const spec::Submitter own = submitter_of(caller);
  // Neighbours with one job set and one submitter are added together.
  std::vector<std::string> encoded;
  spec::Submitter submitter = own;
  const auto add_encoded = [&](const JobSet& job_set) {
    const std::vector<std::string> items = std::exchange(encoded, {});
    builder.act_for(submitter);
    return builder.add(job_set, std::vector<std::string_view>(items.begin(), items.end()));
  };
  for (std::size_t place = 0; place < originals.size(); ++place) {
    const store::Subject& subject = originals[place].subject;
    std::string gang_id;
    if (!subject.gang.id.empty()) {
      const std::uint32_t turn =
          gang_members[{subject.job_set.queue, subject.gang.id}]++ / subject.gang.cardinality;
      gang_id =
          fmt::format("rerun-{:016x}-{}", token ^ std::hash<std::string>()(subject.gang.id), turn);
    }
    BERTH_ASSIGN(store::StoredSpec stored, read_original_spec(services, subject));
    api::JobSubmitRequestItem& item = stored.item;
    if (item.labels().contains(spec::label::session)) {
      return fail(ErrorCode::failed_precondition,
                  "job {} was a session of berth run -i; start a new one", to_text(subject.id));
    }
    adapt_item(item, originals[place], request, gang_id);
    const spec::Submitter& next =
        request.keep_owners() && subject.owner != own.user ? stored.submitter : own;
    if (place > 0 && (originals[place - 1].subject.job_set != subject.job_set ||
                      next.user != submitter.user || next.groups != submitter.groups)) {
      BERTH_TRY(add_encoded(originals[place - 1].subject.job_set));
    }
    submitter = next;
    encoded.push_back(item.SerializeAsString());
  }
  return add_encoded(originals.back().subject.job_set);
}

v1::Reruns describe_reruns(const std::vector<Original>& originals,
                           const store::Submission& stored) {
  v1::Reruns reruns;
  for (std::size_t place = 0; place < originals.size(); ++place) {
    const Original& original = originals[place];
    v1::Reruns::Rerun& rerun = *reruns.add_reruns();
    rerun.set_id(to_text(stored.jobs[place].job.id));
    rerun.set_original_id(to_text(original.subject.id));
    rerun.set_tasks(original.indices ? original.indices->size() : 0);
    rerun.set_name(original.subject.name);
    rerun.set_queue(original.subject.job_set.queue);
    rerun.set_job_set(original.subject.job_set.name);
    rerun.set_is_dependant(original.is_dependant);
  }
  return reruns;
}

Status rerun_jobs(Services& services, const ExchangePtr& exchange,
                  const v1::RerunJobsRequest& request) {
  const Caller& caller = exchange->caller();
  BERTH_TRY(check_rerun_request(request));
  BERTH_ASSIGN(std::vector<Original> originals, plan_rerun(services, caller, request));
  BERTH_TRY(check_rerun_rights(services, caller, originals));
  BERTH_TRY(check_right_to_owners(services, caller, request, originals));
  SubmissionBuilder builder(services, caller);
  BERTH_TRY(add_reruns(services, caller, request, originals, builder));
  for (std::size_t place = 0; place < originals.size(); ++place) {
    builder.set_conditions(place, originals[place].conditions);
  }
  return std::move(builder).submit([exchange,
                                    originals = std::move(originals)](const auto& stored) {
    exchange->reply(
        stored.map([&](const store::Submission* all) { return describe_reruns(originals, *all); }));
  });
}

}  // namespace

void add_rerun_methods(Router& router) { router.add("berth.v1.JobControl.RerunJobs", rerun_jobs); }

}  // namespace berth::server
