#include "kube/credentials.h"

#include "kube/object.h"
#include "model/text.h"
#include "net/text/encoding.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/subprocess.h"

namespace berth::kube {
namespace {

constexpr Duration token_file_period = std::chrono::minutes(1);
constexpr Duration plugin_timeout = std::chrono::seconds(30);
// So that a token does not expire on its way to the server.
constexpr Duration expiry_margin = std::chrono::seconds(10);
// So that many waiting calls do not each run a plugin that is broken.
constexpr Duration least_renewal_period = std::chrono::seconds(1);

std::string plugin_input(const ExecPlugin& plugin, const Access& access) {
  std::string cluster;
  if (plugin.wants_cluster_info) {
    cluster =
        fmt::format(R"(,"cluster":{{"server":{},"certificate-authority-data":"{}","config":{}}})",
                    json_string(access.server), net::to_base64(access.connection.ca_pem),
                    plugin.cluster_config.empty() ? "null" : plugin.cluster_config);
  }
  return fmt::format(
      R"({{"apiVersion":{},"kind":"ExecCredential","spec":{{"interactive":false{}}}}})",
      json_string(plugin.api_version), cluster);
}

// Its output holds secrets, so no message quotes it.
Result<Object> ask_plugin(const ExecPlugin& plugin, const Access& access) {
  os::Command command{.arguments = plugin.arguments, .environment = plugin.environment};
  command.environment["KUBERNETES_EXEC_INFO"] = plugin_input(plugin, access);
  const auto problem = [&](std::string_view what) {
    return fail(ErrorCode::unauthenticated, "{}: the credential plugin {} {}", access.origin,
                printable(plugin.arguments.front()), what);
  };
  const auto done = os::run_and_capture(std::move(command), plugin_timeout);
  if (!done) {
    return problem(fmt::format("cannot be run: {}; {}", done.error().message,
                               plugin.install_hint.empty()
                                   ? "install it, or correct the user's exec.command"
                                   : printable(plugin.install_hint)));
  }
  if (done->exit.code != 0) {
    return problem(fmt::format("exited with code {}: {}", done->exit.code,
                               printable(clean_text(trimmed(done->errors)))));
  }
  Result<Object> answer = Object::parse(done->output);
  if (!answer || ((*answer)["status"]["token"].text().empty() &&
                  (*answer)["status"]["clientCertificateData"].text().empty())) {
    return problem("did not print an ExecCredential with a token or a certificate");
  }
  return answer;
}

}  // namespace

Credentials::Credentials(const Access& access)
    : access_(access),
      credential_{std::make_shared<net::HttpClient>(access.connection), access.token} {}

Result<Credential> Credentials::current() {
  const std::lock_guard lock(mutex_);
  if (const Time now = os::now(); now >= renew_at_) {
    renew_at_ = Time::max();
    if (!access_.token_file.empty()) {
      renewal_ = read_token_file(now);
    } else if (access_.plugin) {
      renewal_ = run_plugin(*access_.plugin, now);
    }
    if (!renewal_) renew_at_ = os::now() + least_renewal_period;
  }
  if (!renewal_) return fail(renewal_.error());
  return credential_;
}

bool Credentials::discard(const Credential& used) {
  if (access_.token_file.empty() && !access_.plugin) return false;
  const std::lock_guard lock(mutex_);
  if (used.token == credential_.token && used.http == credential_.http) renew_at_ = Time{};
  return true;
}

Status Credentials::read_token_file(Time now) {
  renew_at_ = now + token_file_period;
  const auto text = os::read_file(access_.token_file, 1 << 20);
  const std::string token(text ? trimmed(*text) : "");
  if (!token.empty()) credential_.token = token;
  // A file that is being replaced leaves the last token in use.
  if (!credential_.token.empty()) return {};
  return fail(ErrorCode::unauthenticated, "{}: no token: {}", access_.origin,
              text ? access_.token_file.string() + " is empty" : text.error().message);
}

Status Credentials::run_plugin(const ExecPlugin& plugin, Time now) {
  BERTH_ASSIGN(const Object answer, ask_plugin(plugin, access_));
  const Value status = answer["status"];
  credential_.token = text_of(status["token"]);
  if (!status["clientCertificateData"].text().empty()) {
    net::HttpClientOptions options = access_.connection;
    options.certificate_pem = text_of(status["clientCertificateData"]);
    options.key_pem = text_of(status["clientKeyData"]);
    credential_.http = std::make_shared<net::HttpClient>(std::move(options));
  }
  if (const Time expiry = time_of(status["expirationTimestamp"]); expiry != Time{}) {
    renew_at_ = std::max(expiry - expiry_margin, now + least_renewal_period);
  }
  return {};
}

}  // namespace berth::kube
