#include "kube/object.h"

#include "model/text.h"
#include "net/text/encoding.h"
#include "spec/documents/json_text.h"

namespace berth::kube {
namespace {

std::string exact_entry(Value map, std::string_view key) {
  const Value entry = map[key];
  return entry.key() == key ? text_of(entry) : std::string();
}

}  // namespace

Result<Object> Object::parse(std::string_view json) {
  Object object;
  BERTH_ASSIGN(object.document_, spec::parse_json_document(json, "the API server's answer"));
  if (const auto roots = object.document_->roots(); !roots.empty()) object.root_ = roots.front();
  return object;
}

std::int64_t integer_of(Value value) { return to_number<std::int64_t>(value.text()).value_or(0); }

Time time_of(Value value) {
  return value.text().empty() ? Time{} : parse_time(value.text()).value_or(Time{});
}

std::string json_string(std::string_view text) {
  std::string json;
  spec::append_json_string(json, text);
  return json;
}

std::string label_of(Value object, std::string_view key) {
  return exact_entry(object["metadata"]["labels"], key);
}

std::string annotation_of(Value object, std::string_view key) {
  return exact_entry(object["metadata"]["annotations"], key);
}

Value condition_of(Value object, std::string_view type) {
  for (const Value condition : object["status"]["conditions"]) {
    if (condition["type"].text() == type) return condition;
  }
  return {};
}

Value true_condition(Value object, std::string_view type) {
  const Value condition = condition_of(object, type);
  return condition["status"].text() == "True" ? condition : Value();
}

std::string Resource::path(std::string_view name_space, std::string_view name) const {
  std::string path = fmt::format("/{}/{}", group().empty() ? "api" : "apis", api_version);
  if (!name_space.empty()) path += "/namespaces/" + net::url_encode(name_space);
  path += fmt::format("/{}", plural);
  if (!name.empty()) path += "/" + net::url_encode(name);
  return path;
}

std::string_view Resource::group() const {
  const std::size_t slash = api_version.find('/');
  return slash == std::string_view::npos ? std::string_view() : api_version.substr(0, slash);
}

}  // namespace berth::kube
