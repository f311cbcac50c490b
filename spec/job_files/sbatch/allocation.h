#pragma once

#include "spec/job_files/pod_parts.h"
#include "spec/job_files/sbatch/directive_table.h"
#include "spec/wire/pod_variables.h"

namespace berth::spec {

// What a script asks for, as one pod on each node.
struct SlurmAllocation {
  std::uint32_t nodes = 1;
  PodSize size;
  // Those of Slurm's variables that say so.
  Variables variables;
};

[[nodiscard]] Result<SlurmAllocation> take_allocation(DirectiveTable& directives);

}  // namespace berth::spec
