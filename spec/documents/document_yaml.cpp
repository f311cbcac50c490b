#include <algorithm>
#include <map>
#include <set>
#include <sstream>
#include <stdexcept>

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "model/text.h"
#include "spec/documents/document_builder.h"

namespace berth::spec {
namespace {

constexpr std::string_view merge_key = "<<";

// An exception is the only way to stop the library's parser.
struct YamlRefusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

void stop_parser_unless(const Status& status) {
  if (!status) throw YamlRefusal(status.error().message);
}

std::uint32_t line_of_mark(const YAML::Mark& mark) { return std::max(mark.line, 0) + 1; }

std::size_t nesting_of(Value value) {
  if (!value.is_map() && !value.is_list()) return 0;
  std::size_t deepest = 0;
  for (const Value child : value) deepest = std::max(deepest, nesting_of(child));
  return deepest + 1;
}

class YamlEvents final : public YAML::EventHandler {
 public:
  explicit YamlEvents(DocumentBuilder& builder) : builder_(builder) {}

  void OnDocumentStart(const YAML::Mark& mark) override {
    // On a stray comma the library makes empty documents for ever.
    if (mark.pos == document_start_) refuse(mark, "not valid YAML: unexpected character");
    document_start_ = mark.pos;
    anchors_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (builder_.expects_key()) refuse(mark, "a key is empty or null; put it in quotes");
    builder_.null(line_of_mark(mark));
    remember(anchor, builder_.document().entries.size() - 1);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    if (text.find('\0') != std::string::npos) refuse(mark, "the text holds a NUL; remove it");
    if (!is_clean(text)) refuse(mark, "the text is not valid UTF-8; save the file as UTF-8");
    if (builder_.expects_key()) {
      if (text.starts_with("\xC2\xA0")) {
        refuse(mark, "the line is indented with non-breaking spaces; use plain ones");
      }
      builder_.key(text, line_of_mark(mark));
      return;
    }
    // Such a line reads as one value, where a key and a value were meant.
    if (tag == "?" && text.find(":\xC2\xA0") < text.find(' ')) {
      refuse(mark,
             "a colon is followed by a non-breaking space; use a plain one, or quote the text");
    }
    builder_.scalar(text, tag == "!" || tag.ends_with(":str"), line_of_mark(mark));
    remember(anchor, builder_.document().entries.size() - 1);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (builder_.expects_key()) refuse(mark, "an alias cannot be a key");
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) refuse(mark, "the alias is inside its own anchor, or names a key");
    const Anchored& anchored = found->second;
    if (builder_.depth() + anchored.nesting > max_document_depth) {
      stop_parser_unless(builder_.too_deep(line_of_mark(mark)));
    }
    aliased_values_ += anchored.entries.size();
    aliased_bytes_ += anchored.bytes;
    if (aliased_values_ > max_alias_values || aliased_bytes_ > max_alias_bytes) {
      refuse(mark,
             fmt::format("aliases expand past the limit of {} values or {} MiB; split the file",
                         max_alias_values, max_alias_bytes >> 20));
    }
    builder_.copy(anchored.entries, line_of_mark(mark));
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(ValueKind::list, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(ValueKind::map, mark, anchor);
  }
  void OnMapEnd() override {
    expand_merge_keys(builder_.innermost());
    close();
  }

 private:
  // A copy, since merging moves the entries of the document.
  struct Anchored {
    std::vector<Document::Entry> entries;
    std::size_t bytes = 0;
    std::size_t nesting = 0;
  };

  [[noreturn]] void refuse(std::uint32_t line, std::string_view problem) const {
    throw YamlRefusal(builder_.error(line, problem).value().message);
  }
  [[noreturn]] void refuse(const YAML::Mark& mark, std::string_view problem) const {
    refuse(line_of_mark(mark), problem);
  }

  void open(ValueKind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (builder_.expects_key()) {
      refuse(mark, "a key must be text; if this is a {{ template }}, fill it in or quote it");
    }
    stop_parser_unless(builder_.open(kind, line_of_mark(mark)));
    open_anchors_.push_back(anchor);
  }

  void close() {
    const std::uint32_t index = builder_.innermost();
    stop_parser_unless(builder_.close());
    remember(open_anchors_.back(), index);
    open_anchors_.pop_back();
  }

  // The value at `index` is the last in the document.
  void remember(YAML::anchor_t anchor, std::uint32_t index) {
    if (anchor == YAML::NullAnchor) return;
    const Document& document = builder_.document();
    Anchored& anchored = anchors_[anchor];
    anchored.entries.assign(document.entries.begin() + index, document.entries.end());
    anchored.nesting = nesting_of(Value(&document, index));
    for (const Document::Entry& entry : anchored.entries) {
      anchored.bytes += entry.key.size + entry.text.size;
    }
    anchored_values_ += anchored.entries.size();
    if (anchored_values_ > max_alias_values) {
      refuse(anchored.entries.front().line,
             fmt::format("anchors and aliases expand past the limit of {} values; split the file",
                         max_alias_values));
    }
  }

  std::vector<Value> merge_sources(Value map) const {
    std::vector<Value> sources;
    for (const Value entry : map) {
      if (entry.key() != merge_key) continue;
      if (!entry.is_list()) sources.push_back(entry);
      if (!entry.is_list()) continue;
      for (const Value item : entry) sources.push_back(item);
    }
    for (const Value source : sources) {
      if (!source.is_map()) refuse(source.line(), "<< takes a map or a list of maps");
    }
    return sources;
  }

  // The map's own keys win over merged ones, and earlier sources over later ones.
  void expand_merge_keys(std::uint32_t index) {
    std::vector<Document::Entry>& entries = builder_.document().entries;
    entries[index].extent = entries.size() - index;
    const Value map(&builder_.document(), index);
    if (!map[merge_key].exists()) return;

    std::set<std::string_view> keys;
    for (const Value entry : map) keys.insert(entry.key());
    std::vector<Document::Entry> merged;
    const auto keep = [&](Value entry) {
      const auto first = entries.begin() + entry.index();
      merged.insert(merged.end(), first, first + first->extent);
    };
    for (const Value source : merge_sources(map)) {
      for (const Value entry : source) {
        if (keys.insert(entry.key()).second) keep(entry);
      }
    }
    for (const Value entry : map) {
      if (entry.key() != merge_key) keep(entry);
    }
    entries.resize(index + 1);
    entries.insert(entries.end(), merged.begin(), merged.end());
  }

  DocumentBuilder& builder_;
  std::map<YAML::anchor_t, Anchored> anchors_;
  std::vector<YAML::anchor_t> open_anchors_;
  std::size_t anchored_values_ = 0;
  std::size_t aliased_values_ = 0;
  std::size_t aliased_bytes_ = 0;
  int document_start_ = -1;
};

std::uint32_t line_at_offset(std::string_view text, std::size_t offset) {
  return std::ranges::count(text.substr(0, offset), '\n') + 1;
}

// The library's own words rarely point at the usual causes.
std::string_view yaml_fault_hint(std::string_view text, const YAML::Mark& mark) {
  std::size_t start = 0;
  for (int line = 0; line < mark.line; ++line) start = text.find('\n', start) + 1;
  const std::string_view indent = text.substr(start, text.find_first_not_of(" \t", start) - start);
  if (indent.find('\t') != std::string_view::npos) return "indent with spaces, not tabs";
  if (text.substr(start).starts_with("```")) return "remove the Markdown fence";
  const std::string_view so_far = text.substr(0, text.find('\n', start));
  if (so_far.find(":\xC2\xA0") != std::string_view::npos) {
    return "a colon here or above is followed by a non-breaking space; use a plain one";
  }
  if (so_far.starts_with("//") || so_far.find("\n//") != std::string_view::npos) {
    return "a comment here or above starts with //; start it with #";
  }
  return "check the indentation, brackets and quotes here and just above";
}

}  // namespace

Result<DocumentPtr> build_from_yaml(const std::string& text, std::string source) {
  DocumentBuilder builder(std::move(source));
  // The library takes this byte for the end of the file, and would drop the rest.
  if (const std::size_t offset = text.find('\x04'); offset != std::string::npos) {
    return builder.error(line_at_offset(text, offset), "remove the control character (Ctrl-D)");
  }
  // The library lets an unclosed quote run to the end of the file, but not past an end marker.
  std::istringstream stream(text + (text.ends_with('\n') ? "...\n" : "\n...\n"));
  try {
    YAML::Parser parser(stream);
    YamlEvents events(builder);
    while (parser.HandleNextDocument(events)) {
    }
  } catch (const YamlRefusal& refusal) {
    return invalid("{}", refusal.what());
  } catch (const YAML::Exception& fault) {
    const std::uint32_t last_line = line_at_offset(text, text.find_last_not_of('\n'));
    const bool unclosed = fault.msg == YAML::ErrorMsg::DOC_IN_SCALAR;
    return builder.error(std::min(line_of_mark(fault.mark), last_line),
                         fmt::format("not valid YAML: {}; {}",
                                     unclosed ? "a quote is never closed" : printable(fault.msg),
                                     yaml_fault_hint(text, fault.mark)));
  }
  return builder.finish();
}

}  // namespace berth::spec
