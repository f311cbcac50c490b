#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/error.h"
#include "net/http/exchange.h"

namespace berth::server {

// Keeps web pages from using a visitor's browser against the server. A page can send a request
// to any address, which `Origin` gives away, or point its own name at the server, which `Host`
// does.
struct BrowserGuard {
  // Besides "localhost" and the server's own address.
  std::vector<std::string> hosts;
  // A page cannot point a numeric address elsewhere, and probes and proxies use many.
  bool any_numeric_host = false;
  // Right where every call needs credentials, which a browser keeps by host name.
  bool any_host = false;
  // Besides the server's own pages.
  std::vector<std::string> origins;

  // PERMISSION_DENIED, naming the setting that would allow the request.
  [[nodiscard]] Status check(const net::IncomingRequest& request) const;
  [[nodiscard]] bool lists_origin(std::string_view origin) const;
};

}  // namespace berth::server
