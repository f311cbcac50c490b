#include "server/rpc/admission.h"

#include "net/transport/limits.h"

namespace berth::server {
namespace {

// Raises one call's part of a total to `wanted`, unless the total would pass `most`.
bool raise_share(std::atomic<std::size_t>& total, std::size_t& part, std::size_t wanted,
                 std::size_t most) {
  if (wanted <= part) return true;
  std::size_t seen = total;
  do {
    if (seen + wanted - part > most) return false;
  } while (!total.compare_exchange_weak(seen, seen + wanted - part));
  part = wanted;
  return true;
}

}  // namespace

Status Allowance::Share::claim(std::size_t bytes) {
  if (!raise_share(allowance_.calls_, calls_, 1, allowance_.max_calls_)) {
    return fail(ErrorCode::resource_exhausted,
                "{}: it holds {} such calls, which is the limit ({}); try again later",
                net::overload_prefix, allowance_.max_calls_, allowance_.setting_);
  }
  if (!raise_share(allowance_.bytes_, bytes_, bytes, allowance_.max_bytes_)) {
    return fail(ErrorCode::resource_exhausted,
                "{}: the requests that it holds would pass the limit of {} bytes "
                "(limits.maxPendingBytes); try again later",
                net::overload_prefix, allowance_.max_bytes_);
  }
  return {};
}

}  // namespace berth::server
