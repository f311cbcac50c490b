// Which jobs of a filter an action would cover. A client then acts on exactly those, so a job that
// comes to match in between is left alone.

#include <set>

#include "berth/v1/job_control.pb.h"
#include "server/api/jobs/job_filters.h"
#include "server/messages/conversions.h"
#include "store/history/subjects.h"
#include "store/jobs/conditions.h"

namespace berth::server {
namespace {

struct ActionRule {
  std::string_view name;
  // The one that the caller needs on a job's queue.
  std::string_view verb;
  bool (*covers)(JobState) = nullptr;
  std::optional<bool> held;
};

Result<ActionRule> find_action_rule(std::string_view name) {
  constexpr auto is_queued = [](JobState state) { return state == JobState::queued; };
  const auto rules = std::to_array<ActionRule>({
      {"cancel", "cancel", [](JobState state) { return !is_final(state); }},
      {"hold", "reprioritize", is_queued, false},
      {"release", "reprioritize", is_queued, true},
      {"move_to_front", "reprioritize", is_queued},
      {"rerun", "submit", [](JobState state) { return is_final(state); }},
  });
  const auto* const rule = std::ranges::find(rules, name, &ActionRule::name);
  if (rule != rules.end()) return *rule;
  return invalid("action: give cancel, hold, release, move_to_front or rerun");
}

void narrow_to_action(store::JobFilter& filter, const ActionRule& rule) {
  std::vector<JobState> states;
  for (int number = 0; number <= static_cast<int>(JobState::rejected); ++number) {
    const auto state = static_cast<JobState>(number);
    if (rule.covers(state) && (!filter.states || std::ranges::count(*filter.states, state) > 0))
      states.push_back(state);
  }
  filter.states = std::move(states);
  filter.held = rule.held;
}

class TargetFinder {
 public:
  TargetFinder(store::Connection& database, const ActionRule& rule, const Rights& rights,
               std::string user)
      : database_(database), rule_(rule), rights_(rights), user_(std::move(user)) {}

  Result<v1::Targets> find(const store::JobFilter& filter) && {
    BERTH_ASSIGN(const auto jobs, store::find_job_stubs(database_, filter, jobs_per_page));
    std::size_t done = 0;
    for (; done < jobs.size() && has_room_for(jobs[done]); ++done) BERTH_TRY(add(jobs[done]));
    if (done < jobs.size() || done == jobs_per_page)
      targets_.set_next_page_token(to_text(jobs[done - 1].id));
    if (rule_.name == "cancel") BERTH_TRY(look_for_dependants());
    return std::move(targets_);
  }

 private:
  enum class Standing : std::uint8_t { target, forbidden, unaffected };

  static constexpr std::size_t jobs_per_page = 50'000;
  // Each costs two statements.
  static constexpr std::size_t gangs_per_page = 1000;

  // One match brings in a whole gang, so the number of matches does not bound a page.
  [[nodiscard]] bool has_room_for(const store::JobStub& job) const {
    return !job.is_in_gang || members_.contains(job.id) ||
           (gangs_ < gangs_per_page && members_.size() < jobs_per_page);
  }

  [[nodiscard]] bool has_verb(const std::string& queue, std::string_view verb) const {
    if (std::ranges::count(rights_.verbs, verb) > 0) return true;
    const auto granted = rights_.verbs_by_queue.find(queue);
    return granted != rights_.verbs_by_queue.end() && std::ranges::count(granted->second, verb) > 0;
  }

  [[nodiscard]] bool may_act(const std::string& queue, const std::string& owner) const {
    if (rule_.name == "rerun") {
      return has_verb(queue, rule_.verb) && (owner == user_ || has_verb(queue, "watch"));
    }
    return has_verb(queue, rule_.verb) ||
           (owner == user_ && has_verb(queue, fmt::format("{}_own", rule_.verb)));
  }

  v1::Targets::Queue& targets_in(const std::string& queue) {
    v1::Targets::Queue*& entry = by_queue_[queue];
    if (entry == nullptr) {
      entry = targets_.add_queues();
      entry->set_queue(queue);
    }
    return *entry;
  }

  Status add(const store::JobStub& job) {
    if (job.is_session && rule_.name == "rerun") return {};
    Standing standing = may_act(job.queue, job.owner) ? Standing::target : Standing::forbidden;
    if (standing == Standing::target && job.is_in_gang) {
      if (!members_.contains(job.id)) BERTH_TRY(add_gang(job.id));
      standing = members_.at(job.id);
    } else if (standing == Standing::target) {
      targets_in(job.queue).add_job_ids(to_text(job.id));
      chosen_.insert(job.id);
      if (!job.array.empty()) arrays_.insert(job.array);
    }
    if (standing == Standing::target) targets_.set_matching(targets_.matching() + 1);
    if (standing == Standing::forbidden) targets_.set_forbidden(targets_.forbidden() + 1);
    return {};
  }

  // What is done to one member is done to all.
  Status add_gang(JobId id) {
    ++gangs_;
    members_[id] = Standing::unaffected;
    BERTH_ASSIGN(const store::Subjects found, store::find_subjects(database_, {&id, 1}));
    if (found.empty()) return {};
    BERTH_ASSIGN(auto members, store::find_gang(database_, found.begin()->second));
    if (rule_.name != "rerun") std::erase_if(members, std::not_fn(&store::Subject::is_live));
    const auto is_allowed = [&](const store::Subject& member) {
      return may_act(member.job_set.queue, member.owner);
    };
    Standing standing =
        std::ranges::all_of(members, is_allowed) ? Standing::target : Standing::forbidden;
    if (rule_.name == "rerun" && (std::ranges::any_of(members, &store::Subject::is_live) ||
                                  members.size() < members.front().gang.cardinality))
      standing = Standing::unaffected;
    for (const store::Subject& member : members) members_[member.id] = standing;
    if (standing != Standing::target || members.empty()) return {};
    v1::Targets::Gang& gang = *targets_in(members.front().job_set.queue).add_gangs();
    for (const store::Subject& member : members) {
      gang.add_job_ids(to_text(member.id));
      chosen_.insert(member.id);
    }
    return {};
  }

  Status look_for_dependants() {
    if (chosen_.empty()) return {};
    // An array fails with any of its tasks.
    chosen_.merge(arrays_);
    BERTH_ASSIGN(
        const store::SomeConditions some,
        store::read_conditions_waiting_for(database_, {*chosen_.begin(), *chosen_.rbegin()}));
    const auto is_chosen = [&](JobId id) { return chosen_.contains(id); };
    const auto needs_a_target = [&](const Condition& condition) {
      const bool needs_success =
          condition.kind == ConditionKind::success || condition.kind == ConditionKind::same_index;
      return needs_success && std::ranges::any_of(condition.parents, is_chosen);
    };
    const auto is_doomed = [&](const auto& child) {
      return !is_chosen(child.first) && std::ranges::any_of(*child.second, needs_a_target);
    };
    targets_.set_has_dependants(!some.is_whole || std::ranges::any_of(some.found, is_doomed));
    return {};
  }

  store::Connection& database_;
  const ActionRule& rule_;
  const Rights& rights_;
  const std::string user_;
  v1::Targets targets_;
  std::map<std::string, v1::Targets::Queue*> by_queue_;
  std::set<JobId> chosen_;
  std::set<JobId> arrays_;
  std::map<JobId, Standing> members_;
  std::size_t gangs_ = 0;
};

Result<v1::Targets> find_targets(Services& services, const Caller& caller,
                                 const v1::FindTargetsRequest& request) {
  BERTH_ASSIGN(const ActionRule rule, find_action_rule(request.action()));
  BERTH_ASSIGN(const Rights rights, services.gate.find_rights(caller));
  BERTH_ASSIGN(store::JobFilter filter,
               read_filter(services, caller, request.filter(), request.page_token()));
  narrow_to_action(filter, rule);
  return services.database.read([&](store::Connection& database) -> Result<v1::Targets> {
    std::uint64_t tasks_to_come = 0;
    if (request.page_token().empty()) {
      BERTH_ASSIGN(tasks_to_come, store::count_tasks_to_come(database, filter));
    }
    BERTH_ASSIGN(v1::Targets targets,
                 TargetFinder(database, rule, rights, clean_text(caller.user)).find(filter));
    targets.set_tasks_to_come(tasks_to_come);
    return targets;
  });
}

}  // namespace

void add_target_methods(Router& router) {
  router.add("berth.v1.JobControl.FindTargets", find_targets);
}

}  // namespace berth::server
