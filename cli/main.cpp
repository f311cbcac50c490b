#include "cli/commands.h"
#include "executor/executor.h"

int main(int argc, char** argv) {
  if (argc > 1 && argv[1] == berth::executor::supervisor_command) {
    return berth::executor::supervise(argc, argv);
  }
  return berth::cli::run_program({argv + 1, argv + argc});
}
