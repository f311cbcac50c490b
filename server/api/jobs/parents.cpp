#include "server/api/jobs/parents.h"

#include <algorithm>
#include <set>

#include <absl/container/flat_hash_set.h>

#include "spec/documents/field_error.h"

namespace berth::server {
namespace {

constexpr std::size_t most_links_per_request = 1'000'000;

class ParentFinder {
 public:
  ParentFinder(Services& services, const Caller& caller, const spec::JobGraph& graph,
               UnknownNames unknown_names)
      : services_(services), caller_(caller), graph_(graph), unknown_names_(unknown_names) {}

  Status look_up_stored_jobs() {
    std::vector<std::string> texts;
    for (const spec::JobGraph::Item& item : graph_.items()) {
      for (const spec::Reference& reference : item.ties.references) {
        if (!graph_.find(reference) && places_.try_emplace(reference.text, texts.size()).second) {
          texts.push_back(reference.text);
        }
      }
    }
    if (texts.empty()) return {};
    BERTH_ASSIGN(stored_, services_.database.read([&](store::Connection& database) {
      return store::resolve_references(database, texts, {clean_text(caller_.user)});
    }));
    return {};
  }

  Result<Parents> parents_of(const spec::JobTies& child) {
    Parents parents;
    Conditions conditions;
    absl::flat_hash_set<std::pair<ConditionKind, JobId>> seen;
    for (const spec::Reference& reference : child.references) {
      Condition condition{reference.kind};
      Prospect prospect = Prospect::open;
      if (const auto target = graph_.find(reference)) {
        condition = graph_.condition_on(*target, reference.kind);
      } else {
        BERTH_ASSIGN(prospect, add_stored_parents(reference, child, condition));
      }
      if (prospect > parents.prospect) parents = {nullptr, prospect, reference.text};
      if (condition.parents.empty() ||
          !seen.emplace(condition.kind, condition.parents.front()).second)
        continue;
      links_ += condition.parents.size();
      if (links_ > most_links_per_request) {
        return invalid("{}: the request's jobs have over {} parents in all; submit fewer at a time",
                       reference.field(), most_links_per_request);
      }
      conditions.push_back(std::move(condition));
    }
    if (!conditions.empty())
      parents.conditions = std::make_shared<const Conditions>(std::move(conditions));
    return parents;
  }

 private:
  using Gang = std::shared_ptr<const std::vector<store::Subject>>;

  Result<Prospect> add_stored_parents(const spec::Reference& reference, const spec::JobTies& child,
                                      Condition& condition) {
    const auto at_field = [&](const Error& error) {
      // The job is at fault, not the method's own subject.
      const ErrorCode code =
          error.code == ErrorCode::not_found ? ErrorCode::invalid_argument : error.code;
      return fail(code, "{}: {}", reference.field(), error.message);
    };
    const Result<store::Resolution>& found = stored_[places_.at(reference.text)];
    if (!found) {
      const bool is_awaited = unknown_names_ == UnknownNames::awaited &&
                              found.error().code == ErrorCode::not_found &&
                              !parse_job_id(reference.text);
      return is_awaited ? Result<Prospect>(Prospect::open) : at_field(found.error());
    }
    const store::Subject& parent = found->subject;
    if (allowed_.emplace(parent.job_set.queue, parent.owner).second) {
      if (const Status allowed = check_may_name(services_, caller_, parent); !allowed)
        return at_field(allowed.error());
    }
    BERTH_TRY(spec::check_same_index(reference, child.array ? child.array->indices.get() : nullptr,
                                     parent.shape.indices.get()));
    BERTH_ASSIGN(const std::span<const store::Subject> members, members_of(parent));
    for (const store::Subject& member : members) condition.parents.push_back(member.id);
    if (reference.kind == ConditionKind::same_index)
      condition.parent_indices = parent.shape.indices;
    const Prospect prospect = prospect_of(reference.kind, members);
    condition.was_met = prospect == Prospect::met;
    return prospect;
  }

  Result<std::span<const store::Subject>> members_of(const store::Subject& job) {
    if (job.gang.id.empty()) return std::span(&job, 1);
    if (!gangs_.contains(job.id)) {
      BERTH_ASSIGN(auto members, services_.database.read([&](store::Connection& database) {
        return store::find_gang(database, job);
      }));
      const Gang gang = gangs_[job.id] =
          std::make_shared<const std::vector<store::Subject>>(std::move(members));
      for (const store::Subject& member : *gang) gangs_.try_emplace(member.id, gang);
    }
    return std::span(*gangs_.at(job.id));
  }

  Services& services_;
  const Caller& caller_;
  const spec::JobGraph& graph_;
  const UnknownNames unknown_names_;
  absl::flat_hash_map<std::string, std::size_t> places_;
  std::vector<Result<store::Resolution>> stored_;
  // Queues and owners.
  std::set<std::pair<std::string, std::string>> allowed_;
  absl::flat_hash_map<JobId, Gang> gangs_;
  std::size_t links_ = 0;
};

}  // namespace

Prospect prospect_of(ConditionKind kind, std::span<const store::Subject> parents) {
  const bool has_failure = std::ranges::any_of(parents, &store::Subject::has_failure);
  if (kind == ConditionKind::success && has_failure) return Prospect::hopeless;
  if (std::ranges::any_of(parents, &store::Subject::is_live)) return Prospect::open;
  if (kind == ConditionKind::failure && !has_failure) return Prospect::hopeless;
  return kind == ConditionKind::same_index && has_failure ? Prospect::open : Prospect::met;
}

Status check_may_name(Services& services, const Caller& caller, const store::Subject& job) {
  if (job.owner == clean_text(caller.user)) return {};
  return services.gate.allows(caller, spec::Permission::watch_all_events, job.job_set.queue);
}

Result<std::vector<Parents>> find_parents(Services& services, const Caller& caller,
                                          std::vector<spec::JobGraph::Item> items,
                                          UnknownNames unknown_names) {
  BERTH_ASSIGN(const spec::JobGraph graph, spec::JobGraph::of(std::move(items)));
  std::vector<Parents> all;
  if (!graph.has_references()) return all;
  ParentFinder finder(services, caller, graph, unknown_names);
  BERTH_TRY(finder.look_up_stored_jobs());
  BERTH_TRY(
      spec::check_each("jobs", graph.items(), [&](const spec::JobGraph::Item& item) -> Status {
        BERTH_ASSIGN(all.emplace_back(), finder.parents_of(item.ties));
        return {};
      }));
  return all;
}

}  // namespace berth::server
