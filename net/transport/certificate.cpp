#include "net/transport/certificate.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "net/transport/pem.h"
#include "os/files.h"
#include "os/log.h"

namespace berth::net {
namespace {

bool use_certificate_chain(SSL_CTX* context, const std::string& pem) {
  const auto source = pem_source(pem);
  for (bool first = true;; first = false) {
    const auto certificate = next_certificate(source);
    if (!certificate) {
      return !first && ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    }
    const long used = first ? SSL_CTX_use_certificate(context, certificate.get())
                            : SSL_CTX_add1_chain_cert(context, certificate.get());
    if (used != 1) return false;
  }
}

Result<std::shared_ptr<SSL_CTX>> make_tls_context(const KeyPair& pair,
                                                  const std::filesystem::path& certificate_path,
                                                  const std::filesystem::path& key_path) {
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), &SSL_CTX_free);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  if (!use_certificate_chain(context.get(), pair.chain_pem)) {
    return invalid("{} holds no usable PEM certificate chain", certificate_path.string());
  }
  const auto key = private_key_in(pair.key_pem);
  if (!key) return invalid("{} holds no PEM private key without a passphrase", key_path.string());
  if (SSL_CTX_use_PrivateKey(context.get(), key.get()) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1) {
    return invalid("the key in {} does not belong to the certificate in {}", key_path.string(),
                   certificate_path.string());
  }
  return context;
}

}  // namespace

Result<std::shared_ptr<CertificateFiles>> CertificateFiles::open(
    const std::filesystem::path& certificate, const std::filesystem::path& key) {
  auto files = std::make_shared<CertificateFiles>();
  files->certificate_ = certificate;
  files->key_ = key;
  BERTH_TRY(files->reload());
  return files;
}

std::shared_ptr<const KeyPair> CertificateFiles::current() {
  const std::lock_guard lock(mutex_);
  if (std::chrono::steady_clock::now() - checked_ < std::chrono::seconds(1)) return pair_;
  const Status reloaded = reload();
  std::string complaint = reloaded ? "" : reloaded.error().message;
  if (!reloaded && complaint != last_complaint_) {
    log::warning("keeping the previous TLS certificate", {{"reason", complaint}});
  }
  last_complaint_ = std::move(complaint);
  return pair_;
}

// Compares contents rather than times, because Kubernetes swaps a mounted Secret by a link.
Status CertificateFiles::reload() {
  checked_ = std::chrono::steady_clock::now();
  KeyPair pair;
  BERTH_ASSIGN(pair.chain_pem, os::read_file(certificate_));
  BERTH_ASSIGN(pair.key_pem, os::read_file(key_));
  if (pair_ && pair_->chain_pem == pair.chain_pem && pair_->key_pem == pair.key_pem) return {};

  auto context = make_tls_context(pair, certificate_, key_);
  // A leftover error would be blamed on this thread's next handshake.
  ERR_clear_error();
  BERTH_ASSIGN(pair.context, std::move(context));
  if (pair_) log::info("loaded a new TLS certificate", {{"file", certificate_.string()}});
  pair_ = std::make_shared<const KeyPair>(std::move(pair));
  return {};
}

}  // namespace berth::net
