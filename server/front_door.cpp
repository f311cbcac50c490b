#include "server/front_door.h"

#include <sys/resource.h>

#include <algorithm>

#include "net/grpc_server.h"
#include "net/http_server.h"
#include "os/log.h"
#include "server/rest/site.h"

namespace berth::server {
namespace {

Status check_exposure(const ListenOptions& listen, const spec::AuthConfig& auth) {
  if (net::is_loopback_address(listen.host)) return {};
  if (listen.local_owner_uid) {
    return fail(ErrorCode::failed_precondition,
                "`berth up` runs what it is sent, so it listens on loopback only, not on {}; use "
                "`berth server` to serve other machines",
                listen.host);
  }
  if (!auth.checks_credentials() && !listen.allow_unauthenticated) {
    return fail(ErrorCode::failed_precondition,
                "refusing to listen on {} without authentication, since anybody who can reach it "
                "could run jobs; configure `auth`, or pass --allow-unauthenticated",
                listen.host);
  }
  if (auth.open_id && auth.open_id->provider_url.starts_with("http://")) {
    log::warning("the identity provider's keys arrive without TLS, so they could be forged",
                 {{"provider", auth.open_id->provider_url}});
  }
  if (!auth.checks_credentials()) {
    log::warning("listening beyond loopback without authentication", {{"host", listen.host}});
  } else if (!auth.tls) {
    log::warning("credentials arrive unencrypted unless a proxy adds TLS; see grpc.tls",
                 {{"host", listen.host}});
  }
  return {};
}

// Each connection takes a descriptor, and the usual limit is 1,024.
void allow_many_connections() {
  constexpr rlim_t wanted = 65'536;
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted) return;
  limit.rlim_cur = std::min(wanted, limit.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

bool is_for_executors(const google::protobuf::MethodDescriptor* method) {
  const std::string& service = method->service()->full_name();
  return service == "executorapi.ExecutorApi" || service == "berth.v1.Executors";
}

class OpenFrontDoor final : public FrontDoor {
 public:
  OpenFrontDoor(const ListenOptions& listen, const spec::AuthConfig& auth, Backstage backstage)
      : site_(listen, auth, std::move(backstage)) {}

  Status open_ports(const ListenOptions& listen, net::GrpcServerOptions grpc) {
    const auto certificate = grpc.certificate;
    // The point of a second port is that users' networks cannot reach the executors' methods.
    if (listen.executor_port) {
      net::GrpcServerOptions for_executors = grpc;
      for_executors.endpoint.port = *listen.executor_port;
      std::erase_if(for_executors.methods, std::not_fn(is_for_executors));
      std::erase_if(grpc.methods, is_for_executors);
      BERTH_ASSIGN(executor_grpc_, net::GrpcServer::start(std::move(for_executors)));
    }
    BERTH_ASSIGN(grpc_, net::GrpcServer::start(std::move(grpc)));
    const auto serve = [this](const auto& exchange) { return site_.serve(exchange); };
    BERTH_ASSIGN(http_,
                 net::HttpServer::start({{listen.host, listen.http_port}, certificate, serve}));
    return {};
  }

  [[nodiscard]] Ports ports() const override { return {grpc_->port(), http_->port()}; }

  void set_serving(bool serving) override {
    grpc_->set_serving(serving);
    if (executor_grpc_) executor_grpc_->set_serving(serving);
  }

 private:
  Site site_;
  // Destroyed after the gRPC servers, so that their moment of grace covers its replies too.
  std::unique_ptr<net::HttpServer> http_;
  std::unique_ptr<net::GrpcServer> executor_grpc_;
  std::unique_ptr<net::GrpcServer> grpc_;
};

}  // namespace

Result<std::unique_ptr<FrontDoor>> FrontDoor::open(const ListenOptions& options,
                                                   const spec::Config& config,
                                                   Backstage backstage) {
  ListenOptions listen = options;
  BERTH_ASSIGN(listen.host, net::resolve_host(options.host));
  BERTH_TRY(check_exposure(listen, config.auth));
  std::shared_ptr<net::CertificateFiles> certificate;
  if (const auto& tls = config.auth.tls) {
    BERTH_ASSIGN(certificate, net::CertificateFiles::open(tls->certificate, tls->key));
  }
  allow_many_connections();
  net::GrpcServerOptions grpc{
      {listen.host, listen.port}, certificate, backstage.methods, backstage.handler};
  auto door = std::make_unique<OpenFrontDoor>(listen, config.auth, std::move(backstage));
  BERTH_TRY(door->open_ports(listen, std::move(grpc)));
  return door;
}

}  // namespace berth::server
