#pragma once

#include "server/metrics/samples.h"
#include "store/history/history_reader.h"

namespace berth::server {

// What any replica knows without its ledger: its memory, and where its reads went.
void report_process(const store::HistoryReader& history, Samples& samples);

}  // namespace berth::server
