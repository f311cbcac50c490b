#pragma once

#include <string>
#include <vector>

#include "berth/v1/maintenance.pb.h"
#include "cli/client/client.h"
#include "cli/framework/output.h"

// The flags that choose nodes and clusters.

namespace berth::cli {

struct ScopeFlags {
  std::vector<std::string> names;
  std::vector<std::string> selectors;
  std::string cluster;
  bool all = false;

  [[nodiscard]] bool empty() const {
    return names.empty() && selectors.empty() && cluster.empty() && !all;
  }
};

void add_selector_option(Command& command, std::vector<std::string>& selectors);
// `names` is the flag or the argument that takes nodes and clusters.
void add_scope_options(Command& command, ScopeFlags& flags, std::string names = "PLACE");

// All must hold, but those that give values for the same label are alternatives.
[[nodiscard]] Result<std::string> join_selectors(const std::vector<std::string>& selectors);
// Asks the server what a bare name stands for.
[[nodiscard]] Result<v1::Scope> find_scope(const Client& client, const ScopeFlags& flags);

using PlaceList = google::protobuf::RepeatedPtrField<v1::Place>;

// "node east/gpu-1", or the number and the first few.
[[nodiscard]] std::string places_text(const PlaceList& places);
[[nodiscard]] std::string scope_text(const v1::Scope& scope);
[[nodiscard]] Json place_json(const v1::Place& place);

}  // namespace berth::cli
