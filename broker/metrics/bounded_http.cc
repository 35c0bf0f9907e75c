#include "broker/metrics/bounded_http.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <semaphore>
#include <utility>

#include "core/base/time.h"
#include "core/io/descriptor.h"

namespace millrace {
namespace {

/// Leaves further connections in the kernel's backlog while every worker has one.
class HttpWorkers final : public httplib::ThreadPool {
 public:
  HttpWorkers() : ThreadPool(BoundedHttp::kWorkers) {}

  void enqueue(std::function<void()> job) override {
    idle_.acquire();
    ThreadPool::enqueue([this, job = std::move(job)] {
      job();
      idle_.release();
    });
  }

 private:
  std::counting_semaphore<> idle_{BoundedHttp::kWorkers};
};

class BoundedStream final : public httplib::Stream {
 public:
  explicit BoundedStream(int socket) : socket_(socket) {}

  [[nodiscard]] bool is_readable() const override { return is_ready(POLLIN, read_deadline_); }
  [[nodiscard]] bool is_writable() const override { return true; }

  ssize_t read(char* into, size_t size) override {
    const ssize_t count = bytes_left_ > 0 && is_readable()
                              ? ::recv(socket(), into, std::min(size, bytes_left_), MSG_DONTWAIT)
                              : -1;
    bytes_left_ -= std::max<ssize_t>(count, 0);
    return count;
  }

  ssize_t write(const char* bytes, size_t size) override {
    write_deadline_ = std::min<Instant>(
        write_deadline_, std::chrono::steady_clock::now() + BoundedHttp::kReplyTimeMax);
    for (size_t sent = 0; sent < size;) {
      const ssize_t count =
          is_ready(POLLOUT, write_deadline_)
              ? ::send(socket(), bytes + sent, size - sent, MSG_DONTWAIT | MSG_NOSIGNAL)
              : -1;
      if (count < 0) {
        return -1;
      }
      sent += count;
    }
    return static_cast<ssize_t>(size);
  }

  // No route asks.
  void get_remote_ip_and_port(std::string& /*host*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*host*/, int& /*port*/) const override {}
  [[nodiscard]] socket_t socket() const override { return socket_.get(); }

 private:
  [[nodiscard]] bool is_ready(short events, Instant deadline) const {
    const auto left_ms =
        (deadline - std::chrono::steady_clock::now()) / std::chrono::milliseconds(1);
    pollfd wanted{.fd = socket(), .events = events};
    return left_ms > 0 && ::poll(&wanted, 1, static_cast<int>(left_ms)) == 1;
  }

  Descriptor socket_;
  size_t bytes_left_ = BoundedHttp::kRequestBytesMax;
  Instant read_deadline_ = std::chrono::steady_clock::now() + BoundedHttp::kRequestTimeMax;
  Instant write_deadline_ = kNever;
};

}  // namespace

BoundedHttp::BoundedHttp() {
  new_task_queue = [] { return new HttpWorkers; };
  set_payload_max_length(0);
  // httplib's own choice is SO_REUSEPORT, with which two brokers would share a port unawares.
  set_socket_options([](int socket) {
    const int on = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  });
}

bool BoundedHttp::process_and_close_socket(socket_t socket) {
  BoundedStream stream(socket);
  bool is_closed = false;
  // With a list of ranges, a small request could ask for many copies of a page.
  return process_request(stream, true, is_closed,
                         [](httplib::Request& request) { request.ranges.clear(); });
}

}  // namespace millrace
