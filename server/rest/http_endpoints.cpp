#include "server/rest/http_endpoints.h"

#include <array>
#include <ctime>

#include "net/transport/endpoint.h"
#include "os/clock.h"
#include "server/auth/local_owner.h"
#include "server/rest/openapi.h"

namespace berth::server {
namespace {

BrowserGuard make_browser_guard(const ListenOptions& listen, const spec::AuthConfig& auth) {
  const bool needs_credentials =
      auth.checks_credentials() && !auth.anonymous && !listen.local_owner_uid;
  const bool is_public = !net::is_loopback_address(listen.host);
  return {.hosts = auth.allowed_hosts,
          .any_numeric_host = is_public,
          .any_host = is_public && needs_credentials && auth.allowed_hosts.empty(),
          .origins = auth.allowed_origins};
}

std::string http_date(Time time) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 64> text{};
  return {text.data(),
          std::strftime(text.data(), text.size(), "%a, %d %b %Y %H:%M:%S GMT", &parts)};
}

}  // namespace

HttpEndpoints::HttpEndpoints(const ListenOptions& listen, const spec::AuthConfig& auth,
                             Handlers handlers)
    : handlers_(std::move(handlers)),
      owner_uid_(listen.local_owner_uid),
      guard_(make_browser_guard(listen, auth)),
      page_(auth),
      gateway_(find_routes(handlers_.methods), handlers_.handler,
               auth.basic_users.empty() ? "Bearer realm=\"berth\"" : "Basic realm=\"berth\"") {}

std::shared_ptr<net::HttpObserver> HttpEndpoints::serve(
    const std::shared_ptr<net::HttpExchange>& exchange) {
  const net::IncomingRequest& request = exchange->request();
  // The web page tells the time by it.
  exchange->add_header("Date", http_date(os::now()));
  Status welcome = guard_.check(request);
  // The gate checks calls for this too, but not the metrics.
  if (welcome && owner_uid_) welcome = check_local_owner(*owner_uid_, request.peer, request.local);
  if (!welcome) {
    respond_with_error(*exchange, welcome.error());
    return nullptr;
  }
  const bool reads = request.verb == "GET" || request.verb == "HEAD";
  if (serve_cors(*exchange) || (reads && (serve_probe(*exchange) || serve_document(*exchange)))) {
    return nullptr;
  }
  return gateway_.serve(exchange);
}

bool HttpEndpoints::serve_cors(net::HttpExchange& exchange) const {
  const std::string_view origin = exchange.request().header("origin");
  if (!guard_.lists_origin(origin)) return false;
  exchange.add_header("Access-Control-Allow-Origin", origin);
  exchange.add_header("Access-Control-Allow-Credentials", "true");
  exchange.add_header("Vary", "Origin");
  if (exchange.request().verb != "OPTIONS") return false;
  exchange.add_header("Access-Control-Allow-Methods", "GET, POST, PUT, DELETE");
  exchange.add_header("Access-Control-Allow-Headers",
                      "Authorization, Content-Encoding, Content-Type");
  exchange.add_header("Access-Control-Max-Age", "600");
  exchange.respond(204, "", "");
  return true;
}

bool HttpEndpoints::serve_probe(net::HttpExchange& exchange) const {
  constexpr std::string_view plain_text = "text/plain; charset=utf-8";
  const std::string& path = exchange.request().path;
  if (path != "/healthz" && path != "/readyz" && path != "/health") return false;
  const Status ready = path == "/healthz" ? Status() : handlers_.readiness();
  if (!ready) {
    exchange.respond(503, plain_text, ready.error().message + '\n');
  } else if (path == "/health") {
    // As Armada answers.
    exchange.respond(204, "", "");
  } else {
    exchange.respond(200, plain_text, "ok\n");
  }
  return true;
}

bool HttpEndpoints::serve_document(net::HttpExchange& exchange) {
  const std::string& path = exchange.request().path;
  if (path == "/metrics") {
    exchange.respond(200, "text/plain; version=0.0.4; charset=utf-8", handlers_.metrics());
    return true;
  }
  if (path != "/openapi.json") return page_.serve(exchange);
  std::call_once(described_, [&] { openapi_ = describe_routes(find_routes(handlers_.methods)); });
  exchange.respond(200, "application/json", openapi_);
  return true;
}

}  // namespace berth::server
