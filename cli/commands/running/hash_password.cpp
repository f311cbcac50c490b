#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/framework/output.h"
#include "os/files.h"
#include "server/auth/passwords.h"
#include "spec/documents/document.h"

namespace berth::cli {
namespace {

// getpass turns the echo off, and keeps Ctrl-C from leaving it so.
std::string ask_for_password(const char* prompt) {
  const char* const typed = ::getpass(prompt);
  return typed == nullptr ? "" : typed;
}

Result<std::string> read_new_password() {
  if (::isatty(STDIN_FILENO) == 1) {
    std::string password = ask_for_password("Password: ");
    if (password != ask_for_password("Again: ")) return invalid("the two passwords differ");
    return password;
  }
  BERTH_ASSIGN(std::string bytes, os::read_file("-", 1 << 16));
  BERTH_ASSIGN(std::string password, spec::decode_text(std::move(bytes), "standard input"));
  password.erase(password.find_last_not_of("\r\n") + 1);
  return password;
}

}  // namespace

void add_hash_password_command(Command& root) {
  Command& command = root.add("hash-password", "Hash a password for a server's configuration",
                              {"berth hash-password", "berth hash-password < password.txt"});
  command.details = "Put the result in auth.basicAuth.users.NAME.password, in single quotes.";
  command.action(
      [] { return read_new_password().and_then(server::make_password_hash).map(print_line); });
}

}  // namespace berth::cli
