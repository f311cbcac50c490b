// The process that starts one run's command, keeps its output and records how it ended. It is a
// process of its own so that a run, and its exit code, outlive the executor.

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <tuple>

#include "executor/executor.h"
#include "executor/process/job_command.h"
#include "executor/process/output.h"
#include "executor/process/process_table.h"
#include "executor/process/run_folder.h"
#include "executor/reports.h"
#include "os/clock.h"

namespace berth::executor {
namespace {

using Ticks = std::chrono::steady_clock;

constexpr int control_descriptor = STDIN_FILENO;
constexpr std::int64_t default_grace_seconds = 30;
constexpr Duration straggler_check_period = std::chrono::milliseconds(50);

// Kubernetes allows spans that would overflow a clock.
std::chrono::seconds bounded_seconds(std::int64_t seconds) {
  return std::chrono::seconds(std::clamp<std::int64_t>(seconds, 0, 1'000'000'000));
}

os::Descriptor receive_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGCHLD, SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, number);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return os::Descriptor(::signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
}

double reaped_cpu_seconds() {
  rusage use{};
  ::getrusage(RUSAGE_CHILDREN, &use);
  return static_cast<double>(use.ru_utime.tv_sec + use.ru_stime.tv_sec) +
         static_cast<double>(use.ru_utime.tv_usec + use.ru_stime.tv_usec) / 1e6;
}

bool has_children() {
  siginfo_t ignored{};
  return ::waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
}

class Supervisor {
 public:
  Supervisor(RunFolder folder, v1::RunLease lease)
      : folder_(std::move(folder)), lease_(std::move(lease)), output_(folder_.output()) {}

  void run() {
    v1::RunReport outcome = see_through();
    *outcome.mutable_log_tail() = output_.finish(os::now());
    tidy(outcome);
    if (folder_.record(outcome)) return;
    // On a full disk, the outcome matters more than the output.
    std::error_code ignored;
    std::filesystem::remove_all(folder_.output(), ignored);
    std::ignore = folder_.record(outcome);
  }

 private:
  enum class Ending : std::uint8_t { by_itself, stopped, past_deadline };

  [[nodiscard]] const std::string& run_id() const { return lease_.lease().job_run_id(); }
  [[nodiscard]] const auto& pod() const {
    return lease_.lease().job().mainobject().pod_spec().pod_spec();
  }

  v1::RunReport see_through() {
    Result<os::Command> command = to_command(lease_, folder_.work(), folder_.files());
    if (!command) {
      return make_report(run_id(), v1::RunReport::FAILED, os::now(), command.error().message);
    }
    output_.write(skipped_parts_notice(lease_), os::now());
    RunProgress progress{.supervisor = ::getpid(), .started = os::now()};
    if (const Status started = start(std::move(*command)); !started) {
      return report_failed_start(started.error());
    }
    std::ignore = folder_.record(progress);

    const Ending ending = wait_for_ending();
    if (ending != Ending::by_itself) ask_to_end();
    const os::Exit exit = kill_everything();
    progress.cpu_seconds = reaped_cpu_seconds();
    std::ignore = folder_.record(progress);
    return report_ending(ending, exit);
  }

  Status start(os::Command command) {
    std::array<int, 2> ends{};
    if (!signals_.is_open() || ::pipe2(ends.data(), O_CLOEXEC) != 0) {
      return fail(ErrorCode::resource_exhausted, "cannot start the command: {}",
                  os::system_problem());
    }
    pipe_ = os::Descriptor(ends[0]);
    const os::Descriptor commands_end(ends[1]);
    ::fcntl(pipe_.get(), F_SETFL, O_NONBLOCK);
    command.output = command.errors = commands_end.get();
    command.own_process_group = true;
    command.signal_on_parent_death = SIGKILL;
    BERTH_ASSIGN(child_, os::Child::start(command));
    return {};
  }

  Ending wait_for_ending() {
    const std::int64_t limit = pod().activedeadlineseconds();
    const auto deadline =
        limit > 0 ? Ticks::now() + bounded_seconds(limit) : Ticks::time_point::max();
    while (!child_->poll()) {
      if (stop_asked_) return Ending::stopped;
      if (Ticks::now() >= deadline) return Ending::past_deadline;
      attend_until(deadline);
    }
    // A host that shuts down signals all of us at once, and that is not the job's failure.
    attend_until(Ticks::now());
    return stop_asked_ && child_->wait().code != 0 ? Ending::stopped : Ending::by_itself;
  }

  // The grace period is for all of the run's processes: a shell dies at once, while the program
  // that it started may be writing a checkpoint.
  void ask_to_end() {
    const std::int64_t grace = pod().has_terminationgraceperiodseconds()
                                   ? pod().terminationgraceperiodseconds()
                                   : default_grace_seconds;
    const auto deadline = Ticks::now() + bounded_seconds(grace);
    child_->signal(SIGTERM);
    for (const ProcessInfo& process : ProcessTable().descendants(::getpid())) {
      if (process.group != child_->pid()) ::kill(process.pid, SIGTERM);
    }
    while (Ticks::now() < deadline) {
      if (child_->poll() && ProcessTable().descendants(::getpid()).empty()) return;
      const auto next_check = std::min(deadline, Ticks::now() + straggler_check_period);
      while (Ticks::now() < next_check) attend_until(next_check);
    }
  }

  // As with a container, nothing outlives the command, not even what left its process group.
  os::Exit kill_everything() {
    const os::Exit exit = child_->stop(SIGKILL, Duration(0));
    child_.reset();
    for (reap_orphans(); has_children(); reap_orphans()) {
      for (const ProcessInfo& process : ProcessTable().descendants(::getpid())) {
        ::kill(process.pid, SIGKILL);
      }
      attend_until(Ticks::now() + straggler_check_period);
    }
    while (copy_output()) {
    }
    return exit;
  }

  // Handles whatever comes first: output, a signal or a stop.
  void attend_until(Ticks::time_point deadline) {
    std::array watched{pollfd{pipe_.get(), POLLIN, 0}, pollfd{signals_.get(), POLLIN, 0},
                       pollfd{stop_asked_ ? -1 : control_descriptor, POLLIN, 0}};
    const Duration patience = std::clamp<Duration>(
        std::chrono::ceil<Duration>(deadline - Ticks::now()), Duration(0), std::chrono::hours(1));
    if (::poll(watched.data(), watched.size(), static_cast<int>(patience.count())) <= 0) return;
    if (watched[0].revents != 0) copy_output();
    if (watched[2].revents != 0) stop_asked_ = true;
    if (watched[1].revents == 0) return;
    for (signalfd_siginfo signal{}; ::read(signals_.get(), &signal, sizeof signal) > 0;) {
      if (signal.ssi_signo != SIGCHLD) stop_asked_ = true;
    }
    reap_orphans();
  }

  bool copy_output() {
    std::array<char, 65536> buffer;
    const ssize_t count = ::read(pipe_.get(), buffer.data(), buffer.size());
    if (count == 0) pipe_ = os::Descriptor();
    if (count > 0) output_.write({buffer.data(), static_cast<std::size_t>(count)}, os::now());
    return count > 0;
  }

  // Leaves the command itself to `child_`.
  void reap_orphans() const {
    while (true) {
      siginfo_t ended{};
      if (::waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0) return;
      if (ended.si_pid == 0 || (child_ && ended.si_pid == child_->pid())) return;
      ::waitpid(ended.si_pid, nullptr, 0);
    }
  }

  // The codes are a shell's.
  [[nodiscard]] v1::RunReport report_failed_start(const Error& error) const {
    return make_exit_report(run_id(), os::now(), pod().containers(0).name(),
                            error.code == ErrorCode::not_found ? 127 : 126, error.message);
  }

  [[nodiscard]] v1::RunReport report_ending(Ending ending, os::Exit exit) const {
    const Time now = os::now();
    if (ending == Ending::stopped) return make_report(run_id(), v1::RunReport::STOPPED, now);
    if (ending == Ending::past_deadline) {
      return make_deadline_report(run_id(), now, bounded_seconds(pod().activedeadlineseconds()));
    }
    if (exit.code == 0) return make_report(run_id(), v1::RunReport::SUCCEEDED, now);
    return make_exit_report(run_id(), now, pod().containers(0).name(), exit.code,
                            exit.signal == 0 ? "" : ::strsignal(exit.signal));
  }

  RunFolder folder_;
  v1::RunLease lease_;
  OutputWriter output_;
  os::Descriptor signals_ = receive_signals();
  os::Descriptor pipe_;
  std::optional<os::Child> child_;
  bool stop_asked_ = false;
};

}  // namespace

int supervise(int argc, char** argv) {
  if (argc != 3) return 2;
  RunFolder folder(argv[2]);
  std::optional<v1::RunLease> lease = folder.lease();
  if (!lease) return 1;

  // The executor's own child ends here, so that the executor has nothing to wait for or kill.
  if (const pid_t copy = ::fork(); copy != 0) return copy < 0 ? 1 : 0;
  ::setsid();
  ::prctl(PR_SET_NAME, "berth-run");
  // Orphans then come to us instead of to init, so every process of the run can be found.
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  Supervisor(std::move(folder), std::move(*lease)).run();
  return 0;
}

}  // namespace berth::executor
