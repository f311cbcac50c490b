#pragma once

#include <optional>
#include <string>

#include "executor/backend.h"
#include "executor/process/process_table.h"
#include "executor/process/run_folder.h"
#include "os/subprocess.h"

namespace berth::executor {

// The executor's side of one run on this host. It learns all from the run's folder, so a run that
// an earlier executor started is no different from its own.
class ProcessRun {
 public:
  ProcessRun(std::string run_id, RunFolder folder, BackendEvents& events)
      : run_id_(std::move(run_id)), folder_(std::move(folder)), events_(events) {}
  ProcessRun(const ProcessRun&) = delete;
  ProcessRun& operator=(const ProcessRun&) = delete;
  // Leaves the run running.
  ~ProcessRun();

  // One of these comes first.
  void launch(const v1::RunLease& lease);
  void adopt();

  void stop() const;
  // Reports the start, once the supervisor has recorded it.
  void check_start();
  // Makes the final report. Call it when `control` polls as an error.
  void conclude();
  void sample(const ProcessTable& processes, Time now);

  // Negative once the run has ended.
  [[nodiscard]] int control() const { return control_.get(); }
  [[nodiscard]] bool has_ended() const { return !control_.is_open(); }
  [[nodiscard]] bool is_starting() const { return !has_ended() && !progress_; }
  // The output is more than the final report could hold.
  [[nodiscard]] bool has_long_output() const { return has_long_output_; }
  [[nodiscard]] const RunFolder& folder() const { return folder_; }

 private:
  [[nodiscard]] Status start_supervisor(const v1::RunLease& lease);
  [[nodiscard]] v1::RunReport report_lost_supervisor() const;
  void send_last_sample(Time ended) const;

  std::string run_id_;
  RunFolder folder_;
  BackendEvents& events_;
  os::Descriptor control_;
  // The process that forks the supervisor, and then ends.
  std::optional<os::Child> launcher_;
  std::optional<RunProgress> progress_;
  // The supervisor was gone before this executor started.
  bool found_ended_ = false;
  bool has_long_output_ = false;

  Time sampled_at_;
  double sampled_cpu_seconds_ = 0;
};

}  // namespace berth::executor
