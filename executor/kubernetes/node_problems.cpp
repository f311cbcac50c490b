#include "executor/kubernetes/node_problems.h"

#include "model/text.h"

namespace berth::executor {

v1::NodeProblems read_node_problems(kube::Value node) {
  constexpr std::size_t longest_text = 320;
  v1::NodeProblems problems;
  for (const kube::Value condition : node["status"]["conditions"]) {
    const std::string_view type = condition["type"].text();
    const bool is_true_when_sound = type.ends_with("Ready") || type.ends_with("Healthy");
    if (type == "Ready" || condition["status"].text() != (is_true_when_sound ? "False" : "True")) {
      continue;
    }
    const std::string_view message = condition["message"].text();
    (*problems.mutable_messages())[clean_text(type, longest_text)] =
        clean_text(message.empty() ? condition["reason"].text() : message, longest_text);
  }
  return problems;
}

}  // namespace berth::executor
