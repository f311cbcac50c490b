#include "server/auth/audit_file.h"

#include <fcntl.h>

#include <condition_variable>
#include <mutex>
#include <optional>

#include "model/time.h"
#include "os/descriptor.h"

namespace berth::server {
namespace {

constexpr Duration audit_write_patience = std::chrono::seconds(1);

tl::unexpected<Error> cannot_write(const std::filesystem::path& path, std::string_view cause) {
  return fail(ErrorCode::failed_precondition, "auth.auditLog: cannot write {}: {}", path.string(),
              cause);
}

// The file is opened each time, so that it can be rotated without a signal.
Status append_to_file(const std::filesystem::path& path, std::string_view lines) {
  const os::Descriptor file(::open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600));
  if (!file.is_open()) return cannot_write(path, os::system_problem());
  while (!lines.empty()) {
    const ssize_t written = ::write(file.get(), lines.data(), lines.size());
    if (written < 0 && errno != EINTR) return cannot_write(path, os::system_problem());
    if (written > 0) lines.remove_prefix(written);
  }
  return {};
}

}  // namespace

struct AuditFile::Handover {
  explicit Handover(std::filesystem::path file) : path(std::move(file)) {}

  void write_until_closed() {
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [this] { return lines || is_closed; });
      if (!lines) return;
      lock.unlock();
      Status written = append_to_file(path, *lines);
      lock.lock();
      outcome = std::move(written);
      lines.reset();
      changed.notify_all();
    }
  }

  const std::filesystem::path path;
  std::mutex mutex;
  std::condition_variable changed;
  // Set until their write has ended.
  std::optional<std::string> lines;
  Status outcome;
  bool is_closed = false;
};

AuditFile::AuditFile(std::filesystem::path path)
    : handover_(std::make_shared<Handover>(std::move(path))),
      thread_(&Handover::write_until_closed, handover_) {}

AuditFile::~AuditFile() {
  std::unique_lock lock(handover_->mutex);
  handover_->is_closed = true;
  const bool is_stuck = handover_->lines.has_value();
  lock.unlock();
  handover_->changed.notify_all();
  is_stuck ? thread_.detach() : thread_.join();
}

Status AuditFile::append(std::string lines) {
  Handover& handover = *handover_;
  std::unique_lock lock(handover.mutex);
  if (handover.lines) return cannot_write(handover.path, "an earlier write has yet to end");
  handover.lines = std::move(lines);
  handover.changed.notify_all();
  if (handover.changed.wait_for(lock, audit_write_patience, [&] { return !handover.lines; })) {
    return handover.outcome;
  }
  return cannot_write(handover.path, "no answer for " + format_duration(audit_write_patience));
}

}  // namespace berth::server
