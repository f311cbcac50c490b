#pragma once

#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

// A job comes back as seven streamed messages. Through the libraries, reading them would take the
// shared cores from the server, so polled_bench reads protobuf and gRPC's streams as bytes.

namespace berth::bench {

template <typename... Values>
[[noreturn]] void give_up(fmt::format_string<Values...> format, Values&&... values) {
  fmt::print(stderr, "{}\n", fmt::format(format, std::forward<Values>(values)...));
  std::_Exit(1);
}

inline std::uint64_t take_varint(std::string_view& bytes) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<std::uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= std::uint64_t{byte & 127U} << shift;
    if (byte < 128) return value;
  }
  give_up("the server sent a message that is cut short");
}

struct Field {
  int number = 0;
  // Of a string or a message.
  std::string_view bytes;
};

inline Field take_field(std::string_view& message) {
  const std::uint64_t tag = take_varint(message);
  std::size_t size = 0;
  switch (tag & 7) {
    case 0:
      take_varint(message);
      break;
    case 1:
      size = 8;
      break;
    case 2:
      size = take_varint(message);
      break;
    default:
      size = 4;
  }
  if (size > message.size()) give_up("the server sent a message that is cut short");
  const Field field{static_cast<int>(tag >> 3), message.substr(0, size)};
  message.remove_prefix(size);
  return field;
}

// Follows field numbers down through nested messages. Empty if one is absent.
template <typename... Numbers>
std::string_view find_field(std::string_view message, int number, Numbers... below) {
  while (!message.empty()) {
    const Field field = take_field(message);
    if (field.number != number) continue;
    if constexpr (sizeof...(below) == 0) {
      return field.bytes;
    } else {
      return find_field(field.bytes, below...);
    }
  }
  return {};
}

// Appends a string or a message, which is given in parts.
template <typename... Parts>
void put_field(std::string& message, int number, const Parts&... parts) {
  for (std::size_t value :
       {static_cast<std::size_t>(number) << 3 | 2, (std::string_view(parts).size() + ...)}) {
    for (; value >= 128; value >>= 7) message += static_cast<char>(value | 128);
    message += static_cast<char>(value);
  }
  (message.append(parts), ...);
}

template <typename... Parts>
std::string as_field(int number, const Parts&... parts) {
  std::string message;
  put_field(message, number, parts...);
  return message;
}

// HTTP/2 without TLS, for one call at a time. It decodes no headers, and so no status: callers tell
// from the messages whether a call went well.
class StreamReader {
 public:
  explicit StreamReader(std::string address) : address_(std::move(address)) {
    dial();
    unsent_ = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
    queue(settings, 0, 0, big_endian(initial_window_size, 2) + big_endian(own_window, 4));
    queue(window_update, 0, 0, big_endian(own_window, 4));
  }
  ~StreamReader() { ::close(socket_); }
  StreamReader(const StreamReader&) = delete;
  StreamReader& operator=(const StreamReader&) = delete;

  // Hands over each message of the answer, until that ends or `take` returns false.
  template <typename Take>
  void call(std::string_view method, std::string_view request, const Take& take) {
    start(method);
    send_request(request);
    for (bool wanted = true;; receive()) {
      std::string_view rest = answer_;
      while (wanted && rest.size() >= 5 && rest.size() - 5 >= number_in(rest.substr(1, 4))) {
        const std::size_t size = number_in(rest.substr(1, 4));
        wanted = take(rest.substr(5, size));
        rest.remove_prefix(5 + size);
      }
      answer_.erase(0, answer_.size() - rest.size());
      if (ended_) return;
      if (!wanted) break;
    }
    queue(reset, 0, stream_, big_endian(cancelled, 4));
    flush();
  }

 private:
  // From RFC 9113.
  enum Type { data = 0, headers = 1, reset = 3, settings = 4, ping = 6, window_update = 8 };
  static constexpr int end_stream = 1, acknowledgement = 1, end_headers = 4, padded = 8;
  static constexpr int initial_window_size = 4, cancelled = 8;
  static constexpr std::int64_t first_window = 65'535, largest_frame = 16'384;

  static constexpr std::int64_t own_window = 1 << 30;
  static constexpr timeval patience{.tv_sec = 300};

  static std::string big_endian(std::uint64_t value, int size) {
    std::string bytes;
    while (size-- > 0) bytes += static_cast<char>(value >> 8 * size);
    return bytes;
  }

  static std::uint32_t number_in(std::string_view bytes) {
    std::uint32_t value = 0;
    for (const char byte : bytes) value = value << 8 | static_cast<std::uint8_t>(byte);
    return value;
  }

  void dial() {
    const std::size_t colon = address_.rfind(':');
    std::string host = address_.substr(0, colon);
    std::erase_if(host, [](char letter) { return letter == '[' || letter == ']'; });
    const addrinfo wanted{.ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (::getaddrinfo(host.c_str(), address_.substr(colon + 1).c_str(), &wanted, &found) != 0) {
      give_up("cannot resolve {}", address_);
    }
    for (const addrinfo* one = found; one != nullptr && socket_ < 0; one = one->ai_next) {
      socket_ = ::socket(one->ai_family, SOCK_STREAM, 0);
      if (::connect(socket_, one->ai_addr, one->ai_addrlen) == 0) break;
      ::close(socket_);
      socket_ = -1;
    }
    ::freeaddrinfo(found);
    if (socket_ < 0) give_up("cannot connect to {}", address_);
    const int on = 1;
    ::setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    ::setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  }

  void start(std::string_view method) {
    stream_ += stream_ == 0 ? 1 : 2;
    stream_window_ = new_stream_window_;
    ended_ = false;
    answer_.clear();
    std::string block;
    const auto add = [&](std::string_view name, std::string_view value) {
      if (value.size() >= 127) give_up("{} is too long", value);
      block += big_endian(name.size(), 2).append(name) + big_endian(value.size(), 1).append(value);
    };
    add(":method", "POST");
    add(":scheme", "http");
    add(":path", fmt::format("/{}", method));
    add(":authority", address_);
    add("content-type", "application/grpc");
    add("te", "trailers");
    queue(headers, end_headers, stream_, block);
  }

  void send_request(std::string_view request) {
    const std::string body = big_endian(request.size(), 5).append(request);
    for (std::string_view rest = body; !rest.empty() && !ended_;) {
      const std::int64_t size =
          std::min({std::int64_t{std::ssize(rest)}, largest_frame, window_, stream_window_});
      if (size <= 0) {
        receive();
        continue;
      }
      queue(data, size == std::ssize(rest) ? end_stream : 0, stream_, rest.substr(0, size));
      rest.remove_prefix(size);
      window_ -= size;
      stream_window_ -= size;
    }
  }

  void queue(Type type, int flags, std::uint32_t stream, std::string_view payload) {
    unsent_ += big_endian(payload.size(), 3) + big_endian(type << 8 | flags, 2);
    unsent_.append(big_endian(stream, 4)).append(payload);
  }

  void flush() {
    for (std::string_view rest = unsent_; !rest.empty();) {
      const ssize_t sent = ::send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL);
      if (sent <= 0) give_up("{} closed the connection", address_);
      rest.remove_prefix(sent);
    }
    unsent_.clear();
  }

  void receive() {
    flush();
    const ssize_t count = ::recv(socket_, &unread_[held_], unread_.size() - held_, 0);
    if (count <= 0) give_up("{} fell silent, or does not speak gRPC without TLS", address_);
    std::string_view rest(unread_.data(), held_ + count);
    while (rest.size() >= 9 && rest.size() - 9 >= number_in(rest.substr(0, 3))) {
      const std::size_t size = number_in(rest.substr(0, 3));
      handle(rest[3], rest[4], number_in(rest.substr(5, 4)), rest.substr(9, size));
      rest.remove_prefix(9 + size);
    }
    held_ = rest.size();
    std::memmove(unread_.data(), rest.data(), held_);
  }

  void handle(int type, int flags, std::uint32_t stream, std::string_view payload) {
    const bool current = stream == stream_;
    if (type == data) {
      if ((flags & padded) != 0) give_up("{} pads its frames, which is not supported", address_);
      if (current) answer_ += payload;
      grant(payload.size());
    } else if (type == window_update) {
      if (stream == 0) window_ += number_in(payload);
      if (current) stream_window_ += number_in(payload);
    } else if ((type == settings || type == ping) && (flags & acknowledgement) == 0) {
      if (type == settings) apply_settings(payload);
      queue(static_cast<Type>(type), acknowledgement, 0, type == ping ? payload : "");
    }
    const bool last = (type == data || type == headers) && (flags & end_stream) != 0;
    ended_ = ended_ || (current && (last || type == reset));
  }

  void apply_settings(std::string_view list) {
    for (; list.size() >= 6; list.remove_prefix(6)) {
      if (number_in(list.substr(0, 2)) != initial_window_size) continue;
      const std::int64_t size = number_in(list.substr(2, 4));
      stream_window_ += size - new_stream_window_;
      new_stream_window_ = size;
    }
  }

  // No one call outgrows its own window, but a connection's calls together may.
  void grant(std::size_t received) {
    owed_ += received;
    if (owed_ < own_window / 2) return;
    queue(window_update, 0, 0, big_endian(owed_, 4));
    owed_ = 0;
  }

  std::string address_;
  int socket_ = -1;
  std::string unsent_;
  std::vector<char> unread_ = std::vector<char>(1 << 18);
  std::size_t held_ = 0;
  std::size_t owed_ = 0;
  // What the server lets us send.
  std::int64_t window_ = first_window;
  std::int64_t stream_window_ = first_window;
  std::int64_t new_stream_window_ = first_window;

  std::uint32_t stream_ = 0;
  std::string answer_;
  bool ended_ = false;
};

}  // namespace berth::bench
