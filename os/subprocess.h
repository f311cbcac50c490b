#pragma once

#include <sys/types.h>

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/error.h"
#include "model/time.h"

// Other programs. No shell is involved, so arguments stay text.

namespace berth::os {

struct Identity {
  uid_t user = 0;
  gid_t group = 0;
};

struct Command {
  // The first names the program. Without a slash, it is looked for on the child's PATH.
  std::vector<std::string> arguments;
  // Set on top of this process's variables, or alone if those are not inherited.
  std::map<std::string, std::string> environment;
  bool inherit_environment = true;
  // Empty means this process's. It is entered before `identity` is assumed.
  std::filesystem::path directory;

  // Descriptors that the child gets copies of; the caller keeps its own. -1 means /dev/null.
  // The child inherits no other descriptor, no blocked signal and no ignored one.
  int input = -1;
  int output = -1;
  int errors = -1;

  // A group of its own hides the child from Ctrl-C, and lets `signal` reach its descendants.
  bool own_process_group = false;
  // With `own_process_group`: also a session of its own, with `input` as its terminal.
  bool takes_terminal = false;
  // Needs root. Supplementary groups are dropped.
  std::optional<Identity> identity;
  // Sent to the child (not its descendants) when this process dies, however it dies. Zero: none.
  int signal_on_parent_death = 0;
};

struct Exit {
  // As a shell gives it: 128 plus the signal for a child that was killed.
  int code = 0;
  // Zero if the child exited by itself.
  int signal = 0;
};

// A started program. Its id stays reserved until the Child is destroyed, so a late signal cannot
// reach a stranger. Destruction kills what is left of it, and of its own group if it has one.
// The const methods may be called from several threads at once.
class Child {
 public:
  // Returns once the program has been executed, or with the reason why it could not be:
  // not_found for a missing program or directory, permission_denied, or resource_exhausted.
  [[nodiscard]] static Result<Child> start(const Command& command);

  Child(Child&& other) noexcept;
  Child& operator=(Child&& other) noexcept;
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }

  // Signals the child's own process group if it has one, else the child.
  void signal(int number) const;

  // Nothing while the child runs. All three may be repeated, and give the same answer.
  [[nodiscard]] std::optional<Exit> poll() const;
  [[nodiscard]] std::optional<Exit> wait_for(Duration timeout) const;
  Exit wait() const;

  // Sends `number`, and SIGKILL if the child outlasts `grace`.
  Exit stop(int number, Duration grace) const;

 private:
  Child(pid_t pid, bool leads_group) : pid_(pid), leads_group_(leads_group) {}

  pid_t pid_ = 0;
  bool leads_group_ = false;
};

struct Captured {
  Exit exit;
  std::string output;
  std::string errors;
};

// Runs a program to its end and collects what it prints; `command.output` and `errors` are not
// used. A non-zero exit is not an error. Past `timeout` (deadline_exceeded) or `max_bytes` on
// either stream (resource_exhausted), the program is killed.
[[nodiscard]] Result<Captured> run_and_capture(Command command, Duration timeout,
                                               std::size_t max_bytes = 1 << 20);

// Where `Child::start` would find `program`, given the value of PATH.
[[nodiscard]] std::optional<std::filesystem::path> find_program(const std::string& program,
                                                                const std::string& search_path);

}  // namespace berth::os
