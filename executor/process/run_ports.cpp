#include "executor/process/run_ports.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <filesystem>
#include <set>

#include "executor/process/process_table.h"
#include "model/text.h"
#include "os/files.h"

namespace berth::executor {
namespace {

// As /proc spells them: "socket:[INODE]".
std::set<std::string> open_files_of_run(pid_t supervisor, const std::string& run_id) {
  const ProcessTable table;
  std::vector<ProcessInfo> processes = table.descendants(supervisor);
  for (const ProcessInfo& process : table.descendants(::getpid())) {
    if (was_started_with(process.pid, "BERTH_RUN_ID=" + run_id)) processes.push_back(process);
  }
  std::set<std::string> files;
  for (const ProcessInfo& process : processes) {
    std::error_code error;
    std::error_code ignored;
    for (std::filesystem::directory_iterator entry(fmt::format("/proc/{}/fd", process.pid), error),
         end;
         !error && entry != end; entry.increment(error)) {
      files.insert(std::filesystem::read_symlink(entry->path(), ignored));
    }
  }
  return files;
}

// `words` is an address as /proc/net/tcp has it: 32 bits at a time, in the host's byte order.
os::Descriptor connect_to_listener(std::string_view words, std::uint16_t port) {
  const auto word = [&](std::size_t index) {
    return to_number<std::uint32_t>(words.substr(8 * index, 8), 16).value_or(0);
  };
  const bool is_any = words.find_first_not_of('0') == std::string_view::npos;
  const bool is_ipv4 = words.size() == 8;
  const sockaddr_in ipv4{AF_INET, htons(port), {is_any ? htonl(INADDR_LOOPBACK) : word(0)}};
  sockaddr_in6 ipv6{AF_INET6, htons(port), 0, in6addr_loopback};
  for (std::size_t index = 0; index < 4 && !is_ipv4 && !is_any; ++index)
    ipv6.sin6_addr.s6_addr32[index] = word(index);

  os::Descriptor socket(::socket(is_ipv4 ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval patience{.tv_sec = 5};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  const int failure =
      is_ipv4 ? ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&ipv4), sizeof ipv4)
              : ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&ipv6), sizeof ipv6);
  return failure == 0 ? std::move(socket) : os::Descriptor();
}

}  // namespace

Result<os::Descriptor> connect_to_run(pid_t supervisor, const std::string& run_id,
                                      std::uint16_t port) {
  constexpr std::string_view listening = "0A";
  const std::set<std::string> own_files = open_files_of_run(supervisor, run_id);
  const std::string port_suffix = fmt::format(":{:04X}", port);
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    for (const std::string& line : split_list(os::read_file(table).value_or(""), '\n')) {
      // The second is the local address, the fourth the state, and the tenth the inode.
      const std::vector<std::string> fields = split_list(line, ' ');
      if (fields.size() < 10 || !fields[1].ends_with(port_suffix) || fields[3] != listening ||
          !own_files.contains("socket:[" + fields[9] + "]")) {
        continue;
      }
      os::Descriptor socket = connect_to_listener(fields[1].substr(0, fields[1].find(':')), port);
      if (socket.is_open()) return socket;
    }
  }
  return fail(ErrorCode::aborted, "nothing in the job takes connections on port {}", port);
}

}  // namespace berth::executor
