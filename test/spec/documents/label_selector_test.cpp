#include "spec/documents/label_selector.h"

#include "support/catch.h"

namespace berth::spec {
namespace {

TEST_CASE("A selector means what it does to kubectl") {
  const Labels labels{{"example.org/rack", "7"}, {"gpu", ""}};
  const auto takes = [&](const char* text) {
    const auto selector = parse_selector(text).value();
    CHECK(parse_selector(format_selector(selector)) == selector);
    return selects(selector, labels);
  };
  for (const char* text : {"example.org/rack=7", "example.org/rack == 7, gpu", "gpu=", "!spot",
                           "zone!=a", "example.org/rack in (7, 8),zone notin (a,b)"}) {
    INFO(text);
    CHECK(takes(text));
  }
  for (const char* text : {"example.org/rack=8", "!gpu", "gpu,spot", "zone in (a)"}) {
    INFO(text);
    CHECK_FALSE(takes(text));
  }
}

TEST_CASE("A slip in a selector never widens it") {
  for (const char* text :
       {"", ",", "a=b,", "=b", "!", "a b", "a in ()", "a in (b", "a=b=c", "a>1"}) {
    INFO(text);
    CHECK_FALSE(parse_selector(text));
  }
}

}  // namespace
}  // namespace berth::spec
