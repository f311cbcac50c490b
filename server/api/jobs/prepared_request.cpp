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
  const auto config = services.config.get();
  spec::JobPreparer preparer(*config, default_namespace);
  spec::ItemScratch scratch;
  std::vector<JobTraits> jobs;
  jobs.reserve(items.size());
  BERTH_TRY(spec::check_each("jobs", items, [&](std::string_view bytes) -> Status {
    BERTH_ASSIGN(auto* const item, scratch.parse_next(bytes));
    BERTH_ASSIGN(jobs.emplace_back(), preparer.prepare(*item, bytes.size()));
    jobs.back().owner = owner;
    BERTH_TRY(spec::check_namespace(queue, *jobs.back().key));
    BERTH_TRY(spec::check_class(queue, *jobs.back().key));
    return take(*item, jobs.back(), preparer.take_ties());
  }));
  BERTH_TRY(preparer.spread_gangs(jobs, job_set.queue));
  return jobs;
}

}  // namespace berth::server
