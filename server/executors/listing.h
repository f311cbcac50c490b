#pragma once

#include <string>

#include "model/text.h"
#include "os/log.h"
#include "scheduler/engine.h"

namespace berth::server {

// An id that is no UUID is logged and left out.
inline void add_listed_run(RunListing& listing, std::string_view run_id, std::string_view node,
                           std::string_view obstacle = {}) {
  if (const std::optional<RunId> run = parse_run_id(run_id)) {
    listing.runs.push_back({*run, clean_text(node), clean_text(obstacle)});
  } else {
    log::warning("setting aside a listed run whose id is not a UUID",
                 {{"executor", listing.executor}, {"run", clean_text(run_id, 60)}});
  }
}

}  // namespace berth::server
