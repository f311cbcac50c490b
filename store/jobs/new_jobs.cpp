#include "store/jobs/new_jobs.h"

#include <algorithm>

#include "store/jobs/arrays.h"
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
    SELECT queue, client_id, coalesce(array_id, id) FROM ({rows}) u (queue, client_id)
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

RareColumns rare_columns_of(const Batch& batch) {
  const auto needs_them = [](const SubmittedJob& each) {
    return !each.name.empty() || !each.labels.empty() || each.array.indices ||
           each.job.traits.extras != JobExtras();
  };
  const auto has_such = [&](const Submission& each) {
    return std::ranges::any_of(each.jobs, needs_them);
  };
  return !batch.later_tasks.empty() || std::ranges::any_of(batch.submissions, has_such)
             ? RareColumns::included
             : RareColumns::left_out;
}

// The rows that one batch adds.
class NewRows {
 public:
  NewRows(Batch& batch, SchedulingKeyWriter& keys, const Term& term)
      : keys_(keys),
        next_pack_(term.next_pack),
        first_event_(term.next_event_position),
        jobs_(rare_columns_of(batch)) {
    for (Submission& submission : batch.submissions) add(submission);
    for (TaskRange& tasks : batch.later_tasks) {
      tasks.first.spec = next_spec();
      add_tasks(tasks, {});
      arrays_.count_stored(tasks);
    }
  }

  // Gives the next pack's id.
  Result<std::int64_t> write(Connection& connection) && {
    BERTH_TRY(std::move(jobs_).write(connection));
    BERTH_TRY(packs_.run(connection, R"(
      WITH u (id, job_set, first_job, last_job, first_event, jobs, has_client_ids, queue, name,
              specs, array_id)
        AS ({rows}),
      sets AS (INSERT INTO job_sets SELECT DISTINCT job_set, queue, name FROM u
               ON CONFLICT DO NOTHING),
      specs AS (INSERT INTO spec_packs SELECT id, specs FROM u WHERE array_id IS NULL)
      INSERT INTO job_packs
      SELECT id, job_set, first_job, last_job, first_event, NULL, jobs, has_client_ids, queue,
             array_id
      FROM u)"));
    BERTH_TRY(std::move(arrays_).write(connection));
    BERTH_TRY(std::move(conditions_).write(connection));
    return next_pack_;
  }

 private:
  [[nodiscard]] SpecId next_spec() const {
    return static_cast<SpecId>(next_pack_ * specs_per_pack);
  }

  void add(Submission& submission) {
    submission.set_conditions();
    std::span<SubmittedJob> rest = submission.jobs;
    for (const PackedSpecs& pack : submission.packs) {
      if (rest.front().array.indices) {
        add_array(rest.front(), pack, submission);
      } else {
        add_pack(pack, rest.first(pack.count));
      }
      rest = rest.subspan(pack.count);
    }
  }

  void add_pack(const PackedSpecs& pack, std::span<SubmittedJob> jobs) {
    const JobSet& names = *jobs.front().job.job_set;
    const Digest job_set = digest_of(names);
    JobId first;
    JobId last;
    std::int32_t count = 0;
    bool has_client_ids = false;
    std::int64_t spec = next_pack_ * specs_per_pack;
    for (SubmittedJob& each : jobs) {
      each.job.spec = static_cast<SpecId>(spec++);
      if (each.duplicate) continue;
      const GangSpec* gang = each.job.traits.gang.get();
      jobs_.add({each, each.job, gang != nullptr ? *gang : no_gang_, each.owner(), job_set,
                 keys_.id_of(each.job.traits.key)});
      if (each.job.conditions) conditions_.add(each.job.id, *each.job.conditions);
      if (count++ == 0) first = each.job.id;
      last = each.job.id;
      has_client_ids = has_client_ids || !each.client_id.empty();
    }
    if (count == 0) return;
    packs_.add(next_pack_++, job_set, first, last, first_event_, count, has_client_ids, names.queue,
               names.name, Bytes{pack.bytes}, {});
  }

  void add_array(SubmittedJob& array, const PackedSpecs& spec, const Submission& submission) {
    if (array.duplicate) return;
    array.job.spec = next_spec();
    arrays_.add(array, spec);
    if (array.job.conditions) conditions_.add(array.job.id, *array.job.conditions);
    add_tasks(submission.first_tasks_of(array),
              {.client_id = array.client_id, .external_uri = array.external_uri});
  }

  void add_tasks(const TaskRange& tasks, const SubmittedJob& of_first) {
    const SubmittedJob of_others;
    const JobSet& names = *tasks.first.job_set;
    const Digest job_set = digest_of(names);
    const Digest key = keys_.id_of(tasks.first.traits.key);
    for (std::uint32_t start = 0; start < tasks.count; start += specs_per_pack) {
      const std::uint32_t end = std::min<std::uint32_t>(start + specs_per_pack, tasks.count);
      for (std::uint32_t place = start; place < end; ++place) {
        const NewJob task = tasks.task(place);
        jobs_.add({place == 0 ? of_first : of_others, task, no_gang_, tasks.owner, job_set, key,
                   tasks.array, tasks.indices->at(ordinal_in(tasks.array, task.id))});
      }
      packs_.add(next_pack_++, job_set, tasks.task(start).id, tasks.task(end - 1).id, first_event_,
                 static_cast<std::int32_t>(end - start), start == 0 && !of_first.client_id.empty(),
                 names.queue, names.name, {}, tasks.array);
    }
  }

  const GangSpec no_gang_;
  SchedulingKeyWriter& keys_;
  std::int64_t next_pack_;
  std::int64_t first_event_;
  JobInserts jobs_;
  Rows<std::int64_t, Digest, JobId, JobId, std::int64_t, std::int32_t, bool, std::string,
       std::string, Bytes, JobId>
      packs_;
  ArrayWrites arrays_;
  ConditionInserts conditions_;
};

bool has_duplicates(const Submission& submission) {
  return std::ranges::any_of(submission.jobs, &SubmittedJob::duplicate);
}

}  // namespace

Result<ClientIds> find_client_ids(Connection& connection, const Submission& submission) {
  Rows<std::string, std::string> wanted;
  for (const SubmittedJob& job : submission.jobs) {
    if (!job.client_id.empty()) wanted.add(job.job.job_set->queue, job.client_id);
  }
  ClientIds known;
  BERTH_TRY(wanted.run(connection,
                       "SELECT queue, client_id FROM ({rows}) u (queue, client_id) JOIN jobs USING "
                       "(queue, client_id)",
                       [&](Row& row) { known.insert({row.text(), row.text()}); }));
  return known;
}

Status NewJobWriter::write(Connection& connection, Batch& batch, SchedulingKeyWriter& keys,
                           Term& term) {
  const std::span<Submission> submissions = batch.submissions;
  const std::size_t jobs = batch.new_jobs();
  if (jobs == 0) return {};

  // The unique index checks every client id anyway, so most large batches leave that to it.
  if (jobs >= fewest_jobs_to_store_unchecked && batches_of_wave_left_ == 0) {
    NewRows rows(batch, keys, term);
    BERTH_TRY(connection.begin());
    const Status stored = std::move(rows).write(connection).and_then([&](std::int64_t next_pack) {
      // The index's refusal may come out only here.
      return connection.commit().map([&] { term.next_pack = next_pack; });
    });
    if (stored) return {};
    if (stored.error().code != ErrorCode::already_exists) return fail(stored.error());
    connection.roll_back();
  }

  BERTH_TRY(mark_duplicates(connection, submissions));
  batches_of_wave_left_ = std::ranges::any_of(submissions, has_duplicates)
                              ? batches_per_wave
                              : std::max(batches_of_wave_left_ - 1, 0);
  BERTH_ASSIGN(term.next_pack, NewRows(batch, keys, term).write(connection));
  return {};
}

}  // namespace berth::store
