#include "net/transport/endpoint.h"
#include "model/text.h"
#include "os/descriptor.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <system_error>

namespace berth::net {
namespace {

struct RawAddress {
  int family = AF_INET;
  // In network order. IPv4 fills the first word.
  std::array<std::uint32_t, 4> words{};
};

// An IPv4 address in IPv6's clothing (::ffff:a.b.c.d) comes back as IPv4.
std::optional<RawAddress> to_raw_address(const std::string& text) {
  RawAddress raw;
  if (::inet_pton(AF_INET, text.c_str(), raw.words.data()) == 1) return raw;
  if (::inet_pton(AF_INET6, text.c_str(), raw.words.data()) != 1) return std::nullopt;
  if (raw.words[0] == 0 && raw.words[1] == 0 && raw.words[2] == htonl(0xffff)) {
    return RawAddress{AF_INET, {raw.words[3], 0, 0, 0}};
  }
  raw.family = AF_INET6;
  return raw;
}

using AddressList = std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)>;

Result<AddressList> look_up_addresses(const std::string& host) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const int code = ::getaddrinfo(host.c_str(), "0", &hints, &found);
  if (code != 0) {
    return invalid(
        "cannot listen on \"{}\": {}; give an address of this machine, such as 127.0.0.1", host,
        ::gai_strerror(code));
  }
  return AddressList(found, &::freeaddrinfo);
}

Result<inet_diag_msg> ask_kernel_about_socket(const inet_diag_req_v2& question) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{{sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0}, question};
  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } reply{};

  // The kernel answers within `send`. What follows the fixed part of the reply is dropped.
  const os::Descriptor kernel(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (!kernel.is_open() || ::send(kernel.get(), &request, sizeof(request), 0) < 0 ||
      ::recv(kernel.get(), &reply, sizeof(reply), MSG_DONTWAIT) < 0) {
    return fail(ErrorCode::internal, "the kernel does not say who owns a socket (sock_diag: {})",
                os::system_problem());
  }
  if (reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
    return fail(ErrorCode::not_found, "the kernel knows no such connection");
  }
  return reply.body;
}

}  // namespace

std::string to_text(const Endpoint& endpoint) {
  return endpoint.address.find(':') == std::string::npos
             ? fmt::format("{}:{}", endpoint.address, endpoint.port)
             : fmt::format("[{}]:{}", endpoint.address, endpoint.port);
}

std::optional<Endpoint> parse_endpoint(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  std::string_view address = text.substr(0, colon);
  if (address.starts_with('[') && address.ends_with(']')) {
    address = address.substr(1, address.size() - 2);
  }
  const auto port = to_number<std::uint16_t>(text.substr(colon + 1));
  if (!port || !is_numeric_address(std::string(address))) return std::nullopt;
  return Endpoint{std::string(address), *port};
}

bool is_numeric_address(const std::string& host) { return to_raw_address(host).has_value(); }

bool is_loopback_address(const std::string& host) {
  const auto raw = to_raw_address(host);
  if (!raw) return false;
  if (raw->family == AF_INET) return ntohl(raw->words[0]) >> 24 == 127;
  return raw->words == std::array<std::uint32_t, 4>{0, 0, 0, htonl(1)};
}

bool names_this_machine(std::string_view address) {
  const auto endpoint = parse_endpoint(address);
  return endpoint ? is_loopback_address(endpoint->address) : address.starts_with("localhost:");
}

Result<std::string> resolve_host(const std::string& host) {
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  BERTH_ASSIGN(const auto found,
               look_up_addresses(bracketed ? host.substr(1, host.size() - 2) : host));
  const addrinfo* best = found.get();
  for (const addrinfo* entry = best; entry != nullptr; entry = entry->ai_next) {
    if (entry->ai_family == AF_INET && best->ai_family != AF_INET) best = entry;
  }
  std::array<char, NI_MAXHOST> text{};
  ::getnameinfo(best->ai_addr, best->ai_addrlen, text.data(), text.size(), nullptr, 0,
                NI_NUMERICHOST);
  return std::string(text.data());
}

std::string outward_address() {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return "127.0.0.1";
  const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> interfaces(first, &::freeifaddrs);
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
      if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != family ||
          (entry->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) != IFF_RUNNING) {
        continue;
      }
      std::array<char, NI_MAXHOST> text{};
      ::getnameinfo(entry->ifa_addr, family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6),
                    text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
      // A link-local address comes with "%interface", and is of no use elsewhere.
      if (is_numeric_address(text.data())) return text.data();
    }
  }
  return "127.0.0.1";
}

Error listen_failure(const Endpoint& endpoint, int error_number) {
  std::string advice = std::generic_category().message(error_number);
  if (error_number == EADDRINUSE) {
    advice = "the port is in use; stop the program that holds it, or choose another port";
  } else if (error_number == EACCES) {
    advice = "permission denied; choose a port above 1023";
  } else if (error_number == EADDRNOTAVAIL) {
    advice = "this machine has no such address; choose one that it has";
  }
  return {ErrorCode::failed_precondition,
          fmt::format("cannot listen on {}: {}", to_text(endpoint), advice)};
}

Result<std::uint32_t> socket_owner(const Endpoint& client, const Endpoint& server) {
  const auto from = to_raw_address(client.address);
  const auto to = to_raw_address(server.address);
  if (!from || !to || from->family != to->family) {
    return fail(ErrorCode::not_found, "the kernel knows no such connection");
  }
  inet_diag_req_v2 question{};
  question.sdiag_family = from->family;
  question.sdiag_protocol = IPPROTO_TCP;
  question.idiag_states = ~0U;
  question.id.idiag_sport = htons(client.port);
  question.id.idiag_dport = htons(server.port);
  std::memcpy(question.id.idiag_src, from->words.data(), sizeof(from->words));
  std::memcpy(question.id.idiag_dst, to->words.data(), sizeof(to->words));
  question.id.idiag_cookie[0] = question.id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;

  BERTH_ASSIGN(const inet_diag_msg found, ask_kernel_about_socket(question));
  // A closed socket lingers without an inode and reads as root's. Where there is no connection,
  // the kernel offers whoever listens on the client's port.
  if (found.idiag_inode == 0 || found.idiag_state == TCP_LISTEN) {
    return fail(ErrorCode::not_found, "the connection is closed");
  }
  return found.idiag_uid;
}

}  // namespace berth::net
