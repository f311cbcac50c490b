#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "model/error.h"

namespace google::protobuf {
class MethodDescriptor;
}

// One RPC as a server sees it, whether it came over gRPC or REST. Messages are serialized
// protobuf. A call's first message may be gzipped, so that no transport thread has to inflate it.

namespace berth::net {

// Marks a call that one replica passes to another.
constexpr const char* relay_header = "berth-relay";

struct CallInfo {
  const google::protobuf::MethodDescriptor* method = nullptr;
  // The header of that name, or empty.
  std::string authorization;
  // The client's end of the connection, as "address:port".
  std::string peer;
  // The address and port on which the server listens.
  std::string local;
  // The value of `relay_header`, or empty. Nobody has checked it yet.
  std::string relay;
};

// Thread-safe. No method blocks or calls the listener, and all are harmless once the call is over.
class Call {
 public:
  virtual ~Call() = default;

  [[nodiscard]] virtual const CallInfo& info() const = 0;
  // Asks for one more `on_message`. The first comes unasked.
  virtual void read_next() = 0;
  virtual void send(std::string message) = 0;
  // How much has been sent but not yet taken by the client.
  [[nodiscard]] virtual std::size_t backlog_bytes() const = 0;
  // Ends the call after the messages already sent. Only the first counts.
  virtual void finish(const Status& status) = 0;
};

// Called on the transport's threads, so it must not block. The transport lets go of it after
// `on_closed`.
class CallListener {
 public:
  virtual ~CallListener() = default;

  virtual void on_message(std::string message) = 0;
  // The client will send no more.
  virtual void on_half_close() = 0;
  // The backlog has become empty.
  virtual void on_drained() = 0;
  // The call has finished or the client has gone. Comes last, exactly once.
  virtual void on_closed() = 0;
};

using CallHandler = std::function<std::shared_ptr<CallListener>(std::shared_ptr<Call>)>;

}  // namespace berth::net
