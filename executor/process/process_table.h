#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

namespace berth::executor {

struct ProcessInfo {
  pid_t pid = 0;
  pid_t parent = 0;
  pid_t group = 0;
  pid_t session = 0;
  bool is_zombie = false;
  double cpu_seconds = 0;
  // Of the children that it has waited for.
  double children_cpu_seconds = 0;
  double resident_bytes = 0;
};

struct TreeUse {
  double cpu_seconds = 0;
  double memory_bytes = 0;
};

// Whether its environment began with this "NAME=VALUE".
[[nodiscard]] bool was_started_with(pid_t process, const std::string& variable);

// This host's processes at the moment of its making, from /proc.
class ProcessTable {
 public:
  ProcessTable();

  // Those that still run, at any depth.
  [[nodiscard]] std::vector<ProcessInfo> descendants(pid_t root) const;
  // What the root's descendants hold now, and the CPU time that they have used, ended ones too.
  [[nodiscard]] TreeUse use_below(pid_t root) const;
  // Those of a session that were started with this "NAME=VALUE". The session's number alone may
  // by now be a stranger's.
  [[nodiscard]] std::vector<pid_t> members(pid_t session, const std::string& variable) const;

 private:
  [[nodiscard]] std::vector<ProcessInfo> all_below(pid_t root) const;

  std::multimap<pid_t, ProcessInfo> by_parent_;
  std::map<pid_t, double> children_cpu_seconds_;
};

}  // namespace berth::executor
