#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/error.h"
#include "model/resources.h"
#include "model/time.h"

// The #SBATCH lines of a script, and Slurm's spellings of values.

namespace berth::spec {

struct Directive {
  // The long name, without dashes.
  std::string name;
  std::string value;
  // "FILE:LINE".
  std::string position;

  [[nodiscard]] std::string describe(std::string_view problem) const;
  [[nodiscard]] tl::unexpected<Error> error(std::string_view problem) const {
    return invalid("{}", describe(problem));
  }
};

// In file order. Like Slurm, it reads only those before the first command, and warns of the others.
[[nodiscard]] Result<std::vector<Directive>> read_directives(std::string_view text,
                                                             const std::string& source,
                                                             std::vector<std::string>& warnings);

// MINUTES, M:S, H:M:S, D-H, D-H:M or D-H:M:S. Zero stands for no limit.
[[nodiscard]] Result<Duration> parse_slurm_time(std::string_view text);
// Mebibytes, unless K, M, G or T follows.
[[nodiscard]] Result<Amount> parse_slurm_size(std::string_view text);
// Such as gpu[01-03,7],login.
[[nodiscard]] Result<std::vector<std::string>> parse_host_list(std::string_view text);

}  // namespace berth::spec
