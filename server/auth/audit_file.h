#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <thread>

#include "model/error.h"

namespace berth::server {

// A file that cannot hold up its writer for long. No flag bounds a write to a hung disk, so a
// thread of its own makes the system calls. For one thread at a time.
class AuditFile {
 public:
  explicit AuditFile(std::filesystem::path path);
  ~AuditFile();
  AuditFile(const AuditFile&) = delete;
  AuditFile& operator=(const AuditFile&) = delete;

  // Fails if the write fails or takes more than a second; the lines may then still arrive. Fails
  // at once while such a write is under way.
  [[nodiscard]] Status append(std::string lines);

 private:
  struct Handover;

  // Shared, since a thread that is stuck in a write is left behind.
  const std::shared_ptr<Handover> handover_;
  std::thread thread_;
};

}  // namespace berth::server
