#include "cli/client/job_choice.h"

#include "cli/client/cluster_query.h"
#include "cli/client/definitions.h"
#include "cli/client/format.h"
#include "cli/client/job_query.h"
#include "model/ids.h"
#include "model/text.h"
#include "os/clock.h"
#include "spec/documents/scalars.h"
#include "spec/wire/wire_values.h"

namespace berth::cli {
namespace {

constexpr std::size_t references_per_request = 10'000;

Status check_reference(const std::string& text) {
  if (!text.empty() && is_clean(text)) return {};
  return invalid("{} is not a job id or a name; `berth jobs` lists them", spec::quote(text));
}

Status read_states(const std::string& list, v1::JobFilter& filter) {
  if (split_list(list).empty()) return invalid("it names no state");
  for (const std::string& word : split_list(list)) {
    BERTH_ASSIGN(const api::JobState state, read_state(word));
    filter.add_states(state);
  }
  return {};
}

Option::Reader past_time_reader(v1::JobFilter& filter,
                                google::protobuf::Timestamp* (v1::JobFilter::*field)()) {
  return [&filter, field](const std::string& text) -> Status {
    BERTH_ASSIGN(const Time time, read_past_time(text));
    *(filter.*field)() = spec::to_timestamp(time);
    return {};
  };
}

// For a server that knows no names.
Result<v1::ResolvedJobs> take_as_ids(const Client& client, const v1::ResolveJobsRequest& request) {
  std::vector<std::string> ids;
  v1::ResolvedJobs resolved;
  for (const std::string& text : request.references()) {
    const std::optional<JobId> id = parse_job_id(text);
    if (!id)
      return invalid("{} is not a job id, and this server is too old for names", spec::quote(text));
    resolved.add_subjects()->add_job_ids(ids.emplace_back(to_text(*id)));
  }
  BERTH_TRY(find_jobs(client, ids));
  return resolved;
}

}  // namespace

Result<Time> read_past_time(const std::string& text) {
  for (const char* rest : {"", "Z", ":00Z", "T00:00:00Z", "-01T00:00:00Z"}) {
    if (const std::optional<Time> time = parse_time(text + rest)) return *time;
  }
  if (text == "now") return os::now();
  const Result<Duration> span = parse_duration(text);
  if (span) return os::now() - *span;
  return invalid("{}; or give a day or a time in UTC, such as 2030-01-31 or 2030-01-31T09:00:00Z",
                 span.error().message);
}

void add_job_argument(Command& command, std::string& reference) {
  command
      .custom("JOB", "A name, an id or the end of one; NAME_17 is a task of an array",
              [&reference](const std::string& text) { return check_reference(reference = text); })
      .required();
}

void add_job_arguments(Command& command, v1::JobFilter& filter) {
  command
      .custom("JOB", "Names, ids or their ends; NAME_17 is a task of an array",
              [&filter](const std::string& text) {
                return check_reference(*filter.add_job_ids() = text);
              })
      .repeats();
}

void add_filter_options(Command& command, v1::JobFilter& filter) {
  const auto add_name = [&](const char* flag, const char* help, std::string& field) {
    command.custom(flag, help, name_reader(field)).value("NAME");
  };
  const auto add_time = [&](const char* flag, const char* help, auto field) {
    command.custom(flag, help, past_time_reader(filter, field)).value("TIME");
  };
  add_name("-q,--queue", "Only this queue's jobs", *filter.mutable_queue());
  add_name("--job-set", "Only this job set", *filter.mutable_job_set());
  add_name("--name", "Only jobs and arrays of this name", *filter.mutable_name());
  command
      .custom(
          "--label", "Only jobs with this label; KEY alone takes any value",
          [&filter](const std::string& text) { return name_reader(*filter.add_labels())(text); })
      .value("KEY=VALUE")
      .repeats();
  add_name("--owner", "Only this user's jobs", *filter.mutable_owner());
  command
      .custom("--mine", "Only your own jobs",
              [&filter](const std::string&) {
                filter.set_mine(true);
                return Status();
              })
      .takes_value = false;
  command
      .custom("--state", "Only jobs in these states, such as queued,running",
              [&filter](const std::string& list) { return read_states(list, filter); })
      .value("LIST")
      .repeats();
  add_time("--since", "Only jobs submitted within this time, such as 2h",
           &v1::JobFilter::mutable_submitted_from);
  add_time("--ended-since", "Only jobs that ended within this time, or since a date",
           &v1::JobFilter::mutable_ended_from);
  add_time("--ended-before", "Only jobs that ended longer ago, or before a date",
           &v1::JobFilter::mutable_ended_until);
  add_name("--pool", "Only jobs last run in this pool", *filter.mutable_pool());
  add_name("--cluster", "Only jobs last run on this cluster", *filter.mutable_cluster());
  command.custom("--node", "Only jobs last run on this node", node_reader(filter)).value("NAME");
}

Option::Reader node_reader(v1::JobFilter& filter) {
  return [&filter](const std::string& text) -> Status {
    const std::optional<NodeInCluster> place = split_node_name(text);
    if (!place) return name_reader(*filter.mutable_node())(text);
    BERTH_TRY(name_reader(*filter.mutable_cluster())(place->cluster));
    return name_reader(*filter.mutable_node())(place->node);
  };
}

Status require_server_with_ties(const Client& client, std::string_view feature) {
  const auto answer =
      client.call<v1::ResolvedJobs>("berth.v1.Jobs/ResolveJobs", v1::ResolveJobsRequest());
  if (answer || answer.error().code != ErrorCode::unimplemented)
    return answer.map([](const auto&) {});
  return fail(ErrorCode::unimplemented, "this server does not know {}; upgrade it", feature);
}

Result<std::vector<Subject>> resolve_jobs(const Client& client,
                                          std::span<const std::string> references) {
  std::vector<Subject> subjects;
  while (!references.empty()) {
    const auto part = references.first(std::min(references.size(), references_per_request));
    references = references.subspan(part.size());
    v1::ResolveJobsRequest request;
    request.mutable_references()->Add(part.begin(), part.end());
    auto resolved = client.call<v1::ResolvedJobs>("berth.v1.Jobs/ResolveJobs", request);
    if (!resolved && resolved.error().code == ErrorCode::unimplemented)
      resolved = take_as_ids(client, request);
    BERTH_TRY(resolved);
    subjects.insert(subjects.end(), resolved->subjects().begin(), resolved->subjects().end());
  }
  return subjects;
}

std::string id_of(const Subject& subject) {
  return subject.job_ids().empty() ? subject.array_id() : subject.job_ids(0);
}

Result<std::string> resolve_job(const Client& client, const std::string& reference) {
  BERTH_ASSIGN(const std::vector<Subject> subjects, resolve_jobs(client, {&reference, 1}));
  return id_of(subjects.at(0));
}

Result<std::string> find_queue_of_job_set(const Client& client, const std::string& job_set) {
  v1::ResolveJobsRequest request;
  request.set_job_set(job_set);
  BERTH_ASSIGN(const auto resolved,
               client.call<v1::ResolvedJobs>("berth.v1.Jobs/ResolveJobs", request));
  const auto& queues = resolved.queues_of_job_set();
  if (queues.size() == 1) return queues[0];
  if (queues.empty()) {
    return fail(ErrorCode::not_found, "no queue has a job set {}; `berth jobs` shows the names",
                shell_word(job_set));
  }
  return invalid("--job-set needs --queue here, since several queues have a job set {}: {}",
                 shell_word(job_set), clean_text(comma_list(queues), 300));
}

Result<v1::JobFilter> resolve_filter(const Client& client, v1::JobFilter filter) {
  if (!filter.name().empty() || !filter.labels().empty() || filter.mine() ||
      filter.has_ended_from() || filter.has_ended_until()) {
    BERTH_TRY(require_server_with_ties(
        client, "--name, --label, --mine or --ended-since and --ended-before"));
  }
  BERTH_ASSIGN(const std::vector<Subject> subjects,
               resolve_jobs(client, std::vector(filter.job_ids().begin(), filter.job_ids().end())));
  filter.clear_job_ids();
  for (const Subject& subject : subjects) {
    filter.mutable_job_ids()->MergeFrom(subject.job_ids());
    if (!subject.array_id().empty()) filter.add_array_ids(subject.array_id());
  }
  if (filter.queue().empty()) {
    if (!filter.job_set().empty()) {
      BERTH_ASSIGN(*filter.mutable_queue(), find_queue_of_job_set(client, filter.job_set()));
    }
    return filter;
  }

  // A deleted queue's jobs can still be read.
  v1::JobFilter whole_queue;
  whole_queue.set_queue(filter.queue());
  BERTH_ASSIGN(const auto any, list_jobs(client, whole_queue, 1));
  if (any.empty()) BERTH_TRY(find_queue(client, filter.queue()));
  return filter;
}

}  // namespace berth::cli
