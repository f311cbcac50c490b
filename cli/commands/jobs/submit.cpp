#include <unistd.h>

#include <set>

#include <fmt/ranges.h>

#include "cli/client/definitions.h"
#include "cli/client/format.h"
#include "cli/client/submission.h"
#include "cli/client/wait.h"
#include "cli/commands/commands.h"
#include "cli/framework/json_list.h"
#include "model/text.h"

namespace berth::cli {
namespace {

struct SubmitFlags {
  ClientOptions client;
  JobFileFlags file;
  std::string job_set;
  std::string key;
  bool dry_run = false;
  bool wait = false;
  std::optional<Duration> timeout;
};

Status name_job_sets(const SubmitFlags& flags, spec::JobFile& file) {
  for (spec::JobBatch& batch : file.batches) {
    if (!flags.job_set.empty()) batch.job_set.name = flags.job_set;
    if (batch.job_set.queue.empty()) {
      return batch.source.error("queue is missing; add it to the file, or give --queue");
    }
    if (batch.job_set.name.empty()) {
      return batch.source.error("jobSetId is missing; add it to the file, or give --job-set");
    }
    if (const Status valid = spec::validate_job_set(batch.job_set); !valid) {
      return batch.source.error("{}", valid.error().message);
    }
  }
  return {};
}

Status require_queues(const Client& client, const spec::JobFile& file) {
  std::set<std::string> queues;
  for (const spec::JobBatch& batch : file.batches) queues.insert(batch.job_set.queue);
  for (const std::string& queue : queues) {
    BERTH_TRY(find_queue(client, queue));
  }
  return {};
}

Json dry_run_json(const v1::DryRunResponse::Outcome& outcome) {
  Json entry = assignment_json(outcome.assignment());
  if (outcome.would_start()) entry["pool"] = outcome.pool();
  entry.update({{"would_start", outcome.would_start()},
                {"exists", outcome.exists()},
                {"would_be_rejected", outcome.assignment().never()},
                {"cluster", text_json(outcome.cluster())},
                {"node", text_json(outcome.node())},
                {"would_preempt", json_list(outcome.would_preempt())},
                {"reason", text_json(outcome.reason())}});
  return entry;
}

std::string dry_run_text(const v1::DryRunResponse::Outcome& outcome) {
  if (outcome.exists()) return "be no new job: " + outcome.reason();
  if (outcome.assignment().never()) return "be rejected: " + outcome.reason();
  if (!outcome.would_start()) return "wait: " + outcome.reason();
  std::string start =
      fmt::format("start on {}/{} in pool {}", outcome.cluster(), outcome.node(), outcome.pool());
  if (outcome.would_preempt().empty()) return start;
  return fmt::format("{}, preempting {}", start, fmt::join(outcome.would_preempt(), ", "));
}

Status show_dry_run(const Client& client, const SubmitFlags& flags, const spec::JobFile& file) {
  const std::vector<Slice> slices = slice_jobs(file, 10'000);
  std::vector<v1::DryRunResponse::Outcome> outcomes;
  for (const Slice& slice : slices) {
    auto answer = client.call<v1::DryRunResponse>("berth.v1.Jobs/DryRun", slice.submit_request());
    if (!answer) return slice.locate(answer.error());
    for (auto& outcome : *answer->mutable_outcomes()) outcomes.push_back(std::move(outcome));
  }
  if (slices.size() > 1) {
    warn(fmt::format("the file was tried in {} parts, each as if it came alone", slices.size()));
  }
  if (flags.client.json) {
    print_json_list(outcomes, dry_run_json);
    return {};
  }

  const std::vector<std::string> labels = job_labels(file);
  Table table({"JOB", "POOLS", "WOULD"});
  for (std::size_t index = 0; index < outcomes.size(); ++index) {
    table.add({labels.at(index),
               fmt::format("{}", fmt::join(outcomes[index].assignment().pools(), ", ")),
               dry_run_text(outcomes[index])});
  }
  table.print();
  if (const auto known = std::ranges::count_if(outcomes, &v1::DryRunResponse::Outcome::exists)) {
    note(fmt::format("{} of {} already {}.", with_commas(known), count_of(outcomes.size(), "job"),
                     known == 1 ? "exists" : "exist"));
  }
  note("Nothing was submitted.");
  return {};
}

// A client id makes the server take a job once, however often it is sent.
void fill_client_ids(spec::JobFile& file, const std::string& key) {
  std::size_t number = 0;
  for (spec::JobBatch& batch : file.batches) {
    for (api::JobSubmitRequestItem& item : batch.items) {
      ++number;
      if (item.client_id().empty()) item.set_client_id(fmt::format("{}-{}", key, number));
    }
  }
}

// By id, with their job sets.
using ExistingJobs = std::map<std::string, std::string>;

// Armada's reply to a submission does not tell new jobs from those that its client ids had already.
Result<ExistingJobs> find_existing_jobs(const Client& client, const spec::JobFile& file) {
  ExistingJobs existing;
  for (const Slice& slice : slice_jobs(file, 10'000)) {
    v1::FindClientIdsRequest request;
    request.set_queue(slice.batch->job_set.queue);
    for (const auto& item : std::span(slice.batch->items.data() + slice.first, slice.count)) {
      if (!item->client_id().empty()) request.add_client_ids(item->client_id());
    }
    if (request.client_ids().empty()) continue;
    const auto known = client.call<v1::KnownClientIds>("berth.v1.Jobs/FindClientIds", request);
    // Armada, or an earlier release.
    if (!known && known.error().code == ErrorCode::unimplemented) break;
    BERTH_TRY(known);
    for (const auto& [client_id, job] : known->jobs()) existing[job.job_id()] = job.job_set();
  }
  return existing;
}

// The first request is all or nothing by itself. The others are tried on the server beforehand,
// since only it knows its priority classes and limits.
Status check_later_slices(const Client& client, std::span<const Slice> slices) {
  Progress progress("Checking");
  for (std::size_t index = 1; index < slices.size(); ++index) {
    BERTH_TRY(ask_for_pools(client, slices[index]));
    progress.update(index, slices.size() - 1);
  }
  return {};
}

Result<std::vector<std::string>> send_jobs(const Client& client, std::span<const Slice> slices,
                                           const std::string& key) {
  std::size_t total = 0;
  for (const Slice& slice : slices) total += slice.count;

  std::vector<std::string> ids;
  Progress progress("Submitted");
  for (const Slice& slice : slices) {
    auto answer =
        client.call<api::JobSubmitResponse>("api.Submit/SubmitJobs", slice.submit_request());
    if (!answer) {
      Error error = slice.locate(answer.error()).value();
      const bool uncertain =
          error.code == ErrorCode::unavailable || error.code == ErrorCode::deadline_exceeded;
      if (!ids.empty() || uncertain) {
        error.message += fmt::format(
            "\nThe server confirmed {} of {}. To send the rest without doubling any, repeat the "
            "command with --key {}",
            with_commas(ids.size()), count_of(total, "job"), shell_word(key));
      }
      return fail(std::move(error));
    }
    for (const auto& item : answer->job_response_items()) ids.push_back(item.job_id());
    progress.update(ids.size(), total);
  }
  return ids;
}

// `earlier_sets` has the job set of each job that was there before.
std::string word_submission(const spec::JobBatch& batch,
                            const std::multiset<std::string>& earlier_sets) {
  const std::size_t known = earlier_sets.size();
  std::string text = fmt::format("Submitted {} to queue {}, job set {}.",
                                 count_of(batch.items.size() - known, "job"), batch.job_set.queue,
                                 batch.job_set.name);
  if (known == 0) return text;
  const std::set<std::string> names(earlier_sets.begin(), earlier_sets.end());
  return fmt::format(
      "{} {} already existed under the same client {}, in {}.", text, count_of(known, "job"),
      known == 1 ? "id" : "ids",
      names.size() == 1 ? "job set " + *names.begin() : count_of(names.size(), "job set"));
}

void print_submitted(const SubmitFlags& flags, const spec::JobFile& file,
                     const std::vector<std::string>& ids, ExistingJobs existing) {
  Json list = Json::array();
  std::vector<std::string> remarks;
  auto id = ids.begin();
  for (const spec::JobBatch& batch : file.batches) {
    std::multiset<std::string> earlier_sets;
    for (const api::JobSubmitRequestItem& item : batch.items) {
      const auto [job, is_new] = existing.try_emplace(*id++, batch.job_set.name);
      if (!is_new) earlier_sets.insert(job->second);
      if (!flags.client.json) continue;
      list.push_back({{"id", job->first},
                      {"queue", batch.job_set.queue},
                      {"job_set", job->second},
                      {"client_id", item.client_id()},
                      {"existed", !is_new}});
    }
    remarks.push_back(word_submission(batch, earlier_sets));
  }
  if (flags.client.json) return print_json(list);
  const bool floods_the_screen = ids.size() > 20 && isatty(STDOUT_FILENO) != 0;
  if (!floods_the_screen) print_line(fmt::format("{}", fmt::join(ids, "\n")));
  for (const std::string& remark : remarks) note(remark);
}

Result<int> wait_for_submitted(const Client& client, const SubmitFlags& flags,
                               const std::vector<std::string>& ids) {
  v1::JobFilter filter;
  filter.mutable_job_ids()->Add(ids.begin(), ids.end());
  BERTH_ASSIGN(const Tally tally, wait_for_jobs(client, filter, flags.timeout));
  if (flags.client.json) {
    BERTH_ASSIGN(const auto jobs, find_jobs(client, ids));
    print_json_list(jobs, job_json);
  } else {
    note(tally.text());
  }
  return exit_code_for(tally);
}

Result<int> submit_file(const SubmitFlags& flags) {
  if (flags.dry_run && flags.wait) return invalid("--dry-run submits nothing to --wait for");
  if (flags.timeout && !flags.wait) return invalid("--timeout needs --wait");
  if (flags.key.size() > 80 || !is_clean(flags.key)) {
    return invalid("--key must be text of at most 80 bytes");
  }
  BERTH_ASSIGN(spec::JobFile file, load_job_file(flags.file));
  BERTH_TRY(name_job_sets(flags, file));
  BERTH_ASSIGN(const Client client, Client::connect(flags.client));
  BERTH_TRY(require_queues(client, file));
  if (!flags.key.empty()) fill_client_ids(file, flags.key);
  if (flags.dry_run) return show_dry_run(client, flags, file).map([] { return 0; });

  BERTH_ASSIGN(const ExistingJobs existing, find_existing_jobs(client, file));
  const std::string key = flags.key.empty() ? unique_token() : flags.key;
  fill_client_ids(file, key);
  const std::vector<Slice> slices = slice_jobs(file, 2000);
  BERTH_TRY(check_later_slices(client, slices));
  if (slices.size() > 10 && flags.key.empty()) {
    note("If this is interrupted, repeat it with --key " + key);
  }
  BERTH_ASSIGN(const auto ids, send_jobs(client, slices, key));

  if (!flags.wait || !flags.client.json) print_submitted(flags, file, ids, existing);
  return flags.wait ? wait_for_submitted(client, flags, ids) : 0;
}

}  // namespace

void add_submit_command(Command& root) {
  Command& command =
      root.add("submit", "Submit the jobs in a file",
               {"berth submit jobs.yaml --wait", "berth submit jobs.yaml --dry-run"});
  command.details = "Checks the whole file first, and prints the jobs' ids in file order.";
  auto& flags = command.keep<SubmitFlags>();
  add_job_file_options(command, flags.file);
  command.option("--job-set", flags.job_set, "Use this job set instead of the file's")
      .value("NAME");
  command.flag("--dry-run", flags.dry_run,
               "Store nothing; say whether each job would start now, and whom it would preempt");
  command.flag("--wait", flags.wait, "Wait for the jobs, and exit 0 only if all succeed");
  command.option("--timeout", flags.timeout, "With --wait: exit 124 after this long").value("TIME");
  command.option("--key", flags.key,
                 "Names this submission: repeated with the same key, it doubles no job");
  add_client_options(command, flags.client);
  command.action([&flags] { return submit_file(flags); });
}

}  // namespace berth::cli
