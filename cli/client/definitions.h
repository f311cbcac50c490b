#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "berth/v1/queues.pb.h"
#include "cli/client/client.h"
#include "cli/framework/output.h"

// Queues and retry policies, on their way between files and a server.

namespace berth::cli {

struct DefinitionFileFlags {
  std::string path;
  bool strict = false;
};

// Adds -f and --strict.
Option& add_definition_file_options(Command& command, DefinitionFileFlags& flags);

// Creates or replaces every retry policy and queue in the file, or none, and lifts no cordon.
[[nodiscard]] Status apply_definition_file(const Client& client, const DefinitionFileFlags& flags,
                                           bool json);

[[nodiscard]] Status put_queue(const Client& client, const v1::QueueDefinition& queue);

// Prints the server's retry policies and queues as such a file. The server may be Armada's.
[[nodiscard]] Status export_definitions(const Client& client);

[[nodiscard]] Result<api::RetryPolicyList> list_retry_policies(const Client& client);

// If the queue does not exist, the error gives the command that creates it.
[[nodiscard]] Result<v1::QueueStatus> find_queue(const Client& client, const std::string& name);

// Values are null where the setting is absent.
struct SettingChange {
  std::string setting;
  Json from;
  Json to;
};

struct DefinitionChange {
  // "queue" or "retry policy".
  std::string_view kind;
  std::string name;
  // Such as "created".
  std::string_view action;
  std::vector<SettingChange> settings;
  // The file would have lifted its cordon.
  bool stays_cordoned = false;
};

void report_changes(const std::vector<DefinitionChange>& changes, bool json);

}  // namespace berth::cli
