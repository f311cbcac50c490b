// Maintenance windows: planning one for `berth cordon`, and `berth maintenance`.

#include "cli/commands/clusters/windows.h"

#include <google/protobuf/empty.pb.h>

#include "cli/client/format.h"
#include "cli/client/future_time.h"
#include "cli/commands/clusters/window_requeue.h"
#include "cli/commands/commands.h"
#include "cli/framework/json_list.h"
#include "model/text.h"
#include "os/clock.h"
#include "spec/wire/wire_values.h"

namespace berth::cli {
namespace {

constexpr std::string_view no_window_end = "never";

struct WindowListFlags {
  ClientOptions client;
};

struct WindowChangeFlags {
  ClientOptions client;
  WindowFlags window;
  ScopeFlags scope;
};

struct WithdrawFlags {
  ClientOptions client;
  std::string name;
};

// In whole seconds, as it is echoed.
Result<Time> read_window_time(std::string_view flag, const std::string& text, Time base,
                              std::string_view base_text = {}) {
  const Time now = std::chrono::floor<std::chrono::seconds>(os::now());
  const Result<Time> time = read_future_time(text, now, base == Time{} ? now : base, base_text);
  if (!time) return invalid("{}: {}", flag, time.error().message);
  if (*time >= now - std::chrono::minutes(1)) return *time;
  return invalid("{}: {} is past; give a time to come, or `now`", flag, local_time_text(*time));
}

// For a window, or a change to one. `start` is Time{} for now.
template <typename Message>
Status set_window_times(Message& message, const WindowFlags& flags, Time start) {
  if (!flags.from.empty()) {
    BERTH_ASSIGN(start, read_window_time("--from", flags.from, {}));
    *message.mutable_starts() = spec::to_timestamp(start);
  }
  if (flags.until.empty() || flags.until == no_window_end) return {};
  BERTH_ASSIGN(const Time end, read_window_time("--until", flags.until, start, flags.from));
  if (end <= start) {
    return invalid("--until: {} is not after the start, {}; give a later time",
                   local_time_text(end), local_time_text(start));
  }
  *message.mutable_ends() = spec::to_timestamp(end);
  return {};
}

std::string timestamp_text(const google::protobuf::Timestamp& time) {
  return local_time_text(spec::to_time(time));
}

Json window_json(const v1::WindowStatus& status) {
  const v1::Window& window = status.window();
  return {{"name", window.name()},
          {"from", time_json(window.starts())},
          {"until", time_json(window.ends())},
          {"started", status.has_started()},
          {"places", json_list(window.scope().places(), place_json)},
          {"selector", text_json(window.scope().selector())},
          {"cluster", text_json(window.scope().cluster())},
          {"all", window.scope().all()},
          {"reason", text_json(window.reason())},
          {"user", window.user()},
          {"nodes", status.nodes()},
          {"runs_in_the_way", status.runs_in_the_way()},
          {"jobs_in_the_way", json_list(status.jobs_in_the_way())}};
}

void warn_of_window(const v1::WindowStatus& status) {
  if (status.nodes() == 0) {
    warn("it covers no node now; nodes that join with those labels will be covered");
  }
  if (status.runs_in_the_way() == 0) return;
  std::vector<std::string> jobs(status.jobs_in_the_way().begin(), status.jobs_in_the_way().end());
  if (jobs.size() < status.runs_in_the_way()) jobs.emplace_back("...");
  warn(fmt::format(
      "{0} there may run into the window: {1}. It stops none; `berth maintenance requeue {2}` "
      "does, and "
      "`berth maintenance change {2} --from WHEN` puts the window off",
      count_of(status.runs_in_the_way(), "job"), comma_list(jobs), status.window().name()));
}

void print_window(std::string_view verb, const v1::WindowStatus& status, bool json) {
  const v1::Window& window = status.window();
  if (json) {
    print_json(window_json(status));
    return warn_of_window(status);
  }
  const Time start = spec::to_time(window.starts());
  const auto wait = std::chrono::ceil<std::chrono::seconds>(start - os::now());
  print_line(fmt::format("{} window {}.", verb, window.name()));
  print_field("Covers", scope_text(window.scope()));
  print_field("Nodes", with_commas(status.nodes()));
  print_field("From", fmt::format("{} ({})", local_time_text(start),
                                  status.has_started() || wait.count() <= 0
                                      ? "started"
                                      : "in " + format_duration(wait)));
  print_field("Until", window.has_ends()
                           ? fmt::format("{} (lasts {})", timestamp_text(window.ends()),
                                         format_duration(spec::to_time(window.ends()) - start))
                           : "berth maintenance withdraw " + window.name());
  print_field("Reason", printable(window.reason()));
  warn_of_window(status);
}

Result<v1::WindowList> list_windows(const Client& client) {
  return client.call<v1::WindowList>("berth.v1.Maintenance/ListWindows", google::protobuf::Empty());
}

Status show_windows(const Client& client, const WindowListFlags& flags) {
  BERTH_ASSIGN(const v1::WindowList list, list_windows(client));
  if (flags.client.json) {
    print_json_list(list.windows(), window_json);
    return {};
  }
  if (list.windows().empty()) {
    note("No maintenance is planned. `berth cordon --from WHEN --until WHEN` plans some.");
    return {};
  }
  Table table({"NAME", "STATE", "FROM", "UNTIL", "NODES", "IN THE WAY", "COVERS", "BY", "REASON"});
  for (const v1::WindowStatus& status : list.windows()) {
    const v1::Window& window = status.window();
    table.add({window.name(), status.has_started() ? "started" : "planned",
               timestamp_text(window.starts()),
               window.has_ends() ? timestamp_text(window.ends()) : "", with_commas(status.nodes()),
               with_commas(status.runs_in_the_way()), scope_text(window.scope()), window.user(),
               window.reason()});
  }
  table.print();
  return {};
}

Status change_window(const Client& client, const WindowChangeFlags& flags) {
  const WindowFlags& wanted = flags.window;
  if (wanted.from.empty() && wanted.until.empty() && wanted.reason.empty() && flags.scope.empty()) {
    return invalid("say what to change, such as --from, --until or --selector");
  }
  Time start;
  BERTH_ASSIGN(const v1::WindowList list, list_windows(client));
  for (const v1::WindowStatus& status : list.windows()) {
    if (status.window().name() == wanted.name && !status.has_started()) {
      start = spec::to_time(status.window().starts());
    }
  }
  v1::WindowChange change;
  change.set_name(wanted.name);
  change.set_reason(wanted.reason);
  change.set_endless(wanted.until == no_window_end);
  BERTH_TRY(set_window_times(change, wanted, start));
  if (!flags.scope.empty()) {
    BERTH_ASSIGN(*change.mutable_scope(), find_scope(client, flags.scope));
  }
  BERTH_ASSIGN(const auto status,
               client.call<v1::WindowStatus>("berth.v1.Maintenance/ChangeWindow", change));
  print_window("Changed", status, flags.client.json);
  return {};
}

Status withdraw_window(const Client& client, const WithdrawFlags& flags) {
  v1::WindowName request;
  request.set_name(flags.name);
  BERTH_TRY(client.order("berth.v1.Maintenance/WithdrawWindow", request));
  flags.client.json ? print_json({{"name", flags.name}, {"withdrawn", true}})
                    : print_line(fmt::format("Withdrew window {}.", flags.name));
  return {};
}

}  // namespace

void add_window_times(Command& command, WindowFlags& flags) {
  command
      .custom("--from", "When the window starts: 2h, 18:00, 'tuesday 08:00', '2030-01-31 8am UTC'",
              name_reader(flags.from))
      .value("WHEN");
  command
      .custom("--until", "When it ends, or never. 4h, 18:00 and a weekday count from its start",
              name_reader(flags.until))
      .value("WHEN");
}

Status plan_window(const Client& client, const ScopeFlags& scope, const WindowFlags& flags,
                   bool json) {
  v1::Window window;
  window.set_name(flags.name);
  window.set_reason(flags.reason);
  BERTH_TRY(set_window_times(window, flags, {}));
  BERTH_ASSIGN(*window.mutable_scope(), find_scope(client, scope));
  BERTH_ASSIGN(const auto status,
               client.call<v1::WindowStatus>("berth.v1.Maintenance/CreateWindow", window));
  print_window("Planned", status, json);
  return {};
}

bool is_in_window(const v1::Node& node) { return spec::to_time(node.window_starts()) <= os::now(); }

std::string word_window(const v1::Node& node) {
  if (!is_in_window(node)) {
    return fmt::format("maintenance from {} ({})", timestamp_text(node.window_starts()),
                       node.window());
  }
  return fmt::format("in maintenance{} ({})",
                     node.has_window_ends() ? " until " + timestamp_text(node.window_ends()) : "",
                     node.window());
}

void add_maintenance_command(Command& root) {
  Command& group = root.add("maintenance", "List, change, clear and withdraw maintenance windows",
                            {"berth maintenance list"});
  group.details = "`berth cordon --from WHEN --until WHEN` plans one.";

  Command& list =
      group.add("list", "List the windows that are not over", {"berth maintenance list"});
  list.details = "IN THE WAY counts the runs whose time limits do not end them before the window.";
  with_client<WindowListFlags>(list, show_windows);

  Command& change = group.add("change", "Change a window's times, nodes or reason",
                              {"berth maintenance change rack-7 --from 'friday 08:00' --until 4h"});
  change.details =
      "What is not given stays. Once the window has started, --until 4h counts from now.";
  auto& changes = with_client<WindowChangeFlags>(change, change_window);
  change.custom("NAME", "The window", name_reader(changes.window.name)).required();
  add_window_times(change, changes.window);
  add_scope_options(change, changes.scope, "--node");
  change.option("--reason", changes.window.reason, "Why, for those whose jobs wait");

  add_window_requeue_command(group);

  Command& withdraw = group.add("withdraw", "Call a window off, or end it early",
                                {"berth maintenance withdraw rack-7"});
  auto& withdrawal = with_client<WithdrawFlags>(withdraw, withdraw_window);
  withdraw.custom("NAME", "The window", name_reader(withdrawal.name)).required();
}

}  // namespace berth::cli
