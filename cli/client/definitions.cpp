#include "cli/client/definitions.h"

#include <cctype>
#include <map>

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

Json queue_fields(v1::QueueDefinition definition) {
  Json fields = message_json(definition.queue());
  definition.clear_queue();
  fields.update(message_json(definition));
  return fields;
}

// By kind and name.
using StoredFields = std::map<std::pair<std::string_view, std::string>, Json>;

Result<StoredFields> read_stored_fields(const Client& client) {
  BERTH_ASSIGN(const api::RetryPolicyList policies, list_retry_policies(client));
  BERTH_ASSIGN(const auto queues, list_definitions(client));
  StoredFields stored;
  for (const auto& policy : policies.retry_policies()) {
    stored[{"retry policy", policy.name()}] = message_json(policy);
  }
  for (const auto& queue : queues) stored[{"queue", queue.queue().name()}] = queue_fields(queue);
  return stored;
}

std::vector<SettingChange> compare_fields(const Json& before, const Json& after) {
  Json all = before;
  all.update(after);
  std::vector<SettingChange> changes;
  for (const auto& field : all.items()) {
    SettingChange change{field.key(), before.value(field.key(), Json()),
                         after.value(field.key(), Json())};
    // The order of a map's keys means nothing.
    if (nlohmann::json(change.from) != nlohmann::json(change.to))
      changes.push_back(std::move(change));
  }
  return changes;
}

// An earlier server would store these and ignore them.
bool has_team_settings(const v1::QueueDefinition& queue) {
  return !queue.parent().empty() || !queue.guarantees().empty() || !queue.user_limits().empty() ||
         queue.share_by_user() || !queue.budgets().empty() || !queue.allowed_classes().empty();
}

// Policies go first, since a queue may name them.
Status put_one_by_one(const Client& client, const v1::Definitions& definitions) {
  if (std::any_of(definitions.queues().begin(), definitions.queues().end(), has_team_settings)) {
    return fail(
        ErrorCode::unimplemented,
        "this server does not know parents, guarantees, users' limits and turns, budgets or "
        "allowed classes; upgrade it");
  }
  const auto put = [&](std::string_view kind, const std::string& name, std::string_view method,
                       const google::protobuf::MessageLite& definition) -> Status {
    const Status sent = client.order(method, definition);
    if (sent) return {};
    return fail(sent.error().code,
                "{} {}: {}\nThis server takes them one by one, and has those before it.", kind,
                name, sent.error().message);
  };
  for (const api::RetryPolicy& policy : definitions.retry_policies()) {
    BERTH_TRY(
        put("retry policy", policy.name(), "api.RetryPolicyService/CreateRetryPolicy", policy));
  }
  for (const v1::QueueDefinition& queue : definitions.queues()) {
    BERTH_TRY(put("queue", queue.queue().name(), "berth.v1.Queues/PutQueue", queue));
  }
  return {};
}

Status put_definitions(const Client& client, const v1::Definitions& definitions) {
  Status sent = client.order("berth.v1.Queues/PutDefinitions", definitions);
  if (sent || sent.error().code != ErrorCode::unimplemented) return sent;
  return put_one_by_one(client, definitions);
}

Result<std::vector<DefinitionChange>> store_definitions(const Client& client,
                                                        const spec::QueueFile& file,
                                                        const StoredFields& old) {
  v1::Definitions definitions;
  std::vector<DefinitionChange> changes;
  const auto note_change = [&](std::string_view kind, const std::string& name) {
    changes.push_back({kind, name, old.contains({kind, name}) ? "replaced" : "created"});
  };
  for (const api::RetryPolicy& policy : file.retry_policies) {
    *definitions.add_retry_policies() = policy;
    note_change("retry policy", policy.name());
  }
  for (const v1::QueueDefinition& given : file.queues) {
    api::Queue& queue = *(*definitions.add_queues() = given).mutable_queue();
    note_change("queue", queue.name());
    // A cordon is somebody's answer to trouble, of which a file knows nothing.
    const auto before = old.find({"queue", queue.name()});
    if (before == old.end() || !before->second.value("cordoned", false) || queue.cordoned())
      continue;
    queue.set_cordoned(true);
    changes.back().stays_cordoned = true;
  }
  BERTH_TRY(put_definitions(client, definitions));
  return changes;
}

// The server fills some settings in, so what it has stored is compared, and not the file.
void add_changed_settings(const Client& client, const StoredFields& old,
                          std::vector<DefinitionChange>& changes) {
  const Result<StoredFields> stored = read_stored_fields(client);
  if (!stored) return warn("cannot list what has changed: " + stored.error().message);
  for (DefinitionChange& change : changes) {
    const auto before = old.find({change.kind, change.name});
    const auto after = stored->find({change.kind, change.name});
    if (before == old.end() || after == stored->end()) continue;
    change.settings = compare_fields(before->second, after->second);
  }
}

std::string word_setting_change(const SettingChange& change) {
  if (change.to.is_null())
    return fmt::format("{}: removed; it was {}", change.setting, change.from.dump());
  if (change.from.is_null()) return fmt::format("{}: set to {}", change.setting, change.to.dump());
  return fmt::format("{}: changed from {} to {}", change.setting, change.from.dump(),
                     change.to.dump());
}

Json setting_change_json(const SettingChange& change) {
  return {{"setting", change.setting}, {"from", change.from}, {"to", change.to}};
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

  BERTH_ASSIGN(const StoredFields old, read_stored_fields(client));
  Result<std::vector<DefinitionChange>> changes = store_definitions(client, file, old);
  if (!changes) {
    return fail(changes.error().code, "{}: {}", os::display_name(flags.path),
                changes.error().message);
  }
  add_changed_settings(client, old, *changes);
  report_changes(*changes, json);
  return {};
}

Status put_queue(const Client& client, const v1::QueueDefinition& queue) {
  if (!has_team_settings(queue)) return client.order("berth.v1.Queues/PutQueue", queue);
  v1::Definitions definitions;
  *definitions.add_queues() = queue;
  return put_definitions(client, definitions);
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
  for (const v1::QueueDefinition& queue : queues) print_document("Queue", queue_fields(queue));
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
      return {{"kind", change.kind},
              {"name", change.name},
              {"action", change.action},
              {"changes", json_list(change.settings, setting_change_json)},
              {"stays_cordoned", change.stays_cordoned}};
    });
  }
  for (const DefinitionChange& change : changes) {
    std::string line = fmt::format("{} {} {}.", change.action, change.kind, change.name);
    line[0] = static_cast<char>(std::toupper(line[0]));
    print_line(printable(line));
    for (const SettingChange& each : change.settings)
      print_line("  " + printable(word_setting_change(each)));
    if (change.stays_cordoned) {
      print_line(
          printable("  It stays cordoned until: berth queue uncordon " + shell_word(change.name)));
    }
  }
}

}  // namespace berth::cli
