#include "net/rpc/upstream.h"

#include <atomic>
#include <map>
#include <optional>
#include <set>
#include <thread>

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/security/tls_certificate_provider.h>
#include <grpcpp/security/tls_certificate_verifier.h>
#include <grpcpp/security/tls_credentials_options.h>

#include "net/rpc/forwarded_call.h"
#include "net/transport/pem.h"

namespace berth::net {

// The certificates that a server may show. Thread-safe.
class PinnedCertificates {
 public:
  void add(std::string_view pem) {
    const std::lock_guard lock(mutex_);
    if (const auto digest = digest_of_first(pem)) digests_.insert(*digest);
  }

  [[nodiscard]] bool holds(std::string_view pem) {
    const std::lock_guard lock(mutex_);
    const auto digest = digest_of_first(pem);
    return digest && digests_.contains(*digest);
  }

 private:
  using Digest = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

  static std::optional<Digest> digest_of_first(std::string_view pem) {
    const auto certificate = next_certificate(pem_source(pem));
    Digest digest{};
    if (!certificate || X509_digest(certificate.get(), EVP_sha256(), digest.data(), nullptr) != 1) {
      return std::nullopt;
    }
    return digest;
  }

  std::mutex mutex_;
  std::set<Digest> digests_;
};

namespace {

namespace tls = grpc::experimental;

class PinVerifier final : public tls::ExternalCertificateVerifier {
 public:
  explicit PinVerifier(std::shared_ptr<PinnedCertificates> pins) : pins_(std::move(pins)) {}

  bool Verify(tls::TlsCustomVerificationCheckRequest* request,
              std::function<void(grpc::Status)> /*later*/, grpc::Status* verdict) override {
    const grpc::string_ref shown = request->peer_cert();
    *verdict = pins_->holds({shown.data(), shown.size()})
                   ? grpc::Status::OK
                   : grpc::Status(grpc::UNAUTHENTICATED, "not the expected certificate");
    return true;
  }

  void Cancel(tls::TlsCustomVerificationCheckRequest* /*request*/) override {}

 private:
  std::shared_ptr<PinnedCertificates> pins_;
};

// A certificate names the service, not the replica that is dialled, so the pin stands in for the
// checks of chain and name.
std::shared_ptr<grpc::ChannelCredentials> pinned_credentials(
    const std::string& certificate, const std::shared_ptr<PinnedCertificates>& pins) {
  tls::TlsChannelCredentialsOptions options;
  // The library wants roots even so, and the system may have none.
  options.set_certificate_provider(
      std::make_shared<tls::StaticDataCertificateProvider>(certificate));
  options.watch_root_certs();
  options.set_verify_server_certs(false);
  options.set_check_call_host(false);
  options.set_certificate_verifier(tls::ExternalCertificateVerifier::Create<PinVerifier>(pins));
  return tls::TlsCredentials(options);
}

std::atomic<int> live_upstreams = 0;

Status status_as_given(const grpc::Status& status) {
  if (status.ok()) return {};
  return fail(Error{static_cast<ErrorCode>(status.error_code()), status.error_message()});
}

}  // namespace

struct Upstream::State {
  struct Probe {
    // First, so that it outlasts the context, which holds the channel too.
    std::shared_ptr<State> state;
    grpc::ClientContext context;
    std::string path;
    grpc::ByteBuffer request = to_buffer("");
    grpc::ByteBuffer reply;
  };

  State() { ++live_upstreams; }
  ~State() {
    stub.reset();
    channel.reset();
    --live_upstreams;
  }

  Status conclude(ForwardedCall& call, const grpc::Status& status) {
    {
      const std::lock_guard lock(mutex);
      calls.erase(&call);
    }
    // A server that stops cancels its calls.
    const bool broke = status.error_code() == grpc::CANCELLED ||
                       (status.error_code() == grpc::UNAVAILABLE && !is_connected());
    if (!broke) return status_as_given(status);
    return fail(ErrorCode::unavailable,
                "the connection to the leader at {} broke; try again. A change may or may not be "
                "stored",
                address);
  }

  [[nodiscard]] bool is_connected() const { return channel->GetState(false) == GRPC_CHANNEL_READY; }

  std::string address;
  std::shared_ptr<PinnedCertificates> pins = std::make_shared<PinnedCertificates>();
  std::shared_ptr<grpc::Channel> channel;
  std::optional<grpc::GenericStub> stub;

  std::mutex mutex;
  std::map<ForwardedCall*, std::weak_ptr<ForwardedCall>> calls;
  std::weak_ptr<Probe> latest_probe;
  std::optional<Error> closed;
};

Upstream::Upstream(std::string address, const std::string& certificate)
    : state_(std::make_shared<State>()) {
  grpc::ChannelArguments arguments = client_arguments();
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Otherwise the library keeps a copy of each request.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  if (!certificate.empty()) trust(certificate);
  state_->address = std::move(address);
  state_->channel =
      grpc::CreateCustomChannel(state_->address,
                                certificate.empty() ? grpc::InsecureChannelCredentials()
                                                    : pinned_credentials(certificate, state_->pins),
                                arguments);
  state_->stub.emplace(state_->channel);
}

Upstream::~Upstream() = default;

void Upstream::trust(const std::string& certificate) { state_->pins->add(certificate); }

bool Upstream::is_connected() const { return state_->is_connected(); }

Result<std::shared_ptr<CallListener>> Upstream::forward(std::shared_ptr<Call> call,
                                                        const std::string& relay) {
  BERTH_TRY(check_credentials_text(call->info().authorization));
  auto forwarded = std::make_shared<ForwardedCall>(
      std::move(call), [state = state_](ForwardedCall& ended, const grpc::Status& status) {
        return state->conclude(ended, status);
      });
  {
    const std::lock_guard lock(state_->mutex);
    if (state_->closed) return fail(*state_->closed);
    state_->calls.emplace(forwarded.get(), forwarded);
  }
  forwarded->start(*state_->stub, relay);
  return forwarded;
}

void Upstream::probe(const google::protobuf::MethodDescriptor& method, const std::string& relay,
                     Duration timeout, std::function<void(const Status&)> done) {
  const auto probe = std::make_shared<State::Probe>();
  probe->state = state_;
  {
    const std::lock_guard lock(state_->mutex);
    state_->latest_probe = probe;
  }
  probe->path = path_of(method);
  probe->context.AddMetadata(relay_header, relay);
  probe->context.set_wait_for_ready(true);
  probe->context.set_deadline(std::chrono::system_clock::now() + timeout);
  state_->stub->UnaryCall(&probe->context, probe->path, {}, &probe->request, &probe->reply,
                          [probe, done = std::move(done)](const grpc::Status& status) {
                            done(status_as_given(status));
                          });
}

bool Upstream::awaits_replies() const {
  const std::lock_guard lock(state_->mutex);
  return std::ranges::any_of(state_->calls,
                             [](const auto& call) { return !call.first->is_stream(); });
}

void Upstream::await_all_gone() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(5);
  while (live_upstreams > 0 && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(Duration(1));
}

void Upstream::close(const Error& reason) {
  std::unique_lock lock(state_->mutex);
  state_->closed = reason;
  const auto open = std::exchange(state_->calls, {});
  const auto probe = state_->latest_probe.lock();
  lock.unlock();
  if (probe) probe->context.TryCancel();
  for (const auto& [key, weak] : open) {
    if (const auto call = weak.lock()) call->cut(reason);
  }
}

}  // namespace berth::net
