#include "spec/jobs/job_file.h"

#include <algorithm>
#include <charconv>

#include "spec/documents/field_error.h"
#include "spec/documents/scalars.h"
#include "spec/jobs/job_advice.h"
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
  if (!kind.empty()) return "put this object's pod spec under podSpec, in an item of jobs";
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
    const Status read = read_message(job, item, on_unknown_);
    if (!listed && !read) return invalid("{}\n{}", read.error().message, listed.error().message);
    BERTH_TRY(read);
    BERTH_TRY(listed);
    adviser_.review(job);
    return {};
  }

  JobFile file_;
  JobAdviser adviser_;
  UnknownKeyHandler on_unknown_ = [this](Value unknown, std::span<const std::string> known) {
    adviser_.skip(unknown, known);
  };
};

Result<JobFile> job_file_of_document(const DocumentPtr& document) {
  return JobFileReader().read(document);
}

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

Result<JobFile> read_job_file(const std::filesystem::path& path) {
  return read_document(path).and_then(job_file_of_document);
}

Result<JobFile> parse_job_file(std::string text, std::string source) {
  return parse_document(std::move(text), std::move(source)).and_then(job_file_of_document);
}

Status check_job_file(const JobFile& file) {
  Config anywhere;
  anywhere.submission.for_any_site = true;
  for (const JobBatch& batch : file.batches) {
    if (Status valid = check_job_batch(batch, anywhere); !valid) {
      return fail(locate_field(batch.source, std::move(valid.error())));
    }
  }
  return {};
}

Error locate(const JobBatch& batch, Error error, std::size_t first_item) {
  constexpr std::string_view prefix = "jobs[";
  const std::string_view message = error.message;
  if (!batch.source.exists() || !message.starts_with(prefix)) return error;
  std::size_t index = 0;
  const auto [rest, fault] = std::from_chars(message.begin() + prefix.size(), message.end(), index);
  if (fault != std::errc()) return error;
  const std::string_view tail(rest, message.end());
  return locate_field(batch.source,
                      {error.code, fmt::format("{}{}{}", prefix, first_item + index, tail)});
}

}  // namespace berth::spec
