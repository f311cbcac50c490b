#include "store/history/subjects.h"

#include <algorithm>
#include <map>

#include "model/text.h"
#include "spec/documents/names.h"
#include "spec/documents/scalars.h"
#include "spec/jobs/job_ties.h"

namespace berth::store {
namespace {

// Among a million ids, most words of four letters are the end of one, and a mistyped name must not
// stand for a stranger's job.
constexpr std::size_t shortest_id_end = 6;
// The last five hexadecimal digits.
constexpr std::uint64_t compared_id_bits = 0xFFFFF;
constexpr std::size_t id_length = 26;
// Each is looked for among all jobs.
constexpr std::size_t most_id_ends = 1000;

static_assert(static_cast<int>(JobState::succeeded) == 4 &&
              static_cast<int>(JobState::cancelled) == 6);
constexpr std::string_view has_failed = "state > 4";
constexpr std::string_view was_abandoned = "state = 6 AND cancelled_by IS NULL";

std::string select_job_subjects(std::string_view from) {
  return fmt::format(R"(
    SELECT id, queue, (SELECT name FROM job_sets WHERE id = job_set), owner, name, live,
           {}, {}, spec, millis(changed_at), gang_id, gang_cardinality, array_id, 0, labels, ''
    FROM {})",
                     has_failed, was_abandoned, from);
}

std::string select_array_subjects(const std::string& condition) {
  return R"(
    SELECT id, queue, (SELECT name FROM job_sets WHERE id = job_set), owner, name, ended_at IS NULL,
           has_failure, false, NULL, NULL, NULL, NULL, NULL, throttle, labels, indices
    FROM arrays )" +
         condition;
}

JobId find_rerun_label(std::string_view labels) {
  static const std::string start = fmt::format(",{}=", spec::label::rerun_of);
  const std::size_t place = labels.find(start);
  if (place == std::string_view::npos) return {};
  return parse_job_id(labels.substr(place + start.size(), id_length)).value_or(JobId());
}

Result<std::vector<Subject>> read_subjects(Connection& connection, const Statement& statement,
                                           const std::string& sql) {
  std::vector<Subject> subjects;
  BERTH_TRY(statement.run(connection, sql, [&](Row& row) {
    Subject& subject = subjects.emplace_back(
        Subject{.id = row.id<JobId>(),
                .job_set = {row.text(), row.text()},
                .owner = row.text(),
                .name = row.text(),
                .is_live = row.flag(),
                .has_failure = row.flag(),
                .was_abandoned = row.flag(),
                .spec = static_cast<SpecId>(row.integer()),
                .changed_at = row.time(),
                .gang = {row.text(), static_cast<std::uint32_t>(row.integer())},
                .array = row.id<JobId>(),
                .shape = {.throttle = static_cast<std::uint32_t>(row.integer())},
                .rerun_of = find_rerun_label(row.view())});
    if (Result<ArrayIndices> indices = ArrayIndices::parse(row.view())) {
      subject.shape.indices = std::make_shared<const ArrayIndices>(std::move(*indices));
    }
  }));
  return subjects;
}

Resolution task_to_come(const Subject& array, JobId id) {
  return {{.id = id, .job_set = array.job_set, .owner = array.owner, .array = array.id}};
}

// The id with this end and zeros before it. Nothing if the text could be no end of one.
std::optional<JobId> as_id_end(std::string_view text) {
  if (text.size() < shortest_id_end || text.size() >= id_length) return std::nullopt;
  return parse_job_id(std::string(id_length - text.size(), '0') + std::string(text));
}

// Of jobs and arrays, by three bytes. A pack's ids count up, so its ends say if it can have one.
Result<std::vector<JobId>> find_ids_with_last_bytes_of(Connection& connection, JobId end) {
  std::string bytes;
  append_big_endian(bytes, end.low);
  Statement statement;
  const std::string sql = fmt::format(R"(
    SELECT j.id
    FROM (SELECT first_job, last_job, substring(uuid_send(first_job) FROM 14) AS low,
                 substring(uuid_send(last_job) FROM 14) AS high FROM job_packs OFFSET 0) p,
    LATERAL (SELECT id FROM jobs WHERE id BETWEEN first_job AND last_job
             AND substring(uuid_send(id) FROM 14) = {0} OFFSET 0) j
    WHERE {0} BETWEEN low AND high OR high < low
    UNION ALL SELECT id FROM arrays WHERE substring(uuid_send(id) FROM 14) = {0})",
                                      statement.bind(Bytes{std::string_view(bytes).substr(5)}));
  std::vector<JobId> ids;
  BERTH_TRY(statement.run(connection, sql, [&](Row& row) { ids.push_back(row.id<JobId>()); }));
  return ids;
}

// Finds the ids that references could stand for, each kind in one statement.
class ReferenceFinder {
 public:
  ReferenceFinder(Connection& connection, const Asker& asker)
      : connection_(connection), asker_(asker) {}

  Status look_up(std::span<const std::string> references) {
    std::vector<std::string> texts;
    for (const std::string& reference : references) {
      if (parse_job_id(reference) || !is_clean(reference)) continue;
      texts.push_back(reference);
      if (const auto task = spec::split_task_reference(reference)) texts.emplace_back(task->array);
    }
    BERTH_TRY(look_up_names(texts));
    std::erase_if(texts, [&](const std::string& text) {
      return by_name_.contains(text) || !as_id_end(text);
    });
    BERTH_TRY(look_up_id_ends(texts));

    std::vector<JobId> ids;
    for (const std::string& reference : references) {
      const auto task = spec::split_task_reference(reference);
      for (const std::string_view text : {std::string_view(reference), task ? task->array : ""}) {
        if (const Result<JobId> id = id_of(text)) ids.push_back(*id);
      }
    }
    // First, so that no task can get its row between the two.
    BERTH_ASSIGN(
        growing_arrays_,
        read_subjects(connection_, {},
                      select_array_subjects("WHERE ended_at IS NULL AND stored_tasks < tasks")));
    BERTH_ASSIGN(subjects_, find_subjects(connection_, ids));
    ids.clear();
    for (const std::string& reference : references) {
      const Result<Resolution> found = resolve(reference);
      if (found && !subjects_.contains(found->subject.id)) ids.push_back(found->subject.id);
    }
    BERTH_ASSIGN(Subjects tasks, find_subjects(connection_, ids));
    subjects_.merge(tasks);
    return {};
  }

  [[nodiscard]] Result<Resolution> resolve(const std::string& reference) const {
    Result<Resolution> whole = find(reference);
    const auto task = spec::split_task_reference(reference);
    const Result<Resolution> array = whole || !task ? whole : find(task->array);
    if (whole || !array || !array->subject.is_array()) return whole;
    const std::optional<std::uint32_t> ordinal =
        array->subject.shape.indices->ordinal_of(task->index);
    if (!ordinal) {
      return fail(ErrorCode::not_found, "array {} has no task {}; its indices are {}",
                  spec::quote(task->array), task->index,
                  clean_text(array->subject.shape.indices->text(), 100));
    }
    const JobId id = task_id(array->subject.id, *ordinal);
    if (const auto stored = subjects_.find(id); stored != subjects_.end())
      return Resolution{stored->second};
    return task_to_come(array->subject, id);
  }

 private:
  Status look_up_names(const std::vector<std::string>& names) {
    if (names.empty()) return {};
    Statement statement;
    const std::string all = statement.bind_all(names);
    const std::string sql = fmt::format(R"(
      SELECT u.name, greatest(
        (SELECT id FROM jobs WHERE name = u.name COLLATE "C" AND coalesce(owner, '') = {1} ORDER BY id DESC LIMIT 1),
        (SELECT id FROM arrays WHERE name = u.name COLLATE "C" AND coalesce(owner, '') = {1} ORDER BY id DESC LIMIT 1))
      FROM (SELECT DISTINCT unnest({0})) u (name))",
                                        all, statement.bind(asker_.user));
    return statement.run(connection_, sql, [&](Row& row) {
      std::string name = row.text();
      if (const auto id = row.id<JobId>(); !id.empty()) by_name_[std::move(name)] = id;
    });
  }

  Status look_up_id_ends(const std::vector<std::string>& texts) {
    if (texts.empty()) return {};
    std::vector<std::string> digits;
    for (const std::string& text : std::span(texts).first(std::min(texts.size(), most_id_ends))) {
      digits.push_back(fmt::format("{:05x}", as_id_end(text)->low & compared_id_bits));
    }
    Statement statement;
    std::string condition = "right(id::text, 5) = ANY (" + statement.bind_all(digits) + ")";
    if (asker_.queues) condition += " AND queue = ANY (" + statement.bind_all(*asker_.queues) + ")";
    const std::string sql = fmt::format(
        "SELECT id FROM jobs WHERE {0} UNION ALL SELECT id FROM arrays WHERE {0}", condition);
    return statement.run(connection_, sql, [&](Row& row) {
      const auto id = row.id<JobId>();
      by_end_.emplace(id.low & compared_id_bits, id);
    });
  }

  [[nodiscard]] Result<JobId> id_of(std::string_view text) const {
    if (const std::optional<JobId> id = parse_job_id(text)) return *id;
    if (const auto named = by_name_.find(text); named != by_name_.end()) return named->second;
    std::vector<JobId> matches;
    if (const std::optional<JobId> end = as_id_end(text)) {
      const std::string wanted = to_text(*end).substr(id_length - text.size());
      for (auto [each, last] = by_end_.equal_range(end->low & compared_id_bits); each != last;
           ++each) {
        if (to_text(each->second).ends_with(wanted)) matches.push_back(each->second);
      }
    }
    if (matches.size() == 1) return matches.front();
    if (matches.size() > 1) {
      return invalid("{} is the end of {} ids; give more of it", spec::quote(text), matches.size());
    }
    return fail(ErrorCode::not_found,
                "{} is not a job id, the end of one, or the name of one of your jobs; `berth jobs` "
                "lists them",
                spec::quote(text));
  }

  [[nodiscard]] Result<Resolution> find(std::string_view text) const {
    BERTH_ASSIGN(const JobId id, id_of(text));
    const auto found = subjects_.find(id);
    if (found != subjects_.end()) return Resolution{found->second, by_name_.contains(text)};
    for (const Subject& array : growing_arrays_) {
      if (array.id < id && id < task_id(array.id, array.shape.indices->size()))
        return task_to_come(array, id);
    }
    return fail(ErrorCode::not_found, "there is no job {}; `berth jobs` lists them", to_text(id));
  }

  Connection& connection_;
  const Asker& asker_;
  std::map<std::string, JobId, std::less<>> by_name_;
  std::multimap<std::uint64_t, JobId> by_end_;
  Subjects subjects_;
  // Those with tasks that have yet to be stored.
  std::vector<Subject> growing_arrays_;
};

// A gang's id is used again once it has ended, so members of one gang were live together.
bool were_live_together(const Subject& a, const Subject& b) {
  const auto& [earlier, later] = a.id < b.id ? std::tie(a, b) : std::tie(b, a);
  return earlier.is_live || earlier.id.high == later.id.high ||
         earlier.changed_at >= later.id.made_at();
}

}  // namespace

Result<Subjects> find_subjects(Connection& connection, std::span<const JobId> ids) {
  Subjects by_id;
  if (ids.empty()) return by_id;
  Statement statement;
  const std::string wanted = "WHERE id = ANY (" + statement.bind_all(ids) + ")";
  const std::string sql =
      select_job_subjects("jobs " + wanted) + " UNION ALL " + select_array_subjects(wanted);
  BERTH_ASSIGN(std::vector<Subject> subjects, read_subjects(connection, statement, sql));
  for (Subject& subject : subjects) by_id[subject.id] = std::move(subject);
  return by_id;
}

Result<std::vector<Result<Resolution>>> resolve_references(Connection& connection,
                                                           std::span<const std::string> references,
                                                           const Asker& asker) {
  ReferenceFinder finder(connection, asker);
  BERTH_TRY(finder.look_up(references));
  std::vector<Result<Resolution>> found;
  for (const std::string& reference : references) found.push_back(finder.resolve(reference));
  return found;
}

Result<std::vector<JobId>> find_ids_for(Connection& connection, const std::string& text) {
  std::vector<JobId> ids;
  if (const std::optional<JobId> id = parse_job_id(text); id && !id->empty()) ids.push_back(*id);
  if (const std::optional<JobId> end = as_id_end(text)) {
    BERTH_ASSIGN(ids, find_ids_with_last_bytes_of(connection, *end));
    const std::string wanted = to_text(*end).substr(id_length - text.size());
    std::erase_if(ids, [&](JobId id) { return !to_text(id).ends_with(wanted); });
  }
  Statement statement;
  const std::string sql = "SELECT array_id FROM jobs WHERE array_id IS NOT NULL AND client_id = " +
                          statement.bind(text);
  BERTH_TRY(statement.run(connection, sql, [&](Row& row) { ids.push_back(row.id<JobId>()); }));
  return ids;
}

Result<std::vector<Subject>> find_gang(Connection& connection, const Subject& job) {
  if (job.gang.id.empty()) return std::vector{job};
  Statement statement;
  const std::string gang = statement.bind(job.gang.id);
  const std::string same =
      fmt::format("gang_id = {} AND queue = {}", gang, statement.bind(job.job_set.queue));
  const std::string sql =
      select_job_subjects(fmt::format(R"((
    (SELECT * FROM jobs WHERE {0} AND id < {1} ORDER BY id DESC LIMIT {2}) UNION ALL
    (SELECT * FROM jobs WHERE {0} AND id >= {1} ORDER BY id LIMIT {2} + 1)) j ORDER BY id)",
                                      same, statement.bind(job.id), job.gang.cardinality - 1));
  BERTH_ASSIGN(std::vector<Subject> near, read_subjects(connection, statement, sql));
  std::erase_if(near, [&](const Subject& other) {
    return other.gang.cardinality != job.gang.cardinality || !were_live_together(job, other);
  });
  if (near.empty()) return std::vector{job};
  // The two clocks may differ. If too many are left, those that were submitted closest together.
  const std::size_t size = std::min<std::size_t>(near.size(), job.gang.cardinality);
  const auto spread = [&](std::size_t first) {
    return near[first + size - 1].id.high - near[first].id.high;
  };
  std::size_t best = 0;
  for (std::size_t first = 1; first + size <= near.size(); ++first) {
    if (spread(first) < spread(best)) best = first;
  }
  const std::span members = std::span(near).subspan(best, size);
  return std::vector(members.begin(), members.end());
}

Result<std::vector<FailedTask>> find_failed_tasks(Connection& connection, const Subject& array) {
  std::vector<FailedTask> tasks;
  if (!array.has_failure) return tasks;
  Statement statement;
  const std::string first = statement.bind(array.id);
  const std::string sql =
      fmt::format("SELECT array_index, {} FROM jobs WHERE id > {} AND id < {} AND {} ORDER BY id",
                  was_abandoned, first,
                  statement.bind(task_id(array.id, array.shape.indices->size())), has_failed);
  BERTH_TRY(statement.run(connection, sql, [&](Row& row) {
    tasks.push_back({static_cast<std::uint32_t>(row.integer()), row.flag()});
  }));
  return tasks;
}

Result<std::vector<std::string>> find_queues_with_job_set(Connection& connection,
                                                          const std::string& name) {
  Statement statement;
  const std::string sql =
      "SELECT queue FROM job_sets WHERE name = " + statement.bind(name) + " ORDER BY 1";
  std::vector<std::string> queues;
  BERTH_TRY(statement.run(connection, sql, [&](Row& row) { queues.push_back(row.text()); }));
  return queues;
}

}  // namespace berth::store
