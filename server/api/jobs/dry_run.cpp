// What would become of jobs if they were submitted.

#include <set>

#include "server/api/jobs/client_aids.h"
#include "server/api/jobs/job_trial.h"
#include "server/api/questions.h"
#include "server/messages/encoded_parts.h"
#include "spec/documents/field_error.h"
#include "spec/documents/names.h"
#include "spec/job_files/job_file.h"

namespace berth::server {
namespace {

template <typename Response>
void reply_with_outcomes(Services& services, const ExchangePtr& exchange,
                         const std::shared_ptr<JobTrial>& trial, Response start) {
  const auto response = std::make_shared<Response>(std::move(start));
  ask(services, exchange, [&services, exchange, trial, response]() -> Result<bool> {
    BERTH_ASSIGN(const bool is_done, trial->advance());
    if (is_done) {
      services.workers.calls.post([exchange, trial, response] {
        trial->describe(*response->mutable_outcomes());
        exchange->reply(Result<Response>(std::move(*response)));
      });
    }
    return is_done;
  });
}

Status dry_run_jobs(Services& services, const ExchangePtr& exchange,
                    api::JobSubmitRequest& request) {
  const auto trial = std::make_shared<JobTrial>(services);
  BERTH_TRY(trial->add(exchange->caller(), {request.queue(), request.job_set_id()},
                       encoded_jobs(request)));
  BERTH_TRY(trial->prepare(exchange->caller(), UnknownNames::awaited));
  reply_with_outcomes(services, exchange, trial, v1::DryRunResponse());
  return {};
}

// Adds a file's documents to a trial.
class TriedFile {
 public:
  TriedFile(Services& services, const Caller& caller, JobTrial& trial)
      : services_(services), caller_(caller), trial_(trial) {}

  Status add_requests(const v1::DryRunFileRequest& file) {
    for (const api::JobSubmitRequest& request : file.requests()) {
      BERTH_TRY(add({request.queue(), request.job_set_id()}, request.job_request_items()));
    }
    return trial_.prepare(caller_, UnknownNames::refused);
  }

  Result<v1::DryRunFileResponse> add_text(const std::string& text) {
    BERTH_ASSIGN(const spec::JobFile file, read_pasted_file(services_, text));
    BERTH_TRY(check_job_count(file));
    v1::DryRunFileResponse response;
    for (const spec::JobBatch& batch : file.batches) {
      const Result<std::string> obstacle = add_batch(batch);
      if (!obstacle) {
        Error error = spec::locate(file, obstacle.error());
        // Not about one item, such as a queue that takes no jobs.
        if (error.message == obstacle.error().message && error.code != ErrorCode::unavailable) {
          error.message = fmt::format("{}: {}", batch.position, error.message);
        }
        return fail(std::move(error));
      }
      if (!obstacle->empty()) {
        warn_once("Only the pools are checked, not whether there is room now: " + *obstacle,
                  response);
      }
      // It is tried all the same, since a flag of `berth submit` may supply what it lacks.
      if (const Status runnable = spec::check_each("jobs", batch.items, spec::check_runnable);
          !runnable) {
        warn_once(
            "As it stands it cannot be submitted: " + spec::locate(batch, runnable.error()).message,
            response);
      }
      name_jobs(batch, !obstacle->empty(), response);
    }
    if (const Status prepared = trial_.prepare(caller_, UnknownNames::refused); !prepared) {
      return fail(spec::locate(file, prepared.error()));
    }
    for (const std::string& warning : file.warnings) response.add_warnings(clean_text(warning));
    for (const std::string& note : file.notes) response.add_warnings(clean_text(note));
    return response;
  }

 private:
  [[nodiscard]] Status check_job_count(const spec::JobFile& file) const {
    const std::size_t most = services_.config->server.limits.max_jobs_per_request;
    std::size_t jobs = 0;
    for (const spec::JobBatch& batch : file.batches) jobs += batch.items.size();
    if (jobs <= most) return {};
    return invalid(
        "text: the file has {} jobs, and the limit is {} (limits.maxJobsPerRequest); use berth "
        "pools or berth submit --dry-run",
        jobs, most);
  }

  Status add(const JobSet& job_set, const spec::JobItems& items) {
    if (!allowed_.contains(job_set.queue)) {
      BERTH_TRY(services_.gate.allows(caller_, spec::Permission::submit_any_jobs, job_set.queue));
      allowed_.insert(job_set.queue);
    }
    std::vector<std::string> encoded;
    for (const api::JobSubmitRequestItem& item : items) encoded.push_back(item.SerializeAsString());
    return trial_.add(caller_, job_set,
                      std::vector<std::string_view>(encoded.begin(), encoded.end()));
  }

  // Returns why the jobs could not be tried, if they could not.
  Result<std::string> add_batch(const spec::JobBatch& batch) {
    const auto& [queue, job_set] = batch.job_set;
    std::string obstacle;
    if (queue.empty()) {
      obstacle = "the file names no queue";
    } else {
      const Status added = add({queue, job_set.empty() ? "trial" : job_set}, batch.items);
      if (added) return "";
      const auto& [code, message] = added.error();
      if (code != ErrorCode::permission_denied || message.starts_with("jobs[")) {
        return fail(added.error());
      }
      obstacle = message;
    }
    BERTH_TRY(trial_.add_untried(queue, batch.items));
    return obstacle;
  }

  void warn_once(const std::string& warning, v1::DryRunFileResponse& response) {
    if (warnings_.insert(warning).second) response.add_warnings(clean_text(warning));
  }

  static void name_jobs(const spec::JobBatch& batch, bool has_only_pools,
                        v1::DryRunFileResponse& response) {
    const std::vector<std::uint32_t> lines = spec::lines_of_items(batch);
    for (int index = 0; index < batch.items.size(); ++index) {
      const api::JobSubmitRequestItem& item = batch.items[index];
      const auto annotation = [&](const std::string& key, const std::string& otherwise) {
        const auto found = item.annotations().find(key);
        return clean_text(found == item.annotations().end() ? otherwise : found->second);
      };
      v1::DryRunFileResponse::Job& job = *response.add_jobs();
      job.set_name(annotation(spec::annotation::name, item.client_id()));
      job.set_queue(clean_text(batch.job_set.queue));
      job.set_job_set(clean_text(batch.job_set.name));
      job.set_gang_id(annotation(spec::annotation::gang_id, ""));
      job.set_line(lines[index]);
      job.set_has_only_pools(has_only_pools);
    }
  }

  Services& services_;
  const Caller& caller_;
  JobTrial& trial_;
  std::set<std::string> allowed_;
  std::set<std::string> warnings_;
};

Status dry_run_file(Services& services, const ExchangePtr& exchange,
                    const v1::DryRunFileRequest& request) {
  if (!request.text().empty() && !request.requests().empty()) {
    return invalid("give either text or requests");
  }
  const auto trial = std::make_shared<JobTrial>(services);
  TriedFile file(services, exchange->caller(), *trial);
  v1::DryRunFileResponse response;
  if (request.requests().empty()) {
    BERTH_ASSIGN(response, file.add_text(request.text()));
  } else {
    BERTH_TRY(file.add_requests(request));
  }
  reply_with_outcomes(services, exchange, trial, std::move(response));
  return {};
}

}  // namespace

void add_dry_run_methods(Router& router) {
  router.add("berth.v1.Jobs.DryRun", dry_run_jobs);
  router.add("berth.v1.Jobs.DryRunFile", dry_run_file);
}

}  // namespace berth::server
