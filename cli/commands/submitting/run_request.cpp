#include "cli/commands/submitting/run_request.h"

#include <cstdlib>

#include <fmt/ranges.h>

#include "cli/client/format.h"
#include "model/text.h"
#include "os/files.h"
#include "spec/documents/names.h"
#include "spec/documents/scalars.h"
#include "spec/job_files/pod_parts.h"
#include "spec/jobs/gpu_parts.h"
#include "spec/jobs/lease_additions.h"
#include "spec/wire/pod_variables.h"

namespace berth::cli {
namespace {

using RunContainer = k8s::io::api::core::v1::Container;

constexpr std::uint32_t largest_run_gang = 10'000;

using RunPod = spec::core::PodSpec;

Status add_variable(RunContainer& container, const std::string& text) {
  const char* inherited = text.find('=') == std::string::npos ? std::getenv(text.c_str()) : nullptr;
  const auto parts = split_assignment(inherited != nullptr ? text + "=" + inherited : text);
  if (!parts) return invalid("--env: {}, nor set in this shell", parts.error().message);
  auto& variable = *container.add_env();
  variable.set_name(parts->first);
  variable.set_value(spec::without_expansion(parts->second));
  return {};
}

// The small defaults are only requests, so that a gang fits a laptop and a command that needs more
// is not killed for it.
Status set_run_size(RunPod& pod, const RunSpec& run, const spec::SiteDefaults& site) {
  spec::PodSize size;
  BERTH_ASSIGN(size.cpu, read_amount_flag("--cpu", resource::cpu, run.cpu));
  BERTH_ASSIGN(size.memory, read_amount_flag("--memory", resource::memory, run.memory));
  BERTH_ASSIGN(size.shared_memory, read_amount_flag("--shm", resource::memory, run.shared_memory));
  BERTH_ASSIGN(const auto gpus, read_amount_flag("--gpus", resource::gpu, run.gpus));
  size.gpus = gpus.value_or(0);
  size.has_gpu_memory = run.gpu_memory.has_value();
  spec::set_request(*pod.mutable_containers(0), resource::cpu, 100);
  spec::set_request(*pod.mutable_containers(0), resource::memory, Amount{128} << 20);
  spec::set_size(pod, size, site);

  // With one process for each member, `python ddp.py` needs the first. torchrun reads the second.
  const Amount whole_gpus = size.gpus / units_per_whole(resource::gpu);
  if (run.gang && whole_gpus <= 1) spec::add_variables(pod, {{"LOCAL_RANK", "0"}});
  // To the server, one member is no gang.
  if (run.gang == 1U) {
    spec::add_variables(pod, {{"RANK", "0"},
                              {"WORLD_SIZE", "1"},
                              {"MASTER_ADDR", "127.0.0.1"},
                              {"MASTER_PORT", "29500"},
                              {"BERTH_GANG_RANK", "0"},
                              {"BERTH_GANG_SIZE", "1"},
                              {"BERTH_GANG_LEADER", "127.0.0.1"}});
  }
  if (whole_gpus > 1)
    spec::add_variables(pod, {{"PET_NPROC_PER_NODE", std::to_string(whole_gpus)}});
  return {};
}

// NAME:PATH, perhaps with :ro.
Result<std::vector<std::string>> split_mount(std::string_view flag, const std::string& text) {
  std::vector<std::string> parts = split_list(text, ':');
  if (parts.empty() || !spec::is_dns_subdomain(parts[0]) || parts.size() > 3 ||
      (parts.size() > 1 && !parts[1].starts_with('/')) || (parts.size() == 3 && parts[2] != "ro") ||
      (parts.size() == 1 && flag == "--volume")) {
    return invalid("{}: {} is not the name of a {} and an absolute path, as in data:/data", flag,
                   spec::quote(text), flag == "--volume" ? "PersistentVolumeClaim" : "Secret");
  }
  return parts;
}

Status add_mounts(RunPod& pod, const RunSpec& run) {
  for (const std::string& text : run.volumes) {
    BERTH_ASSIGN(const auto parts, split_mount("--volume", text));
    spec::mount_volume(pod, parts[1], parts.size() == 3)
        .mutable_persistentvolumeclaim()
        ->set_claimname(parts[0]);
  }
  for (const std::string& text : run.secrets) {
    BERTH_ASSIGN(const auto parts, split_mount("--secret", text));
    if (parts.size() > 1) {
      spec::mount_volume(pod, parts[1], true).mutable_secret()->set_secretname(parts[0]);
    } else {
      pod.mutable_containers(0)
          ->add_envfrom()
          ->mutable_secretref()
          ->mutable_localobjectreference()
          ->set_name(parts[0]);
    }
  }
  return {};
}

Status set_run_command(api::JobSubmitRequestItem& item, const RunSpec& run) {
  if (!std::ranges::all_of(run.command, is_clean)) return invalid("the command is not valid UTF-8");
  if (run.script.empty()) {
    if (run.command.empty())
      return invalid("give the command after --, as in: berth run -- echo hello");
    for (const std::string& word : run.command) {
      item.mutable_pod_spec()->mutable_containers(0)->add_command(spec::without_expansion(word));
    }
    return {};
  }
  const std::string source = os::display_name(run.script);
  BERTH_ASSIGN(std::string bytes, os::read_file(run.script, 64 << 20));
  BERTH_ASSIGN(const std::string text, spec::decode_text(std::move(bytes), source));
  if (text.find("\n#SBATCH") != std::string::npos) {
    warn(source + ": its #SBATCH lines are not read; `berth submit` reads them");
  }
  return spec::run_script(item, source, text, run.command);
}

Status make_run_pod(api::JobSubmitRequestItem& item, const RunSpec& run,
                    const spec::SiteDefaults& site) {
  RunPod& pod = *item.mutable_pod_spec();
  RunContainer& container = *pod.add_containers();
  container.set_name("main");
  const std::string& image = run.image.empty() ? site.image : run.image;
  container.set_image(image.empty() ? "busybox" : image);
  if (!run.directory.empty()) container.set_workingdir(run.directory);
  BERTH_TRY(set_run_command(item, run));
  for (const std::string& variable : run.variables) BERTH_TRY(add_variable(container, variable));
  BERTH_TRY(set_run_size(pod, run, site));
  BERTH_TRY(add_mounts(pod, run));
  if (!run.priority_class.empty()) pod.set_priorityclassname(run.priority_class);
  BERTH_ASSIGN(const std::uint32_t seconds, read_time_limit(run.time));
  if (seconds > 0) pod.set_activedeadlineseconds(seconds);
  return {};
}

void annotate_run(TextMap& annotations, const RunSpec& run, const std::string& token) {
  const auto set = [&](const char* key, const std::string& value) {
    if (!value.empty() && is_clean(value)) annotations[key] = value;
  };
  set(spec::annotation::pools, fmt::format("{}", fmt::join(run.pools, ",")));
  set(spec::annotation::clusters, fmt::format("{}", fmt::join(run.clusters, ",")));
  set(spec::annotation::local_directory, run.local_directory);
  if (run.requeue) set(spec::annotation::requeue_if_preempted, "true");
  set(spec::annotation::signal, run.signal);
  if (run.limit_requeues > 0)
    set(spec::annotation::requeue_at_limit, std::to_string(run.limit_requeues));
  if (run.gang > 1U) {
    set(spec::annotation::gang_id, "run-" + token);
    set(spec::annotation::gang_cardinality, std::to_string(*run.gang));
  }
}

Status annotate_gpu_memory(TextMap& annotations, const RunSpec& run) {
  BERTH_ASSIGN(const auto bytes,
               read_amount_flag("--gpu-memory", resource::memory, run.gpu_memory));
  if (!bytes) return {};
  if (run.gpus) return invalid("--gpu-memory and --gpus both give the part of a GPU; keep one");
  const Amount mebibytes = (*bytes - 1) / (1 << 20) + 1;
  if (*bytes < (1 << 20) || mebibytes > UINT32_MAX) {
    return invalid("--gpu-memory: give a size from 1Mi to that of one GPU, such as 8Gi");
  }
  annotations[spec::annotation::gpu_memory] = std::to_string(mebibytes);
  return {};
}

// Only the server knows the levels.
Status annotate_topology(TextMap& annotations, const RunSpec& run) {
  const auto set_level = [&](const char* flag, const char* key,
                             const std::string& level) -> Status {
    if (!spec::is_qualified_name(level)) {
      return invalid("{}: {} is no level; give a node label or its end, such as block", flag,
                     spec::quote(level));
    }
    annotations[key] = level;
    return {};
  };
  if (!run.within.empty()) {
    BERTH_TRY(set_level("--within", spec::annotation::required_topology, run.within));
  }
  if (!run.near.empty()) {
    BERTH_TRY(set_level("--near", spec::annotation::preferred_topology, run.near));
  }
  if (run.near_wait) {
    if (run.near.empty()) return invalid("--near-wait needs --near, the level to wait for");
    annotations[spec::annotation::topology_wait] = fmt::format("{}ms", run.near_wait->count());
  }
  if (run.segment.empty()) return {};
  const std::vector<std::string> parts = split_list(run.segment, ':');
  const std::uint32_t size = parts.size() == 2 ? to_number<std::uint32_t>(parts[1]).value_or(0) : 0;
  if (size == 0) {
    return invalid("--segment: {} is not a level and a number of members, as in rack:4",
                   spec::quote(run.segment));
  }
  if (run.gang.value_or(1) % size != 0) {
    return invalid("--segment: {} does not divide a --gang of {}; give a size that does", size,
                   run.gang.value_or(1));
  }
  annotations[spec::annotation::segment_size] = std::to_string(size);
  return set_level("--segment", spec::annotation::segment_topology, parts[0]);
}

}  // namespace

Result<std::optional<Amount>> read_amount_flag(std::string_view flag, std::string_view resource,
                                               const std::optional<std::string>& text) {
  if (!text) return std::nullopt;
  const Result<Amount> amount = spec::parse_typed_amount(resource, *text);
  if (!amount) return invalid("{}: {}", flag, amount.error().message);
  if (resource == resource::gpu) {
    const Status valid = spec::parse_typed_quantity(*text).and_then(spec::check_gpu_amount);
    if (!valid) return invalid("{}: {}", flag, valid.error().message);
  }
  if (resource == resource::memory && *amount > 0 && *amount < 4096) {
    return invalid("{0}: {1} means {1} bytes; add a unit, as in {1}Gi", flag, *amount);
  }
  return *amount;
}

Result<std::uint32_t> read_time_limit(std::optional<Duration> time) {
  if (!time) return 0;
  const std::int64_t seconds = std::chrono::ceil<std::chrono::seconds>(*time).count();
  if (*time < std::chrono::seconds(1)) return invalid("--time must be at least 1s");
  if (seconds > INT32_MAX) return invalid("--time must be under 68 years");
  return static_cast<std::uint32_t>(seconds);
}

void add_run_options(Command& command, RunSpec& run) {
  command.trailing = &run.command;
  command
      .custom("--script", "Store this file with the job and run that copy; its arguments follow --",
              name_reader(run.script))
      .value("FILE");
  add_tie_options(command, run.ties);
  command.option("-q,--queue", run.queue, "The queue")
      .value("NAME")
      .by_default(run.queue)
      .environment("BERTH_QUEUE");
  command.option("--job-set", run.job_set, "The job set").value("NAME").by_default(run.job_set);
  command.option("--image", run.image, "The container image, which `berth up` does not need")
      .value("IMAGE")
      .by_default("the site's, or busybox");
  command.option("--cpu", run.cpu, "CPUs")
      .value("N")
      .by_default("the site's for each GPU, or 0.1, and no limit");
  command.option("--memory", run.memory, "Memory, such as 4Gi")
      .value("SIZE")
      .by_default("the site's for each GPU, or 128Mi, and no limit");
  command
      .option("--gpus", run.gpus,
              "GPUs, or a part of one such as 0.5. The job then tolerates the taint nvidia.com/gpu")
      .value("N");
  command.option("--gpu-memory", run.gpu_memory, "The part of one GPU that has this much memory")
      .value("SIZE");
  command
      .option("--time", run.time,
              "End the job after this long, such as 2h. A short job can start ahead of its turn")
      .value("TIME");
  command
      .custom("--signal", "Send this signal so long before the time limit, such as USR1@2m",
              [&run](const std::string& text) {
                return spec::parse_limit_signal(run.signal = text).map([](const auto&) {});
              })
      .value("SIGNAL@TIME");
  command
      .option("--requeue-at-limit", run.limit_requeues,
              "At the time limit, go back to the queue, up to N times")
      .value("N");
  command.option("--shm", run.shared_memory, "The size of /dev/shm")
      .value("SIZE")
      .by_default("the site's for each GPU");
  command
      .option("-v,--volume", run.volumes, "Mount a PersistentVolumeClaim; add :ro to only read it")
      .value("CLAIM:PATH");
  command.option("--secret", run.secrets, "Make a Secret's keys variables or, with a path, files")
      .value("NAME[:PATH]");
  command.option("-e,--env", run.variables, "Set a variable; NAME alone passes this shell's")
      .value("NAME=VALUE");
  command.option("--pool", run.pools, "Run only in this pool").value("NAME");
  command.option("--cluster", run.clusters, "Run only on this cluster").value("NAME");
  command.option("--gang", run.gang, "Start this many copies together, or none").value("N");
  command.option("--within", run.within, "Keep the gang in one domain of this level, such as block")
      .value("LEVEL");
  command.option("--near", run.near, "Keep the gang in as few domains of this level as have room")
      .value("LEVEL");
  command.option("--near-wait", run.near_wait, "Wait so long for one domain of the --near level")
      .value("TIME")
      .by_default("the site's");
  command.option("--segment", run.segment, "Keep each N members in one domain, as in rack:4")
      .value("LEVEL:N");
  command.option("--workdir", run.directory, "The folder in which the command runs").value("DIR");
  command.option("--namespace", run.pod_namespace, "The Kubernetes namespace").value("NAME");
  command.option("--priority", run.priority, "Lower goes first within the queue").value("N");
  command.option("--priority-class", run.priority_class, "Such as armada-preemptible")
      .value("NAME");
  command.flag("--requeue", run.requeue, "If preempted, go back to the queue");
}

Result<api::JobSubmitRequest> make_run_request(const RunSpec& run, const std::string& token,
                                               const spec::SiteDefaults& site) {
  const std::uint32_t members = run.gang.value_or(1);
  if (members < 1 || members > largest_run_gang) {
    return invalid("--gang must be from 1 to {}", largest_run_gang);
  }
  if (members > 1 && !run.ties.array.empty()) {
    return invalid("a task of an --array cannot be a --gang; run a gang for each index");
  }
  api::JobSubmitRequestItem item;
  item.set_namespace_(run.pod_namespace);
  item.set_priority(run.priority);
  annotate_run(*item.mutable_annotations(), run, token);
  BERTH_TRY(annotate_gpu_memory(*item.mutable_annotations(), run));
  BERTH_TRY(annotate_topology(*item.mutable_annotations(), run));
  BERTH_TRY(make_run_pod(item, run, site));
  BERTH_TRY(apply_tie_flags(run.ties, item));

  api::JobSubmitRequest request;
  request.set_queue(run.queue);
  request.set_job_set_id(run.job_set);
  for (std::uint32_t rank = 0; rank < members; ++rank) {
    item.set_client_id(fmt::format("{}-{}", token, rank));
    *request.add_job_request_items() = item;
  }
  return request;
}

}  // namespace berth::cli
