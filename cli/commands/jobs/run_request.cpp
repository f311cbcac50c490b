#include "cli/commands/jobs/run_request.h"

#include <cstdlib>

#include <fmt/ranges.h>

#include "cli/client/format.h"
#include "model/text.h"
#include "spec/documents/names.h"
#include "spec/documents/scalars.h"

namespace berth::cli {
namespace {

using RunContainer = k8s::io::api::core::v1::Container;

constexpr std::uint32_t largest_run_gang = 10'000;

// Kubernetes would expand $(NAME) and $$. Text with neither stays as it was typed.
std::string without_expansion(const std::string& text) {
  if (text.find("$(") == std::string::npos && text.find("$$") == std::string::npos) return text;
  std::string escaped;
  for (const char letter : text) escaped.append(letter == '$' ? 2 : 1, letter);
  return escaped;
}

// An amount that was asked for is also the limit. The small default is only a request, so that a
// gang fits a laptop and a command that needs more is not killed for it.
Status set_amount(RunContainer& container, std::string_view flag, std::string_view resource,
                  const std::optional<std::string>& asked, const std::string& otherwise) {
  const Result<Amount> amount = spec::parse_typed_amount(resource, asked.value_or(otherwise));
  if (!amount) return invalid("{}: {}", flag, amount.error().message);
  if (resource == resource::gpu && *amount == 0) return {};
  if (resource == resource::memory && *amount > 0 && *amount < 4096) {
    return invalid("{0}: {1} means {1} bytes; add a unit, as in {1}Gi", flag, *amount);
  }
  const std::string name(resource);
  const std::string text = format_amount(resource, *amount);
  (*container.mutable_resources()->mutable_requests())[name].set_string(text);
  if (asked) (*container.mutable_resources()->mutable_limits())[name].set_string(text);
  return {};
}

Status add_variable(RunContainer& container, const std::string& text) {
  const char* inherited = text.find('=') == std::string::npos ? std::getenv(text.c_str()) : nullptr;
  const auto parts = split_assignment(inherited != nullptr ? text + "=" + inherited : text);
  if (!parts) return invalid("--env: {}, nor set in this shell", parts.error().message);
  auto& variable = *container.add_env();
  variable.set_name(parts->first);
  variable.set_value(without_expansion(parts->second));
  return {};
}

Result<RunContainer> make_container(const RunSpec& run) {
  RunContainer container;
  container.set_name("main");
  container.set_image(run.image);
  if (!run.directory.empty()) container.set_workingdir(run.directory);
  for (const std::string& word : run.command) container.add_command(without_expansion(word));
  for (const std::string& variable : run.variables) {
    BERTH_TRY(add_variable(container, variable));
  }
  BERTH_TRY(set_amount(container, "--cpu", resource::cpu, run.cpu, "100m"));
  BERTH_TRY(set_amount(container, "--memory", resource::memory, run.memory, "128Mi"));
  BERTH_TRY(set_amount(container, "--gpus", resource::gpu, run.gpus, "0"));
  return container;
}

void annotate_run(TextMap& annotations, const RunSpec& run, const std::string& token) {
  const auto set = [&](const char* key, const std::string& value) {
    if (!value.empty() && is_clean(value)) annotations[key] = value;
  };
  set(spec::annotation::pools, fmt::format("{}", fmt::join(run.pools, ",")));
  set(spec::annotation::clusters, fmt::format("{}", fmt::join(run.clusters, ",")));
  set(spec::annotation::local_directory, run.local_directory);
  if (run.requeue) set(spec::annotation::requeue_if_preempted, "true");
  if (run.gang > 1) {
    set(spec::annotation::gang_id, "run-" + token);
    set(spec::annotation::gang_cardinality, std::to_string(run.gang));
  }
}

}  // namespace

void add_run_options(Command& command, RunSpec& run) {
  command.trailing = &run.command;
  command.option("-q,--queue", run.queue, "The queue")
      .value("NAME")
      .by_default(run.queue)
      .environment("BERTH_QUEUE");
  command.option("--job-set", run.job_set, "The job set").value("NAME").by_default(run.job_set);
  command.option("--image", run.image, "The container image, which `berth up` does not need")
      .value("IMAGE")
      .by_default(run.image);
  command.option("--cpu", run.cpu, "CPUs").value("N").by_default("0.1, and no limit");
  command.option("--memory", run.memory, "Memory, such as 4Gi")
      .value("SIZE")
      .by_default("128Mi, and no limit");
  command.option("--gpus", run.gpus, "GPUs. The job then tolerates the taint nvidia.com/gpu")
      .value("N");
  command
      .option("--time", run.time,
              "End the job after this long, such as 2h. A short job can start ahead of its turn")
      .value("TIME");
  command.option("-e,--env", run.variables, "Set a variable; NAME alone passes this shell's")
      .value("NAME=VALUE");
  command.option("--pool", run.pools, "Run only in this pool").value("NAME");
  command.option("--cluster", run.clusters, "Run only on this cluster").value("NAME");
  command.option("--gang", run.gang, "Start this many copies together, or none").value("N");
  command.option("--workdir", run.directory, "The folder in which the command runs").value("DIR");
  command.option("--namespace", run.pod_namespace, "The Kubernetes namespace").value("NAME");
  command.option("--priority", run.priority, "Lower goes first within the queue").value("N");
  command.option("--priority-class", run.priority_class, "Such as armada-preemptible")
      .value("NAME");
  command.flag("--requeue", run.requeue, "If preempted, go back to the queue");
}

Result<api::JobSubmitRequest> make_run_request(const RunSpec& run, const std::string& token) {
  if (run.command.empty())
    return invalid("give the command after --, as in: berth run -- echo hello");
  if (run.gang < 1 || run.gang > largest_run_gang) {
    return invalid("--gang must be from 1 to {}", largest_run_gang);
  }
  if (run.time && *run.time < std::chrono::seconds(1)) return invalid("--time must be at least 1s");

  api::JobSubmitRequestItem item;
  item.set_namespace_(run.pod_namespace);
  item.set_priority(run.priority);
  annotate_run(*item.mutable_annotations(), run, token);
  auto& pod = *item.mutable_pod_spec();
  BERTH_ASSIGN(*pod.add_containers(), make_container(run));
  // Most clusters keep other pods off their GPU nodes with this taint.
  if (pod.containers(0).resources().requests().contains(std::string(resource::gpu))) {
    auto& toleration = *pod.add_tolerations();
    toleration.set_key(std::string(resource::gpu));
    toleration.set_operator_("Exists");
  }
  if (!run.priority_class.empty()) pod.set_priorityclassname(run.priority_class);
  if (run.time) {
    pod.set_activedeadlineseconds(std::chrono::ceil<std::chrono::seconds>(*run.time).count());
  }

  api::JobSubmitRequest request;
  request.set_queue(run.queue);
  request.set_job_set_id(run.job_set);
  for (std::uint32_t rank = 0; rank < run.gang; ++rank) {
    item.set_client_id(fmt::format("{}-{}", token, rank));
    *request.add_job_request_items() = item;
  }
  return request;
}

}  // namespace berth::cli
