#include "server/auth/gate.h"

#include <algorithm>
#include <array>

#include "model/text.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/replaceable.h"
#include "server/auth/audit_log.h"
#include "server/auth/authenticator.h"
#include "server/auth/rules.h"

namespace berth::server {
namespace {

// Each has a lesser form, such as cancel_own.
constexpr std::array verbs_with_own_form{"cancel", "preempt", "reprioritize"};

template <typename Range>
bool lists(const Range& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

template <typename Range>
bool lists_any(const Range& names, const std::vector<std::string>& wanted) {
  return std::ranges::any_of(wanted, [&](const std::string& name) { return lists(names, name); });
}

bool queue_grants(const api::Queue& queue, const Identity& identity, std::string_view verb) {
  const bool is_owner =
      lists(queue.user_owners(), identity.user) || lists_any(queue.group_owners(), identity.groups);
  // Nobody has that one until it is granted by name.
  if (is_owner && verb != "exec") return true;
  for (const auto& entry : queue.permissions()) {
    if (!lists(entry.verbs(), verb)) continue;
    for (const auto& subject : entry.subjects()) {
      if (subject.kind() == "User" && subject.name() == identity.user) return true;
      if (subject.kind() == "Group" && lists(identity.groups, subject.name())) return true;
    }
  }
  return false;
}

// What a queue grants holds for all below it.
bool any_grants(const spec::Lineage& lineage, const Identity& identity, std::string_view verb) {
  return std::ranges::any_of(lineage, [&](const spec::QueuePtr& level) {
    return queue_grants(level->queue(), identity, verb);
  });
}

std::vector<std::string> granted_verbs(const spec::Lineage& lineage, const Identity& identity,
                                       const std::vector<std::string>& candidates) {
  std::vector<std::string> granted;
  for (const std::string& verb : candidates) {
    if (any_grants(lineage, identity, verb)) {
      granted.push_back(verb);
    } else if (lists(verbs_with_own_form, verb) && any_grants(lineage, identity, verb + "_own")) {
      granted.push_back(verb + "_own");
    }
  }
  return granted;
}

std::string shown_name(std::string_view name) { return printable(clean_text(name, 256)); }

bool is_bound_to(const Caller& caller, std::string_view executor) {
  return lists(caller.executors, executor) || lists(caller.executors, "*");
}

// The decisions under one version of the configuration.
class AccessRules {
 public:
  AccessRules(const spec::AuthConfig& config, std::optional<std::uint32_t> local_owner_uid,
              const Directory& directory, AuditLog& audit_log)
      : config_(config),
        directory_(directory),
        authenticator_(config, local_owner_uid),
        audit_log_(audit_log) {}

  AccessRules(const spec::AuthConfig& config, const AccessRules& earlier)
      : config_(config),
        directory_(earlier.directory_),
        authenticator_(config, earlier.authenticator_),
        audit_log_(earlier.audit_log_) {}

  [[nodiscard]] Status validate() const { return authenticator_.validate(); }

  Result<Caller> admit(const net::CallInfo& call, const google::protobuf::Message& request) {
    auto identity = authenticator_.identify(call, os::now());
    if (!identity) {
      note_stranger(call, identity.error());
      return fail(std::move(identity.error()));
    }
    const Rule* const rule = find_rule(*call.method);
    if (rule == nullptr) {
      return fail(ErrorCode::permission_denied, "{} has no access rule, so nobody may call it",
                  call.method->full_name());
    }
    Caller caller{identity->user, identity->groups, bound_executors(*identity)};
    const Status allowed = rule->demand(request).and_then([&](const Demand& demand) {
      const Status in_full = authorize(*identity, caller, demand);
      caller.is_kept_to_own_jobs = !in_full && may_act_on_own_jobs(*identity, demand);
      return caller.is_kept_to_own_jobs ? Status() : in_full;
    });
    if (allowed && rule->lists_jobs) {
      BERTH_ASSIGN(caller.watchable_queues, find_watchable_queues(*identity));
    }
    if (allowed) {
      caller.identity = std::move(*identity);
      return caller;
    }
    if (rule->audited) {
      audit_log_.record(call, caller.user, request, allowed, [] {});
      audit_log_.flush();
    }
    return fail(allowed.error());
  }

  bool admits_at_once(const net::CallInfo& call, const google::protobuf::Message& request) {
    const Rule* const rule = find_rule(*call.method);
    if (rule == nullptr || rule->audited || rule->lists_jobs) return false;
    const Result<Demand> demand = rule->demand(request);
    return demand && !demand->permission &&
           authenticator_.identify(call, os::now(), /*may_block=*/false);
  }

  [[nodiscard]] Status allows(const Caller& caller, spec::Permission permission,
                              const std::optional<std::string>& queue) const {
    return authorize(caller.identity, caller,
                     {permission, queue ? verb_for(permission) : "", queue});
  }

  [[nodiscard]] Result<Rights> find_rights(const Identity& identity) const {
    Rights rights;
    std::vector<std::string> lacking;
    for (int index = 0; index <= static_cast<int>(spec::Permission::exec_any_jobs); ++index) {
      const auto permission = static_cast<spec::Permission>(index);
      const bool is_held = holds(identity, permission);
      if (is_held) rights.permissions.push_back(permission);
      const std::string_view verb = verb_for(permission);
      if (!verb.empty()) (is_held ? rights.verbs : lacking).emplace_back(verb);
    }
    if (lacking.empty()) return rights;
    BERTH_ASSIGN(const auto definitions, directory_.queues());
    for (const auto& [name, definition] : definitions) {
      auto verbs = granted_verbs(spec::lineage_of(definitions, name), identity, lacking);
      if (!verbs.empty()) rights.verbs_by_queue.emplace(name, std::move(verbs));
    }
    return rights;
  }

 private:
  // Anybody can cause these, so the log takes only so many.
  void note_stranger(const net::CallInfo& call, const Error& error) {
    const Time now = os::now();
    if (!stranger_lines_.check("log", now)) return;
    stranger_lines_.count_failure("log", now);
    log::warning(
        "refused to sign a caller in",
        {{"peer", call.peer}, {"method", call.method->full_name()}, {"reason", error.message}});
  }

  [[nodiscard]] std::vector<std::string> bound_executors(const Identity& identity) const {
    if (identity.has_every_right) return {"*"};
    if (identity.executors) return *identity.executors;
    const auto named = config_.executor_names.find(identity.user);
    if (named != config_.executor_names.end()) return named->second;
    // Without a credential there is nothing to bind.
    if (identity.is_anonymous) return {"*"};
    if (identity.user == "*") return {};
    return {identity.user};
  }

  [[nodiscard]] bool holds(const Identity& identity, spec::Permission permission) const {
    const auto grants = [&](const spec::PermissionMapping& mapping, const auto& held) {
      const auto holders = mapping.find(permission);
      return holders != mapping.end() && lists_any(holders->second, held);
    };
    return identity.has_every_right || grants(config_.by_group, identity.groups) ||
           grants(config_.by_scope, identity.scopes) || grants(config_.by_claim, identity.claims);
  }

  // Nothing if the caller may see all jobs.
  [[nodiscard]] Result<std::optional<std::vector<std::string>>> find_watchable_queues(
      const Identity& identity) const {
    if (!config_.jobs_need_watch || holds(identity, spec::Permission::watch_all_events)) {
      return std::nullopt;
    }
    BERTH_ASSIGN(const auto definitions, directory_.queues());
    std::vector<std::string> names;
    for (const auto& [name, definition] : definitions) {
      if (any_grants(spec::lineage_of(definitions, name), identity, "watch")) names.push_back(name);
    }
    return names;
  }

  // As `any_grants`, without a copy of all queues.
  [[nodiscard]] Result<bool> lineage_grants(spec::QueuePtr queue, const Identity& identity,
                                            std::string_view verb) const {
    // The tree may change between two looks, so only the count is sure to end this.
    for (std::size_t levels = 0; queue && levels < most_queue_levels; ++levels) {
      if (queue_grants(queue->queue(), identity, verb)) return true;
      if (queue->parent().empty()) break;
      BERTH_ASSIGN(queue, directory_.queue(queue->parent()));
    }
    return false;
  }

  [[nodiscard]] bool may_act_on_own_jobs(const Identity& identity, Demand demand) const {
    if (!demand.queue || !lists(verbs_with_own_form, demand.verb)) return false;
    const std::string verb = std::string(demand.verb) + "_own";
    demand.verb = verb;
    return authorize_on_queue(identity, demand).has_value();
  }

  [[nodiscard]] Status authorize(const Identity& identity, const Caller& caller,
                                 const Demand& demand) const {
    if (!demand.permission || (demand.is_for_hidden_jobs && !config_.jobs_need_watch)) return {};
    if (!holds(identity, *demand.permission)) {
      if (demand.verb.empty()) {
        return fail(ErrorCode::permission_denied,
                    "user \"{}\" lacks the permission {}; an administrator can grant it in "
                    "auth.permissionGroupMapping",
                    shown_name(identity.user), spec::name_of(*demand.permission));
      }
      return demand.queue ? authorize_on_queue(identity, demand)
                          : authorize_on_jobs(identity, demand);
    }
    if (demand.executor && !is_bound_to(caller, *demand.executor)) {
      return fail(ErrorCode::permission_denied,
                  "the credential of \"{}\" is not bound to the executor \"{}\"; use that "
                  "executor's own, or bind it in {}",
                  shown_name(identity.user), shown_name(*demand.executor),
                  identity.executors ? "its cluster's `executors` in auth.kubernetesAuth"
                                     : "auth.executorNames");
    }
    return {};
  }

  [[nodiscard]] Status authorize_on_queue(const Identity& identity, const Demand& demand) const {
    const std::string& name = *demand.queue;
    if (name.empty() || !is_clean(name)) return invalid("queue: give the name of a queue");
    BERTH_ASSIGN(const auto definition, directory_.queue(name));
    if (!definition) {
      // Any caller can list the queues, so this tells no secret. Armada's clients expect the codes.
      return fail(demand.verb == "submit" ? ErrorCode::permission_denied : ErrorCode::not_found,
                  "there is no queue \"{}\"; `berth queue list` shows those that exist",
                  shown_name(name));
    }
    BERTH_ASSIGN(const bool is_granted, lineage_grants(definition, identity, demand.verb));
    return is_granted ? Status() : lacks_verb(identity, demand, name);
  }

  // A job that does not exist is left for the handler to say so: any caller can ask for its status.
  [[nodiscard]] Status authorize_on_jobs(const Identity& identity, const Demand& demand) const {
    if (demand.verb == "watch" && !config_.logs_and_specs_need_watch) return {};
    BERTH_ASSIGN(const auto queues, directory_.queues_of(demand.job_ids));
    for (const std::string& name : queues) {
      BERTH_ASSIGN(const auto definition, directory_.queue(name));
      BERTH_ASSIGN(const bool is_granted, lineage_grants(definition, identity, demand.verb));
      if (!is_granted) return lacks_verb(identity, demand, name);
    }
    return {};
  }

  static Status lacks_verb(const Identity& identity, const Demand& demand,
                           const std::string& queue) {
    return fail(ErrorCode::permission_denied,
                "user \"{}\" needs the verb {} on the queue \"{}\", or the permission {}; ask an "
                "administrator for one",
                shown_name(identity.user), demand.verb, shown_name(queue),
                spec::name_of(*demand.permission));
  }

  spec::AuthConfig config_;
  const Directory& directory_;
  Authenticator authenticator_;
  AuditLog& audit_log_;
  Throttle stranger_lines_{100, std::chrono::seconds(1)};
};

class RuleGate final : public Gate {
 public:
  RuleGate(const spec::AuthConfig& config, const ListenOptions& listen, Directory directory)
      : directory_(std::move(directory)),
        audit_log_(config.audit_log),
        rules_(std::make_shared<AccessRules>(config, listen.local_owner_uid, directory_,
                                             audit_log_)) {}

  Status validate() {
    BERTH_TRY(rules_->validate());
    return audit_log_.validate();
  }

  Result<std::function<void()>> prepare(const spec::AuthConfig& config) override {
    const auto rules = std::make_shared<AccessRules>(config, *rules_.get());
    BERTH_TRY(rules->validate());
    return std::function<void()>([this, rules] { rules_.replace(rules); });
  }

  Result<Caller> admit(const net::CallInfo& call,
                       const google::protobuf::Message& request) override {
    return rules_->admit(call, request);
  }

  [[nodiscard]] bool admits_at_once(const net::CallInfo& call,
                                    const google::protobuf::Message& request) override {
    return rules_->admits_at_once(call, request);
  }

  [[nodiscard]] bool speaks_for(const Caller& caller, std::string_view executor) const override {
    return is_bound_to(caller, executor);
  }

  [[nodiscard]] Status allows(const Caller& caller, spec::Permission permission,
                              const std::optional<std::string>& queue) const override {
    return rules_->allows(caller, permission, queue);
  }

  [[nodiscard]] Result<Rights> find_rights(const Caller& caller) const override {
    return rules_->find_rights(caller.identity);
  }

  void audit_own_act(std::string_view act, std::string details, const Status& outcome) override {
    audit_log_.record_own_act(act, std::move(details), outcome);
  }

  void audit(const net::CallInfo& call, const Caller& caller,
             const google::protobuf::Message& request, const Status& outcome,
             std::function<void()> then) override {
    const Rule* const rule = find_rule(*call.method);
    if (rule == nullptr || !rule->audited) return then();
    audit_log_.record(call, caller.user, request, outcome, std::move(then));
  }

  void flush_audit() override { audit_log_.flush(); }

 private:
  const Directory directory_;
  AuditLog audit_log_;
  os::Replaceable<AccessRules> rules_;
};

}  // namespace

Result<std::unique_ptr<Gate>> Gate::create(const spec::Config& config, const ListenOptions& listen,
                                           Directory directory) {
  auto gate = std::make_unique<RuleGate>(config.auth, listen, std::move(directory));
  BERTH_TRY(gate->validate());
  return gate;
}

}  // namespace berth::server
