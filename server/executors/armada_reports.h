#pragma once

#include "armada/run_events.pb.h"
#include "berth/v1/executors.pb.h"

namespace berth::server {

// Adds what an event of Armada's executor says, as Berth's executor would have said it. An event
// that changes nothing adds nothing.
void translate(const armadaevents::EventSequence::Event& event, v1::ReportBatch& batch);

}  // namespace berth::server
