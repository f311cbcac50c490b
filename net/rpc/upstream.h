#pragma once

#include <functional>
#include <memory>
#include <string>

#include "model/time.h"
#include "net/rpc/call.h"

namespace berth::net {

// A connection on which calls are passed to another server as they are. No method blocks or holds
// a thread. Thread-safe.
class Upstream {
 public:
  // `address` is HOST:PORT. With a `certificate` (PEM), the connection uses TLS and the server must
  // show that very certificate, whatever its names and issuer.
  Upstream(std::string address, const std::string& certificate);
  // Calls that are under way go on.
  ~Upstream();
  Upstream(const Upstream&) = delete;
  Upstream& operator=(const Upstream&) = delete;

  // For a server whose certificate is renewed. The earlier one stays trusted.
  void trust(const std::string& certificate);
  [[nodiscard]] bool is_connected() const;

  // Answers `call` with what the server answers. The result must be given the call's messages, the
  // first included. `relay` becomes the header of that name.
  [[nodiscard]] Result<std::shared_ptr<CallListener>> forward(std::shared_ptr<Call> call,
                                                              const std::string& relay);
  // Sends an empty request, waiting for a connection. `done` comes on another thread.
  void probe(const google::protobuf::MethodDescriptor& method, const std::string& relay,
             Duration timeout, std::function<void(const Status&)> done);
  // Whether a call that has one reply still awaits it.
  [[nodiscard]] bool awaits_replies() const;
  // Ends every forwarded call and probe, and refuses later calls.
  void close(const Error& reason);

  // Waits until the library has done with every upstream, all of which must have been closed and
  // destroyed. Call it while a GrpcServer still runs: the library's last user stops its threads,
  // and must not be one of them.
  static void await_all_gone();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace berth::net
