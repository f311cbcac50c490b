#include "store/jobs/live_jobs.h"

#include <absl/container/flat_hash_map.h>

#include "store/jobs/job_rows.h"
#include "store/schema/codec.h"

namespace berth::store {
namespace {

constexpr int packs_per_page = 256;

// Reads a page of packs, then their jobs, then their runs, then the keys that those name.
class LiveJobPages {
 public:
  LiveJobPages(Connection& connection, ConditionsByChild pending, std::span<const LiveArray> arrays)
      : connection_(connection), pending_(std::move(pending)), arrays_(arrays) {}

  // Gives false at the end.
  Result<bool> read_next(const LiveJobReader& read) {
    BERTH_TRY(read_packs());
    if (packs_.empty()) return false;
    BERTH_TRY(read_jobs());
    BERTH_TRY(read_runs());
    BERTH_TRY(read_keys());
    for (LiveJobRow& each : jobs_) BERTH_TRY(pass_on(each, read));
    return true;
  }

 private:
  struct Pack {
    JobId first;
    JobId last;
    JobSetPtr job_set;
  };

  // Its key is not its job's where the node decided the part of a GPU.
  struct StoredRun {
    Run run;
    Digest key;
  };

  Status read_packs() {
    Statement statement;
    const std::string after =
        packs_.empty() ? "" : "AND first_job > " + statement.bind(packs_.back().first);
    packs_.clear();
    const std::string sql = fmt::format(R"(
      SELECT first_job, last_job, job_set, queue, (SELECT name FROM job_sets WHERE id = job_set)
      FROM job_packs WHERE ended_at IS NULL {} ORDER BY first_job LIMIT {})",
                                        after, packs_per_page);
    return read_binary(connection_, statement, sql, [&](BinaryRow& row) {
      Pack& pack = packs_.emplace_back(Pack{row.id<JobId>(), row.id<JobId>()});
      JobSetPtr& job_set = job_sets_[row.id<Digest>()];
      if (!job_set) job_set = std::make_shared<const JobSet>(JobSet{row.text(), row.text()});
      pack.job_set = job_set;
    });
  }

  Status read_jobs() {
    std::vector<JobId> firsts;
    std::vector<JobId> lasts;
    for (const Pack& pack : packs_) {
      firsts.push_back(pack.first);
      lasts.push_back(pack.last);
    }
    Statement statement;
    const std::string from = statement.bind_all(firsts);
    const std::string sql = fmt::format(R"(
      SELECT j.* FROM unnest({}, {}) p (first_job, last_job), LATERAL (
        SELECT {} FROM jobs WHERE id BETWEEN first_job AND last_job AND live
        ORDER BY id OFFSET 0) j)",
                                        from, statement.bind_all(lasts), live_job_columns());
    jobs_.clear();
    return read_binary(connection_, statement, sql,
                       [&](BinaryRow& row) { jobs_.push_back(take_live_job(row)); });
  }

  Status read_keys() {
    std::vector<Digest> missing;
    for (const LiveJobRow& each : jobs_) {
      if (keys_.try_emplace(each.key).second) missing.push_back(each.key);
    }
    for (const auto& [id, each] : runs_) {
      if (keys_.try_emplace(each.key).second) missing.push_back(each.key);
    }
    if (missing.empty()) return {};
    Statement statement;
    const std::string sql =
        "SELECT id, (SELECT definition FROM scheduling_keys WHERE id = u.id) FROM unnest(" +
        statement.bind_all(missing) + ") u (id)";
    return read_binary(connection_, statement, sql, [&](BinaryRow& row) {
      KeyPtr& kept = keys_[row.id<Digest>()];
      const std::string_view definition = row.view();
      if (Result<SchedulingKey> key = decode_key(definition); key && !definition.empty()) {
        kept = std::make_shared<const SchedulingKey>(std::move(*key));
      }
    });
  }

  Status read_runs() {
    runs_.clear();
    std::vector<RunId> ids;
    for (const LiveJobRow& each : jobs_) {
      if (each.progress.state != JobState::queued) ids.push_back(each.latest_run);
    }
    if (ids.empty()) return {};
    Statement statement;
    const std::string sql = fmt::format(R"(
      SELECT r.* FROM unnest({}) u (id), LATERAL (
        SELECT id, job, state, executor, node, pool, gpus, scheduled_priority, executor_instance,
               leased_at, pending_at, started_at, key FROM runs WHERE id = u.id OFFSET 0) r)",
                                        statement.bind_all(ids));
    return read_binary(connection_, statement, sql, [&](BinaryRow& row) {
      const Run run{.id = row.id<RunId>(),
                    .job = row.id<JobId>(),
                    .state = static_cast<RunState>(row.integer()),
                    .placement = std::make_shared<const Placement>(
                        Placement{{row.text(), row.text()}, row.text(), decode_gpus(row.view())}),
                    .scheduled_priority = static_cast<std::int32_t>(row.integer()),
                    .executor_instance = static_cast<std::uint64_t>(row.integer()),
                    .leased_at = row.time(),
                    .pending_at = row.time(),
                    .started_at = row.time()};
      runs_.emplace(run.id, StoredRun{run, row.id<Digest>()});
    });
  }

  // A task has its array's name. Its id lies between the array's and that of the next to be stored.
  void name_if_task(NewJob& job) const {
    const auto next = std::ranges::upper_bound(arrays_, job.id, {},
                                               [](const LiveArray& each) { return each.array.id; });
    if (next == arrays_.begin()) return;
    const NewJob& unstored = std::prev(next)->rest.first;
    if (job.id < unstored.id) job.traits.name_stem = unstored.traits.name_stem;
  }

  Status pass_on(LiveJobRow& stored, const LiveJobReader& read) {
    stored.job.job_set = std::ranges::lower_bound(packs_, stored.job.id, {}, &Pack::last)->job_set;
    if (!stored.gang.id.empty()) {
      stored.job.traits.gang = std::make_shared<const GangSpec>(std::move(stored.gang));
    }
    if (!owner_ || *owner_ != stored.owner)
      owner_ = std::make_shared<const std::string>(stored.owner);
    stored.job.traits.owner = owner_;
    name_if_task(stored.job);
    stored.job.traits.key = keys_[stored.key];
    const bool is_queued = stored.progress.state == JobState::queued;
    const auto found = is_queued ? runs_.end() : runs_.find(stored.latest_run);
    Run* const run = found == runs_.end() ? nullptr : &found->second.run;
    if (run != nullptr) run->key = keys_[found->second.key];
    if (!stored.job.traits.key || stored.job.job_set->name.empty() ||
        (!is_queued && (run == nullptr || !run->key))) {
      return fail(ErrorCode::data_loss,
                  "job {} lacks its job set, key or run; restore the database from a backup",
                  to_text(stored.job.id));
    }
    if (auto own = pending_.extract(stored.job.id)) stored.job.conditions = std::move(own.mapped());
    read.job(stored.job, stored.progress, run);
    return {};
  }

  Connection& connection_;
  ConditionsByChild pending_;
  // By id.
  std::span<const LiveArray> arrays_;
  absl::flat_hash_map<Digest, JobSetPtr> job_sets_;
  absl::flat_hash_map<Digest, KeyPtr> keys_;
  // Of the latest job, which the next one mostly shares.
  std::shared_ptr<const std::string> owner_;
  // Of the present page.
  std::vector<Pack> packs_;
  std::vector<LiveJobRow> jobs_;
  absl::flat_hash_map<RunId, StoredRun> runs_;
};

}  // namespace

Status read_live_jobs(Connection& connection, const LiveJobReader& read,
                      const std::function<Status()>& between_pages) {
  BERTH_ASSIGN(ConditionsByChild pending, read_pending_conditions(connection));
  BERTH_ASSIGN(const std::vector<LiveArray> arrays, read_live_arrays(connection, pending));
  for (const LiveArray& array : arrays) read.array(array);
  for (LiveJobPages pages(connection, std::move(pending), arrays);;) {
    BERTH_TRY(connection.begin());
    // A plan that suits a small table would cost every page the whole history.
    BERTH_TRY(
        connection.run("SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; "
                       "SET LOCAL jit = off"));
    BERTH_ASSIGN(const bool has_more, pages.read_next(read));
    BERTH_TRY(connection.commit());
    if (!has_more) return {};
    BERTH_TRY(between_pages());
  }
}

}  // namespace berth::store
