#include "executor/process/run_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <sstream>

#include "os/files.h"
#include "os/log.h"
#include "spec/documents/names.h"

namespace berth::executor {
namespace {

template <typename Message>
std::optional<Message> read_stored_message(const std::filesystem::path& path) {
  const Result<std::string> bytes = os::read_file(path);
  Message message;
  if (!bytes || !message.ParseFromString(*bytes)) return std::nullopt;
  return message;
}

}  // namespace

Result<os::Descriptor> RunFolder::create(const v1::RunLease& lease) const {
  const std::filesystem::path pipe = path_ / "control";
  const bool made = ::mkdir(path_.c_str(), 0700) == 0 && ::mkdir(output().c_str(), 0700) == 0 &&
                    ::mkdir(work().c_str(), 0700) == 0 && ::mkfifo(pipe.c_str(), 0600) == 0;
  // Open for writing too, or the supervisor would read an end of file whenever no executor runs.
  os::Descriptor control(made ? ::open(pipe.c_str(), O_RDWR | O_CLOEXEC) : -1);
  if (!control.is_open()) {
    const std::string problem = os::system_problem();
    return fail(ErrorCode::unavailable, "cannot create {}: {}", path_.string(), problem);
  }
  for (const auto& [key, content] : lease.lease().job().objectmeta().annotations()) {
    if (!key.starts_with(spec::annotation::file_prefix) || !spec::is_qualified_name(key)) continue;
    ::mkdir(files().c_str(), 0700);
    BERTH_TRY(os::write_file(files() / key.substr(spec::annotation::file_prefix.size()), content,
                             std::filesystem::perms::owner_all));
  }
  BERTH_TRY(os::write_file(path_ / "lease", lease.SerializeAsString(), os::owner_only));
  return control;
}

os::Descriptor RunFolder::open_control() const {
  return os::Descriptor(::open((path_ / "control").c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
}

std::optional<v1::RunLease> RunFolder::lease() const {
  return read_stored_message<v1::RunLease>(path_ / "lease");
}

std::optional<RunProgress> RunFolder::progress() const {
  std::istringstream text(os::read_file(path_ / "progress").value_or(""));
  RunProgress progress;
  std::int64_t started_millis = 0;
  if (!(text >> progress.supervisor >> started_millis >> progress.cpu_seconds)) return std::nullopt;
  progress.started = Time(Duration(started_millis));
  return progress;
}

std::optional<v1::RunReport> RunFolder::outcome() const {
  return read_stored_message<v1::RunReport>(path_ / "outcome");
}

Status RunFolder::record(const RunProgress& progress) const {
  return os::write_file(path_ / "progress", fmt::format("{} {} {:.6f}\n", progress.supervisor,
                                                        progress.started.time_since_epoch().count(),
                                                        progress.cpu_seconds));
}

Status RunFolder::record(const v1::RunReport& outcome) const {
  return os::write_file(path_ / "outcome", outcome.SerializeAsString(), os::owner_only);
}

void RunFolder::retire() const {
  std::error_code ignored;
  std::filesystem::remove(path_ / "lease", ignored);
  std::filesystem::remove_all(work(), ignored);
}

void RunFolder::remove() const {
  std::error_code error;
  std::filesystem::remove_all(path_, error);
  if (error) {
    log::warning("cannot remove an ended run's folder; remove it by hand",
                 {{"folder", path_.string()}, {"cause", error.message()}});
  }
}

}  // namespace berth::executor
