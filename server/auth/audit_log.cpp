#include "server/auth/audit_log.h"

#include <vector>

#include <nlohmann/json.hpp>

#include "armada/submit.pb.h"
#include "model/text.h"
#include "net/rpc/status_codes.h"
#include "os/clock.h"
#include "os/log.h"
#include "server/messages/encoded_parts.h"
#include "spec/wire/proto_json.h"

namespace berth::server {
namespace {

constexpr std::size_t audit_bytes_per_write = 1 << 20;

// The request's own texts, and the lengths of its lists.
nlohmann::ordered_json outline_request(const google::protobuf::Message& request) {
  using google::protobuf::FieldDescriptor;
  const auto& reflection = *request.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(request, &fields);
  auto outline = nlohmann::ordered_json::object();
  for (const FieldDescriptor* field : fields) {
    if (field->is_repeated()) {
      outline[field->json_name()] = reflection.FieldSize(request, field);
    } else if (field->type() == FieldDescriptor::TYPE_STRING) {
      outline[field->json_name()] = clean_text(reflection.GetString(request, field), 256);
    } else if (field->type() == FieldDescriptor::TYPE_MESSAGE) {
      outline[field->json_name()] = outline_request(reflection.GetMessage(request, field));
    }
  }
  if (const auto* submit = dynamic_cast<const api::JobSubmitRequest*>(&request)) {
    outline["jobRequestItems"] = encoded_jobs(*submit).size();
  }
  return outline;
}

// A call that failed is only outlined, so that a caller without rights cannot fill the disk fast.
std::string audited_request(const google::protobuf::Message& request, const Status& outcome) {
  constexpr std::size_t most_bytes = 1 << 20;
  const bool in_full = outcome && request.GetDescriptor() != api::JobSubmitRequest::descriptor() &&
                       request.ByteSizeLong() <= most_bytes;
  return in_full ? spec::to_json(request) : outline_request(request).dump();
}

std::string_view outcome_name(const Status& outcome) {
  return outcome ? "OK" : net::name_of(outcome.error().code);
}

}  // namespace

AuditLog::AuditLog(std::filesystem::path file) {
  if (!file.empty()) file_.emplace(std::move(file));
  thread_ = std::jthread([this](const std::stop_token& stop) { write_until_stopped(stop); });
}

void AuditLog::record(const net::CallInfo& call, std::string_view user,
                      const google::protobuf::Message& request, Status outcome,
                      std::function<void()> then) {
  add({os::now(), call.peer, call.method->full_name(), user, &request, std::move(outcome),
       std::move(then)});
}

void AuditLog::record_own_act(std::string_view act, std::string details, Status outcome) {
  add({os::now(), "", act, "", nullptr, std::move(outcome), [] {}, std::move(details)});
}

void AuditLog::add(Record record) {
  {
    const std::lock_guard lock(mutex_);
    waiting_.push_back(std::move(record));
    ++taken_;
  }
  changed_.notify_all();
}

void AuditLog::flush() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this, taken = taken_] { return written_ >= taken; });
}

void AuditLog::write_until_stopped(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !waiting_.empty(); })) {
    std::deque<Record> records = std::exchange(waiting_, {});
    const std::uint64_t taken = taken_;
    lock.unlock();
    while (!records.empty()) write_some(records);
    lock.lock();
    written_ = taken;
    changed_.notify_all();
  }
}

// Many records share a write, so a slow disk makes longer writes rather than a longer line.
void AuditLog::write_some(std::deque<Record>& records) {
  std::vector<std::string> requests;
  std::string lines;
  for (std::size_t bytes = 0; bytes < audit_bytes_per_write && requests.size() < records.size();) {
    const Record& record = records[requests.size()];
    requests.push_back(record.request == nullptr
                           ? record.details
                           : audited_request(*record.request, record.outcome));
    bytes += requests.back().size();
    if (!file_) continue;
    lines += fmt::format(
        R"({{"time":"{}","user":{},"peer":"{}","method":"{}","outcome":"{}","request":{}}})"
        "\n",
        format_time(record.at), nlohmann::json(clean_text(record.user)).dump(), record.peer,
        record.method, outcome_name(record.outcome), requests.back());
  }
  const Status filed = file_ ? file_->append(std::move(lines)) : Status();
  if (!filed) {
    log::error("the audit record goes to this log instead", {{"reason", filed.error().message}});
  }
  for (const std::string& request : requests) {
    const Record& record = records.front();
    if (!file_ || !filed) {
      log::info("audit", {{"user", record.user},
                          {"peer", record.peer},
                          {"method", record.method},
                          {"outcome", outcome_name(record.outcome)},
                          {"request", request}});
    }
    record.then();
    records.pop_front();
  }
}

}  // namespace berth::server
