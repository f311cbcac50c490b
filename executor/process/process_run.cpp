#include "executor/process/process_run.h"

#include <algorithm>
#include <csignal>

#include "executor/executor.h"
#include "executor/process/job_command.h"
#include "executor/reports.h"
#include "os/clock.h"

namespace berth::executor {
namespace {

constexpr Duration launcher_patience = std::chrono::seconds(5);
// The kernel counts CPU time in hundredths of a second, so a shorter span would give noise.
constexpr Duration shortest_sampled_span = std::chrono::milliseconds(200);

double in_seconds(Duration span) { return std::chrono::duration<double>(span).count(); }

}  // namespace

ProcessRun::~ProcessRun() {
  if (launcher_) std::ignore = launcher_->wait_for(launcher_patience);
}

void ProcessRun::launch(const v1::RunLease& lease) {
  if (const Status started = start_supervisor(lease); !started) {
    // Counted as an attempt, or a full disk would have the job leased here for ever.
    v1::RunReport report =
        make_report(run_id_, v1::RunReport::RETURNED, os::now(), started.error().message);
    report.set_attempted(true);
    return events_.report(std::move(report));
  }
  events_.report(make_report(run_id_, v1::RunReport::PENDING, os::now()));
}

Status ProcessRun::start_supervisor(const v1::RunLease& lease) {
  // Open from before the supervisor exists, so that at no moment can a live run look ended.
  BERTH_ASSIGN(const os::Descriptor supervisors_end, folder_.create(lease));
  os::Descriptor our_end = folder_.open_control();
  if (!our_end.is_open()) {
    return fail(ErrorCode::unavailable, "cannot open a pipe: {}", os::system_problem());
  }
  // This name holds even after an upgrade has replaced the program's file.
  BERTH_ASSIGN(launcher_,
               os::Child::start({.arguments = {"/proc/self/exe", std::string(supervisor_command),
                                               folder_.path().string()},
                                 .environment = inherited_variables(),
                                 .inherit_environment = false,
                                 .directory = "/",
                                 .input = supervisors_end.get()}));
  control_ = std::move(our_end);
  return {};
}

void ProcessRun::adopt() {
  control_ = folder_.open_control();
  found_ended_ = has_ended();
  if (found_ended_) return conclude();
  check_start();
  if (is_starting()) events_.report(make_report(run_id_, v1::RunReport::PENDING, os::now()));
}

void ProcessRun::stop() const {
  if (!has_ended()) std::ignore = ::write(control_.get(), "s", 1);
}

void ProcessRun::check_start() {
  if (progress_) return;
  progress_ = folder_.progress();
  if (!progress_) return;
  launcher_.reset();
  sampled_at_ = progress_->started;
  events_.report(make_report(run_id_, v1::RunReport::RUNNING, progress_->started));
}

void ProcessRun::conclude() {
  control_ = os::Descriptor();
  launcher_.reset();
  check_start();
  std::optional<v1::RunReport> outcome = folder_.outcome();
  if (outcome) {
    send_last_sample(Time(Duration(outcome->unix_millis())));
    has_long_output_ = outcome->log_tail().truncated();
    return events_.report(std::move(*outcome));
  }
  if (progress_) {
    const std::string mark = "BERTH_RUN_ID=" + run_id_;
    for (const pid_t pid : ProcessTable().members(progress_->supervisor, mark))
      ::kill(pid, SIGKILL);
  }
  has_long_output_ = true;
  events_.report(report_lost_supervisor());
}

// If no executor saw it happen, the host most likely went down, and the job is not at fault.
v1::RunReport ProcessRun::report_lost_supervisor() const {
  if (found_ended_) {
    return make_report(run_id_, v1::RunReport::RETURNED, os::now(),
                       "the run was gone when its executor started again");
  }
  return make_report(run_id_, v1::RunReport::FAILED, os::now(),
                     fmt::format("the run's supervising process was killed, or could not write "
                                 "to {}; check the host's memory and disk",
                                 folder_.path().string()));
}

void ProcessRun::sample(const ProcessTable& processes, Time now) {
  if (has_ended() || !progress_ || now - sampled_at_ < shortest_sampled_span) return;
  const TreeUse use = processes.use_below(progress_->supervisor);
  if (use.memory_bytes == 0) return;  // It has just ended.
  const double cpu_seconds = std::max(use.cpu_seconds, sampled_cpu_seconds_);
  const double cores = (cpu_seconds - sampled_cpu_seconds_) / in_seconds(now - sampled_at_);
  events_.sampled({.run_id = run_id_,
                   .use = {{std::string(resource::cpu), cores},
                           {std::string(resource::memory), use.memory_bytes}},
                   .cpu_seconds = cpu_seconds});
  sampled_at_ = now;
  sampled_cpu_seconds_ = cpu_seconds;
}

// A run that ended before its first sample still has a mean CPU use.
void ProcessRun::send_last_sample(Time ended) const {
  const std::optional<RunProgress> last = folder_.progress();
  if (!last) return;
  UsageSample sample{.run_id = run_id_, .cpu_seconds = last->cpu_seconds};
  if (sampled_at_ == last->started && ended > last->started) {
    sample.use[std::string(resource::cpu)] = last->cpu_seconds / in_seconds(ended - last->started);
  }
  events_.sampled(std::move(sample));
}

}  // namespace berth::executor
