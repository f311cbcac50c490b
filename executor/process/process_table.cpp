#include "executor/process/process_table.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <set>

#include "model/text.h"
#include "os/files.h"

namespace berth::executor {
namespace {

std::string read_proc_file(pid_t pid, std::string_view name) {
  return os::read_file(fmt::format("/proc/{}/{}", pid, name)).value_or("");
}

std::optional<ProcessInfo> read_process(pid_t pid) {
  // The second field is a name in brackets, which may itself hold spaces and brackets.
  const std::string line = read_proc_file(pid, "stat");
  const auto fields = split_list(std::string_view(line).substr(line.rfind(')') + 1), ' ');
  if (fields.size() < 22) return std::nullopt;
  // By the numbers in proc(5).
  const auto field = [&](std::size_t n) { return std::strtod(fields[n - 3].c_str(), nullptr); };
  const auto ticks = static_cast<double>(::sysconf(_SC_CLK_TCK));
  return ProcessInfo{.pid = pid,
                     .parent = static_cast<pid_t>(field(4)),
                     .group = static_cast<pid_t>(field(5)),
                     .session = static_cast<pid_t>(field(6)),
                     // A process whose first thread has ended looks like one too.
                     .is_zombie = fields[0] == "Z" && field(20) <= 1,
                     .cpu_seconds = (field(14) + field(15)) / ticks,
                     .children_cpu_seconds = (field(16) + field(17)) / ticks,
                     .resident_bytes = field(24) * static_cast<double>(::sysconf(_SC_PAGESIZE))};
}

// Splits each shared page among its users, so that forked workers do not count their parent's
// memory again.
double proportional_bytes(const ProcessInfo& process) {
  constexpr std::string_view label = "\nPss:";
  const std::string summary = read_proc_file(process.pid, "smaps_rollup");
  const std::size_t place = summary.find(label);
  if (place == std::string::npos) return process.resident_bytes;
  return 1024 * std::strtod(summary.c_str() + place + label.size(), nullptr);
}

}  // namespace

ProcessTable::ProcessTable() {
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    const auto pid = static_cast<pid_t>(std::strtol(entry->path().filename().c_str(), nullptr, 10));
    if (const auto process = pid > 0 ? read_process(pid) : std::nullopt) {
      by_parent_.emplace(process->parent, *process);
      children_cpu_seconds_[pid] = process->children_cpu_seconds;
    }
  }
}

std::vector<ProcessInfo> ProcessTable::descendants(pid_t root) const {
  std::vector<ProcessInfo> found = all_below(root);
  std::erase_if(found, [](const ProcessInfo& process) { return process.is_zombie; });
  return found;
}

TreeUse ProcessTable::use_below(pid_t root) const {
  TreeUse use;
  if (const auto own = children_cpu_seconds_.find(root); own != children_cpu_seconds_.end()) {
    use.cpu_seconds = own->second;
  }
  const std::vector<ProcessInfo> processes = all_below(root);
  for (const ProcessInfo& process : processes) {
    use.cpu_seconds += process.cpu_seconds + process.children_cpu_seconds;
    use.memory_bytes += processes.size() > 1 ? proportional_bytes(process) : process.resident_bytes;
  }
  return use;
}

bool was_started_with(pid_t process, const std::string& variable) {
  return read_proc_file(process, "environ").find(variable + '\0') != std::string::npos;
}

std::vector<pid_t> ProcessTable::members(pid_t session, const std::string& variable) const {
  std::vector<pid_t> found;
  for (const auto& [parent, process] : by_parent_) {
    if (process.session == session && was_started_with(process.pid, variable))
      found.push_back(process.pid);
  }
  return found;
}

std::vector<ProcessInfo> ProcessTable::all_below(pid_t root) const {
  std::vector<ProcessInfo> found;
  // /proc is not read in one instant, so a reused id could close a loop.
  std::set<pid_t> seen{root};
  for (std::size_t visited = 0; visited <= found.size(); ++visited) {
    const auto [first, last] = by_parent_.equal_range(visited == 0 ? root : found[visited - 1].pid);
    for (auto child = first; child != last; ++child) {
      if (seen.insert(child->second.pid).second) found.push_back(child->second);
    }
  }
  return found;
}

}  // namespace berth::executor
