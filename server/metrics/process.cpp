#include "server/metrics/process.h"

#include <jemalloc/jemalloc.h>

// Tests and sanitized programs have another allocator.
#pragma weak mallctl

namespace berth::server {
namespace {

std::optional<std::size_t> heap_bytes() {
  if (mallctl == nullptr) return std::nullopt;
  // Writing the epoch brings the statistics up to date.
  std::uint64_t epoch = 1;
  std::size_t bytes = 0;
  std::size_t size = sizeof(bytes);
  const bool is_read = mallctl("epoch", nullptr, nullptr, &epoch, sizeof(epoch)) == 0 &&
                       mallctl("stats.active", &bytes, &size, nullptr, 0) == 0;
  return is_read ? std::optional(bytes) : std::nullopt;
}

}  // namespace

void report_process(const store::HistoryReader& history, Samples& samples) {
  if (const std::optional<std::size_t> bytes = heap_bytes()) {
    samples.gauge("berth_heap_bytes", "Pages that the allocator holds for data in use.", {},
                  static_cast<double>(*bytes));
  }
  const std::optional<store::HistoryReader::Counts> reads = history.counts();
  if (!reads) return;
  for (const auto& [database, count] :
       {std::pair("standby", reads->on_standby), std::pair("primary", reads->on_primary)}) {
    samples.counter("berth_history_reads_total", "Reads for lists and reports, by who answered.",
                    {{"database", database}}, static_cast<double>(count));
  }
}

}  // namespace berth::server
