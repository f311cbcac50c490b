#pragma once

#include <string>
#include <string_view>

#include "model/error.h"
#include "model/time.h"
#include "spec/wire/pod_request.h"

namespace berth::spec {

// What a simulated job does.
struct Script {
  Duration length{0};
  int exit_code = 0;
  std::string output;
  // Why `length` may be far off, such as "it has no sleep". Empty if it is known.
  std::string doubt;
};

// The job lasts as long as the `sleep`s in its first container's command and its script add up to,
// and ends with the code of its first `exit`. The annotations berth/simulatedDuration,
// berth/simulatedExitCode and berth/simulatedOutput overrule that; a malformed one is an error.
[[nodiscard]] Result<Script> read_script(
    const core::PodSpec& pod, const google::protobuf::Map<std::string, std::string>& annotations);

// As `sleep` reads it: a bare number means seconds.
[[nodiscard]] Result<Duration> parse_sleep(std::string_view text);

}  // namespace berth::spec
