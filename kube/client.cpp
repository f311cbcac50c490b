#include "kube/client.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <optional>

#include "kube/credentials.h"
#include "model/text.h"
#include "net/text/encoding.h"
#include "os/pause.h"

namespace berth::kube {

// A page of 500 of the largest pods that people run.
constexpr std::size_t max_answer_bytes = std::size_t{512} << 20;

// Bounds the calls in flight.
class Turnstile {
 public:
  explicit Turnstile(std::size_t places) : free_(places) {}

  // False if a stop came first.
  [[nodiscard]] bool enter(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    if (!freed_.wait(lock, stop, [this] { return free_ > 0; })) return false;
    --free_;
    return true;
  }

  void leave() {
    const std::lock_guard lock(mutex_);
    ++free_;
    freed_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any freed_;
  std::size_t free_;
};

namespace {

net::HttpClientRequest to_http(const Request& request, const Access& access) {
  net::HttpClientRequest http{.method = request.method,
                              .url = access.server + request.path,
                              .headers = {{"Accept", "application/json, */*"}},
                              .body = request.body,
                              .timeout = request.timeout,
                              .max_body_bytes = max_answer_bytes,
                              .stop = request.stop,
                              .on_accepted = request.on_accepted};
  char separator = '?';
  for (const auto& [name, value] : request.query) {
    if (value.empty()) continue;
    http.url += fmt::format("{}{}={}", std::exchange(separator, '&'), name, net::url_encode(value));
  }
  if (request.method != "GET") {
    http.headers.emplace_back("Content-Type", request.method == "PATCH"
                                                  ? "application/merge-patch+json"
                                                  : "application/json");
  }
  const Impersonation& act_as = request.act_as.user.empty() ? access.act_as : request.act_as;
  if (!act_as.user.empty()) {
    http.headers.emplace_back("Impersonate-User", act_as.user);
    for (const std::string& group : act_as.groups) {
      http.headers.emplace_back("Impersonate-Group", group);
    }
  }
  return http;
}

std::optional<Duration> retry_after(const net::HttpClientResponse& response) {
  const std::string_view text = response.header("retry-after");
  if (text.empty() || (response.status != 429 && response.status < 500)) return std::nullopt;
  const std::uint32_t seconds = to_number<std::uint32_t>(text).value_or(1);
  return std::max<Duration>(std::chrono::seconds(seconds), Duration(100));
}

Error refusal_of(const net::HttpClientResponse& response) {
  const Result<Object> status = Object::parse(response.body);
  Error error = to_error(response.status, status ? status->root() : Value());
  // A proxy, or a path that is not served, answers in plain text.
  if (!status && !response.body.empty()) {
    error.message += ": " + printable(clean_text(response.body, 200));
  }
  return error;
}

ErrorCode code_for_status(int http_status, std::string_view reason) {
  switch (http_status) {
    case 400:
    case 413:
    case 422:
      return ErrorCode::invalid_argument;
    case 401:
      return ErrorCode::unauthenticated;
    case 403:
      return ErrorCode::permission_denied;
    case 404:
      return ErrorCode::not_found;
    case 409:
      return reason == "AlreadyExists" ? ErrorCode::already_exists : ErrorCode::aborted;
    case 410:
      return ErrorCode::out_of_range;
    case 429:
      return ErrorCode::resource_exhausted;
    default:
      return http_status >= 500 ? ErrorCode::unavailable : ErrorCode::unknown;
  }
}

}  // namespace

struct Client::State {
  State(Access given_access, ClientOptions given_options)
      : access(std::move(given_access)), options(given_options) {}

  // The body of a successful answer.
  Result<std::string> exchange(const net::HttpClientRequest& request) {
    Duration waited{0};
    for (bool renewed = false;;) {
      BERTH_ASSIGN(const Credential credential, credentials.current());
      BERTH_ASSIGN(net::HttpClientResponse response, send(request, credential));
      if (response.ok()) return std::move(response.body);
      if (response.status == 401 && !std::exchange(renewed, true) &&
          credentials.discard(credential)) {
        continue;
      }
      const std::optional<Duration> wait = retry_after(response);
      if (wait) waited += *wait;
      if (!wait || waited > options.max_throttle_wait || !os::pause(*wait, request.stop)) {
        return fail(refusal_of(response));
      }
    }
  }

  Result<net::HttpClientResponse> send(net::HttpClientRequest request,
                                       const Credential& credential) {
    if (!credential.token.empty()) {
      request.headers.emplace_back("Authorization", "Bearer " + credential.token);
    }
    if (request.on_data) return credential.http->send(request);
    if (!turnstile.enter(request.stop)) return fail(ErrorCode::cancelled, "the call was cancelled");
    auto response = credential.http->send(request);
    turnstile.leave();
    return response;
  }

  const Access access;
  const ClientOptions options;
  Credentials credentials{access};
  Turnstile turnstile{options.max_in_flight};
};

Client::Client(Access access, ClientOptions options)
    : state_(std::make_unique<State>(std::move(access), options)) {}

Client::~Client() = default;

Result<Object> Client::call(const Request& request) const {
  BERTH_ASSIGN(const std::string body, state_->exchange(to_http(request, state_->access)));
  Result<Object> object = Object::parse(body);
  if (object) return object;
  // Not invalid_argument, which would blame the request.
  return fail(ErrorCode::unavailable, "{} did not answer in JSON, as an API server would",
              state_->access.server);
}

Status Client::stream(const Request& request,
                      const std::function<bool(std::string_view)>& on_data) const {
  net::HttpClientRequest http = to_http(request, state_->access);
  http.on_data = on_data;
  BERTH_TRY(state_->exchange(http));
  return {};
}

Result<net::WebSocket::Opened> Client::open_socket(const Request& request,
                                                   const std::string& protocols) const {
  BERTH_ASSIGN(const Credential credential, state_->credentials.current());
  net::HttpClientRequest http = to_http(request, state_->access);
  http.headers.emplace_back("Sec-WebSocket-Protocol", protocols);
  if (!credential.token.empty())
    http.headers.emplace_back("Authorization", "Bearer " + credential.token);
  BERTH_ASSIGN(net::WebSocket::Opened opened, net::WebSocket::open(*credential.http, http));
  if (!opened.socket) return fail(refusal_of(opened.response));
  return opened;
}

const Access& Client::access() const { return state_->access; }

Error to_error(int http_status, Value status) {
  const std::string_view message = status["message"].text();
  return {code_for_status(http_status, status["reason"].text()),
          message.empty() ? fmt::format("the API server answered HTTP {}", http_status)
                          : clean_text(message)};
}

}  // namespace berth::kube
