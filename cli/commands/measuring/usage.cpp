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
  std::string order;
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

std::string idle_hours_text(std::string_view name, const v1::Usage& usage) {
  if (name != resource::gpu && name != resource::cpu) return "";
  return fmt::format("{:.2f}",
                     name == resource::gpu ? usage.idle_gpu_hours() : usage.idle_cpu_hours());
}

// One row for each resource. `first` holds the cells that say whose they are.
void add_usage_rows(Table& table, const std::vector<std::string>& first, const v1::Usage& usage) {
  for (const auto& [resource, figures] : sorted(usage.resources())) {
    const std::optional<double> share = used_share(figures);
    std::vector<std::string> cells = first;
    cells.insert(cells.end(),
                 {resource, usage_figure(resource, figures.requested()),
                  usage_figure(resource, figures.mean()), usage_figure(resource, figures.peak()),
                  share ? percent(*share) : "", idle_hours_text(resource, usage)});
    table.add(std::move(cells));
  }
}

std::string usage_table(
    std::vector<std::string> headings, const google::protobuf::RepeatedPtrField<v1::Usage>& list,
    const std::function<std::vector<std::string>(const v1::Usage&)>& first_cells) {
  headings.insert(headings.end(), {"RESOURCE", "REQUESTED", "MEAN", "PEAK", "USED", "IDLE HOURS"});
  Table table(std::move(headings));
  for (const v1::Usage& usage : list) add_usage_rows(table, first_cells(usage), usage);
  return table.text();
}

void print_usage_tables(const v1::UsageResponse& usage) {
  using Cells = std::vector<std::string>;
  print_line(usage_table({"JOB", "QUEUE", "OWNER"}, usage.jobs(), [](const v1::Usage& job) {
    return Cells{job.job_id(), job.queue(), job.owner()};
  }));
  print_line(usage_table({"OWNER", "JOBS"}, usage.owners(), [](const v1::Usage& owner) {
    return Cells{owner.owner(), with_commas(owner.jobs())};
  }));
  print_raw(usage_table({"QUEUE", "JOBS"}, usage.queues(), [](const v1::Usage& queue) {
    return Cells{queue.queue(), with_commas(queue.jobs())};
  }));
}

Json used_resources_json(const v1::Usage& usage) {
  Json resources = Json::object();
  for (const auto& [resource, figures] : sorted(usage.resources())) {
    resources[resource] = {
        {"requested", figures.requested()}, {"mean", figures.mean()}, {"peak", figures.peak()}};
  }
  return resources;
}

Json usage_json(Json whose, const v1::Usage& usage) {
  whose.update({{"resources", used_resources_json(usage)},
                {"idle_gpu_hours", usage.idle_gpu_hours()},
                {"idle_cpu_hours", usage.idle_cpu_hours()}});
  return whose;
}

Json job_usage_json(const v1::Usage& job) {
  return usage_json(
      {{"id", job.job_id()}, {"queue", job.queue()}, {"owner", text_json(job.owner())}}, job);
}

Json queue_usage_json(const v1::Usage& queue) {
  return usage_json({{"queue", queue.queue()}, {"jobs", queue.jobs()}}, queue);
}

Json owner_usage_json(const v1::Usage& owner) {
  return usage_json({{"owner", text_json(owner.owner())}, {"jobs", owner.jobs()}}, owner);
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
  request.set_by_waste(flags.order.empty() ? !flags.client.json : flags.order == "waste");
  BERTH_ASSIGN(const auto usage, client.call<v1::UsageResponse>("berth.v1.Jobs/GetUsage", request));
  if (usage.owners().empty() && !usage.queues().empty()) {
    warn("this server knows no owners or idle hours, so they show as none; upgrade it");
    request.set_by_waste(false);
  }

  if (flags.client.json) {
    print_json({{"jobs", json_list(usage.jobs(), job_usage_json)},
                {"queues", json_list(usage.queues(), queue_usage_json)},
                {"owners", json_list(usage.owners(), owner_usage_json)}});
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
    note(fmt::format("The {} {} of {} are listed; the other tables cover all.",
                     request.by_waste() ? "most idle" : "newest", with_commas(limit),
                     count_of(measured, "job")));
  }
  return {};
}

}  // namespace

void add_usage_command(Command& root) {
  Command& command = root.add(
      "usage", "Compare what jobs asked for with what they used",
      {"berth usage --queue research --since 1d", "berth usage 01jq3x5v8k2m9c4t7w6y0zr1ab"});
  command.details =
      "USED is the mean as a share of the request, and IDLE HOURS what was held and not used. An "
      "owner's and a queue's figures are the sums of their jobs'.";
  auto& flags = command.keep<UsageFlags>();
  add_job_arguments(command, flags.filter);
  add_filter_options(command, flags.filter);
  command.option("--limit", flags.limit, "The most jobs to list")
      .value("N")
      .by_default("20, or 5000 in JSON");
  command.option("--sort", flags.order, "By idle GPU hours and then idle CPU hours, or by age")
      .one_of({"waste", "newest"})
      .by_default("waste, or newest in JSON");
  add_client_options(command, flags.client);
  command.action([&flags] { return show_usage(flags); });
}

}  // namespace berth::cli
