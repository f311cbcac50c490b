// How fast a client that does nothing else creates pods: the baseline of pod_rate.py.

#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

#include "kube/client.h"
#include "os/files.h"

// Arguments: a kubeconfig, a namespace, a file with a pod that has `generateName`, and a count.
int main(int argc, char** argv) {
  using namespace berth;
  BERTH_CHECK(argc == 5);
  const kube::Client client(kube::read_kubeconfig({argv[1]}).value());
  const kube::Request create{
      .method = "POST", .path = kube::pods.path(argv[2]), .body = os::read_file(argv[3]).value()};
  const int count = std::stoi(argv[4]);

  std::atomic<int> taken = 0;
  const auto began = std::chrono::steady_clock::now();
  {
    std::vector<std::jthread> threads(kube::ClientOptions().max_in_flight);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        while (taken++ < count) BERTH_CHECK(client.call(create).has_value());
      });
    }
  }
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - began;
  fmt::print("{}\n", count / seconds.count());
}
