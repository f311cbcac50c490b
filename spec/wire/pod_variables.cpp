#include "spec/wire/pod_variables.h"

#include <algorithm>

#include <absl/strings/str_replace.h>

namespace berth::spec {

void add_variables(core::PodSpec& pod, const Variables& variables) {
  for (auto* containers : {pod.mutable_initcontainers(), pod.mutable_containers()}) {
    for (core::Container& container : *containers) {
      auto& env = *container.mutable_env();
      const int own = env.size();
      for (const auto& [name, value] : variables) {
        if (std::ranges::find(env, name, &core::EnvVar::name) != env.end()) continue;
        core::EnvVar& added = *env.Add();
        added.set_name(name);
        added.set_value(without_expansion(value));
      }
      std::rotate(env.pointer_begin(), env.pointer_begin() + own, env.pointer_end());
    }
  }
}

std::string without_expansion(std::string_view text) {
  std::string whole(text);
  if (whole.find("$(") == std::string::npos && whole.find("$$") == std::string::npos) return whole;
  return absl::StrReplaceAll(whole, {{"$", "$$"}});
}

}  // namespace berth::spec
