#include "cli/commands/submitting/run_session.h"

#include <absl/strings/str_replace.h>

#include "cli/client/format.h"
#include "cli/client/job_query.h"
#include "cli/commands/submitting/run_narrator.h"
#include "cli/framework/signals.h"
#include "os/clock.h"
#include "spec/documents/names.h"
#include "spec/wire/pod_variables.h"

namespace berth::cli {
namespace {

// The two meet at a named pipe, which the session holds open. Whichever comes first makes it.
constexpr std::string_view meeting =
    R"sh(pipe=/tmp/berth-session-$BERTH_RUN_ID; mkfifo -m 600 "$pipe" 2>/dev/null
)sh";
// The pause lets the command's last output and its code reach the client.
constexpr std::string_view waiting_script = R"sh(trap 'rm -f "$pipe"; exit 143' TERM
(sleep 300 && [ -p "$pipe" ] && echo 1 >"$pipe") >/dev/null 2>&1 &
(read -r code <"$pipe"; sleep 1; exit "${code:-129}") &
wait $!; code=$?; rm -f "$pipe"; exit $code)sh";
constexpr std::string_view session_script = R"sh(exec 9>"$pipe"; rm -f "$pipe"; trap : INT QUIT
"$@" 9>&-; code=$?; echo $code >&9; exit $code)sh";

}  // namespace

v1::TunnelOpening turn_into_session(api::JobSubmitRequestItem& item) {
  auto& command = *item.mutable_pod_spec()->mutable_containers(0)->mutable_command();
  v1::TunnelOpening opening;
  for (const std::string& word : std::array<std::string, 4>{
           "/bin/sh", "-c", fmt::format("{}{}", meeting, session_script), "sh"}) {
    opening.add_command(word);
  }
  for (const std::string& word : command)
    opening.add_command(absl::StrReplaceAll(word, {{"$$", "$"}}));
  command.Clear();
  for (const std::string& word :
       std::array<std::string, 3>{"/bin/sh", "-c", fmt::format("{}{}", meeting, waiting_script)}) {
    *command.Add() = spec::without_expansion(word);
  }
  (*item.mutable_labels())[spec::label::session] = "true";
  // Nobody would attend a second attempt.
  (*item.mutable_annotations())[spec::annotation::fail_fast] = "true";
  return opening;
}

Result<int> attend_session(const Client& client, const v1::TunnelOpening& opening,
                           ExecFlags flags) {
  // Rights are checked before the command is, so this finds their lack before a long wait does.
  v1::TunnelOpening no_command;
  no_command.set_job_id(opening.job_id());
  const auto tried = copy_through_tunnel(client, no_command, {});
  if (!tried && (tried.error().code == ErrorCode::permission_denied ||
                 tried.error().code == ErrorCode::unimplemented)) {
    return fail(tried.error());
  }
  RunNarrator narrator(client);
  for (const Time began = os::now();;) {
    BERTH_ASSIGN(const auto jobs, find_jobs(client, {&opening.job_id(), 1}));
    const v1::JobSummary& job = jobs.front();
    if (job.state() == api::RUNNING) return exec_in_job(client, opening, flags);
    if (has_ended(job.state())) {
      return fail(ErrorCode::failed_precondition, "job {} {}: {}", job.job_id(),
                  state_name(job.state()), job.reason());
    }
    narrator.update(job);
    const int signal =
        wait_for_stop(std::clamp((os::now() - began) / 8, Duration(10), Duration(1000)));
    if (signal != 0) return 128 + signal;
  }
}

}  // namespace berth::cli
