#include "spec/job_files/sbatch/sbatch.h"

#include <filesystem>
#include <set>

#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

#include "os/clock.h"
#include "spec/documents/names.h"
#include "spec/job_files/sbatch/allocation.h"
#include "spec/jobs/job_ties.h"
#include "spec/jobs/lease_additions.h"

namespace berth::embedded {
extern const std::string_view slurm_job_sh;
extern const std::string_view srun_sh;
extern const std::string_view scontrol_sh;
}  // namespace berth::embedded

namespace berth::spec {
namespace {

// Makes the one item that every node's pod is a copy of.
class ScriptJob {
 public:
  ScriptJob(DirectiveTable& directives, const SiteDefaults& site, const ScriptOptions& options)
      : directives_(directives), site_(site), options_(options) {
    container().set_name("main");
  }

  Status read(std::string_view text, const std::string& source, JobBatch& batch) {
    BERTH_ASSIGN(const SlurmAllocation allocation, take_allocation(directives_));
    variables_ = allocation.variables;
    set_size(pod(), allocation.size, site_);
    BERTH_ASSIGN(batch.job_set.name, take_name(source));
    batch.job_set.queue = take_queue();
    take_image();
    take_partitions();
    take_switches();
    BERTH_TRY(take_array(allocation.nodes));
    BERTH_TRY(take_dependencies());
    BERTH_TRY(take_limits());
    BERTH_TRY(take_signal());
    BERTH_TRY(take_nodes("nodelist", "In"));
    BERTH_TRY(take_nodes("exclude", "NotIn"));
    take_environment();

    container().add_command("/bin/sh");
    container().add_command(attach_file(item_, "slurm-job", embedded::slurm_job_sh));
    attach_file(item_, "login-path", "PATH=${BASH_ENV%/*}:$PATH\n");
    attach_file(item_, "srun", embedded::srun_sh);
    attach_file(item_, "scontrol", embedded::scontrol_sh);
    BERTH_TRY(run_script(item_, source, text, options_.arguments));
    add_variables(pod(), variables_);
    if (allocation.nodes > 1) {
      annotate(annotation::gang_id, fmt::format("sbatch-{:016x}", os::random_seed()));
      annotate(annotation::gang_cardinality, std::to_string(allocation.nodes));
    }
    if (item_.ByteSizeLong() * allocation.nodes > std::size_t{128} << 20) {
      return invalid("{}: a copy for each node would take over 128Mi; shorten the script", source);
    }
    batch.directive_places = places_;
    for (std::uint32_t node = 0; node < allocation.nodes; ++node) *batch.items.Add() = item_;
    return {};
  }

 private:
  core::PodSpec& pod() { return *item_.mutable_pod_spec(); }
  core::Container& container() {
    return pod().containers().empty() ? *pod().add_containers() : *pod().mutable_containers(0);
  }
  void annotate(const char* key, const std::string& value) {
    (*item_.mutable_annotations())[key] = value;
  }

  Result<std::string> take_name(const std::string& source) {
    const std::optional<Directive> given = directives_.take("job-name");
    const std::string name =
        given ? given->value : std::filesystem::path(source).filename().string();
    variables_.emplace_back("SLURM_JOB_NAME", name);
    std::string plain(trimmed(name));
    std::ranges::replace(plain, ',', '_');
    annotate(annotation::name, plain);
    if (const Status valid = check_job_name(plain); !valid && given)
      return given->error(valid.error().message);
    return plain;
  }

  std::string take_queue() {
    const std::optional<Directive> account = directives_.take("account");
    if (!account) return "default";
    variables_.emplace_back("SLURM_JOB_ACCOUNT", account->value);
    if (std::ranges::count(site_.queues, account->value) > 0) return account->value;
    directives_.warn(*account, "is not honoured, since no queue has that name; give --queue");
    return "default";
  }

  void take_image() {
    const std::optional<Directive> given = directives_.take("container-image");
    // Pyxis writes a registry as REGISTRY#IMAGE.
    std::string image = given ? given->value : site_.image;
    if (given && (image.starts_with('/') || image.starts_with('.') || image.ends_with(".sqsh"))) {
      directives_.warn(*given,
                       "is not honoured, since it is a file; give a registry's image with --image");
      image = site_.image;
    }
    if (image.starts_with("docker://")) image.erase(0, 9);
    std::ranges::replace(image, '#', '/');
    if (!options_.image.empty()) image = options_.image;
    container().set_image(image.empty() ? "none" : image);
    if (!image.empty()) return;
    annotate(annotation::cannot_run,
             "the script needs an image to run in; give --image, or ask for a "
             "submission.defaultImage on the server");
  }

  void take_partitions() {
    const std::optional<Directive> given = directives_.take("partition");
    if (!given) return;
    std::vector<std::string> pools = split_list(given->value);
    if (!pools.empty()) variables_.emplace_back("SLURM_JOB_PARTITION", pools.front());
    const auto is_unknown = [&](const std::string& name) {
      return std::ranges::count(site_.pools, name) == 0;
    };
    if (std::erase_if(pools, is_unknown) > 0) {
      directives_.warn(*given, pools.empty() ? "is not honoured, since no pool has that name"
                                             : "is honoured only as far as it names pools");
    }
    if (!pools.empty()) annotate(annotation::pools, fmt::format("{}", fmt::join(pools, ",")));
  }

  void take_switches() {
    if (directives_.take("hold")) annotate(annotation::hold, "true");
    if (directives_.take("requeue")) annotate(annotation::requeue_if_preempted, "true");
    if (directives_.take("no-requeue")) annotate(annotation::fail_fast, "true");
    if (const auto folder = directives_.take("chdir")) container().set_workingdir(folder->value);
    if (const auto nice = directives_.take("nice")) {
      const auto priority = nice->value.empty() ? 100U : to_number<std::uint32_t>(nice->value);
      item_.set_priority(priority.value_or(0));
      if (!priority) directives_.warn(*nice, "is not honoured; use berth reprioritize --first");
    }
  }

  Status take_array(std::uint32_t nodes) {
    std::optional<Directive> given = directives_.take("array");
    if (!options_.array.empty()) given = {"array", options_.array, "the command line"};
    if (!given) return {};
    std::erase_if(given->value, [](char letter) { return letter == '[' || letter == ']'; });
    const Result<ArrayShape> shape = parse_array(given->value);
    if (!shape) return given->error(shape.error().message);
    if (nodes > 1) return given->error("a task has one node; submit a job for each index");
    annotate(annotation::array, given->value);
    const ArrayIndices& indices = *shape->indices;
    const std::uint32_t step = indices.size() > 1 ? indices.at(1) - indices.at(0) : 1;
    for (const auto& [name, value] :
         {std::pair("COUNT", indices.size()), std::pair("MIN", indices.at(0)),
          std::pair("MAX", indices.at(indices.size() - 1)), std::pair("STEP", step)}) {
      variables_.emplace_back(fmt::format("SLURM_ARRAY_TASK_{}", name), std::to_string(value));
    }
    return {};
  }

  // One that is not understood is refused, since the job would start too early.
  Status take_dependencies() {
    // In the order of ConditionKind.
    constexpr std::array<std::string_view, 4> types{"afterok", "afterany", "afternotok",
                                                    "aftercorr"};
    const std::optional<Directive> given = directives_.take("dependency");
    if (!given) return {};
    std::vector<Reference> references;
    for (const std::string& entry : split_list(given->value)) {
      const std::vector<std::string> parts = split_list(entry, ':');
      const auto* type = parts.size() < 2 ? types.end() : std::ranges::find(types, parts.front());
      if (type == types.end() || entry.find('?') != std::string::npos) {
        return given->error(quote(entry) +
                            " cannot be honoured; give afterok, afterany, "
                            "afternotok or aftercorr, as in afterok:JOB");
      }
      for (const std::string& parent : std::span(parts).subspan(1)) {
        references.push_back({condition_kinds.at(type - types.begin()), parent});
      }
    }
    set_references(item_, references);
    for (const char* key : annotation::dependencies) places_[key] = given->describe("");
    return {};
  }

  Status take_limits() {
    BERTH_ASSIGN(const auto storage, directives_.take_value("tmp", parse_slurm_size));
    if (storage) set_request(container(), resource::storage, *storage);
    const std::optional<Directive> given = directives_.take("time");
    if (!given) return {};
    const Result<Duration> limit = parse_slurm_time(given->value);
    if (!limit) return given->error(limit.error().message);
    if (*limit == Duration(0)) {
      directives_.warn(*given,
                       "a job cannot go without a limit, so the site's default holds; give a time");
    } else {
      pod().set_activedeadlineseconds(limit->count() / 1000);
    }
    return {};
  }

  // With B: it goes to the script, and otherwise to what srun has started.
  Status take_signal() {
    const std::optional<Directive> given = directives_.take("signal");
    if (!given) return {};
    const std::size_t colon = given->value.find(':');
    const bool is_for_script =
        given->value.find_first_of("Bb") < colon && colon != std::string::npos;
    const std::string text = (is_for_script ? "" : "srun:") + given->value.substr(colon + 1);
    const Result<LimitSignal> signal = parse_limit_signal(text);
    if (!signal) return given->error(signal.error().message);
    if (signal->name == "INT" || signal->name == "QUIT") {
      directives_.warn(*given, "reaches only a program that sets its own handler; prefer USR1");
    }
    annotate(annotation::signal, text);
    places_[annotation::signal] = given->describe("");
    return {};
  }

  Status take_nodes(std::string_view name, const char* relation) {
    BERTH_ASSIGN(const auto hosts, directives_.take_value(name, parse_host_list));
    if (!hosts) return {};
    auto& terms = *pod()
                       .mutable_affinity()
                       ->mutable_nodeaffinity()
                       ->mutable_requiredduringschedulingignoredduringexecution()
                       ->mutable_nodeselectorterms();
    auto& rule = *(terms.empty() ? terms.Add() : terms.Mutable(0))->add_matchexpressions();
    rule.set_key(label::hostname);
    rule.set_operator_(relation);
    rule.mutable_values()->Add(hosts->begin(), hosts->end());
    return {};
  }

  void take_environment() {
    const std::optional<Directive> given = directives_.take("export");
    if (!given) return;
    for (const std::string& entry : split_list(given->value)) {
      if (const std::size_t mark = entry.find('='); mark != std::string::npos) {
        variables_.emplace_back(entry.substr(0, mark), entry.substr(mark + 1));
      } else if (lower_case(entry) != "none" && lower_case(entry) != "nil") {
        directives_.warn(*given, quote(entry) +
                                     " is not honoured: a job gets none of this "
                                     "shell's variables; give NAME=VALUE");
      }
    }
  }

  DirectiveTable& directives_;
  const SiteDefaults& site_;
  const ScriptOptions& options_;
  api::JobSubmitRequestItem item_;
  Variables variables_;
  std::map<std::string, std::string> places_;
};

// Commands that work under Slurm, and would quietly do something else here.
void review_commands(std::string_view text, const std::string& source, bool has_several_nodes,
                     std::vector<std::string>& warnings) {
  struct Pitfall {
    std::string_view sign;
    bool needs_several_nodes;
    std::string_view advice;
  };
  constexpr auto pitfalls = std::to_array<Pitfall>({
      {"--mpi=pmi", false,
       "srun offers no PMI, and refuses this for several tasks; on one node, use mpirun"},
      {"--container-image", false, "srun runs in the job's own image; give it with --image"},
      {"mpirun ", true,
       "runs on every node, and cannot reach the others; use torchrun, or one node"},
      {"mpiexec ", true,
       "runs on every node, and cannot reach the others; use torchrun, or one node"},
      {"=$(hostname", true,
       "names each node itself, since the script runs on all; MASTER_ADDR is set already"},
  });
  std::set<std::string_view> told;
  std::size_t number = 0;
  for (const std::string& line :
       std::vector<std::string>(absl::StrSplit(std::string(text), '\n'))) {
    ++number;
    if (trimmed(line).starts_with('#')) continue;
    for (const auto& [sign, needs_several_nodes, advice] : pitfalls) {
      if ((needs_several_nodes && !has_several_nodes) || line.find(sign) == std::string::npos ||
          !told.insert(sign).second)
        continue;
      warnings.push_back(fmt::format("{}:{}: {}: {}", source, number, trimmed(sign), advice));
    }
  }
}

}  // namespace

bool is_sbatch_script(std::string_view text) {
  const auto has_line = [&](std::string_view start) {
    return text.starts_with(start) ||
           text.find(fmt::format("\n{}", start)) != std::string_view::npos;
  };
  // To YAML, both of these are comments.
  if (!text.starts_with("#!") && !has_line("#SBATCH")) return false;
  if (text.starts_with("#!") && has_line("#SBATCH")) return true;
  const std::string_view lines = text.substr(0, 1 << 20);
  for (const std::string& line : split_list(lines, '\n')) {
    if (line.starts_with('#')) continue;
    const std::string_view word = std::string_view(line).substr(0, line.find(' '));
    return !word.ends_with(':') && !word.starts_with("---") && !word.starts_with("{\"");
  }
  return true;
}

Result<JobFile> read_sbatch_script(std::string_view text, const std::string& source,
                                   const ScriptOptions& options) {
  JobFile file;
  BERTH_ASSIGN(std::vector<Directive> directives,
               read_directives(text.substr(0, max_attached_file_bytes), source, file.warnings));
  BERTH_ASSIGN(const SiteDefaults site, options.site());
  DirectiveTable table(std::move(directives), file.warnings);
  JobBatch& batch = file.batches.emplace_back();
  batch.position = source;
  BERTH_TRY(ScriptJob(table, site, options).read(text, source, batch));
  table.finish();
  review_commands(text, source, batch.items.size() > 1, file.warnings);
  if (batch.items.size() > 1) {
    file.notes.push_back(fmt::format(
        "{}: the script runs on each of the {} nodes, and srun starts only its own node's tasks",
        source, batch.items.size()));
  }
  return file;
}

}  // namespace berth::spec
