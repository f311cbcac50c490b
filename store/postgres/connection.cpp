#include "store/postgres/connection.h"

#include <fcntl.h>

#include "store/postgres/binary_protocol.h"
#include "store/postgres/errors.h"
#include "store/postgres/pqxx_connection.h"
#include "store/postgres/settings.h"
#include "store/postgres/watchdog.h"

namespace berth::store {
namespace {

// For less, starting a thread costs about as much as it saves.
constexpr std::size_t fewest_bytes_to_overlap = 8 << 10;

}  // namespace

Result<std::unique_ptr<Connection>> Connection::open(const std::string& url, ServerRole role) {
  BERTH_ASSIGN(const std::string settings, connection_settings(url, role));
  BERTH_ASSIGN(auto pqxx, PqxxConnection::open(settings));
  os::Descriptor socket(::fcntl(pqxx->socket(), F_DUPFD_CLOEXEC, 0));
  if (!socket.is_open()) return out_of_reach(os::system_problem());
  return std::unique_ptr<Connection>(
      new Connection(std::move(pqxx), std::make_unique<Watchdog>(std::move(socket))));
}

Connection::Connection(std::unique_ptr<PqxxConnection> pqxx, std::unique_ptr<Watchdog> watchdog)
    : pqxx_(std::move(pqxx)), watchdog_(std::move(watchdog)), backend_pid_(pqxx_->backend_pid()) {}

Connection::~Connection() {
  if (overlapped_.valid() || pqxx_->is_in_transaction()) watchdog_->shut_socket();
}

Status Connection::run(const std::string& sql, const std::vector<std::string>& parameters,
                       const CellReader& read) {
  if (read) return call_now([&] { return pqxx_->run(sql, parameters, ending_the_wait(read)); });
  std::size_t bytes = 0;
  for (const std::string& parameter : parameters) bytes += parameter.size();
  if (!may_overlap(bytes)) return call_now([&] { return pqxx_->run(sql, parameters, {}); });
  return call_overlapped([this, sql, parameters] { return pqxx_->run(sql, parameters, {}); });
}

Status Connection::read_binary(const std::string& sql, const std::vector<std::string>& parameters,
                               const CellReader& read) {
  return call_now(
      [&] { return read_through_libpq(pqxx_->handle(), sql, parameters, ending_the_wait(read)); });
}

Status Connection::copy_in(std::string sql, std::string data) {
  const bool overlaps = may_overlap(data.size());
  Call copy = [this, sql = std::move(sql), data = std::move(data)] {
    return copy_through_libpq(pqxx_->handle(), sql, data);
  };
  return overlaps ? call_overlapped(std::move(copy)) : call_now(copy);
}

Status Connection::begin() {
  return call_now([this] { return pqxx_->begin(); });
}

Status Connection::commit() {
  return call_now([this] { return pqxx_->commit(); });
}

// If this fails, so does the next statement.
void Connection::roll_back() {
  std::ignore = take_overlapped();
  std::ignore = watch([this] {
    pqxx_->roll_back();
    return Status();
  });
}

void Connection::begin_overlap(std::function<void()> meanwhile) {
  overlaps_ = true;
  meanwhile_ = std::move(meanwhile);
}

Status Connection::end_overlap() {
  overlaps_ = false;
  Status outcome = take_overlapped();
  meanwhile_ = nullptr;
  return outcome;
}

Status Connection::await_notification(Duration timeout) {
  return pqxx_->await_notification(timeout);
}

void Connection::set_patience(std::function<bool(Duration)> gives_up) {
  watchdog_->set_patience(std::move(gives_up));
}

bool Connection::has_timed_out() const { return watchdog_->gave_up_after().has_value(); }

bool Connection::may_overlap(std::size_t bytes) const {
  return overlaps_ && (bytes >= fewest_bytes_to_overlap || overlapped_.valid());
}

Status Connection::call_now(const Call& call) {
  BERTH_TRY(take_overlapped());
  return watch(call);
}

// libpqxx's own pipeline takes no parameters.
Status Connection::call_overlapped(Call call) {
  auto in_turn = [this, earlier = std::move(overlapped_), call = std::move(call)]() mutable {
    const Status before = earlier.valid() ? earlier.get() : Status();
    return before ? watch(call) : before;
  };
  overlapped_ = std::async(std::launch::async, std::move(in_turn));
  return {};
}

Status Connection::take_overlapped() {
  if (!overlapped_.valid()) return {};
  if (meanwhile_ && overlapped_.wait_for(Duration(0)) != std::future_status::ready) {
    std::exchange(meanwhile_, nullptr)();
  }
  return overlapped_.get();
}

Status Connection::watch(const Call& call) {
  watchdog_->begin_wait();
  Status outcome = call();
  watchdog_->end_wait();
  const std::optional<Duration> waited = outcome ? std::nullopt : watchdog_->gave_up_after();
  if (waited) return out_of_reach("no answer for " + format_duration(*waited));
  return outcome;
}

// All rows have arrived before the first is read, and our own time is not Postgres's silence.
CellReader Connection::ending_the_wait(const CellReader& read) {
  return [this, &read, is_first = true](const Cells& cells) mutable {
    if (std::exchange(is_first, false)) watchdog_->end_wait();
    read(cells);
  };
}

}  // namespace berth::store
