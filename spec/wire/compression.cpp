#include "spec/wire/compression.h"

#include <memory>

#include <zstd.h>

#include "model/error.h"

namespace berth::spec {

std::string compress_bytes(std::string_view plain) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  const std::size_t size =
      ZSTD_compressCCtx(context.get(), packed.data(), packed.size(), plain.data(), plain.size(), 1);
  BERTH_CHECK(ZSTD_isError(size) == 0);
  return packed.substr(0, size);
}

std::optional<std::string> decompress_bytes(std::string_view packed, std::size_t most_bytes) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  const auto size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  if (size > most_bytes) return std::nullopt;
  std::string plain(size, '\0');
  if (ZSTD_decompressDCtx(context.get(), plain.data(), size, packed.data(), packed.size()) !=
      size) {
    return std::nullopt;
  }
  return plain;
}

}  // namespace berth::spec
