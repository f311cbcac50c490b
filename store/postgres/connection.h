#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "model/error.h"
#include "model/time.h"

// The only code that knows libpq.

struct pg_conn;

namespace berth::store {

// One row. A NULL has a null `data()`.
using Cells = std::vector<std::string_view>;
using CellReader = std::function<void(const Cells&)>;

enum class CellFormat : std::uint8_t { text, binary };

// One session with Postgres, for one thread at a time. It never reconnects by itself, and keeps no
// prepared statements, which a pooler would lose.
//
// An error is `unavailable` if it may pass, and the connection must then be dropped. It is
// `already_exists` if a unique index refused a row.
class Connection {
 public:
  // Errors never quote `url`, since it may hold a password.
  [[nodiscard]] static Result<std::unique_ptr<Connection>> open(const std::string& url);

  // Runs one statement, with parameters in Postgres's binary format. Without parameters, and with
  // cells as text, it may be several, and the rows are the last one's.
  [[nodiscard]] Status run(const std::string& sql, const std::vector<std::string>& parameters = {},
                           const CellReader& read = {}, CellFormat format = CellFormat::text);

  // Within a transaction, lets statements whose rows nobody reads return once they are sent, so
  // that the caller prepares the next while Postgres works. A refusal comes out of the next call.
  void begin_overlap() { overlaps_ = true; }
  [[nodiscard]] Status end_overlap();

  // Runs a COPY FROM STDIN with all its data.
  [[nodiscard]] Status copy_in(const std::string& sql, std::string_view data);

  // Returns early when a channel that this session listens to is notified.
  [[nodiscard]] Status await_notification(Duration timeout);

  // A hung server still answers TCP's probes, so only its silence gives it away. `gives_up` is
  // asked a few times a second, with the length of that silence. Without it, waits have no end.
  void set_patience(std::function<bool(Duration)> gives_up) { gives_up_ = std::move(gives_up); }
  [[nodiscard]] bool has_timed_out() const { return has_timed_out_; }

  // As told at login. A pooler makes one up.
  [[nodiscard]] int backend_pid() const;

 private:
  using Handle = std::unique_ptr<pg_conn, void (*)(pg_conn*)>;

  explicit Connection(Handle handle) : handle_(std::move(handle)) {}

  [[nodiscard]] Status await_socket(bool to_write);
  [[nodiscard]] Status await_result();
  [[nodiscard]] Status flush();
  [[nodiscard]] Status finish_statement(const CellReader& read);
  [[nodiscard]] Status take_overlapped();
  [[nodiscard]] Status take_results(const CellReader& read);

  Handle handle_;
  std::function<bool(Duration)> gives_up_;
  bool has_timed_out_ = false;
  bool overlaps_ = false;
  bool has_unread_results_ = false;
};

}  // namespace berth::store
