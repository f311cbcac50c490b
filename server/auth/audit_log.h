#pragma once

#include <condition_variable>
#include <deque>
#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <string_view>
#include <thread>

#include <google/protobuf/message.h>

#include "model/time.h"
#include "net/rpc/call.h"
#include "server/auth/audit_file.h"

namespace berth::server {

// Records who changed what, or tried to: in a file of JSON lines, or else in the server's log.
// Pod specs are never recorded. Thread-safe.
//
// It writes on a thread of its own and drops nothing. Each waiting record is a call that has yet
// to end, so the limits on pending calls bound its memory.
class AuditLog {
 public:
  explicit AuditLog(std::filesystem::path file);

  // Fails if the file cannot be written. Comes before any record.
  [[nodiscard]] Status validate() { return file_ ? file_->append("") : Status(); }

  // Never blocks. `call`, `user` and `request` must last until `then` is called, which is once the
  // record is written.
  void record(const net::CallInfo& call, std::string_view user,
              const google::protobuf::Message& request, Status outcome, std::function<void()> then);

  // For what no call asked for. `act` must be a literal, and `details` is JSON. Never blocks.
  void record_own_act(std::string_view act, std::string details, Status outcome);

  // Waits for the records so far.
  void flush();

 private:
  struct Record {
    Time at;
    std::string_view peer;
    std::string_view method;
    std::string_view user;
    // If it is null, `details` stands for it.
    const google::protobuf::Message* request;
    Status outcome;
    std::function<void()> then;
    std::string details;
  };

  void add(Record record);
  void write_until_stopped(const std::stop_token& stop);
  void write_some(std::deque<Record>& records);

  std::optional<AuditFile> file_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Record> waiting_;
  std::uint64_t taken_ = 0;
  std::uint64_t written_ = 0;
  std::jthread thread_;
};

}  // namespace berth::server
