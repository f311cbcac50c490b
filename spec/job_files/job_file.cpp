#include "spec/job_files/job_file.h"

#include <algorithm>
#include <charconv>

#include <fmt/ranges.h>

#include "model/text.h"
#include "os/files.h"
#include "spec/documents/field_error.h"
#include "spec/documents/names.h"
#include "spec/documents/scalars.h"
#include "spec/job_files/job_advice.h"
#include "spec/job_files/manifests/manifests.h"
#include "spec/job_files/sbatch/sbatch.h"
#include "spec/jobs/job_preparer.h"
#include "spec/wire/proto_json.h"

namespace berth::spec {
namespace {

const std::vector<std::string>& job_file_keys() {
  static const std::vector<std::string> keys{"queue", "jobSetId", "jobs"};
  return keys;
}

// What to do with a document that is something else than a list of jobs.
std::string_view job_file_remedy(Value root) {
  const std::string_view kind = root["kind"].text();
  if (kind == "Queue" || kind == "RetryPolicy") return "give this file to: berth queue create -f";
  if (kind == "List" || kind == "Node") return "this looks like a list of nodes";
  if (kind == "Job") return "a Job needs the apiVersion batch/v1, or batch.volcano.sh/v1alpha1";
  if (!kind.empty()) {
    return "Berth reads a Pod, a Job, a JobSet, a PyTorchJob and a Volcano Job; for this, put the "
           "pod spec under podSpec, in an item of jobs";
  }
  return "list the jobs under it, each with a podSpec";
}

// A forgotten dash leaves `containers` empty and the container's keys on the pod.
Status check_containers_are_listed(Value job) {
  const Value pods = job["podSpecs"];
  const Value pod = pods.empty() ? job["podSpec"] : *pods.begin();
  const Value containers = pod["containers"];
  if (!containers.exists() || !containers.is_null() || !pod["image"].exists()) return {};
  return containers.error(
      "is empty, and the container's keys are on the pod; indent them under it, and start the "
      "first with \"- \"");
}

// The keys of a job that stand for the annotation berth/KEY.
const std::vector<std::string>& annotation_keys() {
  static const std::vector<std::string> keys{"name",     "array",        "hold",          "after",
                                             "afterAny", "afterFailure", "afterSameIndex"};
  return keys;
}

// A list becomes its items with commas between.
Result<std::string> read_annotation_key(Value value, bool may_be_list) {
  std::vector<std::string_view> parts;
  if (may_be_list && value.is_list()) {
    for (const Value part : value) {
      BERTH_TRY(expect_kind(part, ValueKind::scalar));
      parts.push_back(part.text());
    }
  } else {
    BERTH_TRY(expect_kind(value, ValueKind::scalar));
    parts.push_back(value.text());
  }
  return fmt::format("{}", fmt::join(parts, ","));
}

Status read_annotation_keys(Value job, api::JobSubmitRequestItem& item) {
  for (const std::string& key : annotation_keys()) {
    const Value value = job[key];
    if (value.is_null() || (key.starts_with("after") && value.is_list() && value.empty())) continue;
    BERTH_ASSIGN(std::string text, read_annotation_key(value, key != "name" && key != "hold"));
    if (!item.mutable_annotations()->insert({"berth/" + key, text}).second) {
      return value.error("the annotation berth/{} says the same; keep one", key);
    }
  }
  return {};
}

// Takes "jobs[7]" off the front of a message.
std::optional<std::size_t> take_item_number(std::string_view& message) {
  constexpr std::string_view prefix = "jobs[";
  if (!message.starts_with(prefix)) return std::nullopt;
  std::size_t index = 0;
  const auto [rest, fault] = std::from_chars(message.begin() + prefix.size(), message.end(), index);
  if (fault != std::errc() || rest == message.end()) return std::nullopt;
  message = {rest + 1, message.end()};
  return index;
}

// `rest` is what follows the item in the message, such as ".podSpec.containers: is empty".
Error locate_in_item(const JobBatch& batch, std::size_t item, ErrorCode code, std::string rest) {
  constexpr std::string_view in_pod = ".podSpec.";
  if (item < batch.pods.size() && rest.starts_with(in_pod)) {
    return locate_field(batch.pods[item], {code, rest.substr(in_pod.size())});
  }
  for (const auto& [key, place] : batch.directive_places) {
    const std::string field = fmt::format(".annotations[{}]: ", key);
    if (rest.starts_with(field)) return {code, place + rest.substr(field.size())};
  }
  if (!batch.pods.empty() || !batch.source.exists()) {
    const std::string reason = fmt::format(".annotations[{}]: ", annotation::cannot_run);
    const std::size_t start =
        rest.starts_with(reason) ? reason.size() : rest.find_first_not_of(".: ");
    return {code, fmt::format("{}: {}", batch.position, rest.substr(std::min(start, rest.size())))};
  }
  auto job = batch.source["jobs"].begin();
  for (std::size_t skipped = 0; skipped < item && job != batch.source["jobs"].end(); ++skipped)
    ++job;
  for (const std::string& key : annotation_keys()) {
    const std::string spelt_out = ".annotations[berth/" + key + "]";
    if (job != batch.source["jobs"].end() && rest.starts_with(spelt_out) && (*job)[key].exists()) {
      rest.replace(0, spelt_out.size(), "." + key);
    }
  }
  return locate_field(batch.source, {code, fmt::format("jobs[{}]{}", item, rest)});
}

class JobFileReader {
 public:
  Result<JobFile> read(const DocumentPtr& document) && {
    const std::vector<Value> roots = document->roots();
    if (roots.empty()) {
      return invalid("{}: is empty; a job file has queue, jobSetId and jobs", document->source);
    }
    for (const Value root : roots) {
      BERTH_TRY(read_root(root));
    }
    if (file_.batches.empty()) return lacks_jobs(roots.front());
    adviser_.warnings.append_to(file_.warnings);
    adviser_.notes.append_to(file_.notes);
    file_.document = document;
    return std::move(file_);
  }

 private:
  static tl::unexpected<Error> lacks_jobs(Value root) {
    return root.error("jobs: is missing; {}", job_file_remedy(root));
  }

  Status read_root(Value root) {
    if (!root.is_map()) {
      return root.error("this is not a job file, which has the keys queue, jobSetId and jobs");
    }
    if (std::ranges::none_of(job_file_keys(),
                             [&](const auto& key) { return root[key].exists(); })) {
      if (is_manifest(root)) return manifests_.read(root);
      adviser_.warnings.remark(root, "this document has no jobs, and is skipped");
      return {};
    }
    BERTH_TRY(check_root_keys(root));
    const Value jobs = root["jobs"];
    if (!jobs.exists()) return lacks_jobs(root);
    if (!jobs.is_null()) {
      BERTH_TRY(expect_kind(jobs, ValueKind::list));
    }
    if (jobs.empty()) return jobs.error("is empty; list at least one job");

    JobBatch& batch = file_.batches.emplace_back();
    batch.source = root;
    batch.position = root.position();
    batch.job_set = {std::string(root["queue"].text()), std::string(root["jobSetId"].text())};
    adviser_.start_queue();
    for (const Value job : jobs) {
      BERTH_TRY(read_job(job, *batch.items.Add()));
    }
    return {};
  }

  Status check_root_keys(Value root) {
    for (const Value entry : root) {
      const auto known = std::ranges::find_if(job_file_keys(), [&](const std::string& key) {
        return equal_ignoring_case(key, entry.key());
      });
      if (known == job_file_keys().end()) {
        if (!holds_anchors(entry.key())) adviser_.warnings.add(entry, job_file_keys());
      } else if (root[*known].index() != entry.index()) {
        return entry.error("repeats {} in another case; keep one", *known);
      } else if (*known != "jobs" && !entry.is_null()) {
        BERTH_TRY(expect_kind(entry, ValueKind::scalar));
      }
    }
    return {};
  }

  Status read_job(Value job, api::JobSubmitRequestItem& item) {
    const Status listed = check_containers_are_listed(job);
    job_ = job;
    const Status read = read_message(job, item, on_unknown_);
    if (!listed && !read) return invalid("{}\n{}", read.error().message, listed.error().message);
    BERTH_TRY(read);
    BERTH_TRY(listed);
    adviser_.review(job);
    return read_annotation_keys(job, item);
  }

  JobFile file_;
  JobAdviser adviser_;
  ManifestReader manifests_{file_.batches, adviser_};
  Value job_;
  UnknownKeyHandler on_unknown_ = [this](Value unknown, std::span<const std::string> known) {
    const Value own = job_[unknown.key()];
    if (!own.exists() || own.index() != unknown.index()) return adviser_.skip(unknown, known);
    const auto is_it = [&](const std::string& key) { return equal_ignoring_case(key, own.key()); };
    if (std::ranges::any_of(annotation_keys(), is_it)) return;
    const bool is_like_one = !nearest(own.key(), known) && nearest(own.key(), annotation_keys());
    adviser_.skip(unknown, is_like_one ? annotation_keys() : known);
  };
};

Status check_job_batch(const JobBatch& batch, const Config& config) {
  // The command line can supply the names that a file leaves out.
  const auto or_any = [](const std::string& name) { return name.empty() ? "any" : name; };
  BERTH_TRY(validate_job_set({or_any(batch.job_set.queue), or_any(batch.job_set.name)}));
  JobPreparer preparer(config);
  api::JobSubmitRequestItem scratch;
  return check_each("jobs", batch.items, [&](const api::JobSubmitRequestItem& item) -> Status {
    scratch = item;
    BERTH_TRY(preparer.prepare(scratch));
    return {};
  });
}

}  // namespace

Result<JobFile> read_job_file(const std::filesystem::path& path, const ScriptOptions& options) {
  BERTH_ASSIGN(std::string bytes, os::read_file(path));
  return parse_job_file(std::move(bytes), os::display_name(path), options);
}

Result<JobFile> parse_job_file(std::string text, std::string source, const ScriptOptions& options) {
  BERTH_ASSIGN(text, decode_text(std::move(text), source));
  if (is_sbatch_script(text)) return read_sbatch_script(text, source, options);
  if (!options.image.empty() || !options.arguments.empty()) {
    return invalid("{}: is no sbatch script, so it takes no image and no arguments", source);
  }
  BERTH_ASSIGN(const DocumentPtr document, parse_document(std::move(text), std::move(source)));
  return JobFileReader().read(document);
}

Result<JobGraph> graph_of(const JobFile& file) {
  std::vector<JobGraph::Item> items;
  for (const JobBatch& batch : file.batches) {
    for (const api::JobSubmitRequestItem& item : batch.items) {
      Result<JobTies> ties = read_ties(item);
      if (!ties) return fail(locate(file, within("jobs", items.size(), ties.error()).value()));
      const auto gang = item.annotations().find(annotation::gang_id);
      const auto size = item.annotations().find(annotation::gang_cardinality);
      const bool is_member = gang != item.annotations().end() && size != item.annotations().end() &&
                             size->second != "1";
      items.push_back(
          {std::move(*ties), is_member ? batch.job_set.queue + '\0' + gang->second : ""});
    }
  }
  return JobGraph::of(std::move(items)).map_error([&](Error error) {
    return locate(file, std::move(error));
  });
}

Status check_job_file(const JobFile& file) {
  Config anywhere;
  anywhere.submission.for_any_site = true;
  for (const JobBatch& batch : file.batches) {
    if (Status valid = check_job_batch(batch, anywhere); !valid) {
      if (valid.error().message.starts_with("jobs[")) return fail(locate(batch, valid.error()));
      if (batch.source.exists()) return fail(locate_field(batch.source, valid.error()));
      return invalid("{}: {}", batch.position, valid.error().message);
    }
  }
  BERTH_TRY(graph_of(file));
  return {};
}

Error locate(const JobBatch& batch, Error error, std::span<const int> items) {
  std::string_view rest = error.message;
  const std::optional<std::size_t> index = take_item_number(rest);
  if (!index || batch.position.empty() || (!items.empty() && *index >= items.size())) return error;
  return locate_in_item(batch, items.empty() ? *index : items[*index], error.code,
                        std::string(rest));
}

Error locate(const JobFile& file, Error error) {
  std::string_view rest = error.message;
  std::size_t place = take_item_number(rest).value_or(SIZE_MAX);
  for (const JobBatch& batch : file.batches) {
    if (std::cmp_less(place, batch.items.size())) {
      return locate_in_item(batch, place, error.code, std::string(rest));
    }
    place -= batch.items.size();
  }
  return error;
}

Error count_items_from(std::size_t first, Error error) {
  std::string_view rest = error.message;
  const std::optional<std::size_t> index = take_item_number(rest);
  return index ? Error{error.code, fmt::format("jobs[{}]{}", first + *index, rest)} : error;
}

std::vector<std::uint32_t> lines_of_items(const JobBatch& batch) {
  std::vector<std::uint32_t> lines;
  if (batch.source.exists() && batch.pods.empty()) {
    for (const Value job : batch.source["jobs"]) lines.push_back(job.line());
  }
  lines.resize(batch.items.size(), batch.source.exists() ? batch.source.line() : 0);
  return lines;
}

}  // namespace berth::spec
