#pragma once

#include <map>
#include <string>
#include <string_view>

#include "net/http/exchange.h"
#include "spec/configuration/auth_config.h"

namespace berth::server {

// Serves the files of server/web, which need no credentials. The page gets all its data from the
// REST API, as any client does. Thread-safe.
class WebPage {
 public:
  explicit WebPage(const spec::AuthConfig& auth);

  // Answers a GET or HEAD of / or of a path under /ui. Returns whether it has.
  bool serve(net::HttpExchange& exchange) const;

 private:
  struct File {
    std::string_view type;
    std::string content;
  };

  std::string policy_;
  std::map<std::string, File> files_;
};

}  // namespace berth::server
