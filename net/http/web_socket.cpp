#include "net/http/web_socket.h"

#include <poll.h>

#include <array>

#include <openssl/rand.h>
#include <wslay/wslay.h>

#include "model/text.h"
#include "net/text/encoding.h"

namespace berth::net {
namespace {

constexpr std::size_t most_handshake_bytes = 64 << 10;
constexpr std::size_t most_socket_message_bytes = 4 << 20;
constexpr int switching_protocols = 101;

class WslaySocket final : public WebSocket {
 public:
  WslaySocket(std::unique_ptr<RawConnection> connection, std::string early_bytes)
      : connection_(std::move(connection)), early_bytes_(std::move(early_bytes)) {
    const wslay_event_callbacks callbacks{.recv_callback = &WslaySocket::on_read,
                                          .send_callback = &WslaySocket::on_write,
                                          .genmask_callback = &WslaySocket::on_mask,
                                          .on_msg_recv_callback = &WslaySocket::on_message};
    BERTH_CHECK(wslay_event_context_client_init(&context_, &callbacks, this) == 0);
    wslay_event_config_set_max_recv_msg_length(context_, most_socket_message_bytes);
  }
  WslaySocket(const WslaySocket&) = delete;
  WslaySocket& operator=(const WslaySocket&) = delete;
  ~WslaySocket() override { wslay_event_context_free(context_); }

  [[nodiscard]] int descriptor() const override { return connection_->descriptor(); }

  void send(std::string_view message) override {
    const wslay_event_msg frame{
        WSLAY_BINARY_FRAME, reinterpret_cast<const std::uint8_t*>(message.data()), message.size()};
    wslay_event_queue_msg(context_, &frame);
  }

  [[nodiscard]] bool has_unsent() const override { return wslay_event_want_write(context_) != 0; }

  bool exchange(const std::function<bool()>& may_read,
                const std::function<void(std::string_view)>& take) override {
    may_read_ = &may_read;
    take_ = &take;
    // What the other end sent before it closed is still to be read.
    if (wslay_event_send(context_) != 0) wslay_event_shutdown_write(context_);
    return wslay_event_recv(context_) == 0 && wslay_event_want_read(context_) != 0;
  }

 private:
  static ssize_t as_wslay_result(wslay_event_context_ptr context,
                                 std::optional<std::size_t> count) {
    if (count && *count > 0) return static_cast<ssize_t>(*count);
    wslay_event_set_error(context, count ? WSLAY_ERR_WOULDBLOCK : WSLAY_ERR_CALLBACK_FAILURE);
    return -1;
  }

  static ssize_t on_read(wslay_event_context_ptr context, std::uint8_t* bytes, std::size_t size,
                         int, void* socket) {
    auto& self = *static_cast<WslaySocket*>(socket);
    const std::span buffer(reinterpret_cast<char*>(bytes), size);
    if (!(*self.may_read_)()) return as_wslay_result(context, 0);
    if (self.early_bytes_.empty()) return as_wslay_result(context, self.connection_->read(buffer));
    const std::size_t count = self.early_bytes_.copy(buffer.data(), size);
    self.early_bytes_.erase(0, count);
    return as_wslay_result(context, count);
  }

  static ssize_t on_write(wslay_event_context_ptr context, const std::uint8_t* bytes,
                          std::size_t size, int, void* socket) {
    RawConnection& connection = *static_cast<WslaySocket*>(socket)->connection_;
    return as_wslay_result(context, connection.write({reinterpret_cast<const char*>(bytes), size}));
  }

  static int on_mask(wslay_event_context_ptr, std::uint8_t* bytes, std::size_t size, void*) {
    return RAND_bytes(bytes, static_cast<int>(size)) == 1 ? 0 : -1;
  }

  static void on_message(wslay_event_context_ptr, const wslay_event_on_msg_recv_arg* message,
                         void* socket) {
    if (wslay_is_ctrl_frame(message->opcode) != 0) return;
    (*static_cast<WslaySocket*>(socket)->take_)(
        {reinterpret_cast<const char*>(message->msg), message->msg_length});
  }

  const std::unique_ptr<RawConnection> connection_;
  // What came with the end of the handshake.
  std::string early_bytes_;
  wslay_event_context_ptr context_ = nullptr;
  // During `exchange`.
  const std::function<bool()>* may_read_ = nullptr;
  const std::function<void(std::string_view)>* take_ = nullptr;
};

// libcurl has no WebSockets of its own before 8.11, and gives up no connection after a request.
class Handshake {
 public:
  Handshake(RawConnection& connection, const HttpClientRequest& request)
      : connection_(connection), request_(request) {}

  Result<HttpClientResponse> run() {
    BERTH_ASSIGN(const std::string head, request_head());
    for (std::string_view rest = head; !rest.empty();) {
      const std::optional<std::size_t> count = connection_.write(rest);
      BERTH_TRY(wait_unless(count, POLLOUT));
      rest.remove_prefix(*count);
    }
    while (received.find("\r\n\r\n") == std::string::npos) BERTH_TRY(read_more());
    HttpClientResponse response = take_response_head();
    if (response.status == switching_protocols) return response;
    const auto length = to_number<std::size_t>(response.header("content-length")).value_or(0);
    while (received.size() < length && read_more()) {
    }
    response.body = received.substr(0, length);
    return response;
  }

  // What follows the response's head.
  std::string received;

 private:
  [[nodiscard]] Result<std::string> request_head() const {
    const std::string& url = request_.url;
    const std::size_t host = url.find("//") + 2;
    const std::size_t path = url.find('/', host);
    std::array<unsigned char, 16> key{};
    RAND_bytes(key.data(), key.size());
    auto headers = request_.headers;
    headers.insert(headers.end(),
                   {{"Host", url.substr(host, path - host)},
                    {"User-Agent", "berth/" BERTH_VERSION},
                    {"Connection", "Upgrade"},
                    {"Upgrade", "websocket"},
                    {"Sec-WebSocket-Version", "13"},
                    {"Sec-WebSocket-Key", to_base64(std::string(key.begin(), key.end()))}});
    std::string head = "GET " + url.substr(path) + " HTTP/1.1\r\n";
    for (const auto& [name, value] : headers) {
      if (value.find_first_of("\r\n") != std::string::npos)
        return invalid("a header holds a line break");
      head += fmt::format("{}: {}\r\n", name, value);
    }
    return head + "\r\n";
  }

  HttpClientResponse take_response_head() {
    const std::size_t end = received.find("\r\n\r\n");
    HttpClientResponse response;
    for (const std::string& line : split_list(std::string_view(received).substr(0, end), '\n')) {
      const std::string_view text = std::string_view(line).substr(0, line.find('\r'));
      if (response.status == 0) {
        response.status = to_number<int>(text.substr(text.find(' ') + 1, 3)).value_or(-1);
      } else if (const std::size_t colon = text.find(':'); colon != std::string_view::npos) {
        response.headers.emplace_back(lower_case(text.substr(0, colon)),
                                      trimmed(text.substr(colon + 1)));
      }
    }
    received.erase(0, end + 4);
    return response;
  }

  Status read_more() {
    if (received.size() > most_handshake_bytes)
      return fail(ErrorCode::unavailable, "the answer is too long");
    std::array<char, 4096> buffer{};
    const std::optional<std::size_t> count = connection_.read(buffer);
    received.append(buffer.data(), count.value_or(0));
    return wait_unless(count, POLLIN);
  }

  // `count` is what a read or a write has achieved.
  [[nodiscard]] Status wait_unless(std::optional<std::size_t> count, short events) const {
    if (!count) return fail(ErrorCode::unavailable, "the connection ended without an answer");
    if (request_.stop.stop_requested())
      return fail(ErrorCode::cancelled, "the request was cancelled");
    if (std::chrono::steady_clock::now() > deadline_)
      return fail(ErrorCode::deadline_exceeded, "no answer came in time");
    pollfd wanted{connection_.descriptor(), events, 0};
    if (*count == 0) ::poll(&wanted, 1, 100);
    return {};
  }

  RawConnection& connection_;
  const HttpClientRequest& request_;
  const std::chrono::steady_clock::time_point deadline_ =
      std::chrono::steady_clock::now() + request_.timeout;
};

}  // namespace

Result<WebSocket::Opened> WebSocket::open(const HttpClient& client,
                                          const HttpClientRequest& request) {
  BERTH_ASSIGN(std::unique_ptr<RawConnection> connection, client.connect(request.url));
  Handshake handshake(*connection, request);
  Opened opened;
  BERTH_ASSIGN(opened.response, handshake.run());
  if (opened.response.status == switching_protocols) {
    opened.socket =
        std::make_unique<WslaySocket>(std::move(connection), std::move(handshake.received));
  }
  return opened;
}

}  // namespace berth::net
