#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/time.h"
#include "spec/documents/document.h"

// Reading what the API server sends. A field that is missing reads as empty or zero.

namespace berth::kube {

using spec::Value;

// One JSON reply, which keeps its values alive.
class Object {
 public:
  [[nodiscard]] static Result<Object> parse(std::string_view json);

  [[nodiscard]] Value root() const { return root_; }
  [[nodiscard]] Value operator[](std::string_view key) const { return root_[key]; }

 private:
  spec::DocumentPtr document_;
  Value root_;
};

[[nodiscard]] inline std::string text_of(Value value) { return std::string(value.text()); }
[[nodiscard]] std::int64_t integer_of(Value value);
[[nodiscard]] Time time_of(Value value);

// `text` in quotes, for the body of a request.
[[nodiscard]] std::string json_string(std::string_view text);

// A field of the object's `metadata`, such as "name" or "uid".
[[nodiscard]] inline std::string metadata_of(Value object, std::string_view field) {
  return text_of(object["metadata"][field]);
}
// These two match the key exactly, as Kubernetes does.
[[nodiscard]] std::string label_of(Value object, std::string_view key);
[[nodiscard]] std::string annotation_of(Value object, std::string_view key);

// The entry of `status.conditions` of that type.
[[nodiscard]] Value condition_of(Value object, std::string_view type);
// Likewise, but only if its status is True.
[[nodiscard]] Value true_condition(Value object, std::string_view type);

// A kind of object, by its API version ("v1", "batch/v1") and plural name.
struct Resource {
  std::string_view api_version;
  std::string_view plural;

  // Without a namespace, the path spans the cluster. Without a name, it is the collection's.
  [[nodiscard]] std::string path(std::string_view name_space = {},
                                 std::string_view name = {}) const;
  // Empty for the core group.
  [[nodiscard]] std::string_view group() const;
};

constexpr Resource nodes{"v1", "nodes"};
constexpr Resource pods{"v1", "pods"};
constexpr Resource events{"v1", "events"};
constexpr Resource services{"v1", "services"};
constexpr Resource ingresses{"networking.k8s.io/v1", "ingresses"};
constexpr Resource batch_jobs{"batch/v1", "jobs"};

}  // namespace berth::kube
