#include "executor/outbox.h"

#include "executor/reports.h"

namespace berth::executor {

void Outbox::add(v1::RunReport report) {
  const std::size_t bytes = report.log_tail().longer().size();
  if (bytes_in_long_tails_ + bytes <= max_waiting_tail_bytes) {
    bytes_in_long_tails_ += bytes;
  } else {
    // Clearing it would not free it.
    std::string().swap(*report.mutable_log_tail()->mutable_longer());
  }
  entries_.push_back({std::move(report)});
}

bool Outbox::has_batch() const {
  return sent_ < entries_.size() && flights_.size() < max_batches_in_flight;
}

v1::ReportBatch Outbox::take_probe(Time now) {
  flights_.push_back({.sequence = ++last_sequence_, .sent_at = now});
  v1::ReportBatch batch;
  batch.set_sequence(last_sequence_);
  return batch;
}

v1::ReportBatch Outbox::take_batch(Time now) {
  v1::ReportBatch batch = take_probe(now);
  std::size_t& count = flights_.back().entries;
  std::size_t bytes = 0;
  for (; sent_ < entries_.size() && count < max_batch_reports; ++sent_, ++count) {
    Entry& entry = entries_[sent_];
    bytes += std::visit([](const auto& report) { return report.ByteSizeLong(); }, entry.report);
    if (bytes > max_batch_bytes && count > 0) break;
    ++entry.attempts;
    if (const auto* run = std::get_if<v1::RunReport>(&entry.report)) {
      *batch.add_runs() = *run;
    } else {
      *batch.add_usage() = std::get<v1::UsageReport>(entry.report);
    }
  }
  return batch;
}

std::vector<std::string> Outbox::acknowledge(std::uint64_t sequence) {
  std::vector<std::string> ended;
  for (; !flights_.empty() && flights_.front().sequence <= sequence; flights_.pop_front()) {
    for (std::size_t left = flights_.front().entries; left > 0; --left, --sent_) {
      auto* run = std::get_if<v1::RunReport>(&entries_.front().report);
      if (run != nullptr) bytes_in_long_tails_ -= run->log_tail().longer().size();
      if (run != nullptr && is_final(run->kind())) {
        ended.push_back(std::move(*run->mutable_run_id()));
      }
      entries_.pop_front();
    }
  }
  return ended;
}

void Outbox::rewind() {
  std::erase_if(entries_, [](const Entry& entry) {
    return std::holds_alternative<v1::UsageReport>(entry.report) &&
           entry.attempts >= max_usage_attempts;
  });
  flights_.clear();
  sent_ = 0;
}

std::optional<Time> Outbox::waiting_since() const {
  if (flights_.empty()) return std::nullopt;
  return flights_.front().sent_at;
}

}  // namespace berth::executor
