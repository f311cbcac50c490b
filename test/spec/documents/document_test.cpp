#include "spec/documents/json_text.h"
#include "spec/documents/scalars.h"
#include "support/job_samples.h"

namespace berth::spec::samples {
namespace {

std::string document_as_json(const std::string& text) {
  const Result<DocumentPtr> document = parse_document(text, "f");
  if (!document) return document.error().message;
  std::string json;
  for (const Value root : (*document)->roots()) json += to_json_text(root);
  return json;
}

std::string as_utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit & 0xFF);
    bytes += static_cast<char>(big_endian ? unit & 0xFF : unit >> 8);
  }
  return bytes;
}

}  // namespace

TEST_CASE("A document reads the same however it was saved") {
  const std::u16string wide = u"a: é😀\r\nb: [1]\r\n";
  for (const std::string& text : std::vector<std::string>{
           "a: é😀\nb: [1]", "\uFEFFa: é😀\r\nb:\r\n- 1\r\n", "a: é😀\rb: [1]\r",
           as_utf16(u"\uFEFF" + wide, false), as_utf16(u"\uFEFF" + wide, true),
           "---\n---\n# note\na: é😀\nb: [1]\n...\n---\n",
           "{\n\t\"a\": \"\\u00e9\\ud83d\\ude00\",\n\t\"b\": [1]\n}\n",
           "{\"a\": \"é😀\", # note\n \"b\": [1,],}"}) {
    CAPTURE(text);
    CHECK(document_as_json(text) == R"({"a":"é😀","b":[1]})");
  }
}

TEST_CASE("Anchors repeat a value, and a map's own keys win over merged ones") {
  CHECK(
      document_as_json("x: &x {a: 1, b: 1}\ny: &y {b: 2, c: 2}\nz: {<<: [*x, *y], a: 3}\nw: *x") ==
      R"({"x":{"a":1,"b":1},"y":{"b":2,"c":2},"z":{"b":1,"c":2,"a":3},"w":{"a":1,"b":1}})");
}

TEST_CASE("A broken document is refused with its line and the cause") {
  std::string laughs = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n";
  for (int level = 1; level < 12; ++level) {
    laughs += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n",
                          level, level - 1);
  }
  const std::vector<std::pair<std::string, std::string>> cases{
      {"a: 1\nb: 2\na: 3", "f:3: the key \"a\" is also on line 1"},
      {"{\"a\": 1,\n\"a\": 2}", "f:2: the key \"a\" is also on line 1"},
      {"a:\n\tb: 1\n\tc: 2", "indent with spaces, not tabs"},
      {"a: 1\nb: \"open\nc: 2\n", "a quote is never closed"},
      {"{\"a\": [1,\n2", "f:2: not valid JSON"},
      {"a: 1\nb: caf\xE9", "f:2: the text is not valid UTF-8"},
      {"a: 1\r\n# caf\xE9\r\nb: 2", "f:2: the text is not valid UTF-8; save the file as UTF-8"},
      {as_utf16(u"a: 1", false), "f:1: the file holds a NUL byte, so it is not text, or is UTF-16"},
      {as_utf16(u"\uFEFFa: 1\nb: \xD83D!", true), "f:2: the file starts as UTF-16, but"},
      {as_utf16(u"\uFEFFa: 1\nb: 2\n", false) + "c", "f:3: the file starts as UTF-16, but"},
      {R"({a: "b\0"})", "f:1: the text holds a NUL"},
      {"```yaml\na: 1\n```", "remove the Markdown fence"},
      {"a:\u00A01\nb: 2", "non-breaking space"},
      {"a:\n- name:\u00A0b", "f:2: a colon is followed by a non-breaking space"},
      {"{\n // note\n \"a\": 1,\n \"b\": {\"c\": 2}}", "start it with #"},
      {"// note\n{\n \"a\": 1,\n \"b\": 2}", "a comment here or above starts with //"},
      {"a: {{ value }}", "f:1: a key must be text"},
      {"a: &a [*a]", "f:1: the alias is inside its own anchor"},
      {"\x1F\x8B\x08", "f: the file is compressed"},
      {std::string("abc: 1\nb: \0", 11), "f:2: the file holds a NUL byte"},
      {"a: " + std::string(1000, '[') + std::string(1000, ']'),
       "nested deeper than the limit of 100"},
      {std::string(100'000, '['), "nested deeper than the limit of 100"},
      {laughs, "expand past the limit"},
  };
  for (const auto& [text, expected] : cases) {
    CAPTURE(text.substr(0, 60));
    CHECK_THAT(document_as_json(text), ContainsSubstring(expected));
  }
}

TEST_CASE("A mistyped quantity gets the spelling that was meant") {
  for (const auto& [typed, meant] :
       std::vector<std::pair<std::string, std::string>>{{"4GB", "4Gi"},
                                                        {"4 GiB", "4Gi"},
                                                        {"512mb", "512Mi"},
                                                        {"512m", "512Mi"},
                                                        {"1,5Gi", "1.5Gi"},
                                                        {"4g", "4Gi"}}) {
    CHECK_THAT(refusal_of(parse_typed_amount("memory", typed)),
               ContainsSubstring("did you mean " + meant + "?"));
  }
  CHECK(value_of(parse_typed_amount("cpu", "512m")) == 512);
  // How Go programs print 1.1Gi.
  CHECK(value_of(parse_typed_amount("memory", "1181116006400m")) == 1'181'116'007);
}

TEST_CASE("Messages are spelt as Go spells them, and read back") {
  const std::string json =
      R"({"volumes":[{"name":"v","secret":{"secretName":"s","defaultMode":420}}],)"
      R"("containers":[{"name":"c","livenessProbe":{"httpGet":{"port":"web"}},)"
      R"("readinessProbe":{"tcpSocket":{"port":80}},"securityContext":{"runAsUser":0}}],)"
      R"("automountServiceAccountToken":false})";
  const auto pod = from_yaml<k8s::io::api::core::v1::PodSpec>(R"(
Volumes: [{name: v, secret: {secretName: s, defaultMode: 0644}}]
automountServiceAccountToken: no
hostNetwork: false
containers:
  - name: c
    args: ~
    livenessProbe: {httpGet: {port: web}}
    readinessProbe: {tcpSocket: {port: 80}}
    securityContext: {runAsUser: 0}
)");
  CHECK(to_json(pod) == json);
  k8s::io::api::core::v1::PodSpec again;
  REQUIRE(from_json(json, again).has_value());
  CHECK(to_json(again) == json);
  CHECK_THAT(refusal_of(from_json(R"({"containers": [{"ports": [{"hostPort": 1e10}]}]})", again)),
             ContainsSubstring("containers[0].ports[0].hostPort: \"1e10\" is out of range"));
}

}  // namespace berth::spec::samples
