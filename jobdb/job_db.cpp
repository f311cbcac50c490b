#include "jobdb/job_db.h"

#include <algorithm>
#include <utility>

#include <fmt/ranges.h>

#include "model/text.h"

namespace berth::jobdb {
namespace {

// What the members of a gang that have been seen so far say.
struct GangTerms {
  const GangSpec* spec;
  const SchedulingKey* key;
  std::size_t members;
};

std::string describe(const TopologyRequest& asked) {
  std::vector<std::string> words;
  if (!asked.required.empty()) words.push_back("requires " + asked.required);
  if (!asked.preferred.empty()) words.push_back("prefers " + asked.preferred);
  if (asked.wait_seconds > 0) words.push_back(fmt::format("waits {}s", asked.wait_seconds));
  if (asked.segment_size > 0) {
    words.push_back(fmt::format("segments of {} in {}", asked.segment_size, asked.segment_level));
  }
  return words.empty() ? "none" : fmt::format("{}", fmt::join(words, ", "));
}

Status check_member(const GangTerms& terms, const JobTraits& member) {
  const GangSpec& gang = *terms.spec;
  const auto differs = [&](std::string_view what, const auto& theirs, const auto& its) {
    return invalid(
        "gang \"{}\" has {} \"{}\", but this member gives \"{}\"; make them agree or use another "
        "gang id",
        printable(gang.id), what, theirs, its);
  };
  if (member.gang->cardinality != gang.cardinality) {
    return differs("cardinality", gang.cardinality, member.gang->cardinality);
  }
  if (member.gang->uniformity_label != gang.uniformity_label) {
    return differs("node uniformity label", printable(gang.uniformity_label),
                   printable(member.gang->uniformity_label));
  }
  if (member.key->priority_class != terms.key->priority_class) {
    return differs("priority class", printable(terms.key->priority_class),
                   printable(member.key->priority_class));
  }
  if (member.key->topology != terms.key->topology) {
    return differs("topology", describe(terms.key->topology), describe(member.key->topology));
  }
  if (terms.members >= gang.cardinality) {
    return invalid(
        "gang \"{}\" already has all its {} members; use another gang id or manifest name, or wait "
        "until it ends",
        printable(gang.id), gang.cardinality);
  }
  return {};
}

}  // namespace

JobDb::JobDb() : by_id_(index_parts, IdIndex(0, ById{&jobs_}, ById{&jobs_})) { user(""); }

JobDb::Roster& JobDb::roster(std::string_view queue) {
  if (const auto known = rosters_.find(queue); known != rosters_.end()) return known->second;
  const auto id = static_cast<std::uint32_t>(rosters_.size());
  return rosters_.emplace(queue, Roster{.id = id}).first->second;
}

const JobDb::Roster* JobDb::find_roster(std::string_view queue) const {
  const auto found = rosters_.find(queue);
  return found == rosters_.end() ? nullptr : &found->second;
}

std::optional<UserId> JobDb::find_user(const std::string& name) const {
  const auto found = users_.find(name);
  return found == users_.end() ? std::nullopt : std::optional(found->second);
}

UserId JobDb::user(const std::string& name) {
  const auto [entry, is_new] = users_.try_emplace(name, users_.size());
  if (is_new) user_names_.push_back(std::make_shared<const std::string>(name));
  return entry->second;
}

Status JobDb::check_gangs(std::string_view queue, std::span<const JobTraits> jobs) const {
  const Roster* roster = find_roster(queue);
  const auto first_terms = [&](const JobTraits& job) -> GangTerms {
    if (roster == nullptr || !roster->gangs.contains(job.gang->id)) {
      return {job.gang.get(), job.key.get(), 0};
    }
    const Gang& live = gangs_[roster->gangs.at(job.gang->id)];
    return {live.spec.get(), key(jobs_[live.members.front()]).get(),
            live.sealed ? live.spec->cardinality : live.members.size()};
  };
  std::map<std::string_view, GangTerms> seen;
  for (const JobTraits& job : jobs) {
    if (!job.gang) continue;
    auto terms = seen.find(job.gang->id);
    if (terms == seen.end()) terms = seen.emplace(job.gang->id, first_terms(job)).first;
    BERTH_TRY(check_member(terms->second, job));
    ++terms->second.members;
  }
  return {};
}

Job& JobDb::add(const NewJob& job, const JobProgress& progress) {
  const Ref ref = jobs_.allocate();
  Job& added = jobs_[ref] = {
      .id = job.id,
      .spec = job.spec,
      .not_before = progress.not_before,
      .self = ref,
      .key = keys_.acquire(job.traits.key),
      .owner = job.traits.owner ? user(*job.traits.owner) : 0,
      .priority = job.traits.priority,
      .deadline_seconds = job.traits.deadline_seconds,
      .failed_attempts = progress.failed_attempts,
      .policy_retries = progress.policy_retries,
      .returns = progress.returns,
      .state = progress.state,
      .fail_fast = job.traits.fail_fast,
      .requeue_if_preempted = job.traits.requeue_if_preempted,
      .awaiting_verdict = progress.awaiting_verdict,
      .is_fresh_and_unlabelled = job.traits.is_unlabelled,
  };
  BERTH_CHECK(index_of(job.id).insert(ref).second);
  if (job.traits.name_stem != 0 && ref >= name_stems_.size()) name_stems_.resize(ref + 1);
  if (ref < name_stems_.size()) name_stems_[ref] = job.traits.name_stem;
  join_set(added, job.job_set);
  if (job.traits.gang) join_gang(added, job.traits.gang);
  if (job.traits.extras != JobExtras()) set_extras(added, job.traits.extras);
  return added;
}

void JobDb::remove(Job& job) {
  count_hindrances(job, -1);
  if (job.has_extras) extras_.erase(job.self);
  if (job.gang != no_ref) leave_gang(job);
  leave_set(job);
  keys_.release(job.key);
  index_of(job.id).erase(job.self);
  jobs_.free(job.self);
}

void JobDb::undo_add(Job& job) {
  if (job.gang != no_ref) gangs_[job.gang].sealed = false;
  remove(job);
}

void JobDb::change_key(Job& job, const KeyPtr& key) {
  keys_.release(std::exchange(job.key, keys_.acquire(key)));
}

void JobDb::set_extras(Job& job, const JobExtras& extras) {
  extras_[job.self] = extras;
  highest_promotion_ = std::max(highest_promotion_, extras.promotion);
  job.has_extras = true;
  count_hindrances(job, -1);
  job.held = extras.held;
  count_hindrances(job, 1);
}

void JobDb::set_awaits_parents(Job& job, bool awaits) {
  count_hindrances(job, -1);
  job.awaits_parents = awaits;
  count_hindrances(job, 1);
}

void JobDb::count_hindrances(const Job& job, int sign) {
  if (job.gang != no_ref && (job.held || job.awaits_parents)) gangs_[job.gang].hindrances += sign;
}

Job* JobDb::find(JobId id) {
  const IdIndex& index = index_of(id);
  const auto found = index.find(id);
  return found == index.end() ? nullptr : &jobs_[*found];
}

void JobDb::join_set(Job& job, const JobSetPtr& name) {
  if (last_joined_.first != name) {
    Roster& owner = roster(name->queue);
    Ref& ref = owner.job_sets[name->name];
    if (ref == no_ref) {
      ref = sets_.allocate();
      sets_[ref] = {name, &owner};
    }
    last_joined_ = {name, ref};
  }
  job.job_set = last_joined_.second;
  SetEntry& set = sets_[job.job_set];
  job.previous_in_set = set.last;
  (set.last == no_ref ? set.first : jobs_[set.last].next_in_set) = job.self;
  set.last = job.self;
  ++set.roster->jobs;
}

void JobDb::leave_set(Job& job) {
  SetEntry& set = sets_[job.job_set];
  const Ref previous = job.previous_in_set;
  const Ref next = job.next_in_set;
  (previous == no_ref ? set.first : jobs_[previous].next_in_set) = next;
  (next == no_ref ? set.last : jobs_[next].previous_in_set) = previous;
  --set.roster->jobs;
  if (set.first != no_ref) return;
  set.roster->job_sets.erase(set.name->name);
  sets_.free(job.job_set);
  last_joined_ = {};
}

void JobDb::join_gang(Job& job, const std::shared_ptr<const GangSpec>& spec) {
  Ref& ref = sets_[job.job_set].roster->gangs[spec->id];
  if (ref == no_ref) {
    ref = gangs_.allocate();
    gangs_[ref] = {.spec = spec, .since = job.id.made_at()};
  }
  Gang& gang = gangs_[ref];
  job.gang = ref;
  const auto id_of = [&](Ref member) { return jobs_[member].id; };
  gang.members.insert(std::ranges::upper_bound(gang.members, job.id, {}, id_of), job.self);
  gang.since = std::min(gang.since, job.id.made_at());
  gang.sealed = gang.sealed || gang.is_whole() || job.state != JobState::queued;
}

void JobDb::leave_gang(Job& job) {
  Gang& gang = gangs_[job.gang];
  const auto id_of = [&](Ref member) { return jobs_[member].id; };
  gang.members.erase(std::ranges::lower_bound(gang.members, job.id, {}, id_of));
  if (!gang.members.empty()) return;
  sets_[job.job_set].roster->gangs.erase(gang.spec->id);
  gangs_.free(job.gang);
}

}  // namespace berth::jobdb
