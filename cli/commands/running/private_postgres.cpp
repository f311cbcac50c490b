#include "cli/commands/running/private_postgres.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <map>

#include <fmt/ranges.h>

#include "model/text.h"
#include "os/files.h"
#include "os/log.h"

namespace berth::cli {
namespace {

namespace fs = std::filesystem;

// Postgres gets its folder as an open descriptor. So it needs no right to the folders above, which
// matters under /root, and all its processes hold the folder's lock until the last has gone.
constexpr const char* pass_folder_script = R"(exec "$@" 9<&0 </dev/null)";
constexpr const char* passed_folder = "/proc/self/fd/9";

constexpr Duration postgres_stop_patience = std::chrono::seconds(30);

std::vector<std::string> lines_of_file(const fs::path& file) {
  return split_list(os::read_file(file).value_or(""), '\n');
}

// The version that made the data if that is installed, and otherwise the newest.
Result<fs::path> find_postgres_programs(const fs::path& data) {
  std::map<int, fs::path> by_version;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator("/usr/lib/postgresql", ignored)) {
    if (!fs::exists(entry.path() / "bin/initdb", ignored)) continue;
    const std::string version = entry.path().filename();
    if (lines_of_file(data / "PG_VERSION") == std::vector{version}) return entry.path() / "bin";
    by_version[static_cast<int>(std::strtol(version.c_str(), nullptr, 10))] = entry.path() / "bin";
  }
  if (!by_version.empty()) return by_version.rbegin()->second;

  const char* path = std::getenv("PATH");
  if (const auto initdb = os::find_program("initdb", path == nullptr ? "" : path)) {
    return fs::canonical(*initdb, ignored).parent_path();
  }
  return fail(ErrorCode::failed_precondition,
              "Postgres is not installed: initdb is neither in /usr/lib/postgresql nor on PATH. "
              "Install it (on Debian and Ubuntu: apt-get install postgresql), or use your own with "
              "`berth server --database URL`");
}

Result<std::optional<os::Identity>> postgres_account(const fs::path& data) {
  if (::geteuid() != 0) return std::nullopt;
  if (struct stat status{}; ::stat(data.c_str(), &status) == 0 && status.st_uid != 0) {
    return os::Identity{status.st_uid, status.st_gid};
  }
  for (const char* name : {"postgres", "nobody"}) {
    if (const passwd* user = ::getpwnam(name)) return os::Identity{user->pw_uid, user->pw_gid};
  }
  return fail(ErrorCode::failed_precondition,
              "Postgres refuses to run as root, and there is no user postgres or nobody; run "
              "`berth up` as another user");
}

// Postgres would believe its files if the process id in them had been given to another process.
void remove_stale_pid_files(const fs::path& data) {
  const std::vector<std::string> lines = lines_of_file(data / "postmaster.pid");
  const bool started_by_hand = lines.size() > 1 && lines[1] != passed_folder;
  if (started_by_hand) return;
  std::error_code ignored;
  fs::remove(data / "postmaster.pid", ignored);
  fs::remove(data / ".s.PGSQL.5432.lock", ignored);
}

bool takes_connections(const fs::path& data, pid_t postmaster) {
  const std::vector<std::string> lines = lines_of_file(data / "postmaster.pid");
  return !lines.empty() && lines.front() == std::to_string(postmaster) && lines.back() == "ready";
}

}  // namespace

PrivatePostgres::PrivatePostgres(const fs::path& parent)
    : folder_(parent / "postgres"), log_(parent / "postgres.log") {}

Result<std::unique_ptr<PrivatePostgres>> PrivatePostgres::start(const fs::path& parent) {
  std::unique_ptr<PrivatePostgres> postgres(new PrivatePostgres(parent));
  BERTH_ASSIGN(postgres->programs_, find_postgres_programs(postgres->folder_));
  BERTH_ASSIGN(postgres->account_, postgres_account(postgres->folder_));
  if (std::error_code ignored; !fs::exists(postgres->folder_, ignored)) {
    BERTH_TRY(postgres->create());
  }
  BERTH_TRY(postgres->launch());
  postgres->socket_folder_ = os::Descriptor(::open(postgres->folder_.c_str(), O_PATH | O_CLOEXEC));
  return postgres;
}

PrivatePostgres::~PrivatePostgres() {
  // SIGINT is its "fast" stop, which does not wait for clients.
  if (process_) process_->stop(SIGINT, postgres_stop_patience);
}

std::string PrivatePostgres::url() const {
  return fmt::format("postgresql://berth@/postgres?host=/proc/self/fd/{}&port=5432",
                     socket_folder_.get());
}

Status PrivatePostgres::keep_running() {
  const std::optional<os::Exit> exit = process_->poll();
  if (!exit) return {};
  log::warning("Postgres ended; starting it again", {{"code", exit->code}, {"log", log_.string()}});
  process_.reset();
  return launch();
}

// Under another name until it is whole, so that a kill leaves nothing half made.
Status PrivatePostgres::create() {
  const fs::path draft = fs::path(folder_) += ".new";
  BERTH_TRY(make_private_folder(draft));
  BERTH_ASSIGN(const FolderLock lock, FolderLock::take(draft, postgres_stop_patience));
  std::error_code problem;
  for (const fs::directory_entry& left_over : fs::directory_iterator(draft, problem)) {
    fs::remove_all(left_over, problem);
  }
  if (account_ && ::fchown(lock.descriptor(), account_->user, account_->group) != 0) {
    return fail(ErrorCode::failed_precondition,
                "cannot give {} to the user that Postgres runs as; choose another --data",
                draft.string());
  }
  BERTH_ASSIGN(const os::Child initdb,
               start_in(lock, {programs_ / "initdb", "--pgdata", passed_folder, "--username=berth",
                               "--auth=trust", "--encoding=UTF8", "--no-locale"}));
  if (initdb.wait().code != 0) return failure("could not create its database");
  fs::rename(draft, folder_, problem);
  return problem ? failure(problem.message()) : Status();
}

Status PrivatePostgres::launch() {
  // After a kill, the previous one needs a moment to end.
  BERTH_ASSIGN(const FolderLock lock, FolderLock::take(folder_, postgres_stop_patience));
  remove_stale_pid_files(folder_);
  BERTH_ASSIGN(process_, start_in(lock, {programs_ / "postgres", "-D", passed_folder, "-h", "",
                                         "-k", passed_folder, "-p", "5432"}));
  while (!takes_connections(folder_, process_->pid())) {
    if (process_->wait_for(Duration(10))) return failure("did not start");
  }
  return {};
}

Result<os::Child> PrivatePostgres::start_in(const FolderLock& folder,
                                            const std::vector<std::string>& words) const {
  const os::Descriptor log(::open(log_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (!log.is_open()) {
    return fail(ErrorCode::failed_precondition, "cannot write {}: {}", log_.string(),
                os::system_problem());
  }
  os::Command command{.arguments = {"/bin/sh", "-c", pass_folder_script, "sh"},
                      .environment = {{"PATH", "/usr/bin:/bin"}},
                      .inherit_environment = false,
                      .directory = "/",
                      .input = folder.descriptor(),
                      .output = log.get(),
                      .errors = log.get(),
                      .own_process_group = true,
                      .identity = account_,
                      .signal_on_parent_death = SIGINT};
  command.arguments.insert(command.arguments.end(), words.begin(), words.end());
  return os::Child::start(command);
}

tl::unexpected<Error> PrivatePostgres::failure(std::string_view what) const {
  const std::vector<std::string> lines = lines_of_file(log_);
  const std::size_t shown = std::min<std::size_t>(lines.size(), 5);
  return fail(ErrorCode::failed_precondition, "Postgres {}. The end of {}:\n  {}", what,
              log_.string(), fmt::join(std::span(lines).last(shown), "\n  "));
}

}  // namespace berth::cli
