#include "spec/job_files/sbatch/allocation.h"

namespace berth::spec {
namespace {

using Count = std::optional<std::int64_t>;

constexpr std::int64_t most_slurm_count = 100'000;
constexpr std::int64_t most_slurm_nodes = 10'000;

std::int64_t divided_up(std::int64_t total, std::int64_t parts) {
  return (total + parts - 1) / parts;
}

Result<std::int64_t> parse_slurm_count(std::string_view text, std::int64_t least = 1) {
  const auto count = to_number<std::int64_t>(text);
  if (count && *count >= least && *count <= most_slurm_count) return *count;
  return invalid("{} is no count from {} to {}", quote(text), least, most_slurm_count);
}

Result<Count> take_count(DirectiveTable& directives, std::string_view name) {
  return directives.take_value(name, [](std::string_view text) { return parse_slurm_count(text); });
}

// [MODEL:]COUNT, or a model alone for one.
Result<std::int64_t> count_gpus(DirectiveTable& directives, const Directive& directive,
                                std::string_view text) {
  if (text.empty()) return 1;
  const std::string_view last = text.substr(text.rfind(':') + 1);
  const bool has_count = last.find_first_not_of("0123456789") == std::string_view::npos;
  if (!has_count || last.size() < text.size()) {
    directives.warn(directive, "the GPU's model is not honoured; name its pool with --partition");
  }
  if (!has_count && text.find(':') == std::string_view::npos) return 1;
  const Result<std::int64_t> count = parse_slurm_count(last, 0);
  if (!count) return directive.error(count.error().message);
  return *count;
}

Result<Count> take_gpus(DirectiveTable& directives, std::string_view name) {
  const std::optional<Directive> directive = directives.take(name);
  if (!directive) return std::nullopt;
  Count total;
  for (const std::string& entry : split_list(directive->value)) {
    std::string_view text = entry;
    if (name == "gres") {
      if (text.starts_with("gres:") || text.starts_with("gres/")) text.remove_prefix(5);
      if (text != "gpu" && !text.starts_with("gpu:")) {
        // How much of a GPU a shard is depends on the Slurm site's gres.conf.
        const bool is_part = text.starts_with("shard") || text.starts_with("mps");
        directives.warn(*directive,
                        quote(entry) + " is not honoured by Berth" +
                            (is_part ? "; for a part of a GPU, use berth run --gpus 0.5" : ""));
        continue;
      }
      text.remove_prefix(std::min<std::size_t>(4, text.size()));
    }
    BERTH_ASSIGN(const std::int64_t count, count_gpus(directives, *directive, text));
    total = std::min(total.value_or(0) + count, most_slurm_count);
  }
  return total;
}

// Of MIN-MAX, the least.
Result<Count> take_nodes(DirectiveTable& directives) {
  const std::optional<Directive> given = directives.take("nodes");
  if (!given) return std::nullopt;
  const std::size_t dash = given->value.find('-');
  const std::string least = given->value.substr(0, dash);
  const Result<std::int64_t> nodes = parse_slurm_count(least);
  if (!nodes) return given->error(nodes.error().message);
  if (*nodes > most_slurm_nodes)
    return given->error("is above the largest gang; give at most 10000");
  if (given->value.substr(dash + 1) != least)
    directives.warn(*given, "a range is not honoured, so the job gets " + least);
  return *nodes;
}

Result<std::optional<Amount>> take_memory(DirectiveTable& directives, std::int64_t cpus,
                                          std::int64_t gpus, Variables& variables) {
  std::optional<Amount> memory;
  for (const auto& [name, variable, times] :
       {std::tuple("mem", "SLURM_MEM_PER_NODE", std::int64_t{1}),
        std::tuple("mem-per-cpu", "SLURM_MEM_PER_CPU", cpus),
        std::tuple("mem-per-gpu", "SLURM_MEM_PER_GPU", gpus)}) {
    const std::optional<Directive> directive = directives.take(name);
    if (!directive) continue;
    const Result<Amount> each = parse_slurm_size(directive->value);
    if (!each) return directive->error(each.error().message);
    if (memory) return directive->error("another option gives the memory too; keep one");
    const Wide bytes = Wide{*each} * times;
    if (bytes > INT64_MAX) return directive->error("is more than any node has; give less");
    if (bytes == 0) {
      directives.warn(
          *directive,
          "comes to 0, which is not honoured, so the site's default holds; give a size");
      continue;
    }
    memory = static_cast<Amount>(bytes);
    variables.emplace_back(variable, std::to_string(*each >> 20));
  }
  return memory;
}

}  // namespace

Result<SlurmAllocation> take_allocation(DirectiveTable& directives) {
  BERTH_ASSIGN(const Count given_nodes, take_nodes(directives));
  BERTH_ASSIGN(const Count given_tasks, take_count(directives, "ntasks"));
  BERTH_ASSIGN(const Count given_per_node, take_count(directives, "ntasks-per-node"));
  BERTH_ASSIGN(const Count cpus_per_task, take_count(directives, "cpus-per-task"));
  BERTH_ASSIGN(const Count cpus_per_gpu, take_count(directives, "cpus-per-gpu"));
  BERTH_ASSIGN(const Count gres, take_gpus(directives, "gres"));
  BERTH_ASSIGN(const Count gpus_per_node, take_gpus(directives, "gpus-per-node"));
  BERTH_ASSIGN(const Count gpus_per_task, take_gpus(directives, "gpus-per-task"));
  BERTH_ASSIGN(const Count all_gpus, take_gpus(directives, "gpus"));

  // As in Slurm, no node goes without a task.
  const std::int64_t nodes =
      std::min({given_nodes.value_or(
                    given_tasks && given_per_node ? divided_up(*given_tasks, *given_per_node) : 1),
                given_tasks.value_or(most_slurm_nodes), most_slurm_nodes});
  const std::int64_t tasks = given_tasks.value_or(nodes * given_per_node.value_or(1));
  const std::int64_t per_node = divided_up(tasks, nodes);
  const std::int64_t gpus =
      std::max({gres.value_or(0), gpus_per_node.value_or(0), gpus_per_task.value_or(0) * per_node,
                divided_up(all_gpus.value_or(0), nodes)});
  const std::int64_t cpus =
      cpus_per_gpu && gpus > 0 ? *cpus_per_gpu * gpus : per_node * cpus_per_task.value_or(1);

  SlurmAllocation allocation{.nodes = static_cast<std::uint32_t>(nodes)};
  allocation.size.gpus = gpus * units_per_whole(resource::gpu);
  // A script that says nothing of CPUs gets what the site gives its GPUs.
  if (gpus == 0 || cpus_per_task || cpus_per_gpu)
    allocation.size.cpu = cpus * units_per_whole(resource::cpu);
  BERTH_ASSIGN(allocation.size.memory, take_memory(directives, cpus, gpus, allocation.variables));

  const auto set = [&](const char* name, Count value) {
    if (value) allocation.variables.emplace_back(name, std::to_string(*value));
  };
  for (const char* name : {"SLURM_JOB_NUM_NODES", "SLURM_NNODES"}) set(name, nodes);
  for (const char* name : {"SLURM_NTASKS", "SLURM_NPROCS"}) set(name, tasks);
  for (const char* name : {"SLURM_CPUS_ON_NODE", "SLURM_JOB_CPUS_PER_NODE"}) set(name, cpus);
  set("SLURM_TASKS_PER_NODE", per_node);
  set("SLURM_NTASKS_PER_NODE", given_per_node);
  set("SLURM_CPUS_PER_TASK", cpus_per_task);
  set("SLURM_CPUS_PER_GPU", cpus_per_gpu);
  set("SLURM_GPUS", all_gpus);
  set("SLURM_GPUS_PER_NODE", gpus_per_node);
  set("SLURM_GPUS_PER_TASK", gpus_per_task);
  set("SLURM_GPUS_ON_NODE", gpus > 0 ? Count(gpus) : std::nullopt);
  return allocation;
}

}  // namespace berth::spec
