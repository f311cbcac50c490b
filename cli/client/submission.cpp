#include "cli/client/submission.h"

#include <charconv>

#include <fmt/ranges.h>

#include "cli/client/format.h"
#include "cli/framework/json_list.h"
#include "os/clock.h"
#include "spec/documents/names.h"

namespace berth::cli {
namespace {

// Tracks which gangs have members still to come.
class OpenGangs {
 public:
  void pass(const api::JobSubmitRequestItem& item) {
    const auto id = item.annotations().find(spec::annotation::gang_id);
    const auto size = item.annotations().find(spec::annotation::gang_cardinality);
    if (id == item.annotations().end() || size == item.annotations().end()) return;
    std::uint64_t cardinality = 0;
    std::from_chars(size->second.data(), size->second.data() + size->second.size(), cardinality);
    if (++members_[id->second] >= cardinality) members_.erase(id->second);
  }
  [[nodiscard]] bool any() const { return !members_.empty(); }

 private:
  std::map<std::string, std::uint64_t> members_;
};

}  // namespace

void add_job_file_options(Command& command, JobFileFlags& flags) {
  command
      .argument("JOBS", flags.path,
                "A job file, Kubernetes manifests or an sbatch script; - is standard input")
      .required();
  command.option("-q,--queue", flags.queue, "Use this queue instead of the file's").value("NAME");
  command.option("--image", flags.image, "The image that an sbatch script runs in").value("IMAGE");
  command.flag("--strict", flags.strict, "Refuse a file with unknown keys, instead of warning");
}

Result<spec::JobFile> load_job_file(const JobFileFlags& flags, spec::ScriptOptions script) {
  script.image = flags.image;
  BERTH_ASSIGN(spec::JobFile file, spec::read_job_file(flags.path, script));
  if (flags.strict && !file.warnings.empty()) return invalid("{}", fmt::join(file.warnings, "\n"));
  for (const std::string& warning : file.warnings) warn(warning);
  for (const std::string& remark : file.notes) warn(remark);
  if (!flags.queue.empty()) {
    for (spec::JobBatch& batch : file.batches) batch.job_set.queue = flags.queue;
  }
  return file;
}

Result<spec::SiteDefaults> ask_for_site_defaults(const Client& client) {
  const auto site =
      client.call<v1::JobDefaults>("berth.v1.Jobs/GetJobDefaults", v1::JobDefaultsRequest());
  if (!site && site.error().code == ErrorCode::unimplemented) return spec::SiteDefaults();
  BERTH_TRY(site);
  return spec::SiteDefaults{site->image(),
                            site->millicores_per_gpu(),
                            site->memory_per_gpu(),
                            site->shared_memory_per_gpu(),
                            {site->pools().begin(), site->pools().end()},
                            {site->queues().begin(), site->queues().end()}};
}

spec::JobItems Slice::items() const {
  spec::JobItems items;
  for (const int index : indices) *items.Add() = batch->items[index];
  return items;
}

api::JobSubmitRequest Slice::submit_request() const {
  api::JobSubmitRequest request;
  request.set_queue(batch->job_set.queue);
  request.set_job_set_id(batch->job_set.name);
  *request.mutable_job_request_items() = items();
  return request;
}

tl::unexpected<Error> Slice::locate(Error error) const {
  return fail(spec::locate(*batch, std::move(error), indices));
}

std::vector<Slice> slice_jobs(const spec::JobFile& file, int jobs_per_slice,
                              std::span<const std::size_t> order) {
  // Every server takes 4 MiB.
  constexpr std::size_t usual_bytes = 3 << 20;
  constexpr std::size_t most_bytes = (4 << 20) - (64 << 10);
  constexpr std::size_t framing_bytes = 8;

  std::vector<std::size_t> starts{0};
  for (const spec::JobBatch& batch : file.batches)
    starts.push_back(starts.back() + batch.items.size());
  std::vector<Slice> slices;
  OpenGangs gangs;
  bool has_cut_gang = false;
  std::size_t bytes = 0;
  for (std::size_t turn = 0; turn < starts.back(); ++turn) {
    const std::size_t place = order.empty() ? turn : order[turn];
    const auto start = std::prev(std::ranges::upper_bound(starts, place));
    const spec::JobBatch& batch = file.batches[start - starts.begin()];
    const auto index = static_cast<int>(place - *start);
    const std::size_t item_bytes = batch.items[index].ByteSizeLong() + framing_bytes;
    const bool is_new_batch = slices.empty() || slices.back().batch != &batch;
    if (is_new_batch && order.empty()) gangs = {};
    if (is_new_batch || bytes + item_bytes > most_bytes ||
        (!gangs.any() && (has_cut_gang || bytes >= usual_bytes ||
                          std::ssize(slices.back().indices) >= jobs_per_slice))) {
      slices.push_back({&batch, *start});
      has_cut_gang = gangs.any();
      bytes = 0;
    }
    slices.back().indices.push_back(index);
    bytes += item_bytes;
    gangs.pass(batch.items[index]);
  }
  return slices;
}

Result<v1::AssignPoolsResponse> ask_for_pools(const Client& client, const Slice& slice) {
  v1::AssignPoolsRequest request;
  request.set_queue(slice.batch->job_set.queue);
  *request.mutable_jobs() = slice.items();
  auto response = client.call<v1::AssignPoolsResponse>("berth.v1.Pools/AssignPools", request);
  if (!response) return slice.locate(response.error());
  return response;
}

Json assignment_json(const v1::PoolAssignment& assignment) {
  return {{"pool", assignment.pools().empty() ? Json() : Json(assignment.pools(0))},
          {"pools", json_list(assignment.pools())},
          {"reasons", sorted(assignment.reasons())}};
}

std::vector<std::string> job_labels(const spec::JobFile& file) {
  std::vector<std::string> labels;
  for (const spec::JobBatch& batch : file.batches) {
    for (const api::JobSubmitRequestItem& item : batch.items) {
      labels.push_back(std::to_string(labels.size() + 1));
      const auto name = item.annotations().find(spec::annotation::name);
      const std::string& word = name != item.annotations().end() ? name->second : item.client_id();
      if (!word.empty()) labels.back() += " " + word;
    }
  }
  return labels;
}

std::string unique_token() {
  return fmt::format("{:016x}{:08x}", os::random_seed(), os::random_seed() >> 32);
}

}  // namespace berth::cli
