#pragma once

#include <memory>
#include <string_view>

#include <openssl/pem.h>

// PEM text as OpenSSL's objects. Each is null if the text holds none.

namespace berth::net {

using PemSource = std::unique_ptr<BIO, decltype(&BIO_free)>;

// `pem` must outlive it.
inline PemSource pem_source(std::string_view pem) {
  return {BIO_new_mem_buf(pem.empty() ? "" : pem.data(), static_cast<int>(pem.size())), &BIO_free};
}

inline std::unique_ptr<X509, decltype(&X509_free)> next_certificate(const PemSource& source) {
  return {PEM_read_bio_X509(source.get(), nullptr, nullptr, nullptr), &X509_free};
}

// Only one without a passphrase, for which OpenSSL would otherwise ask the terminal.
inline std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> private_key_in(std::string_view pem) {
  const auto no_passphrase = [](char*, int, int, void*) { return -1; };
  return {PEM_read_bio_PrivateKey(pem_source(pem).get(), nullptr, no_passphrase, nullptr),
          &EVP_PKEY_free};
}

}  // namespace berth::net
