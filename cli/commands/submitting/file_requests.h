#pragma once

#include <string>
#include <vector>

#include "berth/v1/jobs.pb.h"
#include "cli/client/submission.h"

namespace berth::cli {

// A job file as requests. The server knows only the names within one request, so parents are sent
// first, and later requests name them by their ids. The file must outlive it.
class FileRequests {
 public:
  [[nodiscard]] static Result<FileRequests> of(const spec::JobFile& file, int jobs_per_request);

  [[nodiscard]] const std::vector<Slice>& slices() const { return slices_; }
  [[nodiscard]] const spec::JobGraph& graph() const { return graph_; }

  // Fixes what the names of earlier jobs stand for, and refuses an unknown one by its line.
  [[nodiscard]] Status resolve_earlier_jobs(const Client& client);

  [[nodiscard]] bool names_earlier_jobs(std::size_t slice) const;

  // `ids` is by place in the file, and has those of all earlier slices.
  [[nodiscard]] api::JobSubmitRequest to_submit(std::size_t slice,
                                                const std::vector<std::string>& ids) const;

  // Tries the slice as if it came alone. A job with a parent in another slice would wait for that.
  [[nodiscard]] Result<v1::DryRunResponse> try_out(const Client& client, std::size_t slice) const;
  // By place in the file. A file that is too large for one request, or for an earlier release of
  // the server, is tried slice by slice, with a warning.
  [[nodiscard]] Result<std::vector<v1::DryRunResponse::Outcome>> try_all(
      const Client& client) const;

 private:
  FileRequests(const spec::JobFile& file, spec::JobGraph graph)
      : file_(&file), graph_(std::move(graph)) {}

  // Nothing leaves the reference out.
  using Rename = std::function<std::optional<std::string>(std::size_t item, const spec::Reference&,
                                                          const spec::JobGraph::Target&)>;
  [[nodiscard]] api::JobSubmitRequest make_request(std::size_t slice,
                                                   const Rename& for_other_slice) const;
  // Nothing if the server cannot try the file as one.
  [[nodiscard]] Result<std::optional<v1::DryRunFileResponse>> try_as_one(
      const Client& client) const;

  const spec::JobFile* file_;
  spec::JobGraph graph_;
  std::vector<Slice> slices_;
  // By place in the file.
  std::vector<std::size_t> slice_of_;
  std::map<std::string, std::string> earlier_ids_;
};

}  // namespace berth::cli
