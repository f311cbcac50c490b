#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "berth/v1/jobs.pb.h"
#include "kube/watch.h"

namespace berth::cli {

struct BatchJobSelection {
  std::string kubeconfig;
  // Empty takes the kubeconfig's current context, and that context's namespace.
  std::string context;
  std::string name_space;
  std::string labels;
};

// Keeps the timestamps of a namespace's batch/v1 Jobs, whoever schedules them. A Job that is
// deleted meanwhile still counts, with the phases that it completed. Thread-safe.
class BatchJobTimes {
 public:
  // Returns once the Jobs that exist are listed, and watches from then on.
  [[nodiscard]] static Result<std::unique_ptr<BatchJobTimes>> watch(
      const BatchJobSelection& selection);
  BatchJobTimes(kube::Access access, const BatchJobSelection& selection);

  [[nodiscard]] v1::LatencyResponse measure() const;
  // The API server is out of reach, so the timestamps may be out of date.
  [[nodiscard]] bool is_stale() const { return watcher_.failing_since() != Time{}; }

 private:
  struct Stamps {
    Time created;
    Time started;
    Time completed;
    bool is_deleted = false;
  };

  void record(kube::Value job);
  void record_deletion(const std::string& uid);

  mutable std::mutex mutex_;
  std::map<std::string, Stamps> by_uid_;
  kube::Client client_;
  kube::Watcher watcher_;
};

}  // namespace berth::cli
