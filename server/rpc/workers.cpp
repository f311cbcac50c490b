#include "server/rpc/workers.h"

#include <unistd.h>

#include <thread>
#include <tuple>

#include <boost/asio/post.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/thread_pool.hpp>

namespace berth::server {

struct WorkerPool::Threads : boost::asio::thread_pool {
  using thread_pool::thread_pool;
};

WorkerPool::WorkerPool(std::size_t threads, int niceness) {
  // On Linux niceness belongs to a thread, and passes to those that it starts.
  std::thread([&] {
    std::ignore = ::nice(niceness);
    threads_ = std::make_unique<Threads>(threads);
  }).join();
}

WorkerPool::~WorkerPool() = default;

void WorkerPool::post(Task task) { boost::asio::post(threads_->get_executor(), std::move(task)); }

std::function<void(Task)> WorkerPool::make_strand() {
  return [strand = boost::asio::make_strand(threads_->get_executor())](Task task) {
    boost::asio::post(strand, std::move(task));
  };
}

void WorkerPool::join() { threads_->join(); }

}  // namespace berth::server
