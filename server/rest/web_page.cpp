#include "server/rest/web_page.h"

#include <nlohmann/json.hpp>

// Made by berth_embed in server/web/CMakeLists.txt.
namespace berth::embedded {
extern const std::string_view index_html, app_js, app_css, icon_svg;
}

namespace berth::server {
namespace {

// Empty unless the page can sign in there: that takes a client id, and an origin that is safe to
// put in a header.
std::string provider_origin(const spec::AuthConfig& auth) {
  if (!auth.open_id || auth.open_id->client_id.empty()) return "";
  const std::string& url = auth.open_id->provider_url;
  const std::string origin = url.substr(0, url.find('/', url.find("://") + 3));
  return origin.find_first_of(" \t;,'") == std::string::npos ? origin : "";
}

std::string ways_to_sign_in(const spec::AuthConfig& auth) {
  nlohmann::json ways{{"password", !auth.basic_users.empty()},
                      {"token", auth.open_id.has_value() || auth.kubernetes.enabled()},
                      {"needsCredentials", auth.checks_credentials() && !auth.anonymous}};
  if (!provider_origin(auth).empty()) {
    ways["openId"] = {{"providerUrl", auth.open_id->provider_url},
                      {"clientId", auth.open_id->client_id}};
  }
  return ways.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

WebPage::WebPage(const spec::AuthConfig& auth)
    // Trusted types with no policy make the browser refuse every way to turn text into markup.
    : policy_(
          fmt::format("default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
                      "connect-src 'self' {}; base-uri 'none'; form-action 'none'; "
                      "frame-ancestors 'none'; require-trusted-types-for 'script'; "
                      "trusted-types 'none'",
                      provider_origin(auth))) {
  files_ = {{"/", {"text/html; charset=utf-8", std::string(embedded::index_html)}},
            {"/ui/files/app.js", {"text/javascript; charset=utf-8", std::string(embedded::app_js)}},
            {"/ui/files/app.css", {"text/css; charset=utf-8", std::string(embedded::app_css)}},
            {"/ui/files/icon.svg", {"image/svg+xml", std::string(embedded::icon_svg)}},
            {"/ui/files/sign-in.json", {"application/json", ways_to_sign_in(auth)}}};
}

bool WebPage::serve(net::HttpExchange& exchange) const {
  const std::string& path = exchange.request().path;
  const bool is_view =
      (path == "/ui" || path.starts_with("/ui/")) && !path.starts_with("/ui/files/");
  const auto found = files_.find(is_view ? "/" : path);
  if (found == files_.end()) return false;

  exchange.add_header("Content-Security-Policy", policy_);
  exchange.add_header("Referrer-Policy", "same-origin");
  exchange.add_header("Cache-Control", "no-cache");
  exchange.respond(200, found->second.type, found->second.content);
  return true;
}

}  // namespace berth::server
