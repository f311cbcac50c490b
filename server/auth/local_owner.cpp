#include "server/auth/local_owner.h"

#include <pwd.h>

#include <array>

#include "net/transport/endpoint.h"

namespace berth::server {

Status check_local_owner(std::uint32_t owner_uid, std::string_view peer, std::string_view local) {
  const auto uid = net::socket_owner(net::parse_endpoint(peer).value_or(net::Endpoint{}),
                                     net::parse_endpoint(local).value_or(net::Endpoint{}));
  if (uid == owner_uid) return {};
  return fail(ErrorCode::permission_denied,
              "this server answers only the user who started it (uid {}), and {}; start your own "
              "with `berth up` on other ports",
              owner_uid,
              uid ? fmt::format("you are uid {}", *uid)
                  : "cannot tell who you are: " + uid.error().message);
}

std::string login_name(std::uint32_t uid) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16384> strings{};
  ::getpwuid_r(uid, &entry, strings.data(), strings.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(uid);
}

}  // namespace berth::server
