#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <google/protobuf/message.h>

#include "model/error.h"
#include "spec/configuration/auth_config.h"

// What each method demands of its caller, beyond being authenticated.

namespace berth::server {

struct Demand {
  // Whoever has it needs nothing else. Without one, any authenticated caller may go ahead.
  std::optional<spec::Permission> permission;
  // If not empty, this verb will also do: on `queue`, or else on the queue of every job named.
  std::string_view verb;
  std::optional<std::string> queue;
  std::vector<std::string> job_ids;
  // The caller's credential must also be bound to this executor.
  std::optional<std::string> executor;
  // All of the above is demanded only with auth.jobsNeedWatch.
  bool is_for_hidden_jobs = false;
};

struct Rule {
  // INVALID_ARGUMENT if the request does not say what it acts on.
  Result<Demand> (*demand)(const google::protobuf::Message& request);
  // Whether the audit log records the call. Executors' reports are in the event stream instead.
  bool audited = false;
  // Its handler must leave out the jobs beyond the caller's `watchable_queues`.
  bool lists_jobs = false;
};

// What will do in place of the permission, within one queue. Empty if nothing will.
[[nodiscard]] std::string_view verb_for(spec::Permission permission);

// Null for a method without a rule, which must be refused.
[[nodiscard]] const Rule* find_rule(const google::protobuf::MethodDescriptor& method);

}  // namespace berth::server
