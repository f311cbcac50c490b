// Planning, changing, withdrawing and listing maintenance windows, and clearing their way.

#include <algorithm>

#include "server/api/places.h"
#include "server/api/surveys.h"
#include "server/messages/conversions.h"
#include "spec/documents/scalars.h"
#include "spec/wire/window_values.h"

namespace berth::server {
namespace {

constexpr int most_jobs_in_the_way_listed = 10'000;

v1::WindowStatus describe_window(Ledger& ledger, const Caller& caller,
                                 const WindowStanding& standing, Time now) {
  v1::WindowStatus status;
  *status.mutable_window() = *ledger.catalog().windows.at(standing.window.name);
  status.set_has_started(standing.window.from <= now);
  status.set_nodes(standing.nodes);
  status.set_runs_in_the_way(standing.runs_in_the_way);
  for (const JobId job : standing.jobs_in_the_way) {
    if (may_see_jobs_of(caller, ledger.engine().job_set_of(job)))
      status.add_jobs_in_the_way(to_text(job));
  }
  return status;
}

Result<store::WindowPtr> find_window(const Ledger& ledger, std::string_view name) {
  const auto found = ledger.catalog().windows.find(name);
  if (found != ledger.catalog().windows.end()) return found->second;
  return fail(ErrorCode::not_found,
              "there is no window {}, or it is over; berth maintenance list shows the others",
              spec::quote(name));
}

Result<v1::WindowStatus> status_of_window(Ledger& ledger, const Caller& caller,
                                          const std::string& name, Time now) {
  for (const WindowStanding& standing : ledger.engine().windows(now)) {
    if (standing.window.name == name) return describe_window(ledger, caller, standing, now);
  }
  return fail(ErrorCode::internal, "the scheduler lacks window {}", name);
}

// The rule has asked for cordon_nodes.
Status check_right_to_scope(const Gate& gate, const Caller& caller, const v1::Scope& scope) {
  const auto is_cluster = [](const v1::Place& place) { return place.node().empty(); };
  if (!scope.all() && std::ranges::none_of(scope.places(), is_cluster)) return {};
  return gate.allows(caller, spec::Permission::update_executor_settings, {});
}

Result<v1::WindowStatus> store_window(Ledger& ledger, const Caller& caller, v1::Window window,
                                      Time now) {
  const Request why = to_request(caller, window.reason());
  window.set_user(why.user);
  window.set_reason(why.reason);
  window.DiscardUnknownFields();
  if (spec::end_of(window) <= now) {
    return invalid("ends: {} is past; give a later end, or withdraw the window",
                   format_time(spec::end_of(window)));
  }
  BERTH_TRY(spec::to_window(window));
  const auto stored = std::make_shared<const v1::Window>(std::move(window));
  store::Catalog edits;
  edits.windows[stored->name()] = stored;
  BERTH_TRY(ledger.edit_catalog(edits, now));
  return status_of_window(ledger, caller, stored->name(), now);
}

// Clients send a request again if its answer is lost.
bool repeats_window(const v1::Window& request, const v1::Window& stored, Time now) {
  const Time start = spec::to_time(stored.starts());
  return (request.name().empty() || request.name() == stored.name()) &&
         (request.has_starts() ? spec::to_time(request.starts()) == start : start <= now) &&
         spec::end_of(request) == spec::end_of(stored) && request.reason() == stored.reason() &&
         request.scope().SerializeAsString() == stored.scope().SerializeAsString();
}

std::string free_window_name(const store::Catalog& catalog) {
  for (int number = 1;; ++number) {
    std::string name = fmt::format("window-{}", number);
    if (!catalog.windows.contains(name)) return name;
  }
}

Status create_window(Services& services, const ExchangePtr& exchange, const v1::Window& request) {
  const Caller& caller = exchange->caller();
  BERTH_TRY(spec::check_scope(request.scope()));
  BERTH_TRY(check_right_to_scope(services.gate, caller, request.scope()));
  const auto use = [&](Ledger& ledger, Time now) -> Result<v1::WindowStatus> {
    ledger.drop_past_windows(now);
    const auto& windows = ledger.catalog().windows;
    for (const auto& [name, stored] : windows) {
      if (repeats_window(request, *stored, now)) return status_of_window(ledger, caller, name, now);
    }
    if (windows.contains(request.name())) {
      return fail(ErrorCode::already_exists,
                  "window {0} exists; choose another name, or use berth maintenance change {0}",
                  request.name());
    }
    if (windows.size() >= most_maintenance_windows) {
      return fail(ErrorCode::failed_precondition,
                  "there are {} windows, which is the limit; withdraw one, or cover more nodes "
                  "with each",
                  windows.size());
    }
    BERTH_TRY(check_scope_exists(ledger, request.scope()));
    v1::Window window = request;
    if (window.name().empty()) window.set_name(free_window_name(ledger.catalog()));
    if (!window.has_starts()) {
      *window.mutable_starts() = spec::to_timestamp(std::chrono::floor<std::chrono::seconds>(now));
    }
    return store_window(ledger, caller, std::move(window), now);
  };
  return reply_after_commit(services, exchange, use);
}

Status change_window(Services& services, const ExchangePtr& exchange,
                     const v1::WindowChange& change) {
  const Caller& caller = exchange->caller();
  if (change.endless() && change.has_ends()) return invalid("give ends or endless, not both");
  if (change.has_scope()) BERTH_TRY(spec::check_scope(change.scope()));
  BERTH_TRY(check_right_to_scope(services.gate, caller, change.scope()));
  const auto use = [&](Ledger& ledger, Time now) -> Result<v1::WindowStatus> {
    ledger.drop_past_windows(now);
    BERTH_ASSIGN(const store::WindowPtr before, find_window(ledger, change.name()));
    BERTH_TRY(check_right_to_scope(services.gate, caller, before->scope()));
    BERTH_TRY(check_scope_exists(ledger, change.scope()));
    v1::Window window = *before;
    if (change.has_scope()) *window.mutable_scope() = change.scope();
    if (change.has_starts()) *window.mutable_starts() = change.starts();
    if (change.has_ends()) *window.mutable_ends() = change.ends();
    if (change.endless()) window.clear_ends();
    if (!change.reason().empty()) window.set_reason(change.reason());
    return store_window(ledger, caller, std::move(window), now);
  };
  return reply_after_commit(services, exchange, use);
}

Status withdraw_window(Services& services, const ExchangePtr& exchange,
                       const v1::WindowName& request) {
  return reply_after_commit(services, exchange, [&](Ledger& ledger, Time now) -> Result<Empty> {
    ledger.drop_past_windows(now);
    BERTH_ASSIGN(const store::WindowPtr window, find_window(ledger, request.name()));
    BERTH_TRY(check_right_to_scope(services.gate, exchange->caller(), window->scope()));
    store::Catalog edits;
    edits.windows[request.name()] = nullptr;
    BERTH_TRY(ledger.edit_catalog(edits, now));
    return Empty();
  });
}

Status list_windows(Services& services, const ExchangePtr& exchange, const Empty& /*request*/) {
  BERTH_ASSIGN(auto at_start, services.loop.inspect([](Ledger& ledger, Time) {
    return Result<decltype(store::Catalog::windows)>(ledger.catalog().windows);
  }));
  const auto reply = [&services, exchange, at_start](WindowSurvey& survey) {
    return reply_after_commit(services, exchange, [&](Ledger& ledger, Time now) {
      const auto& current = ledger.catalog().windows;
      const auto was_changed = [&](const WindowStanding& standing) {
        const auto before = at_start.find(standing.window.name);
        const auto after = current.find(standing.window.name);
        return after != current.end() && (before == at_start.end() || *before != *after);
      };
      // Its counts may be those of its old nodes. This costs what the change did.
      if (std::ranges::any_of(survey.windows, was_changed)) {
        survey.windows = ledger.engine().windows(now);
      }
      std::ranges::sort(survey.windows, {}, [](const WindowStanding& standing) {
        return std::tie(standing.window.from, standing.window.name);
      });
      v1::WindowList list;
      for (const WindowStanding& standing : survey.windows) {
        // It may have been withdrawn since.
        if (!current.contains(standing.window.name)) continue;
        *list.add_windows() = describe_window(ledger, exchange->caller(), standing, now);
      }
      return Result<v1::WindowList>(std::move(list));
    });
  };
  return take_survey(services, exchange, WindowSurvey(), reply);
}

v1::JobsInTheWay describe_jobs_in_the_way(const Caller& caller, std::span<const JobInTheWay> jobs) {
  v1::JobsInTheWay list;
  list.set_total(jobs.size());
  for (const JobInTheWay& job : jobs) {
    if (list.jobs_size() == most_jobs_in_the_way_listed) break;
    if (!may_see_jobs_of(caller, job.job_set)) continue;
    v1::JobsInTheWay::Job& listed = *list.add_jobs();
    listed.set_job_id(to_text(job.id));
    listed.set_queue(job.job_set->queue);
    listed.set_owner(job.owner);
    listed.mutable_place()->set_cluster(job.address.executor);
    listed.mutable_place()->set_node(job.address.node);
    *listed.mutable_began() = spec::to_timestamp(job.began);
    if (job.ends != Time::max()) *listed.mutable_ends() = spec::to_timestamp(job.ends);
    listed.set_for_gang(job.is_for_gang);
  }
  return list;
}

std::vector<JobInTheWay> take_each_job_once(WindowSurvey& survey) {
  std::vector<JobInTheWay> jobs;
  std::ranges::move(survey.jobs, std::back_inserter(jobs));
  std::ranges::sort(jobs, {}, &JobInTheWay::id);
  const auto repeats = std::ranges::unique(jobs, {}, &JobInTheWay::id);
  jobs.erase(repeats.begin(), repeats.end());
  return jobs;
}

Status list_jobs_in_the_way(Services& services, const ExchangePtr& exchange,
                            const v1::WindowName& request) {
  const auto reply = [&services, exchange](WindowSurvey& survey) {
    v1::JobsInTheWay list =
        describe_jobs_in_the_way(exchange->caller(), take_each_job_once(survey));
    const auto use = [&](Ledger& ledger, Time now) -> Result<v1::JobsInTheWay> {
      ledger.drop_past_windows(now);
      BERTH_TRY(find_window(ledger, survey.jobs_of));
      return std::move(list);
    };
    return reply_after_commit(services, exchange, use);
  };
  return take_survey(services, exchange, WindowSurvey{.jobs_of = request.name()}, reply);
}

// It takes one step, or a job that had moved in between would be stopped where it is in no way.
Status requeue_jobs_in_the_way(Services& services, const ExchangePtr& exchange,
                               const v1::WindowName& request) {
  const auto use = [&](Ledger& ledger, Time now) -> Result<v1::JobsInTheWay> {
    ledger.drop_past_windows(now);
    BERTH_ASSIGN(const store::WindowPtr window, find_window(ledger, request.name()));
    const std::vector<JobInTheWay> jobs = ledger.engine().jobs_in_the_way(request.name());
    JobSelector selector;
    for (const JobInTheWay& job : jobs) selector.ids.push_back(job.id);
    Request why = to_request(exchange->caller(), "");
    const std::string& purpose = window->reason();
    why.reason = fmt::format("Requeued by {} ahead of maintenance window {}{}", why.user,
                             request.name(), purpose.empty() ? "." : ": " + purpose);
    // A selector without ids would cover every job.
    if (!jobs.empty()) ledger.engine().requeue_jobs(selector, std::move(why), now);
    return describe_jobs_in_the_way(exchange->caller(), jobs);
  };
  return reply_after_commit(services, exchange, use, &Ledger::after_orders);
}

}  // namespace

void add_window_methods(Router& router) {
  router.add("berth.v1.Maintenance.CreateWindow", create_window);
  router.add("berth.v1.Maintenance.ChangeWindow", change_window);
  router.add("berth.v1.Maintenance.WithdrawWindow", withdraw_window);
  router.add("berth.v1.Maintenance.ListWindows", list_windows);
  router.add("berth.v1.Maintenance.ListJobsInTheWay", list_jobs_in_the_way);
  router.add("berth.v1.Maintenance.RequeueJobsInTheWay", requeue_jobs_in_the_way);
}

}  // namespace berth::server
