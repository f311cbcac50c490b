// What the command line works out for itself, for clients that cannot: the web page above all.

#include "server/api/jobs/client_aids.h"

#include "berth/v1/callers.pb.h"
#include "model/text.h"
#include "server/messages/conversions.h"
#include "spec/job_files/job_file.h"

namespace berth::server {
namespace {

Result<v1::CallerIdentity> get_caller(Services& /*services*/, const Caller& caller,
                                      const Empty& /*request*/) {
  v1::CallerIdentity identity;
  identity.set_user(clean_text(caller.user));
  for (const std::string& group : caller.groups) identity.add_groups(clean_text(group));
  return identity;
}

Result<v1::CallerRights> get_rights(Services& services, const Caller& caller,
                                    const Empty& /*request*/) {
  BERTH_ASSIGN(const Rights rights, services.gate.find_rights(caller));
  v1::CallerRights reply;
  reply.set_user(clean_text(caller.user));
  for (const spec::Permission permission : rights.permissions) {
    reply.add_permissions(std::string(spec::name_of(permission)));
  }
  reply.mutable_verbs()->Add(rights.verbs.begin(), rights.verbs.end());
  for (const auto& [queue, verbs] : rights.verbs_by_queue) {
    v1::CallerRights::QueueVerbs& granted = *reply.add_queues();
    granted.set_queue(queue);
    granted.mutable_verbs()->Add(verbs.begin(), verbs.end());
  }
  return reply;
}

Result<spec::SiteDefaults> find_site_defaults(Services& services) {
  std::vector<std::shared_ptr<const ExecutorShape>> clusters;
  std::vector<std::string> queues;
  BERTH_TRY(services.loop.peek([&](Ledger& ledger, Time) {
    for (const ExecutorRecord& executor : ledger.executors()) clusters.push_back(executor.shape);
    for (const auto& [name, queue] : ledger.catalog().queues) queues.push_back(name);
    return Status();
  }));
  spec::SiteDefaults site = spec::site_defaults(*services.config.get(), clusters);
  site.queues = std::move(queues);
  return site;
}

Result<v1::JobDefaults> get_job_defaults(Services& services, const Caller& /*caller*/,
                                         const v1::JobDefaultsRequest& /*request*/) {
  BERTH_ASSIGN(const spec::SiteDefaults site, find_site_defaults(services));
  v1::JobDefaults defaults;
  defaults.set_image(site.image);
  defaults.set_millicores_per_gpu(site.cpu);
  defaults.set_memory_per_gpu(site.memory);
  defaults.set_shared_memory_per_gpu(site.shared_memory);
  defaults.mutable_pools()->Add(site.pools.begin(), site.pools.end());
  defaults.mutable_queues()->Add(site.queues.begin(), site.queues.end());
  return defaults;
}

Result<v1::JobFileContent> read_job_file_text(Services& services, const Caller& /*caller*/,
                                              const v1::JobFileText& request) {
  BERTH_ASSIGN(spec::JobFile file, read_pasted_file(services, request.text()));
  v1::JobFileContent content;
  for (spec::JobBatch& batch : file.batches) {
    api::JobSubmitRequest& submission = *content.add_requests();
    submission.set_queue(batch.job_set.queue);
    submission.set_job_set_id(batch.job_set.name);
    *submission.mutable_job_request_items() = std::move(batch.items);
  }
  for (const std::string& warning : file.warnings) content.add_warnings(clean_text(warning));
  for (const std::string& note : file.notes) content.add_warnings(clean_text(note));
  return content;
}

}  // namespace

Result<spec::JobFile> read_pasted_file(Services& services, const std::string& text) {
  constexpr std::size_t most_bytes = 1 << 20;
  if (text.size() > most_bytes) {
    return invalid("text: the job file is over 1 MiB; use berth pools or berth submit --dry-run");
  }
  const auto site = [&] { return find_site_defaults(services); };
  BERTH_ASSIGN(spec::JobFile file, spec::parse_job_file(text, "job file", {.site = site}));
  BERTH_TRY(spec::check_job_file(file));
  std::size_t bytes = 0;
  for (const spec::JobBatch& batch : file.batches) {
    for (const api::JobSubmitRequestItem& item : batch.items) bytes += item.ByteSizeLong();
  }
  if (bytes > 16 * most_bytes) {
    return invalid(
        "text: the file's jobs take over 16 MiB; use berth pools or berth submit --dry-run");
  }
  return file;
}

void add_client_aid_methods(Router& router) {
  router.add("berth.v1.Callers.GetCaller", get_caller);
  router.add("berth.v1.Callers.GetRights", get_rights);
  router.add("berth.v1.Jobs.GetJobDefaults", get_job_defaults);
  router.add("berth.v1.Jobs.ReadJobFile", read_job_file_text);
}

}  // namespace berth::server
