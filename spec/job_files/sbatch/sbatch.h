#pragma once

#include <string>
#include <string_view>

#include "spec/job_files/job_batch.h"

// Slurm's batch scripts. Both take decoded text.

namespace berth::spec {

[[nodiscard]] bool is_sbatch_script(std::string_view text);

// One job, array or gang that runs the script. An error names the file and the line.
[[nodiscard]] Result<JobFile> read_sbatch_script(std::string_view text, const std::string& source,
                                                 const ScriptOptions& options);

}  // namespace berth::spec
