#pragma once

#include <string>

#include "server/api/services.h"
#include "spec/job_files/job_batch.h"

namespace berth::server {

// Reads and checks the text of a job file as `berth submit` would, within bounds fit for a server.
[[nodiscard]] Result<spec::JobFile> read_pasted_file(Services& services, const std::string& text);

}  // namespace berth::server
