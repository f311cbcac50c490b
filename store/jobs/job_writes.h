#pragma once

#include <span>

#include "store/batch/batch.h"
#include "store/jobs/place_writer.h"
#include "store/jobs/scheduling_key_writer.h"

// The steps of a batch that change jobs and runs. Each takes a fixed number of statements.

namespace berth::store {

// Both write one row version per job or run, however often it changed within the batch.
[[nodiscard]] Status write_job_updates(Connection& connection, std::span<const JobUpdate> updates,
                                       const PlacesByRun& places, SchedulingKeyWriter& keys);
[[nodiscard]] Status write_run_updates(Connection& connection, std::span<const RunUpdate> updates,
                                       SchedulingKeyWriter& keys);

}  // namespace berth::store
