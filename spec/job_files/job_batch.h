#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "spec/documents/document.h"
#include "spec/job_files/site_defaults.h"
#include "spec/jobs/job.h"

// What the readers of all kinds of job file take and give.

namespace berth::spec {

// The jobs of one document.
struct JobBatch {
  // Either name is empty if the document does not give it.
  JobSet job_set;
  // As written, without defaults. Never empty.
  JobItems items;

  // The rest is for messages. "FILE:LINE".
  std::string position;
  // Absent for a script.
  Value source;
  // For a manifest: the pod spec of each item.
  std::vector<Value> pods;
  // For a script, by the annotation that a directive became: "FILE:LINE: --OPTION: ".
  std::map<std::string, std::string> directive_places;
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

// What an sbatch script takes from outside.
struct ScriptOptions {
  // Called once, and only for a script.
  std::function<Result<SiteDefaults>()> site = [] { return SiteDefaults(); };
  // These two overrule the script.
  std::string image;
  std::string array;
  std::vector<std::string> arguments;
};

}  // namespace berth::spec
