#include "cli/client/tie_flags.h"

#include "cli/client/format.h"
#include "cli/client/job_choice.h"
#include "model/conditions.h"
#include "model/text.h"
#include "spec/documents/name_checks.h"
#include "spec/documents/names.h"
#include "spec/jobs/job_ties.h"

namespace berth::cli {
namespace {

constexpr std::array<std::pair<const char*, const char*>, 4> parent_flags{{
    {"--after", "Start once these have succeeded"},
    {"--after-any", "Start once these have ended"},
    {"--after-failure", "Start once these have ended without succeeding"},
    {"--after-same-index", "Start each task once that of these arrays has succeeded"},
}};

}  // namespace

void add_tie_options(Command& command, TieFlags& flags) {
  command
      .custom("--name", "A name, which other commands then take in place of the id",
              [&flags](const std::string& text) -> Status {
                flags.name = text;
                return spec::check_job_name(text);
              })
      .value("NAME");
  command.option("-l,--label", flags.labels, "A label, to find it by").value("KEY=VALUE");
  command
      .custom("--array", "One task for each index, such as 0-199%10 for at most 10 at once",
              [&flags](const std::string& text) {
                return parse_array(flags.array = text).map([](const ArrayShape&) {});
              })
      .value("RANGE");
  for (std::size_t kind = 0; kind < parent_flags.size(); ++kind) {
    const auto read = [&parents = flags.parents.at(kind)](const std::string& list) -> Status {
      const std::vector<std::string> given = split_list(list);
      // An unset shell variable must not let a job start early.
      if (given.empty() || !is_clean(list)) return invalid("it names no job");
      // As `berth run -d` prints the ids of a gang.
      for (const std::string& lines : given)
        std::ranges::copy(split_list(lines, '\n'), std::back_inserter(parents));
      return {};
    };
    command.custom(parent_flags.at(kind).first, parent_flags.at(kind).second, read)
        .value("JOBS")
        .repeats();
  }
  command.flag("--hold", flags.hold, "Wait for `berth release`");
}

Status resolve_parents(const Client& client, TieFlags& flags) {
  for (std::size_t kind = 0; kind < parent_flags.size(); ++kind) {
    std::vector<std::string>& parents = flags.parents.at(kind);
    const Result<std::vector<Subject>> subjects = resolve_jobs(client, parents);
    if (!subjects)
      return fail(subjects.error().code, "{}: {}", parent_flags.at(kind).first,
                  subjects.error().message);
    std::ranges::transform(*subjects, parents.begin(), id_of);
  }
  return {};
}

std::string find_recent_annotation(const api::JobSubmitRequestItem& item) {
  namespace known = spec::annotation;
  for (const auto& [key, value] : item.annotations()) {
    if (spec::is_tie_annotation(key) || key.starts_with(known::file_prefix) || key == known::hold ||
        key == known::retries || key == known::signal || key == known::requeue_at_limit ||
        key == known::gpu_fraction || key == known::gpu_memory || key == known::required_topology ||
        key == known::preferred_topology || key == known::segment_topology) {
      return key;
    }
  }
  return {};
}

Status apply_tie_flags(const TieFlags& flags, api::JobSubmitRequestItem& item) {
  auto& annotations = *item.mutable_annotations();
  if (!flags.name.empty()) annotations[spec::annotation::name] = flags.name;
  if (!flags.array.empty()) annotations[spec::annotation::array] = flags.array;
  if (flags.hold) annotations[spec::annotation::hold] = "true";
  for (const std::string& text : flags.labels) {
    const auto label = split_assignment(text);
    if (!label) return invalid("--label: {}", label.error().message);
    BERTH_TRY(spec::check_label_key("--label", label->first));
    (*item.mutable_labels())[label->first] = label->second;
  }
  for (std::size_t kind = 0; kind < flags.parents.size(); ++kind) {
    for (const std::string& parent : flags.parents.at(kind)) {
      std::string& list = annotations[spec::annotation::dependencies.at(kind)];
      list.append(list.empty() ? "" : ",").append(parent);
    }
  }
  return {};
}

}  // namespace berth::cli
