#include "server/rest/browser_guard.h"

#include <algorithm>

#include "model/text.h"
#include "net/transport/endpoint.h"
#include "spec/documents/document.h"

namespace berth::server {
namespace {

std::string host_without_port(const std::string& authority) {
  if (authority.starts_with('[')) return authority.substr(1, authority.find(']') - 1);
  return authority.substr(0, authority.find(':'));
}

bool lists_in_any_case(const std::vector<std::string>& names, std::string_view name) {
  return std::ranges::any_of(names,
                             [&](const auto& n) { return spec::equal_ignoring_case(n, name); });
}

}  // namespace

bool BrowserGuard::lists_origin(std::string_view origin) const {
  return lists_in_any_case(origins, origin);
}

Status BrowserGuard::check(const net::IncomingRequest& request) const {
  const std::string authority = lower_case(request.header("host"));
  const std::string host = host_without_port(authority);
  // Every browser sends the header; a health check may not.
  const bool is_ours =
      any_host || authority.empty() || host == "localhost" || net::is_loopback_address(host) ||
      (any_numeric_host && net::is_numeric_address(host)) || lists_in_any_case(hosts, host);
  if (!is_ours) {
    return fail(ErrorCode::permission_denied,
                "this server does not answer to the name \"{}\"; use its address, or add the name "
                "to allowedHosts",
                printable(clean_text(host, 256)));
  }
  const std::string origin = lower_case(request.header("origin"));
  if (origin.empty() || origin == "http://" + authority || origin == "https://" + authority ||
      lists_origin(origin)) {
    return {};
  }
  return fail(ErrorCode::permission_denied,
              "pages from \"{}\" may not call this server; add the origin to corsAllowedOrigins",
              printable(clean_text(origin, 256)));
}

}  // namespace berth::server
