#include <openssl/crypto.h>

#include "cli/program.h"
#include "executor/executor.h"

// jemalloc reads this. With its defaults, freed pages linger in an arena for each of many threads,
// and a busy server takes half as much memory again.
extern "C" const char* const malloc_conf;
const char* const malloc_conf = "narenas:1,dirty_decay_ms:1000";

int main(int argc, char** argv) {
  if (argc > 1 && argv[1] == berth::executor::supervisor_command) {
    return berth::executor::supervise(argc, argv);
  }
  // gRPC's own threads outlive main, so OpenSSL must not be torn down under them at exit.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  return berth::cli::run_program({argv + 1, argv + argc});
}
