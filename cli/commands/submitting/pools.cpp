#include <fmt/ranges.h>

#include "cli/client/format.h"
#include "cli/client/job_choice.h"
#include "cli/client/submission.h"
#include "cli/commands/commands.h"
#include "cli/commands/submitting/pool_overview.h"
#include "cli/framework/json_list.h"
#include "model/text.h"
#include "os/clock.h"
#include "scheduler/engine.h"
#include "spec/wire/node_file.h"

namespace berth::cli {
namespace {

struct PoolsFlags {
  ClientOptions client;
  JobFileFlags jobs;
  std::string nodes;
  std::string config;
  std::string cluster = "local";
  bool reasons = false;
};

using Assignments = std::vector<v1::PoolAssignment>;

v1::PoolAssignment assignment_message(const PoolAssignment& assignment) {
  v1::PoolAssignment message;
  message.mutable_pools()->Add(assignment.pools.begin(), assignment.pools.end());
  for (const auto& [pool, reason] : assignment.refusals)
    (*message.mutable_reasons())[pool] = reason;
  return message;
}

// What stands in for a server.
struct OfflineSite {
  spec::Config config;
  ExecutorRecord cluster;
};

Result<OfflineSite> read_offline_site(const PoolsFlags& flags) {
  OfflineSite site;
  if (!flags.config.empty()) {
    BERTH_ASSIGN(site.config, spec::read_config_file(flags.config));
  }
  BERTH_ASSIGN(const auto nodes, spec::read_node_file(flags.nodes));
  BERTH_ASSIGN(site.cluster, spec::to_executor_record(flags.cluster, nodes, os::now()));
  return site;
}

Result<Assignments> assign_offline(const OfflineSite& site, const spec::JobFile& file) {
  const auto& [config, cluster] = site;
  const Time now = cluster.last_heard;
  Engine engine(config.scheduling, os::random_seed(), now);
  engine.refresh({&cluster, 1}, now);

  Assignments assignments;
  for (const spec::JobBatch& batch : file.batches) {
    spec::JobItems items = batch.items;
    const auto jobs = spec::prepare_jobs(items, config, {}, batch.job_set.queue);
    if (!jobs) return fail(spec::locate(batch, jobs.error()));
    for (const PoolAssignment& each : engine.assign_pools(batch.job_set.queue, *jobs, now)) {
      assignments.push_back(assignment_message(each));
    }
  }
  return assignments;
}

Result<Assignments> assign_on_server(const PoolsFlags& flags, const spec::JobFile& file) {
  BERTH_ASSIGN(const Client client, Client::connect(flags.client));
  const std::vector<Slice> slices = slice_jobs(file, 500);
  Assignments assignments;
  Progress progress("Requests");
  for (std::size_t index = 0; index < slices.size(); ++index) {
    BERTH_ASSIGN(auto answer, ask_for_pools(client, slices[index]));
    for (auto& each : *answer.mutable_assignments()) assignments.push_back(std::move(each));
    progress.update(index + 1, slices.size());
  }
  return assignments;
}

void print_assignments(const PoolsFlags& flags, const Assignments& assignments,
                       const std::vector<std::string>& labels) {
  Table table({"JOB", "POOL", "ALSO FITS"});
  std::string reasons;
  for (std::size_t index = 0; index < assignments.size(); ++index) {
    const auto& pools = assignments[index].pools();
    const std::string label = printable(labels.at(index));
    if (pools.empty()) {
      table.add({label, "", ""});
      reasons += fmt::format("\nJob {} fits no pool:\n", label);
      if (assignments[index].reasons().empty()) reasons += "  no cluster has reported its nodes\n";
    } else {
      table.add(
          {label, pools[0], fmt::format("{}", fmt::join(pools.begin() + 1, pools.end(), ", "))});
      if (!flags.reasons || assignments[index].reasons().empty()) continue;
      reasons += fmt::format("\nJob {} does not fit:\n", label);
    }
    for (const auto& [pool, reason] : sorted(assignments[index].reasons())) {
      reasons += fmt::format("  {}: {}\n", printable(pool), printable(reason));
    }
  }
  print_raw(table.text() + reasons);
}

Status show_pools_of_stored_job(const PoolsFlags& flags, const std::string& id) {
  BERTH_ASSIGN(const Client client, Client::connect(flags.client));
  v1::AssignPoolsRequest request;
  request.add_job_ids(id);
  BERTH_ASSIGN(const auto answer,
               client.call<v1::AssignPoolsResponse>("berth.v1.Pools/AssignPools", request));
  const Assignments assignments(answer.assignments().begin(), answer.assignments().end());
  flags.client.json ? print_json_list(assignments, assignment_json)
                    : print_assignments(flags, assignments, {id});
  return {};
}

// Nothing if JOBS is a file, or looks like the name of one that is missing.
std::optional<std::string> find_stored_job(const PoolsFlags& flags) {
  const std::string& text = flags.jobs.path;
  std::error_code ignored;
  if (text == "-" || std::filesystem::exists(text, ignored)) return std::nullopt;
  if (const std::optional<JobId> id = parse_job_id(text)) return to_text(*id);
  if (text.find('/') != std::string::npos || text.ends_with("ml") || text.ends_with(".json"))
    return std::nullopt;
  const auto id = Client::connect(flags.client).and_then([&](const Client& client) {
    return resolve_job(client, text);
  });
  return id ? std::optional(*id) : std::nullopt;
}

Status show_pools(const PoolsFlags& flags) {
  if (flags.jobs.path.empty()) {
    const JobFileFlags& jobs = flags.jobs;
    const bool is_about_jobs = !flags.nodes.empty() || !flags.config.empty() || flags.reasons ||
                               !jobs.queue.empty() || !jobs.image.empty() || jobs.strict;
    if (is_about_jobs) return invalid("JOBS is missing; give a job file, or leave out the flags");
    return show_pool_overview(flags.client);
  }
  if (flags.nodes.empty()) {
    if (!flags.config.empty()) return invalid("--config needs --nodes; a server has its own");
    if (const auto id = find_stored_job(flags)) return show_pools_of_stored_job(flags, *id);
  }
  // A fault in the job file is told first.
  const Result<OfflineSite> offline =
      flags.nodes.empty() ? OfflineSite() : read_offline_site(flags);
  const auto site = [&]() -> Result<spec::SiteDefaults> {
    if (flags.nodes.empty()) return Client::connect(flags.client).and_then(ask_for_site_defaults);
    return offline.map([](const OfflineSite& own) {
      return spec::site_defaults(own.config, {&own.cluster.shape, 1});
    });
  };
  BERTH_ASSIGN(const spec::JobFile file, load_job_file(flags.jobs, {.site = site}));
  BERTH_TRY(spec::check_job_file(file));
  BERTH_TRY(offline);
  BERTH_ASSIGN(const Assignments assignments, flags.nodes.empty() ? assign_on_server(flags, file)
                                                                  : assign_offline(*offline, file));
  flags.client.json ? print_json_list(assignments, assignment_json)
                    : print_assignments(flags, assignments, job_labels(file));
  return {};
}

}  // namespace

void add_pools_command(Command& root) {
  Command& command =
      root.add("pools", "List the pools, or say which of them jobs belong in and why",
               {"berth pools", "berth pools jobs.yaml",
                "kubectl get nodes -o json | berth pools jobs.yaml --nodes -",
                "berth pools 01jq3x5v8k2m9c4t7w6y0zr1ab --reasons"});
  command.details =
      "Submits nothing. JOBS may also be the id or name of a job that the server has. Without "
      "JOBS, amounts read as: free on the nodes that take work / capacity.";
  auto& flags = command.keep<PoolsFlags>();
  add_job_file_options(command, flags.jobs);
  Option& jobs = *std::ranges::find(command.options, "JOBS", &Option::names);
  jobs.is_required = false;
  // An unset shell variable must not turn the question into another.
  jobs.read = [&flags](const std::string& text) -> Status {
    if (text.empty()) return invalid("the name is empty");
    return read_value(text, flags.jobs.path);
  };
  command
      .option("--nodes", flags.nodes, "Ask no server, and use these nodes, as kubectl prints them")
      .value("FILE");
  command.option("--config", flags.config, "With --nodes: a server's configuration").value("FILE");
  command.option("--cluster", flags.cluster, "With --nodes: the name of their cluster")
      .value("NAME")
      .by_default(flags.cluster);
  command.flag("--reasons", flags.reasons, "Give the reasons also for jobs that have a pool");
  add_client_options(command, flags.client);
  command.action([&flags] { return show_pools(flags); });
}

}  // namespace berth::cli
