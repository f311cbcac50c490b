#include "server/api/jobs/job_filters.h"

#include "server/messages/conversions.h"
#include "store/history/subjects.h"

namespace berth::server {
namespace {

// A parent stands for all the queues below it.
Status include_queues_below(store::Connection& database, store::JobFilter& filter) {
  if (filter.queue.empty()) return {};
  BERTH_ASSIGN(std::vector<std::string> below, store::find_queues_below(database, filter.queue));
  if (below.empty()) return {};
  // Whoever may watch the parent, as the gate has checked, may watch those.
  below.push_back(std::exchange(filter.queue, {}));
  filter.among_queues = std::move(below);
  return {};
}

}  // namespace

Result<store::JobFilter> read_filter(Services& services, const Caller& caller,
                                     const v1::JobFilter& given, std::string_view page_token) {
  BERTH_ASSIGN(store::JobFilter filter, to_filter(given, caller.user, caller.watchable_queues));
  if (!page_token.empty()) {
    const std::optional<JobId> last = parse_job_id(page_token);
    if (!last || last->empty()) return invalid("page_token is not one that ListJobs gave out");
    filter.below = filter.below.empty() ? *last : std::min(filter.below, *last);
  }
  if (filter.queue.empty() && given.search().empty()) return filter;
  filter.search = clean_text(given.search());
  BERTH_TRY(services.database.read([&](store::Connection& database) -> Status {
    BERTH_TRY(include_queues_below(database, filter));
    if (filter.search.empty()) return {};
    BERTH_ASSIGN(filter.found_ids, store::find_ids_for(database, filter.search));
    return {};
  }));
  return filter;
}

}  // namespace berth::server
