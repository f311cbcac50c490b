#include "cli/client/definitions.h"
#include "cli/client/format.h"
#include "cli/commands/commands.h"
#include "cli/framework/json_list.h"

namespace berth::cli {
namespace {

struct RetryPolicyFlags {
  ClientOptions client;
  std::string name;
  DefinitionFileFlags file;
};

std::string action_name(api::RetryAction action) {
  return action == api::RETRY_ACTION_RETRY ? "retry" : "fail";
}

std::string rule_text(const api::RetryRule& rule) {
  std::string text = fmt::format("{} on {}", action_name(rule.action()), rule.on_category());
  if (!rule.on_subcategory().empty()) text += "/" + rule.on_subcategory();
  if (rule.mutate().affinity().avoid_same_node()) text += " on another node";
  const api::RetryResourceBump& memory = rule.mutate().resources().memory();
  if (!memory.static_().empty()) text += fmt::format(" with {} more memory", memory.static_());
  if (memory.factor() != 0) text += fmt::format(" with {:g} times the memory", memory.factor());
  return text;
}

Json rule_json(const api::RetryRule& rule) {
  return {{"action", action_name(rule.action())},
          {"on_category", rule.on_category()},
          {"on_subcategory", text_json(rule.on_subcategory())},
          {"mutate", message_json(rule.mutate())}};
}

Json policy_json(const api::RetryPolicy& policy) {
  return {{"name", policy.name()},
          {"retry_limit", policy.retry_limit()},
          {"default_action", action_name(policy.default_action())},
          {"rules", json_list(policy.rules(), rule_json)}};
}

Status show_policies(const Client& client, const RetryPolicyFlags& flags) {
  BERTH_ASSIGN(const api::RetryPolicyList list, list_retry_policies(client));
  if (flags.client.json) {
    print_json_list(list.retry_policies(), policy_json);
    return {};
  }
  Table table({"POLICY", "RETRIES", "RULES", "OTHERWISE"});
  for (const api::RetryPolicy& policy : list.retry_policies()) {
    table.add({policy.name(), std::to_string(policy.retry_limit()),
               std::to_string(policy.rules_size()), action_name(policy.default_action())});
  }
  list.retry_policies().empty() ? note("No retry policies.") : table.print();
  return {};
}

Result<api::RetryPolicy> find_retry_policy(const Client& client, const std::string& name) {
  api::RetryPolicyGetRequest request;
  request.set_name(name);
  return client.call<api::RetryPolicy>("api.RetryPolicyService/GetRetryPolicy", request);
}

Status show_policy(const Client& client, const RetryPolicyFlags& flags) {
  BERTH_ASSIGN(const api::RetryPolicy policy, find_retry_policy(client, flags.name));
  if (flags.client.json) {
    print_json(policy_json(policy));
    return {};
  }
  print_field("Policy", policy.name());
  print_field("Retries", std::to_string(policy.retry_limit()));
  for (const api::RetryRule& rule : policy.rules()) print_field("Rule", rule_text(rule));
  print_field("Otherwise", action_name(policy.default_action()));
  return {};
}

Status create_policies(const Client& client, const RetryPolicyFlags& flags) {
  return apply_definition_file(client, flags.file, flags.client.json);
}

Status delete_policy(const Client& client, const RetryPolicyFlags& flags) {
  BERTH_TRY(find_retry_policy(client, flags.name));
  api::RetryPolicyDeleteRequest request;
  request.set_name(flags.name);
  BERTH_TRY(client.order("api.RetryPolicyService/DeleteRetryPolicy", request));
  report_changes({{"retry policy", flags.name, "deleted"}}, flags.client.json);
  return {};
}

void on_one_policy(Command& command, Status (*action)(const Client&, const RetryPolicyFlags&)) {
  command.argument("NAME", with_client<RetryPolicyFlags>(command, action).name, "The policy")
      .required();
}

}  // namespace

void add_retry_policy_command(Command& root) {
  Command& policies = root.add("retry-policy", "List and define the rules for retrying failed jobs",
                               {"berth retry-policy"});
  policies.details =
      "A queue uses the policies that `berth queue update --retry-policies` gives it, if the "
      "server's configuration sets scheduling.retryPolicy.enabled.";
  with_client<RetryPolicyFlags>(policies, show_policies);
  with_client<RetryPolicyFlags>(
      policies.add("list", "The same as `berth retry-policy`", {"berth retry-policy list"}),
      show_policies);
  on_one_policy(policies.add("get", "Show a policy's rules", {"berth retry-policy get patient"}),
                show_policy);
  Command& create = policies.add("create", "Create or replace the policies in a file",
                                 {"berth retry-policy create -f examples/retry-policy.yaml"});
  add_definition_file_options(create, with_client<RetryPolicyFlags>(create, create_policies).file)
      .required();
  on_one_policy(policies.add("delete", "Delete a policy that no queue uses",
                             {"berth retry-policy delete patient"}),
                delete_policy);
}

}  // namespace berth::cli
