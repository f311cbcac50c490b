#include <array>
#include <cmath>

#include "cli/client/format.h"
#include "cli/client/job_choice.h"
#include "cli/client/job_query.h"
#include "cli/commands/commands.h"
#include "cli/framework/json_list.h"
#include "model/resources.h"

namespace berth::cli {
namespace {

constexpr std::uint32_t most_usage_jobs = 5000;

struct UsageFlags {
  ClientOptions client;
  v1::JobFilter filter;
  std::optional<std::uint32_t> limit;
};

std::string usage_figure(std::string_view resource, double figure) {
  if (units_per_whole(resource) != 1) return fmt::format("{:.2f}", figure);
  constexpr std::array units{"", "Ki", "Mi", "Gi", "Ti", "Pi"};
  std::size_t unit = 0;
  for (; figure >= 1024 && unit + 1 < units.size(); ++unit) figure /= 1024;
  return fmt::format("{:g}{}", std::round(figure * 10) / 10, units.at(unit));
}

std::optional<double> used_share(const v1::Usage::Resource& figures) {
  if (figures.requested() <= 0) return std::nullopt;
  return figures.mean() / figures.requested();
}

// One row for each resource. `first` holds the cells that say whose they are.
void add_usage_rows(Table& table, const std::vector<std::string>& first, const v1::Usage& usage) {
  for (const auto& [resource, figures] : sorted(usage.resources())) {
    const std::optional<double> share = used_share(figures);
    std::vector<std::string> cells = first;
    cells.insert(cells.end(),
                 {resource, usage_figure(resource, figures.requested()),
                  usage_figure(resource, figures.mean()), usage_figure(resource, figures.peak()),
                  share ? percent(*share) : ""});
    table.add(std::move(cells));
  }
}

void print_usage_tables(const v1::UsageResponse& usage) {
  Table jobs({"JOB", "QUEUE", "RESOURCE", "REQUESTED", "MEAN", "PEAK", "USED"});
  for (const v1::Usage& job : usage.jobs()) add_usage_rows(jobs, {job.job_id(), job.queue()}, job);
  Table queues({"QUEUE", "JOBS", "RESOURCE", "REQUESTED", "MEAN", "PEAK", "USED"});
  for (const v1::Usage& queue : usage.queues()) {
    add_usage_rows(queues, {queue.queue(), with_commas(queue.jobs())}, queue);
  }
  print_raw(jobs.text() + "\n" + queues.text());
}

Json used_resources_json(const v1::Usage& usage) {
  Json resources = Json::object();
  for (const auto& [resource, figures] : sorted(usage.resources())) {
    resources[resource] = {
        {"requested", figures.requested()}, {"mean", figures.mean()}, {"peak", figures.peak()}};
  }
  return resources;
}

Json job_usage_json(const v1::Usage& job) {
  return {{"id", job.job_id()}, {"queue", job.queue()}, {"resources", used_resources_json(job)}};
}

Json queue_usage_json(const v1::Usage& queue) {
  return {
      {"queue", queue.queue()}, {"jobs", queue.jobs()}, {"resources", used_resources_json(queue)}};
}

Status show_usage(const UsageFlags& flags) {
  const bool wants_all = flags.client.json || !flags.filter.job_ids().empty();
  const std::uint32_t limit = flags.limit.value_or(wants_all ? most_usage_jobs : 20);
  if (limit < 1 || limit > most_usage_jobs) {
    return invalid("--limit must be from 1 to {}", most_usage_jobs);
  }
  BERTH_ASSIGN(const Client client, Client::connect(flags.client));
  BERTH_ASSIGN(const v1::JobFilter filter, resolve_filter(client, flags.filter));
  v1::UsageRequest request;
  *request.mutable_filter() = filter;
  request.set_job_limit(limit);
  BERTH_ASSIGN(const auto usage, client.call<v1::UsageResponse>("berth.v1.Jobs/GetUsage", request));

  if (flags.client.json) {
    print_json({{"jobs", json_list(usage.jobs(), job_usage_json)},
                {"queues", json_list(usage.queues(), queue_usage_json)}});
  } else if (usage.queues().empty()) {
    note(
        "No use is recorded for these jobs. Executors report it once a minute and when a run "
        "ends; simulated nodes report none.");
  } else {
    print_usage_tables(usage);
  }
  std::uint64_t measured = 0;
  for (const v1::Usage& queue : usage.queues()) measured += queue.jobs();
  if (measured > limit && !flags.limit) {
    note(fmt::format("The newest {} of {} are listed; the queues' figures cover all.",
                     with_commas(limit), count_of(measured, "job")));
  }
  return {};
}

}  // namespace

void add_usage_command(Command& root) {
  Command& command = root.add(
      "usage", "Compare what jobs asked for with what they used",
      {"berth usage --queue research --since 1d", "berth usage 01jq3x5v8k2m9c4t7w6y0zr1ab"});
  command.details =
      "USED is the mean as a share of the request. A queue's figures are the sums of its jobs'.";
  auto& flags = command.keep<UsageFlags>();
  add_job_arguments(command, flags.filter);
  add_filter_options(command, flags.filter);
  command.option("--limit", flags.limit, "The most jobs to list, newest first")
      .value("N")
      .by_default("20, or 5000 in JSON");
  add_client_options(command, flags.client);
  command.action([&flags] { return show_usage(flags); });
}

}  // namespace berth::cli
