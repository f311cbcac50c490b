#include "cli/commands/submitting/file_requests.h"

#include "cli/client/job_choice.h"
#include "net/transport/limits.h"
#include "spec/documents/names.h"

namespace berth::cli {

Result<FileRequests> FileRequests::of(const spec::JobFile& file, int jobs_per_request) {
  BERTH_ASSIGN(spec::JobGraph graph, spec::graph_of(file));
  FileRequests requests(file, std::move(graph));
  const spec::JobGraph& own = requests.graph_;
  // Within one request any order will do, so a file that is one keeps its own.
  requests.slices_ = slice_jobs(file, jobs_per_request);
  if (own.has_references() && requests.slices_.size() > 1)
    requests.slices_ = slice_jobs(file, jobs_per_request, own.order());
  requests.slice_of_.resize(own.items().size());
  for (std::size_t number = 0; number < requests.slices_.size(); ++number) {
    const Slice& slice = requests.slices_[number];
    for (std::size_t item = 0; item < slice.indices.size(); ++item)
      requests.slice_of_[slice.place_in_file(item)] = number;
  }
  return requests;
}

Status FileRequests::resolve_earlier_jobs(const Client& client) {
  std::vector<std::string> texts;
  std::vector<std::string> fields;
  for (std::size_t place = 0; place < graph_.items().size(); ++place) {
    for (const spec::Reference& reference : graph_.items()[place].ties.references) {
      if (graph_.find(reference) || !earlier_ids_.try_emplace(reference.text).second) continue;
      texts.push_back(reference.text);
      fields.push_back(fmt::format("jobs[{}].{}", place, reference.field()));
    }
  }
  // The server stops at the first fault without saying where, so that is found by halving.
  std::span<const std::string> rest = texts;
  for (std::size_t at_once = rest.size(); !rest.empty();) {
    const auto part = rest.first(std::min(at_once, rest.size()));
    const Result<std::vector<Subject>> subjects = resolve_jobs(client, part);
    if (subjects) {
      for (std::size_t each = 0; each < part.size(); ++each)
        earlier_ids_[part[each]] = id_of((*subjects)[each]);
      rest = rest.subspan(part.size());
      continue;
    }
    const auto& [code, message] = subjects.error();
    if (code != ErrorCode::not_found && code != ErrorCode::invalid_argument)
      return fail(subjects.error());
    if (part.size() == 1)
      return fail(
          spec::locate(*file_, {code, fields[texts.size() - rest.size()] + ": " + message}));
    at_once = part.size() / 2;
  }
  return {};
}

bool FileRequests::names_earlier_jobs(std::size_t slice) const {
  for (std::size_t item = 0; item < slices_[slice].indices.size(); ++item) {
    for (const spec::Reference& reference :
         graph_.items()[slices_[slice].place_in_file(item)].ties.references) {
      if (!graph_.find(reference)) return true;
    }
  }
  return false;
}

api::JobSubmitRequest FileRequests::make_request(std::size_t slice,
                                                 const Rename& for_other_slice) const {
  api::JobSubmitRequest request = slices_[slice].submit_request();
  for (int item = 0; graph_.has_references() && item < request.job_request_items_size(); ++item) {
    std::vector<spec::Reference> references;
    for (const spec::Reference& reference :
         graph_.items()[slices_[slice].place_in_file(item)].ties.references) {
      std::optional<std::string> text = reference.text;
      if (const auto target = graph_.find(reference)) {
        if (slice_of_[target->places.front()] != slice)
          text = for_other_slice(item, reference, *target);
      } else if (const auto earlier = earlier_ids_.find(reference.text);
                 earlier != earlier_ids_.end()) {
        text = earlier->second;
      }
      if (text) references.push_back({reference.kind, std::move(*text)});
    }
    spec::set_references(*request.mutable_job_request_items(item), references);
  }
  return request;
}

api::JobSubmitRequest FileRequests::to_submit(std::size_t slice,
                                              const std::vector<std::string>& ids) const {
  return make_request(
      slice, [&](std::size_t, const spec::Reference&, const spec::JobGraph::Target& target) {
        const std::string& id = ids.at(target.places.front());
        return target.index ? fmt::format("{}_{}", id, *target.index) : id;
      });
}

Result<v1::DryRunResponse> FileRequests::try_out(const Client& client, std::size_t slice) const {
  std::map<int, std::string> waiting;
  api::JobSubmitRequest request =
      make_request(slice, [&](std::size_t item, const spec::Reference& reference, const auto&) {
        waiting.try_emplace(static_cast<int>(item), reference.text);
        return std::nullopt;
      });
  for (const auto& [item, parent] : waiting) {
    (*request.mutable_job_request_items(item)->mutable_annotations())[spec::annotation::hold] =
        "true";
  }
  auto answer = client.call<v1::DryRunResponse>("berth.v1.Jobs/DryRun", request);
  if (!answer) return slices_[slice].locate(answer.error());
  std::map<std::string, std::string> by_gang;
  for (int item = 0; item < answer->outcomes_size(); ++item) {
    const std::string& gang = graph_.items()[slices_[slice].place_in_file(item)].gang;
    if (waiting.contains(item) && !gang.empty()) by_gang.try_emplace(gang, waiting[item]);
    if (by_gang.contains(gang)) waiting.try_emplace(item, by_gang[gang]);
    v1::DryRunResponse::Outcome& outcome = *answer->mutable_outcomes(item);
    if (!waiting.contains(item) || outcome.exists() || outcome.assignment().never()) continue;
    outcome.set_reason(fmt::format("It depends on {}.", waiting[item]));
  }
  return answer;
}

Result<std::optional<v1::DryRunFileResponse>> FileRequests::try_as_one(const Client& client) const {
  v1::DryRunFileRequest whole;
  for (const spec::JobBatch& batch : file_->batches) {
    api::JobSubmitRequest& request = *whole.add_requests();
    request.set_queue(batch.job_set.queue);
    request.set_job_set_id(batch.job_set.name);
    *request.mutable_job_request_items() = batch.items;
  }
  if (whole.ByteSizeLong() > net::max_request_bytes) return std::nullopt;
  auto answer = client.call<v1::DryRunFileResponse>("berth.v1.Jobs/DryRunFile", whole);
  if (answer) return std::move(*answer);
  const ErrorCode code = answer.error().code;
  if (code == ErrorCode::unimplemented || code == ErrorCode::resource_exhausted)
    return std::nullopt;
  return fail(spec::locate(*file_, answer.error()));
}

Result<std::vector<v1::DryRunResponse::Outcome>> FileRequests::try_all(const Client& client) const {
  if (slices_.size() > 1) {
    BERTH_ASSIGN(const auto whole, try_as_one(client));
    if (whole) return std::vector(whole->outcomes().begin(), whole->outcomes().end());
    warn(fmt::format("the file was tried in {} parts, each as if it came alone", slices_.size()));
  }
  std::vector<v1::DryRunResponse::Outcome> outcomes(graph_.items().size());
  for (std::size_t number = 0; number < slices_.size(); ++number) {
    BERTH_ASSIGN(auto answer, try_out(client, number));
    for (int item = 0; item < answer.outcomes_size(); ++item) {
      outcomes.at(slices_[number].place_in_file(item)) = std::move(*answer.mutable_outcomes(item));
    }
  }
  return outcomes;
}

}  // namespace berth::cli
