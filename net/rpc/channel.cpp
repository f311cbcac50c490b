#include "net/rpc/channel.h"

#include <mutex>
#include <utility>

#include <google/protobuf/message_lite.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/impl/codegen/client_unary_call.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/sync_stream.h>

#include "net/rpc/grpc_support.h"
#include "net/transport/endpoint.h"

namespace berth::net {
namespace {

using google::protobuf::MessageLite;
using grpc::internal::RpcMethod;

std::shared_ptr<grpc::Channel> dial_grpc(const ChannelOptions& options) {
  grpc::ChannelArguments arguments = client_arguments();
  if (names_this_machine(options.address)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);

  const auto credentials =
      options.tls ? grpc::SslCredentials({.pem_root_certs = options.certificate_authority})
                  : grpc::InsecureChannelCredentials();
  return grpc::CreateCustomChannel(options.address, credentials, arguments);
}

Error unreachable_server(const ChannelOptions& options, const std::string& detail) {
  const auto says = [&](const char* words) { return detail.find(words) != std::string::npos; };
  std::string cause = detail;
  std::string_view remedy =
      options.tls
          ? "check that it is running, and that it uses TLS with a trusted certificate"
          : "check that it is running, that this is its gRPC port, and whether it needs TLS";
  if (says("Connection refused")) {
    cause = "connection refused";
    remedy = "start one with `berth up` or `berth server`, or give its address with --server";
  } else if (says("DNS resolution failed")) {
    cause = "unknown host";
    remedy = "check the address, which is HOST:PORT";
  } else if (const std::size_t last = detail.rfind("last error: "); last != std::string::npos) {
    cause = detail.substr(detail.find(": ", last) + 2);
  }
  return {ErrorCode::unavailable,
          fmt::format("cannot reach the server at {} ({}); {}", options.address, cause, remedy)};
}

Status from_grpc_status(const grpc::Status& status, grpc::Channel& channel,
                        const ChannelOptions& options) {
  if (status.ok()) return {};
  // On a live connection, UNAVAILABLE is the server's own word.
  if (status.error_code() == grpc::UNAVAILABLE && channel.GetState(false) != GRPC_CHANNEL_READY) {
    return fail(unreachable_server(options, status.error_message()));
  }
  if (status.error_code() == grpc::DEADLINE_EXCEEDED) {
    return fail(ErrorCode::deadline_exceeded, "the server at {} did not answer in time: {}",
                options.address, status.error_message());
  }
  if (status.error_code() == grpc::UNIMPLEMENTED && status.error_message().empty()) {
    return fail(ErrorCode::unimplemented,
                "the server at {} does not know this call; check that it is a recent Berth server",
                options.address);
  }
  return fail(Error{static_cast<ErrorCode>(status.error_code()), status.error_message()});
}

Status attach_credentials(grpc::ClientContext& context, const ChannelOptions& options) {
  if (!options.authorization) return {};
  BERTH_ASSIGN(const std::string header, options.authorization());
  BERTH_TRY(check_credentials_text(header));
  if (!header.empty()) context.AddMetadata("authorization", header);
  return {};
}

Error unreadable_reply(const MessageLite& expected) {
  return {ErrorCode::internal, "the server's reply is not a valid " + expected.GetTypeName()};
}

class GrpcClientStream final : public Stream {
 public:
  GrpcClientStream(std::shared_ptr<grpc::Channel> channel, ChannelOptions options)
      : channel_(std::move(channel)), options_(std::move(options)) {}

  ~GrpcClientStream() override {
    if (!stream_ || outcome_) return;
    context_.TryCancel();
    grpc::ByteBuffer unread;
    while (stream_->Read(&unread)) unread.Clear();
    stream_->Finish();
  }

  Status start(std::string_view method) {
    BERTH_TRY(attach_credentials(context_, options_));
    path_ = fmt::format("/{}", method);
    stream_.reset(
        grpc::internal::ClientReaderWriterFactory<grpc::ByteBuffer, grpc::ByteBuffer>::Create(
            channel_.get(), RpcMethod(path_.c_str(), RpcMethod::BIDI_STREAMING), &context_));
    return {};
  }

  // A failure shows at the first `read`.
  void write_only(const MessageLite& message) {
    stream_->WriteLast(to_buffer(message.SerializeAsString()), {});
  }

  bool write(const MessageLite& message) override {
    return !outcome_ && stream_->Write(to_buffer(message.SerializeAsString()));
  }

  bool read(MessageLite& message) override {
    grpc::ByteBuffer buffer;
    while (!outcome_ && stream_->Read(&buffer)) {
      if (!unreadable_ && message.ParseFromString(to_bytes(buffer))) return true;
      unreadable_ = unreadable_reply(message);
      context_.TryCancel();
    }
    return false;
  }

  Status finish() override {
    if (!outcome_) outcome_ = from_grpc_status(stream_->Finish(), *channel_, options_);
    return unreadable_ ? fail(*unreadable_) : *outcome_;
  }

  void cancel() override { context_.TryCancel(); }

 private:
  std::shared_ptr<grpc::Channel> channel_;
  ChannelOptions options_;
  std::string path_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>> stream_;
  std::optional<Error> unreadable_;
  std::optional<Status> outcome_;
};

}  // namespace

struct Channel::State {
  // A failed channel reconnects only while some call polls it, and calls on it fail before they
  // poll, so it can miss a server's return by seconds. A new one tries at once.
  std::shared_ptr<grpc::Channel> connection() {
    const std::lock_guard lock(mutex);
    const auto now = std::chrono::steady_clock::now();
    if (!channel || (now - dialled >= std::chrono::milliseconds(50) &&
                     channel->GetState(false) == GRPC_CHANNEL_TRANSIENT_FAILURE)) {
      channel = dial_grpc(options);
      dialled = now;
    }
    return channel;
  }

  ChannelOptions options;
  std::mutex mutex;
  std::shared_ptr<grpc::Channel> channel;
  std::chrono::steady_clock::time_point dialled;
};

Channel::Channel(ChannelOptions options) : state_(std::make_unique<State>()) {
  quieten_grpc();
  state_->options = std::move(options);
}

Channel::~Channel() = default;

Status Channel::call(std::string_view method, const MessageLite& request, MessageLite& response,
                     Duration timeout) const {
  const auto channel = state_->connection();
  grpc::ClientContext context;
  BERTH_TRY(attach_credentials(context, state_->options));
  context.set_deadline(std::chrono::system_clock::now() + timeout);

  const std::string path = fmt::format("/{}", method);
  grpc::ByteBuffer reply;
  const grpc::Status status = grpc::internal::BlockingUnaryCall(
      channel.get(), RpcMethod(path.c_str(), RpcMethod::NORMAL_RPC), &context,
      to_buffer(request.SerializeAsString()), &reply);
  BERTH_TRY(from_grpc_status(status, *channel, state_->options));
  if (!response.ParseFromString(to_bytes(reply))) return fail(unreadable_reply(response));
  return {};
}

Result<std::unique_ptr<Stream>> Channel::open(std::string_view method) const {
  auto stream = std::make_unique<GrpcClientStream>(state_->connection(), state_->options);
  BERTH_TRY(stream->start(method));
  return stream;
}

Result<std::unique_ptr<Stream>> Channel::open(std::string_view method,
                                              const MessageLite& request) const {
  auto stream = std::make_unique<GrpcClientStream>(state_->connection(), state_->options);
  BERTH_TRY(stream->start(method));
  stream->write_only(request);
  return stream;
}

const std::string& Channel::address() const { return state_->options.address; }

}  // namespace berth::net
