#include "store/history/event_log.h"

#include <absl/container/flat_hash_map.h>

#include "store/postgres/bulk.h"
#include "store/schema/codec.h"

namespace berth::store {
namespace {

constexpr int events_per_pack = 1000;

// Sorts events into packs by job set, keeping their order within each.
class EventPacker {
 public:
  explicit EventPacker(std::int64_t& next_position) : next_position_(next_position) {}

  storage::Event& add(const JobSetPtr& job_set, storage::Event::Kind kind, JobId job, Time at) {
    const auto [known, added] = by_pointer_.try_emplace(job_set.get());
    if (added) known->second = &*open_.try_emplace(digest_of(*job_set)).first;
    auto& [id, pack] = *known->second;
    if (pack == nullptr) pack = google::protobuf::Arena::CreateMessage<storage::EventPack>(&arena_);
    if (pack->events_size() == events_per_pack) close(id, *pack);

    storage::Event& event = *pack->add_events();
    event.set_kind(kind);
    event.set_job_high(job.high);
    event.set_job_low(job.low);
    event.set_unix_millis(at.time_since_epoch().count());
    return event;
  }

  Status write(Connection& connection, std::vector<Digest>& job_sets) {
    for (auto& [id, pack] : open_) {
      close(id, *pack);
      job_sets.push_back(id);
    }
    return rows_.run(connection, "INSERT INTO events (job_set, position, pack) {rows}");
  }

 private:
  using OpenPacks = std::map<Digest, storage::EventPack*>;

  void close(Digest job_set, storage::EventPack& pack) {
    rows_.add(job_set, next_position_++, Bytes{compress(pack)});
    pack.Clear();
  }

  std::int64_t& next_position_;
  google::protobuf::Arena arena_;
  OpenPacks open_;
  absl::flat_hash_map<const JobSet*, OpenPacks::value_type*> by_pointer_;
  Rows<Digest, std::int64_t, Bytes> rows_;
};

// The stored kinds are the engine's, after SUBMITTED.
storage::Event::Kind stored_kind(EventKind kind) {
  static_assert(static_cast<int>(EventKind::reprioritized) + 1 == storage::Event::REPRIORITIZED);
  return static_cast<storage::Event::Kind>(static_cast<int>(kind) + 1);
}

void add_details(storage::Event& stored, const JobEvent& event) {
  if (event.placement) {
    stored.set_executor(event.placement->address.executor);
    stored.set_node(event.placement->address.node);
    stored.set_pool(event.placement->pool);
  }
  if (event.key) stored.set_pod_namespace(event.key->pod_namespace);
  if (!event.pod_uid.empty()) stored.set_pod_uid(event.pod_uid);
  if (event.failure) *stored.mutable_failure() = to_message(*event.failure);
  if (event.request) {
    stored.set_requestor(event.request->user);
    stored.set_reason(event.request->reason);
  }
  if (event.kind == EventKind::preempted) stored.set_run_id(to_text(event.run));
  if (!event.preempted_for.empty()) stored.set_preempted_for(to_text(event.preempted_for));
  stored.set_new_priority(event.new_priority);
  stored.set_retryable(event.retryable);
  stored.set_attempted(event.attempted);
}

}  // namespace

Status write_events(Connection& connection, Batch& batch, std::int64_t& next_position,
                    const std::function<Status()>& store_new_jobs) {
  EventPacker packer(next_position);
  // These go first, so that a run's last use comes before its end.
  for (const VerbatimEvent& event : batch.verbatim_events) {
    packer.add(event.job_set, storage::Event::VERBATIM, {}, {}).set_message(event.message);
  }
  for (const JobEvent& event : batch.changes.events) {
    add_details(packer.add(event.job_set, stored_kind(event.kind), event.job, event.at), event);
  }
  BERTH_TRY(store_new_jobs());
  batch.for_each_new_job([&](const NewJob& job) {
    packer.add(job.job_set, storage::Event::SUBMITTED, job.id, job.id.made_at())
        .set_spec(static_cast<std::int64_t>(job.spec));
  });
  return packer.write(connection, batch.job_sets_with_events);
}

Result<std::vector<PlacedEvents>> read_events(Connection& connection, Digest job_set,
                                              std::int64_t position) {
  Statement statement;
  const std::string set = statement.bind(job_set);
  const std::string sql = fmt::format(
      "SELECT position, pack FROM events WHERE job_set = {} AND position > {} "
      "ORDER BY position LIMIT 32",
      set, statement.bind(position));
  std::vector<PlacedEvents> packs;
  int events = 0;
  Status decoded;
  BERTH_TRY(read_binary(connection, statement, sql, [&](BinaryRow& row) {
    if (!decoded || events >= events_per_pack) return;
    packs.push_back({.position = row.integer()});
    decoded = decompress(row.view(), *packs.back().pack);
    events += packs.back().pack->events_size();
  }));
  BERTH_TRY(decoded);
  return packs;
}

Result<bool> job_set_exists(Connection& connection, Digest job_set) {
  Statement statement;
  const std::string sql = "SELECT 1 FROM job_sets WHERE id = " + statement.bind(job_set);
  bool exists = false;
  BERTH_TRY(statement.run(connection, sql, [&](Row&) { exists = true; }));
  return exists;
}

}  // namespace berth::store
