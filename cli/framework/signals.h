#pragma once

#include "model/time.h"

namespace berth::cli {

// From this call on, SIGINT, SIGTERM and SIGHUP ask for a stop instead of ending the program, and
// SIGPIPE is ignored. A second SIGINT ends the program at once. Child processes are not affected
// by the first three.
void catch_stop_signals();

// For a server, after `catch_stop_signals`: SIGHUP asks for a reload instead. It still asks for a
// stop if it comes because the program's terminal was closed, except under nohup.
void catch_reload_signal();
// Whether SIGHUP has come since the last call. It is also what notices the closed terminal, so one
// thread must call it a few times a second.
[[nodiscard]] bool take_reload_signal();

// Waits for a stop signal, for at most `patience`. Returns its number, or zero if none has come.
// Any thread may call these, any number of times.
[[nodiscard]] int wait_for_stop(Duration patience);
int wait_for_stop();

}  // namespace berth::cli
