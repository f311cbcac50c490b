#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "model/error.h"
#include "model/time.h"

namespace google::protobuf {
class MessageLite;
}

namespace berth::net {

struct ChannelOptions {
  // HOST:PORT.
  std::string address;
  bool tls = false;
  // PEM text. Empty trusts the system's authorities.
  std::string certificate_authority;
  // Gives the `authorization` header for each call, so that tokens can rotate. May be empty.
  std::function<Result<std::string>()> authorization;
};

// A streaming call. One thread may read while another writes, and any may cancel.
class Stream {
 public:
  // Cancels the call if it is still open.
  virtual ~Stream() = default;

  // Both block, and return false once the call is over; `finish` then says why.
  virtual bool write(const google::protobuf::MessageLite& message) = 0;
  virtual bool read(google::protobuf::MessageLite& message) = 0;
  // Requires that `read` has returned false and that nobody is writing.
  [[nodiscard]] virtual Status finish() = 0;
  virtual void cancel() = 0;
};

// A gRPC connection that is made on first use and remade when it breaks. Thread-safe.
// Methods are named as "api.Submit/SubmitJobs".
class Channel {
 public:
  explicit Channel(ChannelOptions options);
  ~Channel();
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  [[nodiscard]] Status call(std::string_view method, const google::protobuf::MessageLite& request,
                            google::protobuf::MessageLite& response, Duration timeout) const;

  template <typename Response>
  [[nodiscard]] Result<Response> call(std::string_view method,
                                      const google::protobuf::MessageLite& request,
                                      Duration timeout = std::chrono::seconds(60)) const {
    Response response;
    BERTH_TRY(call(method, request, response, timeout));
    return response;
  }

  // For a method that streams both ways.
  [[nodiscard]] Result<std::unique_ptr<Stream>> open(std::string_view method) const;
  // For a method that answers one request with a stream.
  [[nodiscard]] Result<std::unique_ptr<Stream>> open(
      std::string_view method, const google::protobuf::MessageLite& request) const;

  [[nodiscard]] const std::string& address() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace berth::net
