#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "net/http/exchange.h"
#include "server/handlers.h"
#include "server/listen_options.h"
#include "server/rest/browser_guard.h"
#include "server/rest/gateway.h"
#include "server/rest/web_page.h"
#include "spec/configuration/auth_config.h"

namespace berth::server {

// All that the HTTP port serves: probes, metrics, the web page, the OpenAPI document and REST.
// Thread-safe.
class HttpEndpoints {
 public:
  // `listen.host` must be numeric.
  HttpEndpoints(const ListenOptions& listen, const spec::AuthConfig& auth, Handlers handlers);

  [[nodiscard]] std::shared_ptr<net::HttpObserver> serve(
      const std::shared_ptr<net::HttpExchange>& exchange);

 private:
  // Each returns whether it has answered.
  bool serve_cors(net::HttpExchange& exchange) const;
  bool serve_probe(net::HttpExchange& exchange) const;
  bool serve_document(net::HttpExchange& exchange);

  Handlers handlers_;
  std::optional<std::uint32_t> owner_uid_;
  BrowserGuard guard_;
  WebPage page_;
  RestGateway gateway_;
  std::once_flag described_;
  std::string openapi_;
};

}  // namespace berth::server
