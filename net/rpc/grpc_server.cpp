#include "net/rpc/grpc_server.h"

#include <deque>
#include <map>
#include <mutex>
#include <utility>

#include <grpc/grpc_security.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/codegen/server_callback_handlers.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "net/rpc/grpc_call.h"
#include "net/transport/acceptor.h"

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
    paths_.push_back(path_of(method));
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

std::string header_of(const grpc::CallbackServerContext& context, const char* name) {
  const auto header = context.client_metadata().find(name);
  if (header == context.client_metadata().end()) return {};
  return {header->second.data(), header->second.size()};
}

void configure_transport(grpc::ServerBuilder& builder) {
  // Bounds the messages that are still arriving, which nobody else has seen yet.
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(max_arriving_bytes));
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
    acceptor_->stop();
    // Replies that are on their way get a moment; streams are then cut.
    server_->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(200));
    server_.reset();
  }

  Status listen() {
    BERTH_ASSIGN(acceptor_, Acceptor::open(options_.endpoint, options_.max_connections));
    options_.endpoint.port = acceptor_->port();
    grpc::ServerBuilder builder;
    configure_transport(builder);
    credentials_ = options_.certificate
                       ? std::make_shared<ReloadingCredentials>(options_.certificate)
                       : grpc::InsecureServerCredentials();
    intake_ = builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD, credentials_);
    for (const MethodDescriptor* method : options_.methods) {
      services_[method->service()].add(*method, [this, method](auto* context) -> RawReactor* {
        return begin_call(*method, *context);
      });
    }
    for (auto& [descriptor, service] : services_) builder.RegisterService(&service);

    server_ = builder.BuildAndStart();
    if (!server_) {
      return fail(ErrorCode::failed_precondition,
                  "cannot serve gRPC on {}; the log at level debug has the library's reason",
                  to_text(options_.endpoint));
    }
    set_serving(false);
    acceptor_->start([this](int descriptor) {
      grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection;
      connection.fd = descriptor;
      intake_->HandleNewConnection(&connection);
    });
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
  GrpcCall* begin_call(const MethodDescriptor& method, grpc::CallbackServerContext& context) {
    CallInfo info{.method = &method,
                  .authorization = header_of(context, "authorization"),
                  .peer = peer_of(context),
                  .local = to_text(options_.endpoint),
                  .relay = header_of(context, relay_header)};
    const OpenCallCounts::Key key{&method, info.peer.substr(0, info.peer.rfind(':'))};
    const auto leave = [this, key] { open_calls_.leave(key); };
    const Status room = check_room(info, open_calls_.enter(key));
    if (room) return GrpcCall::start(context, std::move(info), options_.handler, leave);
    const auto refuse = [&](const std::shared_ptr<Call>& call) {
      call->finish(room);
      return nullptr;
    };
    return GrpcCall::start(context, std::move(info), refuse, leave);
  }

  Status check_room(const CallInfo& call, std::size_t open_calls) {
    const bool crowded = open_calls > options_.max_open_calls;
    const bool surplus = acceptor_->is_surplus(call.peer);
    if (!crowded && (!surplus || options_.takes_any_connection(call.method))) return {};
    if (options_.is_from_replica(call)) return {};
    if (crowded) {
      return fail(ErrorCode::resource_exhausted,
                  "this address has {} calls of {} open, which is the limit; end some first",
                  options_.max_open_calls, call.method->name());
    }
    return fail(ErrorCode::resource_exhausted,
                "{}: it is at its limit of {} gRPC connections (limits.maxConnections); try again "
                "later",
                overload_prefix, options_.max_connections);
  }

  GrpcServerOptions options_;
  std::unique_ptr<Acceptor> acceptor_;
  OpenCallCounts open_calls_;
  std::shared_ptr<grpc::ServerCredentials> credentials_;
  std::map<const google::protobuf::ServiceDescriptor*, DescribedService> services_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> intake_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

Result<std::unique_ptr<GrpcServer>> GrpcServer::start(GrpcServerOptions options) {
  quieten_grpc();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  auto server = std::make_unique<RunningGrpcServer>(std::move(options));
  BERTH_TRY(server->listen());
  return server;
}

}  // namespace berth::net
