#include "net/http/client.h"
#include "model/text.h"
#include "net/transport/endpoint.h"

#include <algorithm>
#include <array>
#include <mutex>

#include <curl/curl.h>

namespace berth::net {

constexpr std::size_t max_idle_curl_connections = 128;

template <typename Handle, auto release>
using CurlOwned = std::unique_ptr<Handle, std::integral_constant<decltype(release), release>>;
using CurlList = CurlOwned<curl_slist, curl_slist_free_all>;

// The multi handle keeps the socket between calls, and lets another thread interrupt a wait.
struct CurlConnection {
  CurlOwned<CURLM, curl_multi_cleanup> multi{curl_multi_init()};
  CurlOwned<CURL, curl_easy_cleanup> easy{curl_easy_init()};
};

namespace {

void append_line(CurlList& list, const std::string& line) {
  list.reset(curl_slist_append(list.release(), line.c_str()));
}

std::string url_part(CURLU* url, CURLUPart which, unsigned flags = 0) {
  char* text = nullptr;
  if (curl_url_get(url, which, &text, flags) != CURLUE_OK) return {};
  return CurlOwned<char, curl_free>(text).get();
}

void set_pem(CURL* easy, CURLoption option, const std::string& pem) {
  if (pem.empty()) return;
  curl_blob blob{const_cast<char*>(pem.data()), pem.size(), CURL_BLOB_COPY};
  curl_easy_setopt(easy, option, &blob);
}

ErrorCode code_for_curl(CURLcode code) {
  switch (code) {
    case CURLE_OPERATION_TIMEDOUT:
      return ErrorCode::deadline_exceeded;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CACERT_BADFILE:
      return ErrorCode::failed_precondition;
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
      return ErrorCode::invalid_argument;
    default:
      return ErrorCode::unavailable;
  }
}

// One request and its response.
class CurlExchange {
 public:
  CurlExchange(const CurlConnection& connection, const HttpClientRequest& request)
      : multi_(connection.multi.get()), easy_(connection.easy.get()), request_(request) {}
  CurlExchange(const CurlExchange&) = delete;
  ~CurlExchange() { curl_easy_reset(easy_); }

  Result<HttpClientResponse> run(const HttpClientOptions& options) {
    BERTH_TRY(set_destination(options));
    BERTH_TRY(set_message());
    set_tls(options);
    set_transfer(options);
    const std::optional<CURLcode> code = perform();
    if (!code) return fail(ErrorCode::cancelled, "the request to {} was cancelled", server_);
    if (too_large_) {
      return fail(ErrorCode::resource_exhausted, "{} answered with more than {} bytes", server_,
                  request_.max_body_bytes);
    }
    if (*code != CURLE_OK && !had_enough_) return failure(*code);
    note_status();
    return std::move(response_);
  }

  Status connect(const HttpClientOptions& options) {
    BERTH_TRY(set_destination(options));
    set_tls(options);
    set_transfer(options);
    curl_easy_setopt(easy_, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(easy_, CURLOPT_HTTPPROXYTUNNEL, 1L);
    const CURLcode code = curl_easy_perform(easy_);
    return code == CURLE_OK ? Status() : failure(code);
  }

 private:
  [[nodiscard]] tl::unexpected<Error> failure(CURLcode code) const {
    return fail(code_for_curl(code), "{}: {}", server_,
                detail_[0] != 0 ? detail_.data() : curl_easy_strerror(code));
  }

  Status set_destination(const HttpClientOptions& options) {
    const CurlOwned<CURLU, curl_url_cleanup> url(curl_url());
    if (const auto code =
            curl_url_set(url.get(), CURLUPART_URL, request_.url.c_str(), CURLU_PATH_AS_IS)) {
      return invalid("not a usable URL ({}); write it as https://host:port/path",
                     curl_url_strerror(code));
    }
    const std::string host = url_part(url.get(), CURLUPART_HOST);
    server_ = host + ":" + url_part(url.get(), CURLUPART_PORT, CURLU_DEFAULT_PORT);
    if (!options.server_name.empty()) {
      // libcurl verifies the URL's host, so ask for that name but dial the real address.
      curl_url_set(url.get(), CURLUPART_HOST, options.server_name.c_str(), 0);
      append_line(connect_to_, "::" + server_);
      append_line(headers_, "Host: " + server_);
      curl_easy_setopt(easy_, CURLOPT_CONNECT_TO, connect_to_.get());
    }
    curl_easy_setopt(easy_, CURLOPT_URL, url_part(url.get(), CURLUPART_URL).c_str());
    curl_easy_setopt(easy_, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy_, CURLOPT_PROTOCOLS_STR, "http,https");
    if (options.proxy) {
      curl_easy_setopt(easy_, CURLOPT_PROXY, options.proxy->c_str());
      curl_easy_setopt(easy_, CURLOPT_NOPROXY, "");
    } else if (names_this_machine(server_)) {
      curl_easy_setopt(easy_, CURLOPT_PROXY, "");
    }
    return {};
  }

  Status set_message() {
    for (const auto& [name, value] : request_.headers) {
      const std::string line = name + ": " + value;
      if (line.find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos) {
        return invalid("a header for {} holds a line break", server_);
      }
      append_line(headers_, line);
    }
    append_line(headers_, "Expect:");  // Waiting for 100 Continue would cost a round trip.
    curl_easy_setopt(easy_, CURLOPT_HTTPHEADER, headers_.get());
    curl_easy_setopt(easy_, CURLOPT_USERAGENT, "berth/" BERTH_VERSION);
    if (request_.method == "GET") return {};
    curl_easy_setopt(easy_, CURLOPT_CUSTOMREQUEST, request_.method.c_str());
    curl_easy_setopt(easy_, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(request_.body.size()));
    curl_easy_setopt(easy_, CURLOPT_POSTFIELDS, request_.body.data());
    return {};
  }

  void set_tls(const HttpClientOptions& options) {
    curl_easy_setopt(easy_, CURLOPT_SSLVERSION, static_cast<long>(CURL_SSLVERSION_TLSv1_2));
    curl_easy_setopt(easy_, CURLOPT_SSL_VERIFYPEER, options.skip_verification ? 0L : 1L);
    curl_easy_setopt(easy_, CURLOPT_SSL_VERIFYHOST, options.skip_verification ? 0L : 2L);
    if (!options.ca_pem.empty()) {
      curl_easy_setopt(easy_, CURLOPT_CAINFO, nullptr);
      curl_easy_setopt(easy_, CURLOPT_CAPATH, nullptr);
    }
    set_pem(easy_, CURLOPT_CAINFO_BLOB, options.ca_pem);
    set_pem(easy_, CURLOPT_SSLCERT_BLOB, options.certificate_pem);
    set_pem(easy_, CURLOPT_SSLKEY_BLOB, options.key_pem);
  }

  void set_transfer(const HttpClientOptions& options) {
    curl_easy_setopt(easy_, CURLOPT_NOSIGNAL, 1L);
    // A connection carries one call at a time, so HTTP/2 would only add framing.
    curl_easy_setopt(easy_, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    curl_easy_setopt(easy_, CURLOPT_CONNECTTIMEOUT_MS,
                     static_cast<long>(options.connect_timeout.count()));
    curl_easy_setopt(easy_, CURLOPT_TIMEOUT_MS, static_cast<long>(request_.timeout.count()));
    // A quiet stream must notice a peer that vanished, and keep middleboxes from dropping it.
    curl_easy_setopt(easy_, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy_, CURLOPT_TCP_KEEPIDLE, 15L);
    curl_easy_setopt(easy_, CURLOPT_TCP_KEEPINTVL, 5L);
    curl_easy_setopt(easy_, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy_, CURLOPT_ERRORBUFFER, detail_.data());
    curl_easy_setopt(easy_, CURLOPT_HEADERFUNCTION, &CurlExchange::take_header);
    curl_easy_setopt(easy_, CURLOPT_HEADERDATA, this);
    curl_easy_setopt(easy_, CURLOPT_WRITEFUNCTION, &CurlExchange::take_body);
    curl_easy_setopt(easy_, CURLOPT_WRITEDATA, this);
  }

  // Nothing if a stop came first.
  std::optional<CURLcode> perform() {
    const std::stop_callback interrupt(request_.stop, [this] { curl_multi_wakeup(multi_); });
    std::optional<CURLcode> code;
    curl_multi_add_handle(multi_, easy_);
    while (!code && !request_.stop.stop_requested()) {
      int count = 0;
      if (curl_multi_perform(multi_, &count) != CURLM_OK) {
        code = CURLE_FAILED_INIT;
      } else if (const CURLMsg* done = curl_multi_info_read(multi_, &count)) {
        code = done->data.result;
      } else {
        curl_multi_poll(multi_, nullptr, 0, 10'000, nullptr);
      }
    }
    curl_multi_remove_handle(multi_, easy_);
    return code;
  }

  void note_status() {
    long status = 0;
    curl_easy_getinfo(easy_, CURLINFO_RESPONSE_CODE, &status);
    response_.status = static_cast<int>(status);
  }

  static std::size_t take_header(char* data, std::size_t, std::size_t size, void* exchange) {
    auto& self = *static_cast<CurlExchange*>(exchange);
    auto& headers = self.response_.headers;
    if (headers.size() >= 1000) return 0;
    const std::string_view line(data, size);
    if (line == "\r\n" && self.request_.on_accepted) {
      self.note_status();
      if (self.response_.ok()) self.request_.on_accepted();
    }
    const auto colon = line.find(':');
    if (colon == std::string_view::npos) return size;
    const std::string_view value = trimmed(line.substr(colon + 1));
    if (!value.empty()) headers.emplace_back(lower_case(line.substr(0, colon)), value);
    return size;
  }

  static std::size_t take_body(char* data, std::size_t, std::size_t size, void* exchange) {
    auto& self = *static_cast<CurlExchange*>(exchange);
    self.note_status();
    if (self.request_.on_data && self.response_.ok()) {
      self.had_enough_ = !self.request_.on_data({data, size});
    } else if (self.response_.body.size() + size > self.request_.max_body_bytes) {
      self.too_large_ = true;
    } else {
      self.response_.body.append(data, size);
    }
    return self.had_enough_ || self.too_large_ ? 0 : size;
  }

  CURLM* multi_;
  CURL* easy_;
  const HttpClientRequest& request_;
  std::string server_;
  CurlList headers_;
  CurlList connect_to_;
  std::array<char, CURL_ERROR_SIZE> detail_{};
  HttpClientResponse response_;
  bool had_enough_ = false;
  bool too_large_ = false;
};

class CurlRawConnection final : public RawConnection {
 public:
  explicit CurlRawConnection(std::string url) : request_{.url = std::move(url)} {}

  Status connect(const HttpClientOptions& options) { return exchange_.connect(options); }

  [[nodiscard]] int descriptor() const override {
    curl_socket_t socket = CURL_SOCKET_BAD;
    curl_easy_getinfo(connection_.easy.get(), CURLINFO_ACTIVESOCKET, &socket);
    return socket;
  }

  std::optional<std::size_t> read(std::span<char> buffer) override {
    std::size_t count = 0;
    const CURLcode code =
        curl_easy_recv(connection_.easy.get(), buffer.data(), buffer.size(), &count);
    if (code == CURLE_AGAIN) return 0;
    return code == CURLE_OK && count > 0 ? std::optional(count) : std::nullopt;
  }

  std::optional<std::size_t> write(std::string_view bytes) override {
    std::size_t count = 0;
    const CURLcode code =
        curl_easy_send(connection_.easy.get(), bytes.data(), bytes.size(), &count);
    if (code == CURLE_AGAIN) return 0;
    return code == CURLE_OK ? std::optional(count) : std::nullopt;
  }

 private:
  const HttpClientRequest request_;
  const CurlConnection connection_;
  CurlExchange exchange_{connection_, request_};
};

}  // namespace

struct HttpClient::Connections {
  CurlConnection take() {
    const std::lock_guard lock(mutex);
    if (idle.empty()) return {};
    CurlConnection connection = std::move(idle.back());
    idle.pop_back();
    return connection;
  }

  void give_back(CurlConnection connection) {
    const std::lock_guard lock(mutex);
    if (idle.size() < max_idle_curl_connections) idle.push_back(std::move(connection));
  }

  std::mutex mutex;
  std::vector<CurlConnection> idle;
};

HttpClient::HttpClient(HttpClientOptions options)
    : options_(std::move(options)), connections_(std::make_unique<Connections>()) {
  [[maybe_unused]] static const CURLcode once = curl_global_init(CURL_GLOBAL_DEFAULT);
}

HttpClient::~HttpClient() = default;

Result<HttpClientResponse> HttpClient::send(const HttpClientRequest& request) const {
  CurlConnection connection = connections_->take();
  if (!connection.multi || !connection.easy) {
    return fail(ErrorCode::unavailable, "cannot set up an HTTP connection");
  }
  auto response = CurlExchange(connection, request).run(options_);
  connections_->give_back(std::move(connection));
  return response;
}

Result<std::unique_ptr<RawConnection>> HttpClient::connect(const std::string& url) const {
  auto connection = std::make_unique<CurlRawConnection>(url);
  BERTH_TRY(connection->connect(options_));
  return std::unique_ptr<RawConnection>(std::move(connection));
}

std::string_view HttpClientResponse::header(std::string_view name) const {
  for (const auto& [key, value] : headers) {
    if (key == name) return value;
  }
  return {};
}

}  // namespace berth::net
