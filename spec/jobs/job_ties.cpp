#include "spec/jobs/job_ties.h"

#include <algorithm>

#include "model/text.h"
#include "spec/documents/name_checks.h"
#include "spec/documents/names.h"
#include "spec/documents/scalars.h"
#include "spec/wire/pod_variables.h"

namespace berth::spec {
namespace {

constexpr std::size_t longest_job_name = 253;
// Each makes a link for every task.
constexpr std::size_t most_same_index_parents = 8;

const char* annotation_of(ConditionKind kind) {
  return annotation::dependencies.at(static_cast<std::size_t>(kind));
}

std::string field_of(std::string_view key) { return "annotations" + path_step(key); }

const std::string* find_annotation(const api::JobSubmitRequestItem& item, const char* key) {
  const auto found = item.annotations().find(key);
  return found == item.annotations().end() ? nullptr : &found->second;
}

}  // namespace

Status check_job_name(std::string_view name) {
  if (name.empty() || name.size() > longest_job_name || !is_clean(name)) {
    return invalid("must be text of 1 to {} bytes", longest_job_name);
  }
  if (name.find_first_of(",\n") != std::string::npos || trimmed(name) != name) {
    return invalid(
        "{} could not be told apart in a list; leave out commas, line breaks, and spaces at its "
        "ends",
        quote(name));
  }
  if (parse_job_id(name)) return invalid("{} looks like a job id; choose another", name);
  return {};
}

std::string Reference::field() const { return field_of(annotation_of(kind)); }

bool is_tie_annotation(std::string_view key) {
  return key == annotation::name || key == annotation::array ||
         std::ranges::find(annotation::dependencies, key) != annotation::dependencies.end();
}

Result<JobTies> read_ties(const api::JobSubmitRequestItem& item) {
  JobTies ties;
  const auto is_tie = [](const auto& entry) { return is_tie_annotation(entry.first); };
  if (std::none_of(item.annotations().begin(), item.annotations().end(), is_tie)) return ties;

  if (const std::string* name = find_annotation(item, annotation::name)) {
    if (const Status valid = check_job_name(*name); !valid) {
      return invalid("{}: {}", field_of(annotation::name), valid.error().message);
    }
    ties.name = *name;
  }
  if (const std::string* text = find_annotation(item, annotation::array)) {
    Result<ArrayShape> shape = parse_array(*text);
    if (!shape) return invalid("{}: {}", field_of(annotation::array), shape.error().message);
    ties.array = std::move(*shape);
  }
  for (const ConditionKind kind : {ConditionKind::same_index, ConditionKind::success,
                                   ConditionKind::end, ConditionKind::failure}) {
    const std::string* list = find_annotation(item, annotation_of(kind));
    if (list == nullptr) continue;
    const std::string field = field_of(annotation_of(kind));
    if (ties.references.size() + std::ranges::count(*list, ',') >= max_references) {
      return invalid("{}: names over {} jobs; make them an array, and name that", field,
                     max_references);
    }
    std::vector<std::string> texts = split_list(*list);
    if (kind == ConditionKind::same_index && texts.size() > most_same_index_parents) {
      return invalid("{}: names over {} arrays; use after for the others", field,
                     most_same_index_parents);
    }
    // An unset shell variable must not let a job start early.
    if (texts.empty()) return invalid("{}: is empty; name a job, or leave it out", field);
    for (std::string& text : texts) {
      BERTH_TRY(check_plain_name(field, text, 300));
      ties.references.push_back({kind, std::move(text)});
    }
  }
  return ties;
}

void remove_ties(api::JobSubmitRequestItem& item) {
  item.mutable_annotations()->erase(annotation::array);
  set_references(item, {});
}

void set_references(api::JobSubmitRequestItem& item, std::span<const Reference> references) {
  auto& annotations = *item.mutable_annotations();
  for (const char* key : annotation::dependencies) annotations.erase(key);
  for (const Reference& reference : references) {
    std::string& list = annotations[annotation_of(reference.kind)];
    list.append(list.empty() ? "" : ",").append(reference.text);
  }
}

std::optional<TaskReference> split_task_reference(std::string_view text) {
  const std::size_t mark = text.rfind('_');
  if (mark == std::string_view::npos || mark == 0) return std::nullopt;
  const auto index = to_number<std::uint32_t>(text.substr(mark + 1));
  return index ? std::optional(TaskReference{text.substr(0, mark), *index}) : std::nullopt;
}

Status check_same_index(const Reference& reference, const ArrayIndices* child,
                        const ArrayIndices* parent) {
  if (reference.kind != ConditionKind::same_index) return {};
  if (child == nullptr || parent == nullptr) {
    return invalid("{}: ties two arrays, and {} is none; use after", reference.field(),
                   child == nullptr ? "this job" : quote(reference.text));
  }
  for (std::uint32_t ordinal = 0; ordinal < child->size(); ++ordinal) {
    if (parent->ordinal_of(child->at(ordinal))) continue;
    return invalid("{}: {} has no task {}; give this array only indices that it has",
                   reference.field(), quote(reference.text), child->at(ordinal));
  }
  return {};
}

void make_task(api::JobSubmitRequestItem& item, JobId array, std::uint32_t index) {
  const std::string number = std::to_string(index);
  (*item.mutable_annotations())[label::completion_index] = number;
  (*item.mutable_labels())[label::completion_index] = number;
  core::PodSpec& pod = *item.mutable_pod_spec();
  if (const std::string* prefix = find_annotation(item, annotation::hostname_prefix)) {
    pod.set_hostname(*prefix + number);
  }
  add_variables(pod, {{"BERTH_ARRAY_ID", to_text(array)},
                      {"BERTH_ARRAY_INDEX", number},
                      {"JOB_COMPLETION_INDEX", number}});
}

}  // namespace berth::spec
