#include "os/subprocess.h"
#include "os/descriptor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <condition_variable>
#include <csignal>
#include <cstring>
#include <deque>
#include <future>
#include <mutex>
#include <sstream>
#include <thread>
#include <utility>

namespace berth::os {
namespace {

class ChildPipe {
 public:
  ChildPipe() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) return;
    reader_ = Descriptor(ends[0]);
    writer_ = Descriptor(ends[1]);
  }

  [[nodiscard]] bool is_open() const { return reader_.is_open(); }
  [[nodiscard]] int reader() const { return reader_.get(); }
  [[nodiscard]] int writer() const { return writer_.get(); }
  void close_writer() { writer_ = Descriptor(); }

 private:
  Descriptor reader_;
  Descriptor writer_;
};

// Linux sends the parent-death signal when the forking *thread* ends, so every child is forked by
// this one, which never does. It blocks all signals, so no handler of ours can run in a child.
class ForkingThread {
 public:
  static pid_t run(std::packaged_task<pid_t()> task) {
    static auto* const self = new ForkingThread;
    auto result = task.get_future();
    {
      const std::lock_guard lock(self->mutex_);
      self->tasks_.push_back(std::move(task));
    }
    self->wake_.notify_one();
    return result.get();
  }

 private:
  ForkingThread() {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    std::thread([this] { serve(); }).detach();
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  [[noreturn]] void serve() {
    for (;;) {
      std::unique_lock lock(mutex_);
      wake_.wait(lock, [this] { return !tasks_.empty(); });
      auto task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::packaged_task<pid_t()>> tasks_;
};

struct LaunchFailure {
  enum Step { redirect, change_user, change_directory, execute } step;
  int error;
};

// Everything the child needs, prepared beforehand: after fork it may not allocate.
struct Launch {
  const Command& command;
  std::string program;
  std::vector<char*> arguments;
  std::vector<char*> environment;
  pid_t parent;
  int failure_pipe;
};

[[noreturn]] void abandon_launch(int failure_pipe, LaunchFailure::Step step) {
  const LaunchFailure failure{step, errno};
  [[maybe_unused]] const auto written = ::write(failure_pipe, &failure, sizeof failure);
  ::_exit(127);
}

bool redirect_standard_streams(const Command& command) {
  std::array sources{command.input, command.output, command.errors};
  // Copy them out of the way first, in case one is another's target.
  for (int& source : sources) {
    source = ::fcntl(source >= 0 ? source : ::open("/dev/null", O_RDWR), F_DUPFD, 3);
    if (source < 0) return false;
  }
  return ::dup2(sources[0], 0) == 0 && ::dup2(sources[1], 1) == 1 && ::dup2(sources[2], 2) == 2;
}

void close_other_descriptors_on_exec() {
  if (::close_range(3, ~0U, CLOSE_RANGE_CLOEXEC) == 0) return;
  const long limit = std::min(::sysconf(_SC_OPEN_MAX), 65536L);  // Before Linux 5.11.
  for (int descriptor = 3; descriptor < limit; ++descriptor)
    ::fcntl(descriptor, F_SETFD, FD_CLOEXEC);
}

bool assume_identity(const Identity& identity) {
  return ::syscall(SYS_setgroups, 0, nullptr) == 0 && ::setgid(identity.group) == 0 &&
         ::setuid(identity.user) == 0;
}

[[noreturn]] void become_program(const Launch& launch) {
  const Command& command = launch.command;
  const int report = ::fcntl(launch.failure_pipe, F_DUPFD_CLOEXEC, 3);
  if (command.takes_terminal) {
    ::setsid();
    ::ioctl(command.input, TIOCSCTTY, 0);
  } else if (command.own_process_group) {
    ::setpgid(0, 0);
  }
  if (!redirect_standard_streams(command)) abandon_launch(report, LaunchFailure::redirect);
  close_other_descriptors_on_exec();
  if (!command.directory.empty() && ::chdir(command.directory.c_str()) != 0) {
    abandon_launch(report, LaunchFailure::change_directory);
  }
  if (command.identity && !assume_identity(*command.identity)) {
    abandon_launch(report, LaunchFailure::change_user);
  }
  // A change of user clears this, so it comes after.
  if (command.signal_on_parent_death != 0) {
    ::prctl(PR_SET_PDEATHSIG, command.signal_on_parent_death);
    if (::getppid() != launch.parent) ::_exit(127);
  }
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::execve(launch.program.c_str(), launch.arguments.data(), launch.environment.data());
  abandon_launch(report, LaunchFailure::execute);
}

std::map<std::string, std::string> child_environment(const Command& command) {
  auto variables = command.environment;
  if (!command.inherit_environment) return variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const auto equals = text.find('=');
    if (equals != text.npos) variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return variables;
}

std::vector<char*> null_terminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

tl::unexpected<Error> launch_error(const Command& command, LaunchFailure failure) {
  ErrorCode code = ErrorCode::resource_exhausted;
  if (failure.error == ENOENT || failure.error == ENOTDIR) code = ErrorCode::not_found;
  if (failure.error == EACCES || failure.error == EPERM) code = ErrorCode::permission_denied;
  if (failure.error == ENOEXEC || failure.error == E2BIG) code = ErrorCode::invalid_argument;
  std::string where;
  if (failure.step == LaunchFailure::change_user) {
    where = fmt::format(" as user {}", command.identity->user);
  } else if (failure.step == LaunchFailure::change_directory) {
    where = fmt::format(" in {}", command.directory.string());
  }
  return fail(code, "cannot start {}{}: {}", command.arguments.front(), where,
              std::generic_category().message(failure.error));
}

// Leaves the child a zombie, which keeps its id and its group's from being reused.
std::optional<Exit> peek_at_exit(pid_t pid, int flags) {
  siginfo_t info{};
  while (::waitid(P_PID, pid, &info, WEXITED | WNOWAIT | flags) != 0) {
    if (errno != EINTR) return Exit{.code = 255};  // SIGCHLD is ignored, so the status is lost.
  }
  if (info.si_pid == 0) return std::nullopt;
  if (info.si_code == CLD_EXITED) return Exit{.code = info.si_status};
  return Exit{.code = 128 + info.si_status, .signal = info.si_status};
}

// Appends what is ready, and retires the descriptor at its end.
void read_ready_output(pollfd& stream, std::string& text) {
  if (stream.revents == 0) return;
  std::array<char, 16384> buffer;
  const auto count = ::read(stream.fd, buffer.data(), buffer.size());
  if (count > 0) {
    text.append(buffer.data(), count);
  } else if (count == 0 || errno != EINTR) {
    stream.fd = -1;
  }
}

}  // namespace

std::optional<std::filesystem::path> find_program(const std::string& program,
                                                  const std::string& search_path) {
  if (program.find('/') != std::string::npos) return program;
  std::istringstream folders(search_path);
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::error_code error;
    auto path = std::filesystem::absolute(std::filesystem::path(folder) / program, error);
    if (std::filesystem::is_regular_file(path, error) && ::access(path.c_str(), X_OK) == 0) {
      return path;
    }
  }
  return std::nullopt;
}

Result<Child> Child::start(const Command& command) {
  if (command.arguments.empty()) return invalid("cannot start a command that names no program");
  const auto variables = child_environment(command);
  const auto path = variables.find("PATH");
  const auto program =
      find_program(command.arguments.front(),
                   path != variables.end() ? path->second : "/usr/local/bin:/usr/bin:/bin");
  if (!program) {
    return fail(ErrorCode::not_found, "cannot start {}: it is not on the PATH",
                command.arguments.front());
  }

  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> assignments;
  for (const auto& [name, value] : variables) assignments.push_back(name + "=" + value);
  ChildPipe failures;
  if (!failures.is_open()) return launch_error(command, {LaunchFailure::redirect, errno});
  const Launch launch{
      command,    program->string(), null_terminated(arguments), null_terminated(assignments),
      ::getpid(), failures.writer()};

  const pid_t pid = ForkingThread::run(std::packaged_task<pid_t()>([&launch] {
    const pid_t forked = ::fork();
    if (forked == 0) become_program(launch);
    return forked < 0 ? -errno : forked;
  }));
  if (pid < 0) return launch_error(command, {LaunchFailure::execute, -pid});

  Child child(pid, command.own_process_group);
  failures.close_writer();
  LaunchFailure failure{};
  if (TEMP_FAILURE_RETRY(::read(failures.reader(), &failure, sizeof failure)) > 0) {
    return launch_error(command, failure);
  }
  return child;
}

Child::Child(Child&& other) noexcept
    : pid_(std::exchange(other.pid_, 0)), leads_group_(other.leads_group_) {}

Child& Child::operator=(Child&& other) noexcept {
  Child replaced(std::move(other));
  std::swap(pid_, replaced.pid_);
  std::swap(leads_group_, replaced.leads_group_);
  return *this;
}

Child::~Child() {
  if (pid_ == 0) return;
  signal(SIGKILL);
  ::kill(pid_, SIGKILL);  // It may have left its group.
  TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
}

void Child::signal(int number) const {
  if (pid_ != 0) ::kill(leads_group_ ? -pid_ : pid_, number);
}

std::optional<Exit> Child::poll() const { return peek_at_exit(pid_, WNOHANG); }

Exit Child::wait() const { return *peek_at_exit(pid_, 0); }

std::optional<Exit> Child::wait_for(Duration timeout) const {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  for (Duration pause{1};; pause = std::min(pause * 2, Duration{20})) {
    const auto exit = poll();
    if (exit || std::chrono::steady_clock::now() >= deadline) return exit;
    std::this_thread::sleep_for(pause);
  }
}

Exit Child::stop(int number, Duration grace) const {
  signal(number);
  if (const auto exit = wait_for(grace)) return *exit;
  signal(SIGKILL);
  ::kill(pid_, SIGKILL);
  return wait();
}

Result<Captured> run_and_capture(Command command, Duration timeout, std::size_t max_bytes) {
  if (command.arguments.empty()) return invalid("cannot start a command that names no program");
  ChildPipe output;
  ChildPipe errors;
  if (!output.is_open() || !errors.is_open()) {
    return launch_error(command, {LaunchFailure::redirect, errno});
  }
  command.output = output.writer();
  command.errors = errors.writer();
  BERTH_ASSIGN(const Child child, Child::start(command));
  output.close_writer();
  errors.close_writer();

  const std::string& name = command.arguments.front();
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  std::array streams{pollfd{output.reader(), POLLIN, 0}, pollfd{errors.reader(), POLLIN, 0}};
  Captured captured;
  while (std::chrono::steady_clock::now() < deadline) {
    // The pipes may outlive the program, if it left a daemon behind.
    const bool closed = streams[0].fd < 0 && streams[1].fd < 0;
    const auto exit = child.wait_for(Duration{closed ? 20 : 0});
    if (::poll(streams.data(), streams.size(), exit || closed ? 0 : 20) <= 0) {
      if (!exit) continue;
      captured.exit = *exit;
      return captured;
    }
    read_ready_output(streams[0], captured.output);
    read_ready_output(streams[1], captured.errors);
    if (std::max(captured.output.size(), captured.errors.size()) > max_bytes) {
      return fail(ErrorCode::resource_exhausted, "{} printed more than {} bytes", name, max_bytes);
    }
  }
  return fail(ErrorCode::deadline_exceeded, "{} did not finish within {}", name,
              format_duration(timeout));
}

}  // namespace berth::os
