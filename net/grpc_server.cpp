#include "net/grpc_server.h"

#include <deque>
#include <map>
#include <mutex>
#include <utility>

#include <grpc/grpc_security.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/codegen/server_callback_handlers.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "net/grpc_call.h"

namespace berth::net {
namespace {

using google::protobuf::MethodDescriptor;
using RawReactor = grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>;

// Asks for the certificate at each handshake. The library's own file watcher is not used because
// it fails every handshake while the key and the certificate do not match.
class ReloadingCredentials final : public grpc::ServerCredentials {
 public:
  explicit ReloadingCredentials(std::shared_ptr<CertificateFiles> files)
      : files_(std::move(files)) {}

  void SetAuthMetadataProcessor(const std::shared_ptr<grpc::AuthMetadataProcessor>&) override {}

 private:
  int AddPortToServer(const std::string& address, grpc_server* server) override {
    grpc_server_credentials* const credentials = grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(
            GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE, &fetch, this));
    const int port = grpc_server_add_http2_port(server, address.c_str(), credentials);
    grpc_server_credentials_release(credentials);
    return port;
  }

  // The library makes one such call at a time.
  static grpc_ssl_certificate_config_reload_status fetch(
      void* self, grpc_ssl_server_certificate_config** config) {
    auto& credentials = *static_cast<ReloadingCredentials*>(self);
    const auto pair = credentials.files_->current();
    if (std::exchange(credentials.in_use_, pair) == pair) {
      return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    }
    const grpc_ssl_pem_key_cert_pair pem{pair->key_pem.c_str(), pair->chain_pem.c_str()};
    // gRPC 1.51 aborts without roots here, though no client is asked for a certificate.
    *config = grpc_ssl_server_certificate_config_create(pem.cert_chain, &pem, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  std::shared_ptr<CertificateFiles> files_;
  std::shared_ptr<const KeyPair> in_use_;
};

// What generated code would be, for any service.
class DescribedService final : public grpc::Service {
 public:
  void add(const MethodDescriptor& method,
           std::function<RawReactor*(grpc::CallbackServerContext*)> begin) {
    paths_.push_back(fmt::format("/{}/{}", method.service()->full_name(), method.name()));
    AddMethod(new grpc::internal::RpcServiceMethod(
        paths_.back().c_str(), grpc::internal::RpcMethod::BIDI_STREAMING, nullptr));
    MarkMethodRawCallback(
        static_cast<int>(paths_.size() - 1),
        new grpc::internal::CallbackBidiHandler<grpc::ByteBuffer, grpc::ByteBuffer>(
            std::move(begin)));
  }

 private:
  // The library keeps pointers to these.
  std::deque<std::string> paths_;
};

class OpenCallCounts {
 public:
  using Key = std::pair<const MethodDescriptor*, std::string>;

  std::size_t enter(const Key& key) {
    const std::lock_guard lock(mutex_);
    return ++counts_[key];
  }

  void leave(const Key& key) {
    const std::lock_guard lock(mutex_);
    if (--counts_[key] == 0) counts_.erase(key);
  }

 private:
  std::mutex mutex_;
  std::map<Key, std::size_t> counts_;
};

// The library's form is "ipv4:10.0.0.1:80" or "ipv6:%5B::1%5D:80".
std::string peer_of(const grpc::CallbackServerContext& context) {
  const std::string uri = context.peer();
  return percent_decode(uri.substr(uri.find(':') + 1)).value_or(uri);
}

void configure_transport(grpc::ServerBuilder& builder) {
  // Otherwise a second server would share the port without a word.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.SetMaxReceiveMessageSize(max_request_bytes);
  builder.AddChannelArgument(GRPC_ARG_MAX_METADATA_SIZE, static_cast<int>(max_header_bytes));
  // GrpcCall inflates gzip itself.
  builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  // Clients may ping as often as they like, and a client that has vanished is noticed.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 30'000);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 30'000);
}

class RunningGrpcServer final : public GrpcServer {
 public:
  explicit RunningGrpcServer(GrpcServerOptions options) : options_(std::move(options)) {}

  ~RunningGrpcServer() override {
    if (!server_) return;
    // Replies that are on their way get a moment; streams are then cut.
    server_->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(200));
    server_.reset();
  }

  Status listen() {
    grpc::ServerBuilder builder;
    configure_transport(builder);
    credentials_ = options_.certificate
                       ? std::make_shared<ReloadingCredentials>(options_.certificate)
                       : grpc::InsecureServerCredentials();
    int port = 0;
    builder.AddListeningPort(to_text(options_.endpoint), credentials_, &port);
    for (const MethodDescriptor* method : options_.methods) {
      services_[method->service()].add(*method, [this, method](auto* context) -> RawReactor* {
        return begin_call(*method, *context);
      });
    }
    for (auto& [descriptor, service] : services_) builder.RegisterService(&service);

    const std::lock_guard lock(starting_);
    server_ = builder.BuildAndStart();
    if (!server_) {
      BERTH_TRY(try_listening(options_.endpoint));
      return fail(ErrorCode::failed_precondition,
                  "cannot serve gRPC on {}; the log at level debug has the library's reason",
                  to_text(options_.endpoint));
    }
    options_.endpoint.port = port;
    set_serving(false);
    return {};
  }

  [[nodiscard]] std::uint16_t port() const override { return options_.endpoint.port; }

  void set_serving(bool serving) override {
    auto& health = *server_->GetHealthCheckService();
    health.SetServingStatus(serving);
    for (const auto& [descriptor, service] : services_) {
      health.SetServingStatus(descriptor->full_name(), serving);
    }
  }

 private:
  // A call can arrive before `listen` has learnt the port.
  std::string local_endpoint() {
    const std::lock_guard lock(starting_);
    return to_text(options_.endpoint);
  }

  GrpcCall* begin_call(const MethodDescriptor& method, grpc::CallbackServerContext& context) {
    CallInfo info{.method = &method, .peer = peer_of(context), .local = local_endpoint()};
    const auto& headers = context.client_metadata();
    if (const auto header = headers.find("authorization"); header != headers.end()) {
      info.authorization.assign(header->second.data(), header->second.size());
    }

    const OpenCallCounts::Key key{&method, info.peer.substr(0, info.peer.rfind(':'))};
    const auto leave = [this, key] { open_calls_.leave(key); };
    if (open_calls_.enter(key) <= options_.max_open_calls) {
      return GrpcCall::start(context, std::move(info), options_.handler, leave);
    }
    const auto refuse = [&](const std::shared_ptr<Call>& call) {
      call->finish(fail(ErrorCode::resource_exhausted,
                        "this address has {} calls of {} open, which is the limit; end some first",
                        options_.max_open_calls, method.name()));
      return nullptr;
    };
    return GrpcCall::start(context, std::move(info), refuse, leave);
  }

  GrpcServerOptions options_;
  std::mutex starting_;
  OpenCallCounts open_calls_;
  std::shared_ptr<grpc::ServerCredentials> credentials_;
  std::map<const google::protobuf::ServiceDescriptor*, DescribedService> services_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

Result<std::unique_ptr<GrpcServer>> GrpcServer::start(GrpcServerOptions options) {
  demote_grpc_logs();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  auto server = std::make_unique<RunningGrpcServer>(std::move(options));
  BERTH_TRY(server->listen());
  return server;
}

}  // namespace berth::net
