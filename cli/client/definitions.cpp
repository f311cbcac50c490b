#include "cli/client/definitions.h"

#include <cctype>
#include <set>

#include <fmt/ranges.h>

#include "cli/client/format.h"
#include "cli/framework/json_list.h"
#include "model/text.h"
#include "os/files.h"
#include "spec/documents/scalars.h"
#include "spec/wire/queue_file.h"

namespace berth::cli {
namespace {

Result<std::vector<v1::QueueDefinition>> list_armada_queues(const Client& client) {
  std::vector<v1::QueueDefinition> queues;
  api::StreamingQueueMessage message;
  const auto take = [&] {
    if (message.has_queue()) *queues.emplace_back().mutable_queue() = message.queue();
    return !message.has_end();
  };
  BERTH_TRY(client.read_stream({.method = "api.Submit/GetQueues",
                                .request = api::StreamingQueueGetRequest(),
                                .message = message,
                                .on_message = take,
                                .before_retry = [&] { queues.clear(); }}));
  return queues;
}

Result<std::vector<v1::QueueDefinition>> list_definitions(const Client& client) {
  const auto list =
      client.call<v1::QueueList>("berth.v1.Queues/ListQueues", v1::ListQueuesRequest());
  if (!list && list.error().code == ErrorCode::unimplemented) return list_armada_queues(client);
  BERTH_TRY(list);
  std::vector<v1::QueueDefinition> queues;
  for (const v1::QueueStatus& status : list->queues()) queues.push_back(status.definition());
  return queues;
}

// Policies go first, since a queue may name them.
Status store_definitions(const Client& client, const spec::QueueFile& file,
                         std::vector<DefinitionChange>& changes) {
  BERTH_ASSIGN(const api::RetryPolicyList old_policies, list_retry_policies(client));
  BERTH_ASSIGN(const auto old_queues, list_definitions(client));
  std::set<std::pair<std::string_view, std::string>> known;
  for (const auto& old : old_policies.retry_policies()) known.emplace("retry policy", old.name());
  for (const auto& old : old_queues) known.emplace("queue", old.queue().name());

  const auto store = [&](std::string_view kind, const std::string& name, std::string_view method,
                         const google::protobuf::MessageLite& definition) -> Status {
    if (const Status sent = client.order(method, definition); !sent) {
      return fail(sent.error().code, "{} {}: {}", kind, name, sent.error().message);
    }
    changes.push_back({kind, name, known.contains({kind, name}) ? "replaced" : "created"});
    return {};
  };
  for (const api::RetryPolicy& policy : file.retry_policies) {
    BERTH_TRY(
        store("retry policy", policy.name(), "api.RetryPolicyService/CreateRetryPolicy", policy));
  }
  for (const v1::QueueDefinition& queue : file.queues) {
    BERTH_TRY(store("queue", queue.queue().name(), "berth.v1.Queues/PutQueue", queue));
  }
  return {};
}

void print_document(std::string_view kind, const Json& fields) {
  Json document = {{"apiVersion", "armadaproject.io/v1beta1"}, {"kind", kind}};
  document.update(fields);
  print_line("---");
  print_json(document);
}

}  // namespace

Option& add_definition_file_options(Command& command, DefinitionFileFlags& flags) {
  Option& file = command.option("-f,--file", flags.path,
                                "Create or replace the queues and retry policies in this file");
  command.flag("--strict", flags.strict, "Refuse a file with unknown keys, instead of warning");
  return file.value("FILE");
}

Status apply_definition_file(const Client& client, const DefinitionFileFlags& flags, bool json) {
  BERTH_ASSIGN(const spec::QueueFile file, spec::read_queue_file(flags.path));
  if (flags.strict && !file.warnings.empty()) return invalid("{}", fmt::join(file.warnings, "\n"));
  for (const std::string& warning : file.warnings) warn(warning);

  std::vector<DefinitionChange> changes;
  const Status stored = store_definitions(client, file, changes);
  if (stored || !changes.empty()) report_changes(changes, json);
  if (stored) return {};
  return fail(stored.error().code, "{}: {}{}", os::display_name(flags.path), stored.error().message,
              changes.empty() ? "" : "\nThe rest was not sent. The whole file can be sent again.");
}

Status export_definitions(const Client& client) {
  BERTH_ASSIGN(const auto queues, list_definitions(client));
  // An older Armada has no retry policies.
  auto policies = list_retry_policies(client);
  if (!policies && policies.error().code == ErrorCode::unimplemented) policies.emplace();
  BERTH_TRY(policies);

  for (const api::RetryPolicy& policy : policies->retry_policies()) {
    print_document("RetryPolicy", message_json(policy));
  }
  for (v1::QueueDefinition definition : queues) {
    Json fields = message_json(definition.queue());
    definition.clear_queue();
    fields.update(message_json(definition));
    print_document("Queue", fields);
  }
  return {};
}

Result<api::RetryPolicyList> list_retry_policies(const Client& client) {
  return client.call<api::RetryPolicyList>("api.RetryPolicyService/GetRetryPolicies",
                                           api::RetryPolicyListRequest());
}

Result<v1::QueueStatus> find_queue(const Client& client, const std::string& name) {
  if (name.empty()) return invalid("the queue's name is empty");
  v1::ListQueuesRequest request;
  request.set_name(name);
  const auto found = client.call<v1::QueueList>("berth.v1.Queues/ListQueues", request);
  if (found && !found->queues().empty()) return found->queues(0);
  if (!found && found.error().code != ErrorCode::not_found) return fail(found.error());
  return fail(ErrorCode::not_found,
              "there is no queue {}. `berth queue` lists the queues; to create this one, run:\n"
              "  berth queue create {}{}",
              spec::quote(name), shell_word(name), client.same_server());
}

void report_changes(const std::vector<DefinitionChange>& changes, bool json) {
  if (json) {
    return print_json_list(changes, [](const DefinitionChange& change) -> Json {
      return {{"kind", change.kind}, {"name", change.name}, {"action", change.action}};
    });
  }
  for (const DefinitionChange& change : changes) {
    std::string line = fmt::format("{} {} {}.", change.action, change.kind, change.name);
    line[0] = static_cast<char>(std::toupper(line[0]));
    print_line(printable(line));
  }
}

}  // namespace berth::cli
