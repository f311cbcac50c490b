#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "spec/job_files/job_batch.h"
#include "spec/jobs/job_graph.h"

// Armada's job files and Kubernetes manifests, in YAML or JSON, and sbatch scripts.

namespace berth::spec {

// The path "-" is standard input.
[[nodiscard]] Result<JobFile> read_job_file(const std::filesystem::path& path,
                                            const ScriptOptions& options = {});
[[nodiscard]] Result<JobFile> parse_job_file(std::string text, std::string source,
                                             const ScriptOptions& options = {});

// Its places count the items of all batches in turn. The error has file, line and field.
[[nodiscard]] Result<JobGraph> graph_of(const JobFile& file);

// Refuses what every server would refuse, whatever its settings, so that a file which is sent in
// several requests is not found faulty halfway. The error has file, line and field.
[[nodiscard]] Status check_job_file(const JobFile& file);

// Puts file and line on an error of `prepare_jobs`, from this process or from a server, for a
// request with these of the batch's items, or else with all. Other errors are returned unchanged.
[[nodiscard]] Error locate(const JobBatch& batch, Error error, std::span<const int> items = {});
// Likewise for an error that counts the items of the whole file.
[[nodiscard]] Error locate(const JobFile& file, Error error);
// Makes such an error of one that counts the items of a request, whose first has this place.
[[nodiscard]] Error count_items_from(std::size_t first, Error error);

// The line at which each item starts, or its manifest does. Zero for a script.
[[nodiscard]] std::vector<std::uint32_t> lines_of_items(const JobBatch& batch);

}  // namespace berth::spec
