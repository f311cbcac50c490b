#include "server/api/jobs/prepared_request.h"

#include <algorithm>

#include "server/messages/conversions.h"
#include "spec/documents/field_error.h"
#include "spec/jobs/job_preparer.h"

namespace berth::server {
namespace {

Status check_namespaces(const v1::QueueDefinition& queue, std::span<const JobTraits> jobs) {
  const Strings& allowed = queue.allowed_namespaces();
  for (std::size_t i = 0; i < jobs.size() && !allowed.empty(); ++i) {
    const std::string& wanted = jobs[i].key->pod_namespace;
    if (std::find(allowed.begin(), allowed.end(), wanted) != allowed.end()) continue;
    return fail(ErrorCode::permission_denied,
                "jobs[{}].namespace: queue {} may not use the namespace {}; use one of: {}", i,
                queue.queue().name(), wanted, fmt::join(allowed.begin(), allowed.end(), ", "));
  }
  return {};
}

}  // namespace

Result<std::vector<JobTraits>> prepare_items(Services& services, const JobSet& job_set,
                                             std::span<const std::string_view> items,
                                             const PreparedJobReader& take) {
  BERTH_TRY(spec::validate_job_set(job_set));
  BERTH_ASSIGN(const store::QueuePtr queue,
               services.loop.inspect([&](Ledger& ledger, Time) -> Result<store::QueuePtr> {
                 // Armada's clients expect this code for a queue that does not exist.
                 return ledger.queue(job_set.queue).map_error([](Error error) {
                   return Error{ErrorCode::permission_denied, std::move(error.message)};
                 });
               }));

  spec::JobPreparer preparer(services.config, queue->default_namespace());
  std::vector<char> memory(32 << 10);
  google::protobuf::Arena arena(memory.data(), memory.size());
  std::vector<JobTraits> jobs;
  BERTH_TRY(spec::check_each("jobs", items, [&](std::string_view bytes) -> Status {
    arena.Reset();
    auto& item = *google::protobuf::Arena::CreateMessage<api::JobSubmitRequestItem>(&arena);
    if (!item.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      return invalid("encoding: is not a valid JobSubmitRequestItem; check that its text is UTF-8");
    }
    BERTH_ASSIGN(jobs.emplace_back(), preparer.prepare(item));
    return take(item, jobs.back(), preparer.take_ties());
  }));
  BERTH_TRY(check_namespaces(*queue, jobs));
  return jobs;
}

}  // namespace berth::server
