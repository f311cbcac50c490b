#include "cli/commands/clusters/window_requeue.h"

#include "cli/client/format.h"
#include "cli/client/future_time.h"
#include "cli/commands/clusters/scope_flags.h"
#include "cli/commands/commands.h"
#include "cli/framework/json_list.h"
#include "spec/wire/wire_values.h"

namespace berth::cli {
namespace {

struct WindowRequeueFlags {
  ClientOptions client;
  std::string name;
  bool dry_run = false;
};

Json job_in_the_way_json(const v1::JobsInTheWay::Job& job) {
  return {{"id", job.job_id()},
          {"queue", job.queue()},
          {"owner", job.owner()},
          {"cluster", job.place().cluster()},
          {"node", job.place().node()},
          {"began", time_json(job.began())},
          {"limit_ends", time_json(job.ends())},
          {"for_gang", job.for_gang()}};
}

void print_jobs_in_the_way(const v1::JobsInTheWay& list) {
  if (list.jobs().empty()) return;
  Table table({"JOB", "QUEUE", "OWNER", "NODE", "HAS RUN", "LIMIT ENDS", "NOTE"});
  for (const v1::JobsInTheWay::Job& job : list.jobs()) {
    table.add({job.job_id(), job.queue(), job.owner(),
               job.place().cluster() + '/' + job.place().node(), age(job.began()),
               job.has_ends() ? local_time_text(spec::to_time(job.ends())) : "never",
               job.for_gang() ? "stops with its gang" : ""});
  }
  table.print();
}

Status requeue_for_window(const Client& client, const WindowRequeueFlags& flags) {
  v1::WindowName request;
  request.set_name(flags.name);
  const std::string method = flags.dry_run ? "ListJobsInTheWay" : "RequeueJobsInTheWay";
  BERTH_ASSIGN(const auto list,
               client.call<v1::JobsInTheWay>("berth.v1.Maintenance/" + method, request));
  if (flags.client.json) {
    print_json({{"name", flags.name},
                {"requeued", !flags.dry_run},
                {"total", list.total()},
                {"jobs", json_list(list.jobs(), job_in_the_way_json)}});
    return {};
  }
  if (list.total() == 0) {
    print_line(fmt::format("No job is in the way of window {}.", flags.name));
    return {};
  }
  print_jobs_in_the_way(list);
  const std::uint64_t unlisted = list.total() - static_cast<std::uint64_t>(list.jobs_size());
  print_line(fmt::format("{} {}{}.", flags.dry_run ? "Would requeue" : "Requeued",
                         count_of(list.total(), "job"),
                         unlisted == 0 ? "" : ", " + with_commas(unlisted) + " of them not shown"));
  return {};
}

}  // namespace

void add_window_requeue_command(Command& maintenance) {
  Command& command = maintenance.add(
      "requeue", "Stop the jobs that are in a window's way, and put them back in their queues",
      {"berth maintenance requeue rack-7 --dry-run", "berth maintenance requeue rack-7"});
  command.details =
      "Those are the jobs on its nodes whose time limits do not end them before it, with their "
      "whole gangs. They stop now and start from the beginning, at no cost in attempts. Other jobs "
      "go on.";
  auto& flags = with_client<WindowRequeueFlags>(command, requeue_for_window);
  command.custom("NAME", "The window", name_reader(flags.name)).required();
  command.flag("--dry-run", flags.dry_run, "Only list them");
}

}  // namespace berth::cli
