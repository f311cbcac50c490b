#pragma once

#include <filesystem>
#include <mutex>
#include <string>
#include <string_view>

#include <google/protobuf/message.h>

#include "net/rpc/call.h"

namespace berth::server {

// Records who changed what, or tried to: in a file of JSON lines, or else in the server's log.
// Pod specs are never recorded. Thread-safe.
class AuditLog {
 public:
  explicit AuditLog(std::filesystem::path file) : file_(std::move(file)) {}

  // Fails if the file cannot be written.
  [[nodiscard]] Status validate() { return file_.empty() ? Status() : append(""); }

  void record(const net::CallInfo& call, std::string_view user,
              const google::protobuf::Message& request, const Status& outcome);

 private:
  Status append(const std::string& line);

  std::filesystem::path file_;
  std::mutex mutex_;
};

}  // namespace berth::server
