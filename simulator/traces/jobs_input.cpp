#include "simulator/traces/jobs_input.h"

#include "model/text.h"
#include "net/text/encoding.h"
#include "os/files.h"
#include "spec/documents/document.h"

namespace berth::simulator {
namespace {

using TraceParser = Result<Trace> (*)(std::string_view, std::string_view, QueueBy);

// Null for a job file. The content decides where it can, so that a pipe works. A file that is too
// faulty to be recognised goes to the reader that its name suggests, whose error is the useful one.
TraceParser parser_for(const std::filesystem::path& path, std::string_view text) {
  const std::string extension =
      lower_case((path.extension() == ".gz" ? path.stem() : path).extension().string());
  if (looks_like_job_list(text)) return parse_job_list;
  if (extension == ".yaml" || extension == ".yml" || extension == ".json") return nullptr;
  if (looks_like_itp(text)) return parse_itp;
  if (looks_like_sacct(text)) return parse_sacct;
  if (looks_like_swf(text) || extension == ".swf") return parse_swf;
  return extension == ".csv" || extension == ".tsv" ? parse_itp : nullptr;
}

Result<std::string> unpacked(std::string bytes, std::string_view source) {
  if (!net::looks_gzipped(bytes)) return bytes;
  Result<std::string> plain = net::gunzip(bytes, os::max_file_bytes);
  if (plain) return plain;
  if (plain.error().code == ErrorCode::resource_exhausted) {
    return invalid("{}: unpacks to over {} GiB; simulate a shorter period", source,
                   os::max_file_bytes >> 30);
  }
  return invalid("{}: the gzip data is damaged or cut short; fetch the file again", source);
}

}  // namespace

Result<JobsInput> read_jobs_input(const std::filesystem::path& path, QueueBy queue_by) {
  const std::string source = os::display_name(path);
  BERTH_ASSIGN(std::string text, os::read_file(path));
  BERTH_ASSIGN(text, unpacked(std::move(text), source));
  BERTH_ASSIGN(text, spec::decode_text(std::move(text), source));
  const TraceParser parse = parser_for(path, text);
  if (parse == nullptr) return JobsInput(std::move(text));
  BERTH_ASSIGN(Trace trace, parse(text, source, queue_by));
  return JobsInput(std::move(trace));
}

}  // namespace berth::simulator
