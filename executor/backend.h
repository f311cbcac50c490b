#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "berth/v1/executors.pb.h"
#include "model/error.h"
#include "model/resources.h"

// The line between the executor's core, which talks to the server, and what runs the jobs.

namespace berth::executor {

// A run that a backend found when it opened.
struct FoundRun {
  std::string run_id;
  std::string node;
  // The backend's own name for the run, such as the pod's UID. Reports carry it as `pod_uid`.
  std::string backend_id;
};

// What a backend has and can do when it opens.
struct Inventory {
  std::vector<executorapi::NodeInfo> nodes;
  // By name, for the nodes whose GPUs can be shared.
  std::map<std::string, v1::GpuSharing> gpu_sharing;
  // By name, for the nodes that have any.
  std::map<std::string, v1::NodeProblems> problems;
  // Absent if the backend does not know them.
  std::optional<v1::RuntimeClasses> runtime_classes;
  // Every run that was started and not yet forgotten, ended ones included.
  std::vector<FoundRun> runs;
  // As in `Hello`.
  std::vector<std::string> namespaces;
  std::uint32_t max_pod_sets = 0;
  std::vector<v1::NodeTemplate> node_templates;
};

// What a run is using at one moment.
struct UsageSample {
  // Either one names the run.
  std::string run_id;
  std::string backend_id;
  // In cores, bytes and devices, by resource name. Leave out what was not measured. A sample may
  // cover one source only: each resource has its own mean.
  std::map<std::string, double, std::less<>> use;
  // Since the run began, if the source knows.
  std::optional<double> cpu_seconds;
};

// How a backend tells the core. Thread-safe; no method blocks or calls the backend, and each may
// be called from inside any method of the backend, `open` included.
class BackendEvents {
 public:
  virtual ~BackendEvents() = default;

  // The core drops changes that change nothing. `more` is not read.
  virtual void nodes_changed(v1::NodeChanges changes) = 0;

  // Repeats, steps backwards and anything after a run's final report (any kind but PENDING and
  // RUNNING) are dropped. The core cleans and cuts all text and the log tail, and fills in a
  // missing time. A final report says that the run no longer holds room on its node. A report on
  // a run that the core does not hold is dropped, so name a run that turns up late with `found`.
  // The message of each PENDING report, a repeated one too, says what keeps the run from starting.
  virtual void report(v1::RunReport report) = 0;
  virtual void found(FoundRun run) = 0;

  // Send a run's last sample before its final report.
  virtual void sampled(UsageSample sample) = 0;

  // The most that new leases may request together, or nothing for no limit. A resource that is
  // left out has no limit, so zeros matter.
  virtual void room_changed(std::optional<std::map<std::string, Amount>> room) = 0;

  // It is dropped while there is no stream, so repeat it for as long as the demand stands.
  virtual void growth_failed(v1::GrowthFailure failure) = 0;

  // Part of the answer to a log or cordon order, of at most 1 MiB. The last part has `last`.
  virtual void reply(v1::Reply reply) = 0;
  // True while replies wait for a slow connection. Pause reading logs, and ask again shortly.
  [[nodiscard]] virtual bool replies_backed_up() const = 0;
};

// Runs jobs. One thread calls all methods. Only `open` and the destructor may block: the others
// hand their work to the backend's own threads. The destructor ends those threads and leaves the
// runs running, for the next executor to find.
class Backend {
 public:
  virtual ~Backend() = default;

  // Comes first, once. An error names the cause and the remedy, and ends the executor. The backend
  // then reports the present phase of each run that it found. `events` outlives the backend.
  [[nodiscard]] virtual Result<Inventory> open(BackendEvents& events) = 0;

  // One run, or a whole gang in order of rank; never a run that is already held. Each run must
  // come to a final report: FAILED if it can never start, RETURNED if another try might do.
  virtual void start(std::vector<v1::RunLease> leases) = 0;

  // Ends a run that was started or found, even while it is being created. Report STOPPED once it
  // is gone, unless it has had its final report.
  virtual void stop(const std::string& run_id) = 0;

  // The server has committed the run's final report. Until this call, the backend keeps what it
  // needs to make that report again after a crash.
  virtual void forget(const std::string& run_id) = 0;

  // For a backend with node templates. Nothing says that the stream to the server has broken.
  virtual void want_nodes(const std::optional<v1::NodeDemand>& /*demand*/) {}

  // Both are answered with `reply`. Order numbers are never used twice.
  virtual void read_log(v1::LogOrder order) = 0;
  virtual void cordon(v1::CordonOrder order) = 0;
  // Opens a tunnel into a run that it holds, or passes on more input. It is answered with `reply`
  // too, unless it fails here.
  [[nodiscard]] virtual Status tunnel(const v1::TunnelOrder& /*order*/) {
    return fail(ErrorCode::failed_precondition,
                "the job's cluster runs nothing that could be entered");
  }
  // Nobody waits for the answer any more.
  virtual void abandon(std::uint64_t order) = 0;
};

}  // namespace berth::executor
