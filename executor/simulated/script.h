#pragma once

#include <string>

#include "armada/run_events.pb.h"
#include "model/error.h"
#include "model/time.h"

namespace berth::executor {

// What a simulated job does.
struct Script {
  Duration length{0};
  int exit_code = 0;
  std::string output;
};

// The job lasts as long as the `sleep`s in its first container's command add up to, and ends with
// the code of its first `exit`. The annotations berth/simulatedDuration, berth/simulatedExitCode
// and berth/simulatedOutput overrule that; a malformed one is an error.
[[nodiscard]] Result<Script> read_script(const armadaevents::SubmitJob& job);

}  // namespace berth::executor
