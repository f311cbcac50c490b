#include "server/messages/conversions.h"

#include <algorithm>
#include <array>

#include "model/text.h"
#include "spec/documents/name_checks.h"

namespace berth::server {
namespace {

constexpr int most_filter_entries = 100;

// In the order of JobState.
constexpr std::array wire_job_states{api::QUEUED,    api::LEASED,    api::PENDING,
                                     api::RUNNING,   api::SUCCEEDED, api::FAILED,
                                     api::CANCELLED, api::PREEMPTED, api::REJECTED};

JobId first_id_at(const google::protobuf::Timestamp& timestamp) {
  constexpr std::int64_t last_millisecond = (std::int64_t{1} << 48) - 1;
  const std::int64_t millis = spec::to_time(timestamp).time_since_epoch().count();
  return {static_cast<std::uint64_t>(std::clamp<std::int64_t>(millis, 1, last_millisecond)) << 16U,
          0};
}

}  // namespace

api::JobState to_wire(JobState state) {
  return wire_job_states.at(static_cast<std::size_t>(state));
}

api::JobRunState to_wire(RunState state) {
  constexpr std::array states{
      api::RUN_STATE_LEASED,    api::RUN_STATE_PENDING,         api::RUN_STATE_RUNNING,
      api::RUN_STATE_SUCCEEDED, api::RUN_STATE_FAILED,          api::RUN_STATE_CANCELLED,
      api::RUN_STATE_PREEMPTED, api::RUNS_STATE_LEASE_RETURNED, api::RUN_STATE_LEASE_EXPIRED};
  return states.at(static_cast<std::size_t>(state));
}

v1::PoolAssignment to_wire(const PoolAssignment& assignment) {
  v1::PoolAssignment wire;
  wire.mutable_pools()->Add(assignment.pools.begin(), assignment.pools.end());
  for (const auto& [pool, reason] : assignment.refusals) {
    (*wire.mutable_reasons())[pool] = clean_text(reason);
  }
  wire.set_never(assignment.never);
  return wire;
}

Result<std::vector<JobState>> to_states(const google::protobuf::RepeatedField<int>& states) {
  std::vector<JobState> known;
  for (const int state : states) {
    const auto* found =
        std::ranges::find(wire_job_states, state == api::SUBMITTED ? api::QUEUED : state);
    if (found == wire_job_states.end())
      return invalid("{} is not the number of a job state", state);
    known.push_back(static_cast<JobState>(found - wire_job_states.begin()));
  }
  return known;
}

Result<JobId> to_job_id(std::string_view text) {
  if (const std::optional<JobId> id = parse_job_id(text)) return *id;
  return invalid("\"{}\" is not a job id, which has 26 letters and digits; berth jobs lists them",
                 printable(clean_text(text, 60)));
}

std::vector<JobId> valid_job_ids(const Strings& texts) {
  std::vector<JobId> ids;
  for (const std::string& text : texts) {
    if (const std::optional<JobId> id = parse_job_id(text)) ids.push_back(*id);
  }
  return ids;
}

Result<store::JobFilter> to_filter(const v1::JobFilter& filter, std::string_view user,
                                   const std::optional<std::vector<std::string>>& visible_queues) {
  store::JobFilter result{.among_queues = visible_queues,
                          .queue = clean_text(filter.queue()),
                          .job_set = clean_text(filter.job_set()),
                          .owner = clean_text(filter.owner()),
                          .pool = clean_text(filter.pool()),
                          .executor = clean_text(filter.cluster()),
                          .node = clean_text(filter.node()),
                          .name = clean_text(filter.name())};
  if (filter.mine()) {
    if (!result.owner.empty()) return invalid("mine and owner both choose whose jobs; give one");
    result.owner = clean_text(user);
  }
  if (filter.array_ids_size() > most_filter_entries || filter.labels_size() > most_filter_entries) {
    return invalid("give at most {} array ids, and as many labels", most_filter_entries);
  }
  for (const std::string& text : filter.array_ids()) {
    BERTH_ASSIGN(result.arrays.emplace_back(), to_job_id(text));
  }
  for (const std::string& label : filter.labels()) {
    const std::size_t mark = std::min(label.find('='), label.size());
    BERTH_TRY(spec::check_label("labels", label.substr(0, mark),
                                label.substr(std::min(mark + 1, label.size()))));
    result.labels.push_back(label);
  }
  if (filter.has_ended_from()) result.ended_from = first_id_at(filter.ended_from()).made_at();
  if (filter.has_ended_until()) result.ended_until = first_id_at(filter.ended_until()).made_at();
  if (!filter.gang_ids().empty() && result.queue.empty()) {
    return invalid("a gang's id is unique only within its queue; give the queue too");
  }
  for (const std::string& id : filter.gang_ids()) result.gang_ids.push_back(clean_text(id));
  for (const std::string& text : filter.job_ids()) {
    BERTH_ASSIGN(const JobId id, to_job_id(text));
    (result.ids ? *result.ids : result.ids.emplace()).push_back(id);
  }
  if (!filter.states().empty()) {
    BERTH_ASSIGN(result.states, to_states(filter.states()));
  }
  if (filter.has_submitted_from()) result.from = first_id_at(filter.submitted_from());
  if (filter.has_submitted_until()) result.below = first_id_at(filter.submitted_until());
  return result;
}

Result<store::JobRecord> find_job(store::Connection& connection, std::string_view job_id) {
  BERTH_ASSIGN(const JobId id, to_job_id(job_id));
  BERTH_ASSIGN(auto jobs, store::find_jobs(connection, {.ids = std::vector{id}}, 1));
  if (jobs.empty()) {
    return fail(ErrorCode::not_found, "there is no job {}; berth jobs lists them", to_text(id));
  }
  return std::move(jobs.front());
}

Result<store::JobRecord> find_job_or_task(store::Connection& connection, std::string_view id) {
  Result<store::JobRecord> job = find_job(connection, id);
  if (job || job.error().code != ErrorCode::not_found) return job;
  BERTH_ASSIGN(auto tasks, store::find_jobs(connection, {.arrays = {*parse_job_id(id)}}, 1));
  return tasks.empty() ? job : std::move(tasks.front());
}

Status check_name(std::string_view field, std::string_view name) {
  constexpr std::size_t longest = 253;
  if (name.empty()) return invalid("{} is empty; give a name", field);
  if (name.size() > longest || !is_clean(name)) {
    return invalid("{} must be text of at most {} bytes, without NUL", field, longest);
  }
  return {};
}

}  // namespace berth::server
