#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>

#include "berth/v1/executors.pb.h"
#include "model/error.h"
#include "model/time.h"
#include "os/descriptor.h"

namespace berth::executor {

// What a supervisor says of a command that it has started.
struct RunProgress {
  pid_t supervisor = 0;
  Time started;
  // Zero until the run ends.
  double cpu_seconds = 0;
};

// All that an executor and a run's supervisor share, so that either can outlive the other:
//
//   lease     what to run; there until the server has the outcome
//   control   a named pipe that the supervisor holds open while it lives; a byte in it means stop
//   progress  written once the command has started
//   outcome   the final report, written once every process of the run is gone
//   files/    the files that travel with the job, such as its script
//   output/   see output.h
//   work/     where the command runs, unless the job names a folder
class RunFolder {
 public:
  explicit RunFolder(std::filesystem::path path) : path_(std::move(path)) {}

  // Returns the supervisor's end of the control pipe. Fails if the folder exists, so that no run
  // can start twice.
  [[nodiscard]] Result<os::Descriptor> create(const v1::RunLease& lease) const;
  // The executor's end, which polls as an error once the supervisor is gone. Not open if it is
  // gone already.
  [[nodiscard]] os::Descriptor open_control() const;

  [[nodiscard]] std::optional<v1::RunLease> lease() const;
  [[nodiscard]] std::optional<RunProgress> progress() const;
  [[nodiscard]] std::optional<v1::RunReport> outcome() const;
  [[nodiscard]] Status record(const RunProgress& progress) const;
  [[nodiscard]] Status record(const v1::RunReport& outcome) const;

  // From here on the folder is no longer a run's, and only its output is of use.
  void retire() const;
  void remove() const;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::filesystem::path output() const { return path_ / "output"; }
  [[nodiscard]] std::filesystem::path files() const { return path_ / "files"; }
  [[nodiscard]] std::filesystem::path work() const { return path_ / "work"; }

 private:
  std::filesystem::path path_;
};

}  // namespace berth::executor
