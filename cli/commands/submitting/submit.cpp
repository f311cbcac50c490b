#include <unistd.h>

#include <ranges>
#include <set>

#include <fmt/ranges.h>

#include "cli/client/budget_words.h"
#include "cli/client/definitions.h"
#include "cli/client/format.h"
#include "cli/client/job_choice.h"
#include "cli/client/submission.h"
#include "cli/client/tie_flags.h"
#include "cli/client/wait.h"
#include "cli/commands/commands.h"
#include "cli/commands/submitting/file_requests.h"
#include "cli/framework/json_list.h"
#include "model/text.h"
#include "net/transport/endpoint.h"
#include "spec/documents/field_error.h"
#include "spec/documents/names.h"

namespace berth::cli {
namespace {

struct SubmitFlags {
  ClientOptions client;
  JobFileFlags file;
  std::string job_set;
  std::string key;
  TieFlags ties;
  std::vector<std::string> script_arguments;
  bool dry_run = false;
  bool wait = false;
  std::optional<Duration> timeout;
};

Status name_job_sets(const SubmitFlags& flags, spec::JobFile& file) {
  for (spec::JobBatch& batch : file.batches) {
    if (!flags.job_set.empty()) batch.job_set.name = flags.job_set;
    if (batch.job_set.queue.empty()) {
      return invalid("{}: queue is missing; add it to the file, or give --queue", batch.position);
    }
    if (batch.job_set.name.empty()) {
      return invalid("{}: jobSetId is missing; add it to the file, or give --job-set",
                     batch.position);
    }
    if (const Status valid = spec::validate_job_set(batch.job_set); !valid) {
      return invalid("{}: {}", batch.position, valid.error().message);
    }
  }
  return {};
}

Status apply_flags(const TieFlags& ties, const Client& client, spec::JobFile& file) {
  std::error_code ignored;
  const std::string here = std::filesystem::current_path(ignored);
  std::string recent_key;
  for (spec::JobBatch& batch : file.batches) {
    for (api::JobSubmitRequestItem& item : batch.items) {
      BERTH_TRY(apply_tie_flags(ties, item));
      if (recent_key.empty()) recent_key = find_recent_annotation(item);
      // As sbatch does, where the job runs on this machine.
      if (batch.source.exists() || !net::names_this_machine(client.address()) || !is_clean(here))
        continue;
      (*item.mutable_annotations())[spec::annotation::local_directory] = here;
    }
  }
  return recent_key.empty() ? Status() : require_server_with_ties(client, recent_key);
}

// What depends on a job of the file would otherwise depend on an earlier job of that name.
Status check_renaming(const spec::JobFile& file) {
  std::set<std::string> names;
  for (const spec::JobBatch& batch : file.batches) {
    for (const api::JobSubmitRequestItem& item : batch.items) {
      const auto name = item.annotations().find(spec::annotation::name);
      names.insert(name == item.annotations().end() ? "" : name->second);
    }
  }
  if (names.size() == 1) return {};
  return invalid(
      "--name would give one name to jobs that the file tells apart; use --job-set or --label");
}

Status check_runnable(const spec::JobFile& file) {
  for (const spec::JobBatch& batch : file.batches) {
    const Status runnable = spec::check_each("jobs", batch.items, spec::check_runnable);
    if (!runnable) return fail(spec::locate(batch, runnable.error()));
  }
  return {};
}

Status require_queues(const Client& client, const spec::JobFile& file) {
  std::map<std::string, std::vector<const api::JobSubmitRequestItem*>> by_queue;
  for (const spec::JobBatch& batch : file.batches) {
    for (const api::JobSubmitRequestItem& item : batch.items)
      by_queue[batch.job_set.queue].push_back(&item);
  }
  for (const auto& [name, jobs] : by_queue) {
    BERTH_ASSIGN(const v1::QueueStatus queue, find_queue(client, name));
    warn_of_budgets(queue, jobs);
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
  if (outcome.reason().starts_with("It would be cancelled")) return "not run: " + outcome.reason();
  if (!outcome.would_start()) return "wait: " + outcome.reason();
  std::string start =
      fmt::format("start on {}/{} in pool {}", outcome.cluster(), outcome.node(), outcome.pool());
  if (!outcome.would_preempt().empty())
    start += ", preempting " + comma_list(outcome.would_preempt());
  return outcome.reason().empty() ? start : start + ". " + outcome.reason();
}

Status show_dry_run(const Client& client, const SubmitFlags& flags, const spec::JobFile& file) {
  BERTH_ASSIGN(FileRequests requests, FileRequests::of(file, 10'000));
  BERTH_TRY(requests.resolve_earlier_jobs(client));
  BERTH_ASSIGN(const auto outcomes, requests.try_all(client));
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
    for (const int index : slice.indices) {
      const std::string& client_id = slice.batch->items[index].client_id();
      if (!client_id.empty()) request.add_client_ids(client_id);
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
Status check_later_slices(const Client& client, const FileRequests& requests) {
  const std::vector<Slice>& slices = requests.slices();
  Progress progress("Checking");
  for (std::size_t index = 1; index < slices.size(); ++index) {
    // Only a dry run looks at parents, and at the rights to them.
    if (requests.names_earlier_jobs(index)) {
      BERTH_TRY(requests.try_out(client, index));
    } else {
      BERTH_TRY(ask_for_pools(client, slices[index]));
    }
    progress.update(index, slices.size() - 1);
  }
  return {};
}

// The ids are in file order.
Result<std::vector<std::string>> send_jobs(const Client& client, const FileRequests& requests,
                                           const std::string& key) {
  const std::size_t total = requests.graph().items().size();
  std::vector<std::string> ids(total);
  std::size_t sent = 0;
  Progress progress("Submitted");
  for (std::size_t number = 0; number < requests.slices().size(); ++number) {
    const Slice& slice = requests.slices()[number];
    auto answer = client.call<api::JobSubmitResponse>("api.Submit/SubmitJobs",
                                                      requests.to_submit(number, ids));
    if (!answer) {
      Error error = slice.locate(answer.error()).value();
      const bool uncertain =
          error.code == ErrorCode::unavailable || error.code == ErrorCode::deadline_exceeded;
      if (sent > 0 || uncertain) {
        error.message += fmt::format(
            "\nThe server confirmed {} of {}. To send the rest without doubling any, repeat the "
            "command with --key {}",
            with_commas(sent), count_of(total, "job"), shell_word(key));
      }
      return fail(std::move(error));
    }
    for (int item = 0; item < answer->job_response_items_size(); ++item) {
      ids.at(slice.place_in_file(item)) = answer->job_response_items(item).job_id();
    }
    progress.update(sent += slice.indices.size(), total);
  }
  return ids;
}

// `earlier_sets` has the job set of each job that was there before.
std::string word_submission(const spec::JobBatch& batch, std::uint64_t new_jobs,
                            const std::multiset<std::string>& earlier_sets) {
  const std::size_t known = earlier_sets.size();
  std::string text = fmt::format("Submitted {} to queue {}, job set {}.", count_of(new_jobs, "job"),
                                 batch.job_set.queue, batch.job_set.name);
  if (known == 0) return text;
  const std::set<std::string> names(earlier_sets.begin(), earlier_sets.end());
  return fmt::format(
      "{} {} already existed under the same client {}, in {}.", text, count_of(known, "job"),
      known == 1 ? "id" : "ids",
      names.size() == 1 ? "job set " + *names.begin() : count_of(names.size(), "job set"));
}

void print_submitted(const SubmitFlags& flags, const spec::JobFile& file,
                     const spec::JobGraph& graph, const std::vector<std::string>& ids,
                     ExistingJobs existing) {
  Json list = Json::array();
  std::vector<std::string> remarks;
  auto id = ids.begin();
  for (const spec::JobBatch& batch : file.batches) {
    std::multiset<std::string> earlier_sets;
    std::uint64_t new_jobs = 0;
    for (const api::JobSubmitRequestItem& item : batch.items) {
      const spec::JobTies& ties = graph.items()[id - ids.begin()].ties;
      const std::uint32_t tasks = ties.array ? ties.array->indices->size() : 1;
      const auto [job, is_new] = existing.try_emplace(*id++, batch.job_set.name);
      if (!is_new) earlier_sets.insert(job->second);
      new_jobs += is_new ? tasks : 0;
      if (!flags.client.json) continue;
      list.push_back({{"id", job->first},
                      {"name", text_json(ties.name)},
                      {"tasks", ties.array ? Json(tasks) : Json()},
                      {"queue", batch.job_set.queue},
                      {"job_set", job->second},
                      {"client_id", item.client_id()},
                      {"existed", !is_new}});
    }
    remarks.push_back(word_submission(batch, new_jobs, earlier_sets));
  }
  if (flags.client.json) return print_json(list);
  const bool floods_the_screen = ids.size() > 20 && isatty(STDOUT_FILENO) != 0;
  if (!floods_the_screen) print_line(fmt::format("{}", fmt::join(ids, "\n")));
  for (const std::string& remark : remarks) note(remark);
}

Result<int> wait_for_submitted(const Client& client, const SubmitFlags& flags,
                               const spec::JobGraph& graph, const std::vector<std::string>& ids) {
  v1::JobFilter filter;
  for (std::size_t place = 0; place < ids.size(); ++place) {
    graph.items()[place].ties.array ? filter.add_array_ids(ids[place])
                                    : filter.add_job_ids(ids[place]);
  }
  BERTH_ASSIGN(const Tally tally, wait_for_jobs(client, filter, flags.timeout));
  if (flags.client.json) {
    // In file order, with an array's tasks in place of it.
    BERTH_ASSIGN(const auto listed, list_jobs(client, filter));
    std::multimap<std::string, const v1::JobSummary*> by_item;
    for (const v1::JobSummary& job : std::views::reverse(listed)) {
      by_item.emplace(job.array_id().empty() ? job.job_id() : job.array_id(), &job);
    }
    std::vector<v1::JobSummary> jobs;
    for (const std::string& id : ids) {
      for (auto [each, end] = by_item.equal_range(id); each != end; ++each)
        jobs.push_back(*each->second);
    }
    print_json_list(jobs, job_json);
  } else {
    note(tally.text());
  }
  return exit_code_for(tally);
}

Result<int> submit_file(SubmitFlags& flags) {
  if (flags.dry_run && flags.wait) return invalid("--dry-run submits nothing to --wait for");
  if (flags.timeout && !flags.wait) return invalid("--timeout needs --wait");
  if (flags.key.size() > 80 || !is_clean(flags.key)) {
    return invalid("--key must be text of at most 80 bytes");
  }
  const auto site = [&] { return Client::connect(flags.client).and_then(ask_for_site_defaults); };
  BERTH_ASSIGN(spec::JobFile file,
               load_job_file(
                   flags.file,
                   {.site = site, .array = flags.ties.array, .arguments = flags.script_arguments}));
  BERTH_TRY(check_runnable(file));
  if (!flags.ties.name.empty()) BERTH_TRY(check_renaming(file));
  if (!flags.ties.are_given()) BERTH_TRY(spec::check_job_file(file));
  BERTH_TRY(name_job_sets(flags, file));
  BERTH_ASSIGN(const Client client, Client::connect(flags.client));
  BERTH_TRY(resolve_parents(client, flags.ties));
  BERTH_TRY(apply_flags(flags.ties, client, file));
  if (flags.ties.are_given()) BERTH_TRY(spec::check_job_file(file));
  BERTH_TRY(require_queues(client, file));
  if (!flags.key.empty()) fill_client_ids(file, flags.key);
  if (flags.dry_run) return show_dry_run(client, flags, file).map([] { return 0; });

  BERTH_ASSIGN(const ExistingJobs existing, find_existing_jobs(client, file));
  const std::string key = flags.key.empty() ? unique_token() : flags.key;
  fill_client_ids(file, key);
  BERTH_ASSIGN(FileRequests requests, FileRequests::of(file, 2000));
  BERTH_TRY(requests.resolve_earlier_jobs(client));
  BERTH_TRY(check_later_slices(client, requests));
  if (requests.slices().size() > 10 && flags.key.empty()) {
    note("If this is interrupted, repeat it with --key " + key);
  }
  BERTH_ASSIGN(const auto ids, send_jobs(client, requests, key));

  if (!flags.wait || !flags.client.json)
    print_submitted(flags, file, requests.graph(), ids, existing);
  return flags.wait ? wait_for_submitted(client, flags, requests.graph(), ids) : 0;
}

}  // namespace

void add_submit_command(Command& root) {
  Command& command =
      root.add("submit", "Submit the jobs in a file",
               {"berth submit jobs.yaml --wait", "berth submit jobs.yaml --dry-run",
                "berth submit train.sbatch --image pytorch/pytorch --after prepare -- --epochs 3"});
  command.details =
      "Checks the whole file first, and prints the ids of its jobs and arrays in file order. An "
      "sbatch script's arguments follow --.";
  auto& flags = command.keep<SubmitFlags>();
  command.trailing = &flags.script_arguments;
  command.takes_command = false;
  add_job_file_options(command, flags.file);
  add_tie_options(command, flags.ties);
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
