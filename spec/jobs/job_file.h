#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "spec/documents/document.h"
#include "spec/jobs/job.h"

// Armada's job files: `queue`, `jobSetId` and `jobs`, in YAML or JSON.

namespace berth::spec {

// The jobs of one document.
struct JobBatch {
  // Either name is empty if the document does not give it.
  JobSet job_set;
  // As written, without defaults. Never empty.
  JobItems items;
  // The document, for `locate`.
  Value source;
};

struct JobFile {
  // In file order. Never empty.
  std::vector<JobBatch> batches;
  // Keys that were skipped, each with its place and the nearest known key. Errors under --strict.
  std::vector<std::string> warnings;
  // Constraints that go to the pod without being evaluated. They are valid, also under --strict.
  std::vector<std::string> notes;
  DocumentPtr document;
};

// The path "-" is standard input.
[[nodiscard]] Result<JobFile> read_job_file(const std::filesystem::path& path);
[[nodiscard]] Result<JobFile> parse_job_file(std::string text, std::string source);

// Refuses what every server would refuse, whatever its settings, so that a file which is sent in
// several requests is not found faulty halfway. The error has file, line and field.
[[nodiscard]] Status check_job_file(const JobFile& file);

// Puts file and line on an error of `prepare_jobs`, from this process or from a server, for a
// request that began with the batch's item `first_item`. Other errors are returned unchanged.
[[nodiscard]] Error locate(const JobBatch& batch, Error error, std::size_t first_item = 0);

}  // namespace berth::spec
