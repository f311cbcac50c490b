#include "server/api/jobs/rerun_plan.h"

#include <algorithm>
#include <set>

#include "server/api/jobs/parents.h"
#include "server/messages/conversions.h"
#include "store/jobs/conditions.h"

namespace berth::server {
namespace {

constexpr std::size_t most_reruns = 20'000;

std::vector<std::uint32_t> all_indices(const ArrayIndices& indices) {
  std::vector<std::uint32_t> all(indices.size());
  for (std::uint32_t ordinal = 0; ordinal < all.size(); ++ordinal)
    all[ordinal] = indices.at(ordinal);
  return all;
}

class RerunPlanner {
 public:
  // Only that user's dependants are taken, if one is given.
  RerunPlanner(store::Connection& database, const v1::RerunJobsRequest& request,
               std::optional<std::string> user)
      : database_(database), request_(request), user_(std::move(user)) {}

  Result<std::vector<Original>> plan(const std::vector<store::Subject>& named) {
    for (const store::Subject& subject : named) BERTH_TRY(add_named(subject));
    if (request_.failed_only()) BERTH_TRY(drop_unneeded());
    if (chosen_.empty()) {
      return fail(ErrorCode::failed_precondition,
                  "none of these has failed, so there is nothing to run again");
    }
    if (request_.with_dependants()) {
      BERTH_TRY(add_dependants());
      // One that an earlier rerun brought back in vain was found along with that copy.
      std::erase_if(chosen_, [&](const auto& each) {
        return each.second.is_dependant && successors_.contains(each.first);
      });
    }
    std::vector<Original> originals;
    for (auto& [id, choice] : chosen_) {
      places_[id] = originals.size();
      Original& original = originals.emplace_back(Original{choice.subject, choice.is_dependant});
      if (!choice.subject.is_array()) continue;
      original.indices = std::make_shared<const ArrayIndices>(ArrayIndices::of(choice.indices));
      BERTH_ASSIGN(original.covers_failures, covers_failures(choice));
      // The name must go on standing for the tasks that still run or have failed.
      std::string& name = original.subject.name;
      if (!original.covers_failures && !name.empty()) name = clean_text(name, 240) + "-rerun";
    }
    BERTH_TRY(carry_conditions_over(originals));
    return originals;
  }

 private:
  struct Choice {
    store::Subject subject;
    bool is_dependant = false;
    // Rising.
    std::vector<std::uint32_t> indices;
  };

  Status add_named(const store::Subject& subject) {
    if (subject.is_array()) return add_named_array(subject);
    if (chosen_.contains(subject.id)) return {};
    BERTH_ASSIGN(const std::vector<store::Subject> members, store::find_gang(database_, subject));
    const bool is_live = std::ranges::any_of(members, &store::Subject::is_live);
    if (request_.failed_only() &&
        (is_live || std::ranges::none_of(members, &store::Subject::has_failure)))
      return {};
    if (is_live) return not_ended(subject, "wait for it, or cancel it");
    if (subject.array.empty()) return choose(members, false);
    BERTH_ASSIGN(const store::Subject* array, find(subject.array));
    if (array == nullptr)
      return fail(ErrorCode::not_found, "array {} is no longer stored", to_text(subject.array));
    BERTH_TRY(choose(*array, {array->shape.indices->at(ordinal_in(array->id, subject.id))}, false));
    return {};
  }

  Status add_named_array(const store::Subject& array) {
    if (array.is_live && (!request_.failed_only() || request_.with_dependants())) {
      return not_ended(array, "wait for it, or rerun only its failures so far, without dependants");
    }
    std::vector<std::uint32_t> indices;
    if (request_.failed_only()) {
      BERTH_ASSIGN(const auto* failures, failed_tasks(array));
      for (const store::FailedTask& task : *failures) indices.push_back(task.index);
    } else {
      indices = all_indices(*array.shape.indices);
    }
    BERTH_TRY(choose(array, indices, false));
    return {};
  }

  static Status not_ended(const store::Subject& subject, std::string_view remedy) {
    return fail(ErrorCode::failed_precondition, "{} {} has not ended; {}",
                subject.is_array() ? "array" : "job", to_text(subject.id), remedy);
  }

  Status choose(std::span<const store::Subject> members, bool is_dependant) {
    if (members.size() < members.front().gang.cardinality) {
      return fail(ErrorCode::failed_precondition,
                  "only {} of the {} members of the gang of {} are stored; submit it anew",
                  members.size(), members.front().gang.cardinality, to_text(members.front().id));
    }
    for (const store::Subject& member : members) {
      if (chosen_.try_emplace(member.id, Choice{member, is_dependant}).second)
        unvisited_.push_back(member.id);
    }
    if (chosen_.size() <= most_reruns) return {};
    return invalid("that would be over {} jobs and arrays; rerun fewer at a time", most_reruns);
  }

  Status choose(const store::Subject& array, const std::vector<std::uint32_t>& indices,
                bool is_dependant) {
    if (indices.empty()) return {};
    BERTH_TRY(choose({&array, 1}, is_dependant));
    std::vector<std::uint32_t>& kept = chosen_.at(array.id).indices;
    std::vector<std::uint32_t> both;
    std::ranges::set_union(kept, indices, std::back_inserter(both));
    if (both.size() > std::exchange(kept, both).size()) unvisited_.push_back(array.id);
    return {};
  }

  // A job that was to follow a failure has not itself failed if there was none. Nor have those that
  // were to follow it.
  Status drop_unneeded() {
    std::vector<JobId> ids;
    for (const auto& [id, choice] : chosen_) ids.push_back(id);
    BERTH_ASSIGN(const store::ConditionsByChild all, store::read_conditions_of(database_, ids));
    Links links;
    add_links(all, links);
    std::vector<JobId> unneeded;
    for (const auto& [child, conditions] : all) {
      for (const Condition& condition : *conditions) {
        if (condition.kind != ConditionKind::failure) continue;
        BERTH_ASSIGN(const store::Subjects parents,
                     store::find_subjects(database_, condition.parents));
        const auto has_succeeded = [](const auto& each) {
          return !each.second.is_live && !each.second.has_failure;
        };
        if (!parents.empty() && std::ranges::all_of(parents, has_succeeded))
          unneeded.push_back(child);
      }
    }
    while (!unneeded.empty()) {
      const auto dropped = chosen_.extract(unneeded.back());
      unneeded.pop_back();
      if (!dropped) continue;
      for (auto [link, end] = links.equal_range(dropped.key()); link != end; ++link) {
        const auto [child, kind] = link->second;
        if (kind == ConditionKind::success || kind == ConditionKind::same_index)
          unneeded.push_back(child);
      }
      if (dropped.mapped().subject.gang.id.empty()) continue;
      BERTH_ASSIGN(const auto members, store::find_gang(database_, dropped.mapped().subject));
      for (const store::Subject& member : members) chosen_.erase(member.id);
    }
    std::erase_if(unvisited_, [&](JobId id) { return !chosen_.contains(id); });
    return {};
  }

  Status add_dependants() {
    while (!unvisited_.empty()) {
      const Choice& parent = chosen_.at(unvisited_.back());
      unvisited_.pop_back();
      const store::Subject& subject = parent.subject;
      const JobId last =
          subject.is_array() ? task_id(subject.id, subject.shape.indices->size() - 1) : subject.id;
      BERTH_TRY(load_links_from(subject.id));
      for (auto link = links_.lower_bound(subject.id); link != links_.end() && link->first <= last;
           ++link) {
        BERTH_TRY(add_dependant(parent, link->first, link->second));
      }
      BERTH_TRY(add_dependants_of_earlier_attempts(parent));
    }
    return {};
  }

  // A plain rerun that failed again has left them cancelled.
  Status add_dependants_of_earlier_attempts(const Choice& parent) {
    for (const store::Subject* later = &parent.subject; !later->rerun_of.empty();) {
      BERTH_ASSIGN(const store::Subject* earlier, find(later->rerun_of));
      // Anybody can set a label.
      if (earlier == nullptr || earlier->id >= later->id || earlier->job_set != later->job_set ||
          earlier->is_array() != later->is_array() || (!user_ && earlier->owner != later->owner)) {
        break;
      }
      JobId& successor = successors_[earlier->id];
      successor = std::max(successor, parent.subject.id);
      BERTH_TRY(load_links_from(earlier->id));
      for (auto [link, end] = links_.equal_range(earlier->id); link != end; ++link) {
        BERTH_TRY(add_dependant(parent, parent.subject.id, link->second));
      }
      later = earlier;
    }
    return {};
  }

  Status load_links_from(JobId parent) {
    if (links_from_ && *links_from_ <= parent) return {};
    // In one request, a child may come before its parent.
    links_from_ = JobId{parent.high, 0};
    BERTH_ASSIGN(const store::ConditionsByChild all,
                 store::read_conditions_from(database_, *links_from_));
    add_links(all, links_ = {});
    return {};
  }

  // By parent, its children and what they ask of it.
  using Link = std::pair<JobId, ConditionKind>;
  using Links = std::multimap<JobId, Link>;

  static void add_links(const store::ConditionsByChild& all, Links& links) {
    for (const auto& [child, conditions] : all) {
      for (const Condition& condition : *conditions) {
        for (const JobId parent : condition.parents)
          links.emplace(parent, Link{child, condition.kind});
      }
    }
  }

  // `named` is the parent, or one of its tasks.
  Status add_dependant(const Choice& parent, JobId named, const Link& link) {
    const auto& [id, kind] = link;
    const auto runs_again = [&](std::uint32_t index) {
      return std::ranges::binary_search(parent.indices, index);
    };
    if (named != parent.subject.id) {
      if (!runs_again(parent.subject.shape.indices->at(ordinal_in(parent.subject.id, named))))
        return {};
    } else if (parent.subject.is_array() && kind != ConditionKind::same_index) {
      BERTH_ASSIGN(const bool is_covered, covers_failures(parent));
      if (!is_covered) return {};
    }
    BERTH_ASSIGN(const store::Subject* child, find(id));
    if (child == nullptr || (user_ && child->owner != *user_)) return {};
    if (!child->is_array()) {
      if (!child->was_abandoned || chosen_.contains(id)) return {};
      BERTH_ASSIGN(const std::vector<store::Subject> members, store::find_gang(database_, *child));
      return choose(members, true);
    }
    BERTH_ASSIGN(const auto* failures, failed_tasks(*child));
    std::vector<std::uint32_t> indices;
    for (const store::FailedTask& task : *failures) {
      if (task.was_abandoned && (kind != ConditionKind::same_index || runs_again(task.index)))
        indices.push_back(task.index);
    }
    return choose(*child, indices, true);
  }

  Status carry_conditions_over(std::vector<Original>& originals) {
    std::vector<JobId> ids;
    for (const Original& original : originals) ids.push_back(original.subject.id);
    BERTH_ASSIGN(const store::ConditionsByChild earlier, store::read_conditions_of(database_, ids));
    ids.clear();
    for (const auto& [child, conditions] : earlier) {
      for (const Condition& condition : *conditions)
        ids.insert(ids.end(), condition.parents.begin(), condition.parents.end());
    }
    BERTH_ASSIGN(const store::Subjects parents, store::find_subjects(database_, ids));
    for (Original& original : originals) {
      const auto own = earlier.find(original.subject.id);
      if (own == earlier.end()) continue;
      Conditions conditions;
      for (Condition condition : *own->second) {
        if (Condition anew = condition; point_at_reruns(anew, original, originals)) {
          condition = std::move(anew);
        } else {
          if (request_.ignore_dependencies() && !original.is_dependant) continue;
          BERTH_TRY(judge_anew(condition, original, parents));
        }
        conditions.push_back(std::move(condition));
      }
      if (!conditions.empty())
        original.conditions = std::make_shared<const Conditions>(std::move(conditions));
    }
    return {};
  }

  // Returns whether the parents run again too.
  bool point_at_reruns(Condition& condition, const Original& child,
                       const std::vector<Original>& originals) const {
    for (JobId& parent : condition.parents) {
      while (successors_.contains(parent) && !places_.contains(parent))
        parent = successors_.at(parent);
    }
    const JobId first = condition.parents.front();
    const auto next = places_.upper_bound(first);
    if (next == places_.begin()) return false;
    const auto [id, place] = *std::prev(next);
    const Original& parent = originals[place];
    if (id != first) {
      const ArrayIndices* all = parent.subject.shape.indices.get();
      if (all == nullptr || first >= task_id(id, all->size())) return false;
      const auto ordinal = parent.indices->ordinal_of(all->at(ordinal_in(id, first)));
      if (!ordinal) return false;
      condition.parents = {placeholder_for(place, *ordinal + 1)};
    } else {
      const bool is_by_index = condition.kind == ConditionKind::same_index;
      if (!parent.covers_failures &&
          !(is_by_index &&
            spec::check_same_index({condition.kind}, child.indices.get(), parent.indices.get()))) {
        return false;
      }
      if (is_by_index) condition.parent_indices = parent.indices;
      for (JobId& member : condition.parents) {
        if (places_.contains(member)) member = placeholder_for(places_.at(member));
      }
    }
    condition.was_met = false;
    return true;
  }

  // For parents that stay as they are.
  static Status judge_anew(Condition& condition, const Original& child,
                           const store::Subjects& all) {
    std::vector<store::Subject> parents;
    for (const JobId id : condition.parents) {
      if (const auto found = all.find(id); found != all.end()) parents.push_back(found->second);
    }
    Prospect prospect =
        child.subject.was_abandoned && !condition.was_met ? Prospect::hopeless : Prospect::met;
    if (parents.size() == condition.parents.size()) prospect = prospect_of(condition.kind, parents);
    condition.was_met = prospect == Prospect::met;
    if (prospect != Prospect::hopeless || child.is_dependant) return {};
    return fail(ErrorCode::failed_precondition,
                "{} would be cancelled at once, because of how {} ended; rerun that with "
                "--dependants, or give --ignore-dependencies",
                to_text(child.subject.id), to_text(condition.parents.front()));
  }

  Result<bool> covers_failures(const Choice& array) {
    BERTH_ASSIGN(const auto* failures, failed_tasks(array.subject));
    return !array.subject.is_live &&
           std::ranges::includes(array.indices, *failures, {}, {}, &store::FailedTask::index);
  }

  Result<const std::vector<store::FailedTask>*> failed_tasks(const store::Subject& array) {
    const auto [entry, is_new] = failed_tasks_.try_emplace(array.id);
    if (is_new) {
      BERTH_ASSIGN(entry->second, store::find_failed_tasks(database_, array));
    }
    return &entry->second;
  }

  // Null if it is not stored.
  Result<const store::Subject*> find(JobId id) {
    const auto [entry, is_new] = subjects_.try_emplace(id);
    if (is_new) {
      BERTH_ASSIGN(const store::Subjects found, store::find_subjects(database_, {&id, 1}));
      if (!found.empty()) entry->second = found.begin()->second;
    }
    return entry->second ? &*entry->second : nullptr;
  }

  store::Connection& database_;
  const v1::RerunJobsRequest& request_;
  const std::optional<std::string> user_;
  std::map<JobId, Choice> chosen_;
  // Those whose dependants have yet to be looked for.
  std::vector<JobId> unvisited_;
  Links links_;
  std::optional<JobId> links_from_;
  // By job or array, the chosen one that is a later attempt at it.
  std::map<JobId, JobId> successors_;
  std::map<JobId, std::size_t> places_;
  std::map<JobId, std::optional<store::Subject>> subjects_;
  std::map<JobId, std::vector<store::FailedTask>> failed_tasks_;
};

}  // namespace

// Sites often let everybody submit to any queue, so that right alone is not an operator's.
Status check_may_keep_owners(const Services& services, const Caller& caller) {
  BERTH_TRY(services.gate.allows(caller, spec::Permission::cordon_nodes, {}));
  return services.gate.allows(caller, spec::Permission::submit_any_jobs, {});
}

Result<std::vector<Original>> plan_rerun(Services& services, const Caller& caller,
                                         const v1::RerunJobsRequest& request) {
  std::vector<JobId> ids;
  for (const std::string& text : request.job_ids()) {
    BERTH_ASSIGN(ids.emplace_back(), to_job_id(text));
  }
  BERTH_ASSIGN(const store::Subjects found,
               services.database.read([&](store::Connection& database) {
                 return store::find_subjects(database, ids);
               }));
  std::vector<store::Subject> named;
  for (const JobId id : ids) {
    const auto subject = found.find(id);
    if (subject == found.end()) {
      return fail(ErrorCode::not_found, "there is no job {}; berth jobs lists them", to_text(id));
    }
    BERTH_TRY(check_may_name(services, caller, subject->second));
    named.push_back(subject->second);
  }
  // Others' dependants would become the caller's, so they are left to their owners.
  std::optional<std::string> user = clean_text(caller.user);
  if (request.keep_owners() && request.failed_only() && check_may_keep_owners(services, caller)) {
    user.reset();
  }
  return services.database.read([&](store::Connection& database) {
    return RerunPlanner(database, request, user).plan(named);
  });
}

}  // namespace berth::server
