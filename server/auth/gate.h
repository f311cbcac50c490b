#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "net/rpc/call.h"
#include "server/auth/identity.h"
#include "server/listen_options.h"
#include "spec/configuration/config.h"
#include "spec/wire/queue_tree.h"

namespace berth::server {

struct Caller {
  std::string user;
  std::vector<std::string> groups;
  // The executors that the credential is bound to. "*" stands for any.
  std::vector<std::string> executors;
  // For a method that lists jobs, where auth.jobsNeedWatch keeps the caller to these queues.
  // They are sorted.
  std::optional<std::vector<std::string>> watchable_queues;
  Identity identity;
  // Only a verb such as cancel_own let the call in.
  bool is_kept_to_own_jobs = false;
};

// All that a caller may do.
struct Rights {
  std::vector<spec::Permission> permissions;
  // Those that the permissions give on every queue.
  std::vector<std::string> verbs;
  // Those that are granted beyond them, for each queue that has any.
  std::map<std::string, std::vector<std::string>> verbs_by_queue;
};

// What the gate must look up to decide. All are thread-safe and may block.
struct Directory {
  // Null if there is no such queue.
  std::function<Result<spec::QueuePtr>(std::string_view name)> queue;
  std::function<Result<spec::QueuesByName>()> queues;
  // The distinct queues of those jobs that exist.
  std::function<Result<std::vector<std::string>>(std::span<const std::string> job_ids)> queues_of;
};

// The one place that decides who may do what, for gRPC and REST alike. A method without a rule is
// refused. Thread-safe.
class Gate {
 public:
  [[nodiscard]] static Result<std::unique_ptr<Gate>> create(const spec::Config& config,
                                                            const ListenOptions& listen,
                                                            Directory directory);
  virtual ~Gate() = default;

  // Decides on a call, given its first message. May block on an identity provider.
  [[nodiscard]] virtual Result<Caller> admit(const net::CallInfo& call,
                                             const google::protobuf::Message& request) = 0;

  // Whether `admit` is sure to let it in, to all that it asks for and with nothing to audit. It
  // never blocks, and leaves refusals to `admit`.
  [[nodiscard]] virtual bool admits_at_once(const net::CallInfo& call,
                                            const google::protobuf::Message& request) = 0;

  // Whether an admitted caller may speak for this executor. For calls that name runs rather than
  // their executor.
  [[nodiscard]] virtual bool speaks_for(const Caller& caller, std::string_view executor) const = 0;

  // For what only a handler can find out. The caller needs the permission or, if a queue is given,
  // its verb on that queue.
  [[nodiscard]] virtual Status allows(const Caller& caller, spec::Permission permission,
                                      const std::optional<std::string>& queue) const = 0;

  [[nodiscard]] virtual Result<Rights> find_rights(const Caller& caller) const = 0;

  // Has an admitted call recorded, if it is one that changes something, and calls `then` once that
  // is done. It never blocks. `call`, `caller` and `request` must last until then.
  virtual void audit(const net::CallInfo& call, const Caller& caller,
                     const google::protobuf::Message& request, const Status& outcome,
                     std::function<void()> then) = 0;

  // Records what the server did without a call. `details` is JSON. It never blocks.
  virtual void audit_own_act(std::string_view act, std::string details, const Status& outcome) = 0;

  // Checks new users and rights, and gives the step that puts them into effect for later calls.
  // The audit log and the identity provider stay as they are.
  [[nodiscard]] virtual Result<std::function<void()>> prepare(const spec::AuthConfig& config) = 0;

  // Waits for the audit records so far.
  virtual void flush_audit() = 0;
};

}  // namespace berth::server
