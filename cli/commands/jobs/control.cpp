// cancel, preempt, reprioritize, hold, release and throttle.

#include "berth/v1/job_control.pb.h"
#include "cli/client/format.h"
#include "cli/client/job_choice.h"
#include "cli/commands/commands.h"
#include "cli/commands/jobs/job_order.h"
#include "cli/framework/json_list.h"
#include "model/text.h"

namespace berth::cli {
namespace {

template <typename Request>
Request addressed_request(const JobSet& job_set, std::span<const std::string> ids) {
  Request request;
  request.set_queue(job_set.queue);
  request.set_job_set_id(job_set.name);
  request.mutable_job_ids()->Add(ids.begin(), ids.end());
  return request;
}

std::string unchanged_state(const v1::JobSummary& job) { return "is " + state_name(job.state()); }

JobOrder cancel_order(const Client& client, const ControlFlags& flags) {
  return {.done = "Cancelled",
          .send =
              [&](const JobSet& job_set, std::span<const std::string> ids) {
                auto request = addressed_request<api::JobCancelRequest>(job_set, ids);
                request.set_reason(flags.reason);
                return client.order("api.Submit/CancelJobs", request);
              },
          .covers_sets = true,
          .covers_gangs = true,
          .obstacle =
              [](const v1::JobSummary&, const v1::JobSummary& after) {
                return after.state() == api::CANCELLED ? "" : unchanged_state(after);
              }};
}

std::string preemption_obstacle(const v1::JobSummary& before, const v1::JobSummary& after) {
  const std::string& run = after.latest_run().run_id();
  if (before.state() == api::QUEUED && after.state() != api::PREEMPTED) {
    return "is queued, so it has no run to preempt";
  }
  if (run != before.latest_run().run_id()) return "";
  if (after.latest_run().state() == api::RUN_STATE_PREEMPTED) return "";
  if (has_ended(after.state())) return unchanged_state(after);
  return fmt::format("is in class {}, which is not preemptible; `berth cancel` would end it",
                     after.priority_class());
}

JobOrder preempt_order(const Client& client, const ControlFlags& flags) {
  return {.done = "Preempted",
          .send =
              [&](const JobSet& job_set, std::span<const std::string> ids) {
                auto request = addressed_request<api::JobPreemptRequest>(job_set, ids);
                request.set_reason(flags.reason);
                return client.order("api.Submit/PreemptJobs", request);
              },
          .covers_gangs = true,
          .obstacle = preemption_obstacle};
}

JobOrder reprioritize_order(const Client& client, const ControlFlags& flags) {
  return {.done = "Reprioritized",
          .send =
              [&](const JobSet& job_set, std::span<const std::string> ids) {
                auto request = addressed_request<api::JobReprioritizeRequest>(job_set, ids);
                request.set_new_priority(*flags.priority);
                return client.order("api.Submit/ReprioritizeJobs", request);
              },
          .covers_sets = true,
          .obstacle =
              [&](const v1::JobSummary&, const v1::JobSummary& after) {
                return after.priority() == flags.priority ? "" : unchanged_state(after);
              }};
}

JobOrder selection_order(const Client& client, std::string done, std::string method) {
  return {.done = std::move(done),
          .send =
              [&client, method = std::move(method)](const JobSet& job_set,
                                                    std::span<const std::string> ids) {
                return client.order(method, addressed_request<v1::JobSelection>(job_set, ids));
              },
          .covers_sets = true,
          .is_for_queued_jobs = true};
}

std::string obstacle_unless_queued(const v1::JobSummary& job) {
  return job.state() == api::QUEUED ? ""
                                    : unchanged_state(job) + ", and this is only for queued jobs";
}

JobOrder front_order(const Client& client, const ControlFlags& /*flags*/) {
  JobOrder order =
      selection_order(client, "Moved to the front:", "berth.v1.JobControl/MoveJobsToFront");
  order.obstacle = [](const v1::JobSummary& before, const v1::JobSummary&) {
    return obstacle_unless_queued(before);
  };
  return order;
}

JobOrder hold_order(const Client& client, const ControlFlags& /*flags*/) {
  JobOrder order = selection_order(client, "Held", "berth.v1.JobControl/HoldJobs");
  order.covers_gangs = true;
  order.obstacle = [](const v1::JobSummary&, const v1::JobSummary& after) {
    return after.held() ? "" : unchanged_state(after) + ", and only a queued job can be held";
  };
  return order;
}

JobOrder release_order(const Client& client, const ControlFlags& /*flags*/) {
  JobOrder order = selection_order(client, "Released", "berth.v1.JobControl/ReleaseJobs");
  order.covers_gangs = true;
  order.obstacle = [](const v1::JobSummary&, const v1::JobSummary& after) -> std::string {
    return after.held() ? "is still held" : "";
  };
  return order;
}

struct ThrottleFlags {
  ClientOptions client;
  std::string array;
  std::uint32_t throttle = 0;
};

Status throttle_array(const Client& client, const ThrottleFlags& flags) {
  BERTH_ASSIGN(const std::vector<Subject> subjects, resolve_jobs(client, {&flags.array, 1}));
  v1::JobFilter filter;
  filter.add_array_ids(id_of(subjects.at(0)));
  BERTH_ASSIGN(const auto tasks, list_jobs(client, filter, 1));
  if (tasks.empty())
    return invalid("{} is no array; `berth jobs` shows an array's indices after its name",
                   printable(flags.array));
  v1::ThrottleArrayRequest request;
  request.set_queue(tasks[0].queue());
  request.set_array_id(tasks[0].array_id());
  request.set_throttle(flags.throttle);
  BERTH_TRY(client.order("berth.v1.JobControl/ThrottleArray", request));
  if (flags.client.json) {
    print_json({{"id", request.array_id()},
                {"throttle", flags.throttle == 0 ? Json() : Json(flags.throttle)}});
  } else {
    print_line(
        fmt::format("Array {} may now run {} at once.", request.array_id(),
                    flags.throttle == 0 ? "all its tasks" : count_of(flags.throttle, "task")));
  }
  return {};
}

void add_target_options(Command& command, ControlFlags& flags) {
  add_filter_options(command, flags.filter);
  command.flag("--all", flags.all, "Allow filters that cover more than one job set");
  add_client_options(command, flags.client);
}

void add_stopping_command(Command& command, OrderMaker make_order) {
  auto& flags = command.keep<ControlFlags>();
  add_job_arguments(command, flags.filter);
  command.option("--reason", flags.reason, "Why, in at most 50 bytes");
  add_target_options(command, flags);
  command.action([&flags, make_order] { return give_order(flags, make_order); });
}

void add_holding_command(Command& command, OrderMaker make_order) {
  auto& flags = command.keep<ControlFlags>();
  add_job_arguments(command, flags.filter);
  add_target_options(command, flags);
  command.action([&flags, make_order] { return give_order(flags, make_order); });
}

}  // namespace

void add_cancel_command(Command& root) {
  Command& command = root.add("cancel", "Cancel jobs",
                              {"berth cancel 01jq3x5v8k2m9c4t7w6y0zr1ab",
                               "berth cancel --queue research --job-set sweep --state queued"});
  command.details = "Cancelling one member of a gang cancels them all.";
  add_stopping_command(command, cancel_order);
}

void add_preempt_command(Command& root) {
  Command& command = root.add("preempt", "Take the room of preemptible jobs",
                              {"berth preempt 01jq3x5v8k2m9c4t7w6y0zr1ab --reason maintenance"});
  command.details = "A gang is preempted whole. A job that opted in goes back to its queue.";
  add_stopping_command(command, preempt_order);
}

void add_reprioritize_command(Command& root) {
  Command& command = root.add("reprioritize", "Move jobs within their queue",
                              {"berth reprioritize 01jq3x5v8k2m9c4t7w6y0zr1ab --first",
                               "berth reprioritize --queue research --job-set sweep --priority 9"});
  auto& flags = command.keep<ControlFlags>();
  add_job_arguments(command, flags.filter);
  command.option("--priority", flags.priority, "The new priority; lower goes first").value("N");
  command.flag("--first", flags.first, "Go ahead of every job of the same class in the queue");
  add_target_options(command, flags);
  command.action([&flags]() -> Result<int> {
    if (flags.first == flags.priority.has_value())
      return invalid("give either --priority N or --first");
    return give_order(flags, flags.first ? front_order : reprioritize_order);
  });
}

void add_hold_command(Command& root) {
  Command& command = root.add("hold", "Take queued jobs out of line until they are released",
                              {"berth hold sweep", "berth hold --job-set tuning"});
  command.details = "Jobs that have started go on. Holding one member of a gang holds them all.";
  add_holding_command(command, hold_order);
}

void add_release_command(Command& root) {
  add_holding_command(root.add("release", "Let held jobs into line", {"berth release sweep"}),
                      release_order);
}

void add_throttle_command(Command& root) {
  Command& command = root.add("throttle", "Change how many of an array's tasks may run at once",
                              {"berth throttle sweep 20"});
  command.details = "Tasks that run already go on.";
  auto& flags = with_client<ThrottleFlags>(command, throttle_array);
  command.argument("ARRAY", flags.array, "Its name or id").required();
  command.argument("N", flags.throttle, "The most tasks at once; 0 sets no limit").required();
}

}  // namespace berth::cli
