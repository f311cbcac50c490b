#include "berth/v1/reports.pb.h"
#include "cli/client/definitions.h"
#include "cli/client/format.h"
#include "cli/client/job_choice.h"
#include "cli/commands/commands.h"
#include "cli/framework/json_list.h"
#include "model/period.h"
#include "model/text.h"
#include "os/clock.h"
#include "spec/documents/scalars.h"
#include "spec/wire/report_columns.h"
#include "spec/wire/wire_values.h"

namespace berth::cli {
namespace {

struct ReportFlags {
  ClientOptions client;
  v1::ReportRequest request;
  std::optional<Time> month;
  std::string format = "table";
};

void print_report_csv(const v1::ReportRequest& request, const v1::Report& report) {
  print_raw(spec::report_csv(request, report));
}

void print_report_json(const v1::ReportRequest& request, const v1::Report& report) {
  print_json_list(report.rows(), [&](const v1::Report::Row& row) {
    Json fields = Json::object();
    for (int index = 0; index < row.keys_size(); ++index)
      fields[request.by(index)] = text_json(row.keys(index));
    fields["jobs"] = row.jobs();
    for (std::size_t index = 0; index < spec::hour_columns.size(); ++index) {
      fields[spec::hour_columns.at(index)] = spec::hours_in(row).at(index);
    }
    return fields;
  });
}

void print_report_table(const v1::ReportRequest& request, const v1::Report& report) {
  if (report.rows().empty()) return note("No job ran in that time.");
  std::vector<std::string> headings = spec::report_headings(request);
  for (std::string& heading : headings) {
    for (char& letter : std::span(heading).first(std::min(heading.find(':'), heading.size()))) {
      letter = letter == '_' ? ' ' : static_cast<char>(std::toupper(letter));
    }
  }
  Table table(std::move(headings));
  for (const v1::Report::Row& row : report.rows()) {
    std::vector<std::string> cells(row.keys().begin(), row.keys().end());
    cells.push_back(with_commas(row.jobs()));
    for (const double hours : spec::hours_in(row)) cells.push_back(fmt::format("{:.2f}", hours));
    table.add(std::move(cells));
  }
  table.print();
}

Status read_month(const std::string& text, std::optional<Time>& month) {
  const Time this_month = start_of(Period::month, os::now());
  month = text == "this"   ? this_month
          : text == "last" ? start_of(Period::month, this_month - Duration(1))
                           : parse_time(text + "-01T00:00:00Z");
  return month
             ? Status()
             : invalid("{} is no month; give this, last or one such as 2030-01", spec::quote(text));
}

Status read_report_keys(const std::string& list, v1::ReportRequest& request) {
  if (split_list(list).empty()) return invalid("it names no key");
  for (const std::string& key : split_list(list)) {
    request.add_by(key.starts_with("label=") ? "label:" + key.substr(key.find('=') + 1) : key);
  }
  return {};
}

Status show_report(ReportFlags& flags) {
  v1::ReportRequest& request = flags.request;
  if (flags.month) {
    if (request.has_from() || request.has_until())
      return invalid("give either --month, or --from and --until");
    *request.mutable_from() = spec::to_timestamp(*flags.month);
    *request.mutable_until() = spec::to_timestamp(end_of(Period::month, *flags.month));
  }
  if (request.by().empty()) request.add_by("queue");
  BERTH_ASSIGN(const Client client, Client::connect(flags.client));
  BERTH_ASSIGN(const auto report, client.call<v1::Report>("berth.v1.Reports/GetReport", request));
  // A deleted queue still has its hours, so only an empty report suggests a typing mistake.
  if (report.rows().empty() && !request.queue().empty())
    BERTH_TRY(find_queue(client, request.queue()));
  const auto print = flags.format == "csv"    ? print_report_csv
                     : flags.format == "json" ? print_report_json
                                              : print_report_table;
  print(request, report);
  return {};
}

}  // namespace

void add_report_command(Command& root) {
  Command& command =
      root.add("report", "Add up who held how many CPU and GPU hours",
               {"berth report --by user", "berth report --by parent,queue --month last -o csv",
                "berth report --by label:project,day --from 7d --queue research"});
  command.details =
      "It covers every attempt, also of jobs that have since been deleted. Days and months are in "
      "UTC. "
      "Idle hours are those in which a GPU was held, measured and not used.";
  auto& flags = command.keep<ReportFlags>();
  v1::ReportRequest& request = flags.request;
  command
      .custom("--by", "Any of user, queue, parent, pool, day, month, label and label:KEY",
              [&request](const std::string& list) { return read_report_keys(list, request); })
      .value("LIST")
      .repeats()
      .by_default("queue");
  const auto add_time = [&](const char* flag, const char* help, auto field) -> Option& {
    return command
        .custom(flag, help,
                [&request, field](const std::string& text) {
                  return read_past_time(text).map(
                      [&](Time time) { *(request.*field)() = spec::to_timestamp(time); });
                })
        .value("WHEN");
  };
  add_time("--from", "A day, a time, or so long ago", &v1::ReportRequest::mutable_from)
      .by_default("the start of this month");
  add_time("--until", "Likewise; a day stands for its start", &v1::ReportRequest::mutable_until)
      .by_default("now");
  command
      .custom("--month", "In place of those two: this, last, or one such as 2030-01",
              [&flags](const std::string& text) { return read_month(text, flags.month); })
      .value("MONTH");
  command
      .custom("-q,--queue", "Only this queue and those below it",
              name_reader(*request.mutable_queue()))
      .value("NAME");
  command.custom("--owner", "Only this user's jobs", name_reader(*request.mutable_user()))
      .value("NAME");
  add_connection_options(command, flags.client);
  command.option("-o,--output", flags.format, "Print for people, spreadsheets or programs")
      .one_of({"table", "csv", "json"})
      .section = "Output flags";
  command.action([&flags] { return show_report(flags); });
}

}  // namespace berth::cli
