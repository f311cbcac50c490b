#include "server/front_door.h"

#include <sys/resource.h>

#include <algorithm>

#include "model/text.h"
#include "net/http/server.h"
#include "net/rpc/grpc_server.h"
#include "os/log.h"
#include "server/relay/reach.h"
#include "server/rest/http_endpoints.h"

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
void allow_many_connections(const spec::Limits& limits) {
  // Three ports, each of which takes twice the limit in order to refuse by name.
  const rlim_t wanted = rlim_t{6} * limits.max_connections + 5'000;
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted) return;
  limit.rlim_cur = std::min(wanted, limit.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

// A port of zero stands for the server's own.
Result<net::Endpoint> advertised_endpoint(const ListenOptions& listen) {
  std::string_view host = listen.advertise;
  if (host.empty()) {
    const bool is_any = listen.host == "0.0.0.0" || listen.host == "::";
    return net::Endpoint{is_any ? net::outward_address() : listen.host};
  }
  std::uint16_t port = 0;
  bool is_valid = true;
  const std::size_t colon = host.rfind(':');
  if (colon != std::string_view::npos && !host.ends_with(']') &&
      !net::is_numeric_address(listen.advertise)) {
    port = to_number<std::uint16_t>(host.substr(colon + 1)).value_or(0);
    is_valid = port != 0;
    host = host.substr(0, colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const auto fits_a_name = [](unsigned char c) {
    return std::isalnum(c) || c == '-' || c == '.' || c == '_';
  };
  net::Endpoint endpoint{std::string(host), port};
  if (is_valid && !host.empty() && host != "0.0.0.0" && host != "::" &&
      (net::is_numeric_address(endpoint.address) || std::ranges::all_of(host, fits_a_name))) {
    return endpoint;
  }
  return invalid(
      "--advertise: \"{}\" is not HOST or HOST:PORT; give the address at which the other "
      "replicas reach this one",
      printable(clean_text(listen.advertise, 100)));
}

class OpenFrontDoor final : public FrontDoor {
 public:
  OpenFrontDoor(const ListenOptions& listen, const spec::AuthConfig& auth, Handlers handlers)
      : endpoints_(listen, auth, std::move(handlers)) {}

  Status open_ports(const ListenOptions& listen, const spec::Limits& limits,
                    net::GrpcServerOptions grpc) {
    BERTH_ASSIGN(advertised_, advertised_endpoint(listen));
    certificate_ = grpc.certificate;
    // The point of a second port is that users' networks cannot reach the executors' methods.
    if (listen.executor_port) {
      net::GrpcServerOptions for_executors = grpc;
      for_executors.endpoint.port = *listen.executor_port;
      std::erase_if(for_executors.methods, std::not_fn(is_for_executors));
      std::erase_if(grpc.methods, is_for_executors);
      BERTH_ASSIGN(executor_grpc_, net::GrpcServer::start(std::move(for_executors)));
    }
    BERTH_ASSIGN(grpc_, net::GrpcServer::start(std::move(grpc)));
    const auto serve = [this](const auto& exchange) { return endpoints_.serve(exchange); };
    BERTH_ASSIGN(http_, net::HttpServer::start({.endpoint = {listen.host, listen.http_port},
                                                .certificate = certificate_,
                                                .handler = serve,
                                                .max_connections = limits.max_connections,
                                                .max_buffered_bytes = limits.max_pending_bytes}));
    if (advertised_.port == 0) advertised_.port = grpc_->port();
    return {};
  }

  [[nodiscard]] Ports ports() const override { return {grpc_->port(), http_->port()}; }

  [[nodiscard]] Whereabouts whereabouts() const override {
    const std::uint16_t executor_port = executor_grpc_ ? executor_grpc_->port() : advertised_.port;
    return {net::to_text(advertised_), net::to_text({advertised_.address, executor_port}),
            certificate_ ? certificate_->current()->chain_pem : ""};
  }

  void set_serving(bool serving) override {
    grpc_->set_serving(serving);
    if (executor_grpc_) executor_grpc_->set_serving(serving);
  }

 private:
  HttpEndpoints endpoints_;
  net::Endpoint advertised_;
  std::shared_ptr<net::CertificateFiles> certificate_;
  // Destroyed after the gRPC servers, so that their moment of grace covers its replies too.
  std::unique_ptr<net::HttpServer> http_;
  std::unique_ptr<net::GrpcServer> executor_grpc_;
  std::unique_ptr<net::GrpcServer> grpc_;
};

}  // namespace

Result<std::unique_ptr<FrontDoor>> FrontDoor::open(const ListenOptions& options,
                                                   const spec::Config& config, Handlers handlers) {
  ListenOptions listen = options;
  BERTH_ASSIGN(listen.host, net::resolve_host(options.host));
  BERTH_TRY(check_exposure(listen, config.auth));
  std::shared_ptr<net::CertificateFiles> certificate;
  if (const auto& tls = config.auth.tls) {
    BERTH_ASSIGN(certificate, net::CertificateFiles::open(tls->certificate, tls->key));
  }
  const spec::Limits& limits = config.server.limits;
  allow_many_connections(limits);
  net::GrpcServerOptions grpc{.endpoint = {listen.host, listen.port},
                              .certificate = certificate,
                              .methods = handlers.methods,
                              .handler = handlers.handler,
                              .max_connections = limits.max_connections,
                              .is_from_replica = handlers.is_from_replica,
                              .takes_any_connection = is_for_executors};
  auto door = std::make_unique<OpenFrontDoor>(listen, config.auth, std::move(handlers));
  BERTH_TRY(door->open_ports(listen, limits, std::move(grpc)));
  return door;
}

}  // namespace berth::server
