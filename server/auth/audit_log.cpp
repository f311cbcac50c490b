#include "server/auth/audit_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <vector>

#include <nlohmann/json.hpp>

#include "armada/submit.pb.h"
#include "model/text.h"
#include "net/rpc/status_codes.h"
#include "os/clock.h"
#include "os/log.h"
#include "server/messages/encoded_jobs.h"
#include "spec/wire/proto_json.h"

namespace berth::server {
namespace {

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

}  // namespace

void AuditLog::record(const net::CallInfo& call, std::string_view user,
                      const google::protobuf::Message& request, const Status& outcome) {
  const std::string& method = call.method->full_name();
  const std::string_view code = outcome ? "OK" : net::name_of(outcome.error().code);
  const std::string subject = audited_request(request, outcome);
  if (!file_.empty()) {
    const Status written = append(fmt::format(
        R"({{"time":"{}","user":{},"peer":"{}","method":"{}","outcome":"{}","request":{}}})"
        "\n",
        format_time(os::now()), nlohmann::json(clean_text(user)).dump(), call.peer, method, code,
        subject));
    if (written) return;
    log::error("the audit record goes to this log instead", {{"reason", written.error().message}});
  }
  log::info("audit", {{"user", user},
                      {"peer", call.peer},
                      {"method", method},
                      {"outcome", code},
                      {"request", subject}});
}

// The file is opened for each record, so that it can be rotated without a signal.
Status AuditLog::append(const std::string& line) {
  const std::lock_guard lock(mutex_);
  const int file = ::open(file_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  const ssize_t written = file < 0 ? -1 : ::write(file, line.data(), line.size());
  const int problem = written < 0 ? errno : ENOSPC;
  if (file >= 0) ::close(file);
  if (written == std::ssize(line)) return {};
  return fail(ErrorCode::failed_precondition, "auth.auditLog: cannot write {}: {}", file_.string(),
              std::generic_category().message(problem));
}

}  // namespace berth::server
