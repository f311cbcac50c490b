#include "cli/client/definitions.h"
#include "cli/client/format.h"
#include "cli/commands/commands.h"
#include "cli/commands/queues/queue_settings.h"
#include "cli/commands/queues/queue_view.h"
#include "cli/framework/json_list.h"

namespace berth::cli {
namespace {

struct QueueFlags {
  ClientOptions client;
  std::string name;
  QueueSettings settings;
  DefinitionFileFlags file;
};

Status change_queue(const Client& client, const QueueFlags& flags, std::string_view method,
                    const google::protobuf::MessageLite& request, std::string_view action) {
  BERTH_TRY(client.order(method, request));
  report_changes({{"queue", flags.name, action}}, flags.client.json);
  return {};
}

Status define_queue(const Client& client, const QueueFlags& flags, const v1::QueueDefinition& queue,
                    std::string_view action) {
  BERTH_TRY(put_queue(client, queue));
  report_changes({{"queue", flags.name, action}}, flags.client.json);
  return {};
}

Status show_queues(const Client& client, const QueueFlags& flags) {
  BERTH_ASSIGN(const auto list,
               client.call<v1::QueueList>("berth.v1.Queues/ListQueues", v1::ListQueuesRequest()));
  if (flags.client.json) {
    print_json_list(list.queues(), queue_json);
  } else if (list.queues().empty()) {
    note("No queues. Create one with: berth queue create NAME" + client.same_server());
  } else {
    print_queue_table(list);
  }
  return {};
}

Status show_queue(const Client& client, const QueueFlags& flags) {
  BERTH_ASSIGN(const v1::QueueStatus queue, find_queue(client, flags.name));
  flags.client.json ? print_json(queue_json(queue)) : print_queue(queue);
  return {};
}

Status create_queue(const Client& client, const QueueFlags& flags) {
  if (!flags.file.path.empty()) {
    if (!flags.name.empty() || flags.settings != QueueSettings()) {
      return invalid("with --file, the names and settings come from the file");
    }
    return apply_definition_file(client, flags.file, flags.client.json);
  }
  if (flags.name.empty()) return invalid("give the queue's name, or --file");
  v1::QueueDefinition definition;
  definition.mutable_queue()->set_name(flags.name);
  definition.mutable_queue()->set_priority_factor(1);
  BERTH_TRY(apply_settings(flags.settings, definition));

  const Result<v1::QueueStatus> old = find_queue(client, flags.name);
  if (old) {
    return fail(ErrorCode::already_exists, "queue {} exists; `berth queue update` changes it",
                flags.name);
  }
  if (old.error().code != ErrorCode::not_found) return fail(old.error());
  return define_queue(client, flags, definition, "created");
}

Status update_queue(const Client& client, const QueueFlags& flags) {
  if (flags.settings == QueueSettings()) return invalid("give a flag that says what to change");
  BERTH_ASSIGN(v1::QueueStatus queue, find_queue(client, flags.name));
  BERTH_TRY(apply_settings(flags.settings, *queue.mutable_definition()));
  return define_queue(client, flags, queue.definition(), "updated");
}

Status delete_queue(const Client& client, const QueueFlags& flags) {
  BERTH_ASSIGN(const v1::QueueStatus queue, find_queue(client, flags.name));
  if (const std::uint64_t live = queue.queued_jobs() + queue.running_jobs();
      live > 0 && !queue.has_children()) {
    return fail(ErrorCode::failed_precondition,
                "queue {} has {}. Wait, or end them with:\n  berth cancel --queue {} --all{}",
                flags.name, count_of(live, "unfinished job"), shell_word(flags.name),
                client.same_server());
  }
  api::QueueDeleteRequest request;
  request.set_name(flags.name);
  return change_queue(client, flags, "api.QueueService/DeleteQueue", request, "deleted");
}

Status cordon_queue(const Client& client, const QueueFlags& flags) {
  api::QueueCordonRequest request;
  request.set_name(flags.name);
  return change_queue(client, flags, "api.QueueService/CordonQueue", request, "cordoned");
}

Status uncordon_queue(const Client& client, const QueueFlags& flags) {
  api::QueueUncordonRequest request;
  request.set_name(flags.name);
  return change_queue(client, flags, "api.QueueService/UncordonQueue", request, "uncordoned");
}

using QueueAction = Status (*)(const Client&, const QueueFlags&);

QueueFlags& on_one_queue(Command& command, QueueAction action) {
  QueueFlags& flags = with_client<QueueFlags>(command, action);
  command.argument("NAME", flags.name, "The queue").required();
  return flags;
}

void add_queue_create(Command& queue) {
  Command& command = queue.add("create", "Create a queue, or all that a file defines",
                               {"berth queue create research --priority-factor 2",
                                "berth queue create -f examples/queues.yaml"});
  QueueFlags& flags = with_client<QueueFlags>(command, create_queue);
  command.argument("NAME", flags.name, "The queue");
  add_definition_file_options(command, flags.file);
  add_queue_settings(command, flags.settings);
}

void add_queue_export(Command& queue) {
  Command& command =
      queue.add("export", "Print all queues and retry policies as a file for `create -f`",
                {"berth queue export --context armada > queues.yaml"});
  command.details = "It can read them from an Armada server too.";
  auto& options = command.keep<ClientOptions>();
  add_connection_options(command, options);
  command.action([&options] { return Client::connect(options).and_then(export_definitions); });
}

}  // namespace

void add_queue_command(Command& root) {
  Command& queue =
      root.add("queue", "Show the tree of queues with their shares; create and change them",
               {"berth queue", "berth queue create research"});
  queue.details =
      "A queue's share is the largest fraction that it holds of any resource of a pool. Its "
      "entitlement is what fairness gives it, and its demand what its jobs ask for.";
  with_client<QueueFlags>(queue, show_queues);
  with_client<QueueFlags>(queue.add("list", "The same as `berth queue`", {"berth queue list"}),
                          show_queues);
  on_one_queue(queue.add("get", "Show one queue in full", {"berth queue get research"}),
               show_queue);
  add_queue_create(queue);
  Command& update =
      queue.add("update", "Change some of a queue's settings",
                {"berth queue update research --limit nvidia.com/gpu=16 --pool gpu",
                 "berth queue update vision --parent research --guarantee nvidia.com/gpu=8",
                 "berth queue update research --budget nvidia.com/gpu=5000/month"});
  add_queue_settings(update, on_one_queue(update, update_queue).settings);
  on_one_queue(queue.add("delete", "Delete a queue whose jobs have all ended",
                         {"berth queue delete research"}),
               delete_queue);
  on_one_queue(queue.add("cordon", "Start no more of its jobs", {"berth queue cordon research"}),
               cordon_queue);
  on_one_queue(queue.add("uncordon", "Start its jobs again", {"berth queue uncordon research"}),
               uncordon_queue);
  add_queue_export(queue);
}

}  // namespace berth::cli
