#include "cli/client/job_query.h"

#include <algorithm>
#include <array>
#include <thread>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "cli/client/format.h"
#include "model/ids.h"
#include "model/text.h"
#include "spec/documents/scalars.h"
#include "spec/wire/wire_values.h"

namespace berth::cli {
namespace {

constexpr std::array states_in_order{api::QUEUED,    api::LEASED,    api::PENDING,
                                     api::RUNNING,   api::SUCCEEDED, api::FAILED,
                                     api::CANCELLED, api::PREEMPTED, api::REJECTED};

Json run_seconds_json(const v1::RunSummary& run) {
  if (run.started().seconds() == 0 || run.ended().seconds() == 0) return {};
  const Duration length = spec::to_time(run.ended()) - spec::to_time(run.started());
  return std::chrono::duration<double>(std::max(length, Duration(0))).count();
}

Json exit_code_json(const v1::RunSummary& run) {
  return run.exit_code() != 0 || run.state() == api::RUN_STATE_SUCCEEDED ? Json(run.exit_code())
                                                                         : Json();
}

}  // namespace

Result<api::JobState> read_state(std::string_view word) {
  std::vector<std::string> names;
  for (const api::JobState state : states_in_order) {
    names.push_back(state_name(state));
    if (spec::equal_ignoring_case(names.back(), word)) return state;
  }
  return invalid("{} is not one of {}", spec::quote(word), fmt::join(names, ", "));
}

v1::JobFilter keep_live(v1::JobFilter filter) {
  if (!filter.states().empty()) return filter;
  for (const api::JobState state : states_in_order) {
    if (!has_ended(state)) filter.add_states(state);
  }
  return filter;
}

std::vector<v1::JobFilter> split_filter(const v1::JobFilter& filter) {
  if (filter.job_ids().empty() && filter.array_ids().empty()) return {filter};
  v1::JobFilter rest = filter;
  rest.clear_job_ids();
  rest.clear_array_ids();
  // Newest first, each with whether it is an array's.
  std::map<std::string, bool, std::greater<>> ids;
  for (const std::string& id : filter.job_ids()) ids[id] = false;
  for (const std::string& id : filter.array_ids()) ids[id] = true;

  std::vector<v1::JobFilter> parts;
  for (const auto& [id, is_array] : ids) {
    if (is_array || parts.empty() || !parts.back().array_ids().empty() ||
        std::cmp_equal(parts.back().job_ids_size(), ids_per_request)) {
      parts.push_back(rest);
    }
    is_array ? parts.back().add_array_ids(id) : parts.back().add_job_ids(id);
  }
  return parts;
}

Result<std::vector<v1::JobSummary>> list_jobs(const Client& client, const v1::JobFilter& filter,
                                              std::size_t limit, Arrays arrays) {
  // A page of jobs with long reasons must still fit one message.
  constexpr std::size_t page_size = 500;
  std::vector<v1::JobSummary> jobs;
  for (v1::JobFilter& part : split_filter(filter)) {
    v1::ListJobsRequest request;
    *request.mutable_filter() = std::move(part);
    request.set_fold_arrays(arrays == Arrays::folded);
    for (bool has_more = true; has_more;) {
      request.set_page_size(limit == 0 ? page_size : std::min(page_size, limit - jobs.size()));
      BERTH_ASSIGN(auto page, client.call<v1::JobList>("berth.v1.Jobs/ListJobs", request));
      if (page.tasks_to_come() > 0 && limit == 0 && arrays == Arrays::as_tasks) {
        std::this_thread::sleep_for(std::chrono::milliseconds(200));
        continue;
      }
      for (v1::JobSummary& job : *page.mutable_jobs()) {
        // A task that is named beside its array comes with that.
        const bool is_repeat = !request.filter().job_ids().empty() &&
                               std::ranges::count(filter.array_ids(), job.array_id()) > 0;
        if (!is_repeat) jobs.push_back(std::move(job));
      }
      if (limit != 0 && jobs.size() >= limit) return jobs;
      request.set_page_token(page.next_page_token());
      has_more = !request.page_token().empty();
    }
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

Result<Tally> to_tally(const google::protobuf::Map<std::string, std::uint64_t>& by_state) {
  Tally tally;
  for (const auto& [name, jobs] : by_state) {
    BERTH_ASSIGN(const api::JobState state, read_state(name));
    tally.add(state, jobs);
  }
  return tally;
}

Result<Tally> count_jobs(const Client& client, const v1::JobFilter& filter) {
  Tally tally;
  for (const v1::JobFilter& part : split_filter(filter)) {
    BERTH_ASSIGN(const auto counts, client.call<v1::JobCounts>("berth.v1.Jobs/CountJobs", part));
    BERTH_ASSIGN(const Tally counted, to_tally(counts.by_state()));
    tally.add(counted);
  }
  return tally;
}

Json job_json(const v1::JobSummary& job) {
  const v1::RunSummary& run = job.latest_run();
  return {{"id", job.job_id()},
          {"name", text_json(job.name())},
          {"array_id", text_json(job.array_id())},
          {"array_index", job.has_array_index() ? Json(job.array_index()) : Json()},
          {"labels", Json(sorted(job.labels()))},
          {"queue", job.queue()},
          {"job_set", job.job_set()},
          {"client_id", text_json(job.client_id())},
          {"owner", job.owner()},
          {"state", state_name(job.state())},
          {"held", job.held()},
          {"reason", text_json(job.reason())},
          {"priority", job.priority()},
          {"priority_class", job.priority_class()},
          {"namespace", job.namespace_()},
          {"gang", text_json(job.gang_id())},
          {"request", amounts_json(job.request())},
          {"node_selector", Json(sorted(job.node_selector()))},
          {"time_limit_seconds",
           job.time_limit_seconds() == 0 ? Json() : Json(job.time_limit_seconds())},
          {"run_id", text_json(run.run_id())},
          {"pool", text_json(run.pool())},
          {"cluster", text_json(run.cluster())},
          {"node", text_json(run.node())},
          {"gpus", json_list(run.gpus())},
          {"exit_code", exit_code_json(run)},
          {"submitted", time_json(job.submitted())},
          {"started", time_json(run.started())},
          {"run_seconds", run_seconds_json(run)},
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
          {"gpus", json_list(run.gpus())},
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
