#include "store/jobs/conditions.h"

#include <algorithm>

#include "berth/storage.pb.h"
#include "model/job.h"
#include "store/postgres/bulk.h"
#include "store/schema/codec.h"

namespace berth::store {
namespace {

std::string encode_conditions(const Conditions& conditions) {
  google::protobuf::Arena arena;
  auto& all = *google::protobuf::Arena::CreateMessage<storage::Conditions>(&arena);
  for (const Condition& condition : conditions) {
    storage::Conditions::Condition& stored = *all.add_conditions();
    stored.set_kind(static_cast<std::uint32_t>(condition.kind));
    stored.set_was_met(condition.was_met);
    for (const JobId parent : condition.parents) {
      stored.add_parents(parent.high);
      stored.add_parents(parent.low);
    }
    if (condition.parent_indices) stored.set_parent_indices(condition.parent_indices->text());
  }
  return compress(all);
}

Result<ConditionsPtr> decode_conditions_of_job(std::string_view bytes) {
  storage::Conditions all;
  BERTH_TRY(decompress(bytes, all));
  Conditions conditions;
  for (const storage::Conditions::Condition& stored : all.conditions()) {
    Condition& condition = conditions.emplace_back(
        Condition{static_cast<ConditionKind>(stored.kind()), stored.was_met()});
    for (int word = 0; word + 1 < stored.parents_size(); word += 2) {
      condition.parents.push_back({stored.parents(word), stored.parents(word + 1)});
    }
    if (condition.kind != ConditionKind::same_index) continue;
    BERTH_ASSIGN(ArrayIndices indices, ArrayIndices::parse(stored.parent_indices()));
    condition.parent_indices = std::make_shared<const ArrayIndices>(std::move(indices));
  }
  return std::make_shared<const Conditions>(std::move(conditions));
}

Result<ConditionsByChild> read_conditions_where(Connection& connection, const Statement& statement,
                                                const std::string& condition) {
  ConditionsByChild found;
  Status decoded;
  BERTH_TRY(read_binary(connection, statement,
                        "SELECT id, definition FROM conditions WHERE " + condition,
                        [&](BinaryRow& row) {
                          ConditionsPtr& kept = found[row.id<JobId>()];
                          Result<ConditionsPtr> conditions = decode_conditions_of_job(row.view());
                          if (!conditions) decoded = fail(conditions.error());
                          kept = conditions.value_or(nullptr);
                        }));
  BERTH_TRY(decoded);
  return found;
}

// In `condition`, {0} and {1} stand for the ends of the range.
Result<SomeConditions> read_some_conditions(Connection& connection, IdRange ids,
                                            std::string_view condition) {
  constexpr std::size_t most_children = 4000;
  constexpr std::size_t most_parents = 200'000;
  Statement statement;
  const std::string first = statement.bind(ids.first);
  const std::string sql = fmt::format(
      "SELECT id, definition FROM conditions WHERE {} LIMIT {}",
      fmt::format(fmt::runtime(condition), first, statement.bind(ids.last)), most_children + 1);
  SomeConditions some;
  std::size_t parents = 0;
  Status decoded;
  BERTH_TRY(read_binary(connection, statement, sql, [&](BinaryRow& row) {
    some.is_whole = some.found.size() < most_children && parents < most_parents;
    if (!some.is_whole) return;
    const auto child = row.id<JobId>();
    const Result<ConditionsPtr> conditions = decode_conditions_of_job(row.view());
    if (!conditions) {
      decoded = fail(conditions.error());
      return;
    }
    some.found[child] = *conditions;
    for (const Condition& each : **conditions) parents += each.parents.size();
  }));
  BERTH_TRY(decoded);
  return some;
}

}  // namespace

void ConditionInserts::add(JobId child, const Conditions& conditions) {
  JobId first;
  JobId last;
  for (const Condition& condition : conditions) {
    if (condition.was_met) continue;
    const auto [least, most] = std::ranges::minmax(condition.parents);
    first = first.empty() ? least : std::min(first, least);
    last = std::max(last, most);
  }
  rows_.add(child, first, last, !first.empty(), Bytes{encode_conditions(conditions)});
}

Status ConditionInserts::write(Connection& connection) && {
  return rows_.run(connection, "INSERT INTO conditions {rows}");
}

Status settle_conditions(Connection& connection, std::span<const JobId> children) {
  if (children.empty()) return {};
  Statement statement;
  const std::string sql =
      "UPDATE conditions SET pending = false WHERE id = ANY (" + statement.bind_all(children) + ")";
  return statement.run(connection, sql);
}

Result<std::vector<ParentEnding>> find_endings(Connection& connection,
                                               std::span<const JobId> parents) {
  std::vector<ParentEnding> endings;
  Rows<JobId> wanted;
  for (const JobId parent : parents) wanted.add(parent);
  const std::string sql = fmt::format(R"(
    SELECT id, coalesce((SELECT state = {} FROM jobs WHERE id = u.id),
                        (SELECT NOT has_failure FROM arrays WHERE id = u.id))
    FROM ({{rows}}) u (id))",
                                      static_cast<int>(JobState::succeeded));
  BERTH_TRY(wanted.run(connection, sql, [&](Row& row) {
    ParentEnding& parent = endings.emplace_back(ParentEnding{row.id<JobId>()});
    if (const std::string_view has_succeeded = row.view(); !has_succeeded.empty()) {
      parent.ending = has_succeeded == "t" ? Completion::success : Completion::failure;
    }
  }));
  return endings;
}

Result<ConditionsByChild> read_pending_conditions(Connection& connection) {
  return read_conditions_where(connection, {}, "pending");
}

Result<ConditionsByChild> read_conditions_of(Connection& connection,
                                             std::span<const JobId> children) {
  Statement statement;
  return read_conditions_where(connection, statement,
                               "id = ANY (" + statement.bind_all(children) + ")");
}

Result<ConditionsByChild> read_conditions_from(Connection& connection, JobId first_parent) {
  Statement statement;
  return read_conditions_where(connection, statement,
                               "last_parent >= " + statement.bind(first_parent));
}

Result<SomeConditions> read_conditions_waiting_for(Connection& connection, IdRange parents) {
  return read_some_conditions(connection, parents,
                              "pending AND last_parent >= {0} AND first_parent <= {1}");
}

Result<SomeConditions> read_conditions_touching(Connection& connection, IdRange ids) {
  return read_some_conditions(
      connection, ids, "id BETWEEN {0} AND {1} OR last_parent >= {0} AND first_parent <= {1}");
}

Result<IdRange> widen_to_nearby_conditions(Connection& connection, IdRange ids) {
  Statement statement;
  const std::string first = statement.bind(ids.first);
  const std::string sql = fmt::format(R"(
    SELECT (SELECT id FROM conditions WHERE id < {} ORDER BY id DESC OFFSET 500 LIMIT 1),
           (SELECT id FROM conditions WHERE id > {} ORDER BY id OFFSET 1000 LIMIT 1))",
                                      first, statement.bind(ids.last));
  IdRange wider;
  BERTH_TRY(statement.run(connection, sql,
                          [&](Row& row) { wider = {row.id<JobId>(), row.id<JobId>()}; }));
  if (wider.first.empty()) wider.first = {0, 1};
  if (wider.last.empty()) wider.last = {UINT64_MAX, UINT64_MAX};
  return wider;
}

}  // namespace berth::store
