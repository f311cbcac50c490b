#include "store/jobs/new_jobs.h"

#include <algorithm>

#include "store/jobs/job_rows.h"

namespace berth::store {
namespace {

// Below this, looking for client ids costs less than a savepoint does.
constexpr std::size_t fewest_jobs_to_store_unchecked = 200;

Status mark_duplicates(Connection& connection, std::span<Submission> submissions) {
  using ClientKey = std::pair<std::string_view, std::string_view>;
  absl::flat_hash_map<ClientKey, JobId> originals;
  Rows<std::string, std::string> wanted;
  for (const Submission& submission : submissions) {
    for (const SubmittedJob& job : submission.jobs) {
      if (job.client_id.empty()) continue;
      const std::string& queue = job.job.job_set->queue;
      if (originals.try_emplace({queue, job.client_id}, job.job.id).second) {
        wanted.add(queue, job.client_id);
      }
    }
  }
  BERTH_TRY(wanted.run(connection, R"(
    SELECT queue, client_id, id FROM ({rows}) u (queue, client_id)
    JOIN jobs USING (queue, client_id))",
                       [&](Row& row) {
                         const ClientKey key{row.view(), row.view()};
                         originals.at(key) = row.id<JobId>();
                       }));

  for (Submission& submission : submissions) {
    for (SubmittedJob& job : submission.jobs) {
      if (job.client_id.empty()) continue;
      const JobId original = originals.at({job.job.job_set->queue, job.client_id});
      job.duplicate = std::exchange(job.job.id, original) != original;
    }
  }
  return {};
}

// The rows that one batch of submissions adds.
class NewRows {
 public:
  NewRows(std::span<Submission> submissions, SchedulingKeyWriter& keys, const Term& term)
      : keys_(keys), next_pack_(term.next_pack), first_event_(term.next_event_position) {
    for (Submission& submission : submissions) add(submission);
  }

  // Gives the next pack's id.
  Result<std::int64_t> write(Connection& connection) && {
    BERTH_TRY(std::move(jobs_).write(connection));
    BERTH_TRY(packs_.run(connection, R"(
      WITH u (id, job_set, first_job, last_job, first_event, jobs, has_client_ids, queue, name,
              specs)
        AS ({rows}),
      sets AS (INSERT INTO job_sets SELECT DISTINCT job_set, queue, name FROM u
               ON CONFLICT DO NOTHING),
      specs AS (INSERT INTO spec_packs SELECT id, specs FROM u)
      INSERT INTO job_packs
      SELECT id, job_set, first_job, last_job, first_event, NULL, jobs, has_client_ids, queue
      FROM u)"));
    return next_pack_;
  }

 private:
  void add(Submission& submission) {
    if (submission.jobs.empty()) return;
    const Digest job_set = digest_of(*submission.jobs.front().job.job_set);
    std::span<SubmittedJob> rest = submission.jobs;
    for (const PackedSpecs& pack : submission.packs) {
      add_pack(pack, rest.first(pack.count), job_set, submission.owner);
      rest = rest.subspan(pack.count);
    }
  }

  void add_pack(const PackedSpecs& pack, std::span<SubmittedJob> jobs, Digest job_set,
                const std::string& owner) {
    JobId first;
    JobId last;
    std::int32_t count = 0;
    bool has_client_ids = false;
    std::int64_t spec = next_pack_ * specs_per_pack;
    for (SubmittedJob& each : jobs) {
      each.job.spec = static_cast<SpecId>(spec++);
      if (each.duplicate) continue;
      add_job(each, job_set, owner);
      if (count++ == 0) first = each.job.id;
      last = each.job.id;
      has_client_ids = has_client_ids || !each.client_id.empty();
    }
    if (count == 0) return;
    const JobSet& names = *jobs.front().job.job_set;
    packs_.add(next_pack_++, job_set, first, last, first_event_, count, has_client_ids, names.queue,
               names.name, Bytes{pack.bytes});
  }

  void add_job(const SubmittedJob& submitted, Digest job_set, const std::string& owner) {
    static const GangSpec no_gang;
    const NewJob& job = submitted.job;
    jobs_.add({.submitted = submitted,
               .job = job,
               .gang = job.traits.gang ? *job.traits.gang : no_gang,
               .owner = owner,
               .job_set = job_set,
               .key = keys_.id_of(job.traits.key)});
  }

  SchedulingKeyWriter& keys_;
  std::int64_t next_pack_;
  std::int64_t first_event_;
  JobInserts jobs_;
  Rows<std::int64_t, Digest, JobId, JobId, std::int64_t, std::int32_t, bool, std::string,
       std::string, Bytes>
      packs_;
};

bool has_duplicates(const Submission& submission) {
  return std::ranges::any_of(submission.jobs, &SubmittedJob::duplicate);
}

}  // namespace

Result<std::set<std::string>> find_client_ids(Connection& connection,
                                              const Submission& submission) {
  Rows<std::string, std::string> wanted;
  for (const SubmittedJob& job : submission.jobs) {
    if (!job.client_id.empty()) wanted.add(job.job.job_set->queue, job.client_id);
  }
  std::set<std::string> known;
  BERTH_TRY(wanted.run(
      connection,
      "SELECT client_id FROM ({rows}) u (queue, client_id) JOIN jobs USING (queue, client_id)",
      [&](Row& row) { known.emplace(row.view()); }));
  return known;
}

Status NewJobWriter::write(Connection& connection, std::span<Submission> submissions,
                           SchedulingKeyWriter& keys, Term& term) {
  std::size_t jobs = 0;
  for (const Submission& submission : submissions) jobs += submission.jobs.size();
  if (jobs == 0) return {};

  // The unique index checks every client id anyway, so most large batches leave that to it.
  if (jobs >= fewest_jobs_to_store_unchecked && batches_of_wave_left_ == 0) {
    BERTH_TRY(connection.begin());
    const Result<std::int64_t> stored = NewRows(submissions, keys, term).write(connection);
    if (stored) {
      term.next_pack = *stored;
      return connection.commit();
    }
    if (stored.error().code != ErrorCode::already_exists) return fail(stored.error());
    connection.roll_back();
  }

  BERTH_TRY(mark_duplicates(connection, submissions));
  batches_of_wave_left_ = std::ranges::any_of(submissions, has_duplicates)
                              ? batches_per_wave
                              : std::max(batches_of_wave_left_ - 1, 0);
  BERTH_ASSIGN(term.next_pack, NewRows(submissions, keys, term).write(connection));
  return {};
}

}  // namespace berth::store
