#pragma once

#include <string>
#include <vector>

#include "berth/v1/executors.pb.h"
#include "server/core/ledger.h"

namespace berth::server {

// A batch of an executor's reports, cleaned and ready for the ledger. Reading happens outside the
// ledger's lock; an item that cannot be read is logged and left out.
class RunNews {
 public:
  // `log_tail_bytes` is the most that a long tail may take.
  RunNews(std::string executor, const v1::ReportBatch& batch, std::size_t log_tail_bytes = 0);
  // For a sender that does not say which executor it is. Each report counts as from the executor of
  // its run, if `speaks_for` allows that, and is left out if its run is over.
  using SpeaksFor = std::function<bool(const std::string& executor, RunId run)>;
  RunNews(SpeaksFor speaks_for, const v1::ReportBatch& batch);

  // Goes on where the last call stopped, as a ReportSource does.
  [[nodiscard]] bool record(Ledger& ledger, std::size_t& room, Time now);
  // The runs that the executor says are over.
  [[nodiscard]] std::vector<RunId> ended_runs() const;

 private:
  struct Use {
    RunId run;
    std::vector<store::UsageSample> samples;
    api::JobUtilisationEvent event;
  };
  struct Progress {
    RunReport report;
    // As stored. The second also has the long tail, and is empty if there is none.
    std::string short_tail;
    std::string long_tail;
    std::map<std::int32_t, std::string> addresses;
  };

  [[nodiscard]] Status read(const v1::UsageReport& report);
  [[nodiscard]] Status read(const v1::RunReport& report);
  [[nodiscard]] bool adopt_executor_of(Ledger& ledger, RunId run);
  void read_tail(v1::LogText tail, Progress& progress) const;
  void record_tail(store::Batch& batch, const Progress& progress) const;
  void record_use(Ledger& ledger, const Use& use, Time now) const;
  void record_progress(Ledger& ledger, const Progress& progress, Time now) const;
  void record_addresses(Ledger& ledger, const Progress& progress, Time now) const;

  std::string executor_;
  SpeaksFor speaks_for_;
  std::size_t log_tail_bytes_;
  std::vector<Use> uses_;
  std::vector<Progress> progress_;
  // Of the uses, and then of the rest.
  std::size_t recorded_ = 0;
};

}  // namespace berth::server
