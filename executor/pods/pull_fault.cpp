#include "executor/pods/pull_fault.h"

#include <absl/strings/ascii.h>

#include "executor/pods/wording.h"
#include "model/text.h"

namespace berth::executor {

// Kubernetes has one reason for nearly all failed pulls, and the runtime's text beside it. Only the
// refusals that the OCI distribution specification defines are taken as final: a list of passing
// faults could never be complete.
PullFault pull_fault_of(std::string_view reason, std::string_view message) {
  if (reason == "InvalidImageName") return PullFault::bad_name;
  if (reason == "SignatureValidationFailed") return PullFault::no_access;
  if (reason == "ErrImageNeverPull") return PullFault::this_node;
  if (reason == "ImageInspectError" || reason == "RegistryUnavailable") return PullFault::may_pass;
  if (reason != "ErrImagePull" && reason != "ImagePullBackOff") return PullFault::none;
  std::string text;
  for (const std::string& word : split_list(message, ' ')) {
    // An image or a URL may have any name.
    if (word.find_first_of("/\"") == std::string::npos) text += absl::AsciiStrToLower(word) + ' ';
  }
  if (mentions(text, {"no match for platform"})) return PullFault::this_node;
  // The runtime says "not found" of its own store too.
  if (mentions(text, {"content digest", "snapshot", "executable file"})) return PullFault::may_pass;
  if (mentions(text, {"not found", "notfound", "manifest unknown", "name unknown"})) {
    return PullFault::no_such_image;
  }
  const bool is_denied = mentions(
      text, {"unauthorized", "forbidden", "access denied", " denied: ", "authorization failed",
             "authentication required", "no basic auth credentials"});
  return is_denied ? PullFault::no_access : PullFault::may_pass;
}

}  // namespace berth::executor
