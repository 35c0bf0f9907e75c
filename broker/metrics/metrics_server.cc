#include "broker/metrics/metrics_server.h"

#include <httplib.h>
#include <sys/socket.h>

#include <chrono>
#include <future>
#include <string>

namespace millrace {
namespace {

/// Two, so that one slow client does not hold up a scrape.
constexpr size_t kWorkerThreads = 2;
constexpr time_t kClientPatienceSeconds = 1;

std::string prometheus_text(Shards shards) {
  std::string text;
  for (const CounterInfo& info : kCounters) {
    const std::string name = fmt::format("millrace_{}_total", info.name);
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} counter\n", name, info.text);
    for (const ShardContext* shard : shards) {
      text += fmt::format("{}{{shard=\"{}\"}} {}\n", name, shard->id.value,
                          (shard->metrics.*info.counter).value());
    }
  }
  return text;
}

// httplib's own choice is SO_REUSEPORT, with which two brokers would share a port unawares.
void reuse_address_only(int socket) {
  const int on = 1;
  setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
}

class HttpMetricsServer final : public MetricsServer {
 public:
  explicit HttpMetricsServer(Shards shards) {
    http_.new_task_queue = [] { return new httplib::ThreadPool(kWorkerThreads); };
    http_.set_socket_options(reuse_address_only);
    http_.set_keep_alive_max_count(1);
    http_.set_keep_alive_timeout(kClientPatienceSeconds);
    http_.set_read_timeout(kClientPatienceSeconds);
    http_.set_payload_max_length(0);
    http_.Get("/metrics", [shards](const httplib::Request&, httplib::Response& response) {
      response.set_content(prometheus_text(shards), "text/plain; version=0.0.4");
    });
  }

  ~HttpMetricsServer() override {
    // httplib ignores a stop that comes before its loop has begun.
    while (serving_.valid() && !http_.is_running() &&
           serving_.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready) {
    }
    http_.stop();
  }

  Result<void> listen(const Endpoint& endpoint) {
    const std::string host = endpoint.host.empty() ? "0.0.0.0" : endpoint.host;
    if (endpoint.port == 0) {
      port_ = http_.bind_to_any_port(host);
    } else if (http_.bind_to_port(host, endpoint.port)) {
      port_ = endpoint.port;
    }
    if (port_ < 0) {
      return make_error(ErrorCode::kBusy,
                        "cannot serve metrics on {}: the port is in use, or the address is not "
                        "one that this user can bind; choose another with --metrics",
                        endpoint.text());
    }
    serving_ = std::async(std::launch::async, [this] { http_.listen_after_bind(); });
    return {};
  }

  [[nodiscard]] uint16_t port() const override { return static_cast<uint16_t>(port_); }

 private:
  httplib::Server http_;
  int port_ = -1;
  std::future<void> serving_;  ///< Its destructor joins the thread.
};

}  // namespace

Result<std::unique_ptr<MetricsServer>> MetricsServer::start(const Endpoint& endpoint,
                                                            Shards shards) {
  auto server = std::make_unique<HttpMetricsServer>(shards);
  MR_TRY(server->listen(endpoint));
  return server;
}

}  // namespace millrace
