#include "cli/client/job_query.h"

#include <algorithm>
#include <array>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "cli/client/definitions.h"
#include "cli/client/format.h"
#include "model/ids.h"
#include "model/text.h"
#include "os/clock.h"
#include "spec/documents/scalars.h"
#include "spec/wire/wire_values.h"

namespace berth::cli {
namespace {

constexpr std::array states_in_order{api::QUEUED,    api::LEASED,    api::PENDING,
                                     api::RUNNING,   api::SUCCEEDED, api::FAILED,
                                     api::CANCELLED, api::PREEMPTED, api::REJECTED};

Result<api::JobState> read_state(std::string_view word) {
  std::vector<std::string> names;
  for (const api::JobState state : states_in_order) {
    names.push_back(state_name(state));
    if (spec::equal_ignoring_case(names.back(), word)) return state;
  }
  return invalid("{} is not one of {}", spec::quote(word), fmt::join(names, ", "));
}

Status read_states(const std::string& list, v1::JobFilter& filter) {
  if (split_list(list).empty()) return invalid("it names no state");
  for (const std::string& word : split_list(list)) {
    BERTH_ASSIGN(const api::JobState state, read_state(word));
    filter.add_states(state);
  }
  return {};
}

Json exit_code_json(const v1::RunSummary& run) {
  return run.exit_code() != 0 || run.state() == api::RUN_STATE_SUCCEEDED ? Json(run.exit_code())
                                                                         : Json();
}

}  // namespace

Result<std::string> read_job_id(const std::string& text) {
  if (const std::optional<JobId> id = parse_job_id(text)) return to_text(*id);
  return invalid("{} is not a job id, which has 26 letters and digits; `berth jobs` lists them",
                 spec::quote(text));
}

void add_job_argument(Command& command, std::string& job_id) {
  command
      .custom("JOB", "The job's id",
              [&job_id](const std::string& text) -> Status {
                BERTH_ASSIGN(job_id, read_job_id(text));
                return {};
              })
      .required();
}

void add_job_arguments(Command& command, v1::JobFilter& filter) {
  command
      .custom("JOB", "Job ids",
              [&filter](const std::string& text) -> Status {
                BERTH_ASSIGN(*filter.add_job_ids(), read_job_id(text));
                return {};
              })
      .repeats();
}

void add_filter_options(Command& command, v1::JobFilter& filter) {
  command.custom("-q,--queue", "Only this queue's jobs", name_reader(*filter.mutable_queue()))
      .value("NAME");
  command
      .custom("--job-set", "Only this job set of the queue", name_reader(*filter.mutable_job_set()))
      .value("NAME");
  command
      .custom("--state", "Only jobs in these states, such as queued,running",
              [&filter](const std::string& list) { return read_states(list, filter); })
      .value("LIST")
      .repeats();
  command
      .custom("--since", "Only jobs submitted within this time, such as 2h",
              [&filter](const std::string& text) -> Status {
                BERTH_ASSIGN(const Duration span, parse_duration(text));
                *filter.mutable_submitted_from() = spec::to_timestamp(os::now() - span);
                return {};
              })
      .value("TIME");
  command.custom("--pool", "Only jobs last run in this pool", name_reader(*filter.mutable_pool()))
      .value("NAME");
  command
      .custom("--cluster", "Only jobs last run on this cluster",
              name_reader(*filter.mutable_cluster()))
      .value("NAME");
  command.custom("--node", "Only jobs last run on this node", name_reader(*filter.mutable_node()))
      .value("NAME");
}

Status check_filter(const v1::JobFilter& filter) {
  if (!filter.job_set().empty() && filter.queue().empty()) {
    return invalid("--job-set needs --queue, since each queue has its own job sets");
  }
  return {};
}

Status check_filter(const Client& client, const v1::JobFilter& filter) {
  BERTH_TRY(check_filter(filter));
  BERTH_TRY(find_jobs(client, std::vector(filter.job_ids().begin(), filter.job_ids().end())));
  if (filter.queue().empty()) return {};

  // A deleted queue's jobs can still be read.
  v1::JobFilter whole_queue;
  whole_queue.set_queue(filter.queue());
  BERTH_ASSIGN(const auto any, list_jobs(client, whole_queue, 1));
  if (any.empty()) {
    BERTH_TRY(find_queue(client, filter.queue()));
  }
  return {};
}

v1::JobFilter keep_live(v1::JobFilter filter) {
  if (!filter.states().empty()) return filter;
  for (const api::JobState state : states_in_order) {
    if (!has_ended(state)) filter.add_states(state);
  }
  return filter;
}

std::vector<v1::JobFilter> split_filter(const v1::JobFilter& filter) {
  if (filter.job_ids().empty()) return {filter};
  v1::JobFilter rest = filter;
  rest.clear_job_ids();
  std::vector<std::string> ids(filter.job_ids().begin(), filter.job_ids().end());
  std::ranges::sort(ids, std::greater());
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());

  std::vector<v1::JobFilter> parts;
  for (std::size_t index = 0; index < ids.size(); ++index) {
    if (index % ids_per_request == 0) parts.push_back(rest);
    parts.back().add_job_ids(std::move(ids[index]));
  }
  return parts;
}

Result<std::vector<v1::JobSummary>> list_jobs(const Client& client, const v1::JobFilter& filter,
                                              std::size_t limit) {
  // A page of jobs with long reasons must still fit one message.
  constexpr std::size_t page_size = 500;
  std::vector<v1::JobSummary> jobs;
  for (v1::JobFilter& part : split_filter(filter)) {
    v1::ListJobsRequest request;
    *request.mutable_filter() = std::move(part);
    do {
      request.set_page_size(limit == 0 ? page_size : std::min(page_size, limit - jobs.size()));
      BERTH_ASSIGN(auto page, client.call<v1::JobList>("berth.v1.Jobs/ListJobs", request));
      for (v1::JobSummary& job : *page.mutable_jobs()) jobs.push_back(std::move(job));
      if (limit != 0 && jobs.size() >= limit) return jobs;
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty());
  }
  return jobs;
}

Result<std::vector<v1::JobSummary>> find_jobs(const Client& client,
                                              std::span<const std::string> ids) {
  std::vector<v1::JobSummary> jobs;
  if (ids.empty()) return jobs;
  v1::JobFilter filter;
  filter.mutable_job_ids()->Add(ids.begin(), ids.end());
  BERTH_ASSIGN(const auto found, list_jobs(client, filter));

  std::map<std::string_view, const v1::JobSummary*> by_id;
  for (const v1::JobSummary& job : found) by_id[job.job_id()] = &job;
  for (const std::string& id : ids) {
    const auto entry = by_id.find(id);
    if (entry == by_id.end()) {
      return fail(ErrorCode::not_found, "{} knows no job {}; `berth jobs` lists those it has",
                  client.address(), id);
    }
    jobs.push_back(*entry->second);
  }
  return jobs;
}

void Tally::add(api::JobState state, std::uint64_t jobs) { jobs_[state] += jobs; }

void Tally::add(const Tally& other) {
  for (const auto& [state, jobs] : other.jobs_) add(state, jobs);
}

std::uint64_t Tally::in(api::JobState state) const {
  const auto entry = jobs_.find(state);
  return entry == jobs_.end() ? 0 : entry->second;
}

std::uint64_t Tally::total() const {
  std::uint64_t sum = 0;
  for (const auto& [state, jobs] : jobs_) sum += jobs;
  return sum;
}

std::uint64_t Tally::live() const {
  return in(api::QUEUED) + in(api::LEASED) + in(api::PENDING) + in(api::RUNNING);
}

std::string Tally::text() const {
  std::vector<std::string> parts;
  for (const api::JobState state : states_in_order) {
    if (in(state) > 0) parts.push_back(with_commas(in(state)) + " " + state_name(state));
  }
  return parts.empty() ? "no jobs" : fmt::format("{}", fmt::join(parts, ", "));
}

Json Tally::json() const {
  Json counts = Json::object();
  for (const api::JobState state : states_in_order) {
    if (in(state) > 0) counts[state_name(state)] = in(state);
  }
  return counts;
}

Result<Tally> count_jobs(const Client& client, const v1::JobFilter& filter) {
  Tally tally;
  for (const v1::JobFilter& part : split_filter(filter)) {
    BERTH_ASSIGN(const auto counts, client.call<v1::JobCounts>("berth.v1.Jobs/CountJobs", part));
    for (const auto& [name, jobs] : counts.by_state()) {
      BERTH_ASSIGN(const api::JobState state, read_state(name));
      tally.add(state, jobs);
    }
  }
  return tally;
}

Json job_json(const v1::JobSummary& job) {
  const v1::RunSummary& run = job.latest_run();
  return {{"id", job.job_id()},
          {"queue", job.queue()},
          {"job_set", job.job_set()},
          {"client_id", text_json(job.client_id())},
          {"owner", job.owner()},
          {"state", state_name(job.state())},
          {"reason", text_json(job.reason())},
          {"priority", job.priority()},
          {"priority_class", job.priority_class()},
          {"namespace", job.namespace_()},
          {"gang", text_json(job.gang_id())},
          {"request", amounts_json(job.request())},
          {"run_id", text_json(run.run_id())},
          {"pool", text_json(run.pool())},
          {"cluster", text_json(run.cluster())},
          {"node", text_json(run.node())},
          {"exit_code", exit_code_json(run)},
          {"submitted", time_json(job.submitted())},
          {"started", time_json(run.started())},
          {"ended", has_ended(job.state()) ? time_json(job.last_change()) : Json()}};
}

Json run_json(const v1::RunSummary& run) {
  Json addresses = Json::object();
  for (const auto& [port, host] :
       std::map<int, std::string>(run.ingress_addresses().begin(), run.ingress_addresses().end())) {
    addresses[std::to_string(port)] = host;
  }
  return {{"id", run.run_id()},
          {"state", state_name(run.state())},
          {"pool", run.pool()},
          {"cluster", run.cluster()},
          {"node", run.node()},
          {"leased", time_json(run.leased())},
          {"pending", time_json(run.pending())},
          {"started", time_json(run.started())},
          {"ended", time_json(run.ended())},
          {"exit_code", exit_code_json(run)},
          {"reason", text_json(run.reason())},
          {"failure_category", text_json(run.failure_category())},
          {"failure_subcategory", text_json(run.failure_subcategory())},
          {"ingress_addresses", addresses}};
}

}  // namespace berth::cli
