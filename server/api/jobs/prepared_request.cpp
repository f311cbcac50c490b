#include "server/api/jobs/prepared_request.h"

#include "server/messages/conversions.h"
#include "spec/documents/field_error.h"
#include "spec/jobs/item_scratch.h"
#include "spec/jobs/job_preparer.h"

namespace berth::server {
namespace {

Result<spec::Lineage> find_leaf(Ledger& ledger, const std::string& name) {
  // Armada's clients expect this code for a queue that does not exist.
  BERTH_TRY(ledger.queue(name).map_error(
      [](Error error) { return Error{ErrorCode::permission_denied, std::move(error.message)}; }));
  BERTH_TRY(ledger.require_leaf(name));
  return spec::lineage_of(ledger.catalog().queues, name);
}

}  // namespace

Result<std::vector<JobTraits>> prepare_encoded_jobs(
    std::span<const std::string_view> items, const spec::Config& config,
    std::string_view default_namespace, std::string_view queue,
    const std::function<Status(const api::JobSubmitRequestItem&, JobTraits&, spec::JobTies)>&
        take) {
  spec::JobPreparer preparer(config, default_namespace);
  spec::ItemScratch scratch;
  std::vector<JobTraits> jobs;
  jobs.reserve(items.size());
  BERTH_TRY(spec::check_each("jobs", items, [&](std::string_view bytes) -> Status {
    BERTH_ASSIGN(auto* const item, scratch.parse_next(bytes));
    BERTH_ASSIGN(jobs.emplace_back(), preparer.prepare(*item, bytes.size()));
    return take(*item, jobs.back(), preparer.take_ties());
  }));
  BERTH_TRY(preparer.spread_gangs(jobs, queue));
  return jobs;
}

Result<std::vector<JobTraits>> prepare_items(Services& services, const std::string& user,
                                             const JobSet& job_set,
                                             std::span<const std::string_view> items,
                                             const PreparedJobReader& take) {
  BERTH_TRY(spec::validate_job_set(job_set));
  BERTH_ASSIGN(const spec::Lineage queue, services.loop.inspect([&](Ledger& ledger, Time) {
    return find_leaf(ledger, job_set.queue);
  }));

  const std::string default_namespace = spec::default_namespace_of(queue);
  const auto owner = std::make_shared<const std::string>(clean_text(user));
  const auto check_and_take = [&](const auto& item, JobTraits& job, spec::JobTies ties) -> Status {
    job.owner = owner;
    BERTH_TRY(spec::check_namespace(queue, *job.key));
    BERTH_TRY(spec::check_class(queue, *job.key));
    return take(item, job, std::move(ties));
  };
  return prepare_encoded_jobs(items, *services.config.get(), default_namespace, job_set.queue,
                              check_and_take);
}

}  // namespace berth::server
