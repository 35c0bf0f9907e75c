#include "broker/metrics/metrics_server.h"

#include <chrono>
#include <future>
#include <string>

#include "broker/metrics/bounded_http.h"

namespace millrace {
namespace {

void answer_probe(const Result<void>& verdict, httplib::Response& response) {
  constexpr int kOk = 200;
  constexpr int kServiceUnavailable = 503;
  response.status = verdict ? kOk : kServiceUnavailable;
  response.set_content((verdict ? "ok" : verdict.error().message) + '\n', "text/plain");
}

class HttpMetricsServer final : public MetricsServer {
 public:
  explicit HttpMetricsServer(Monitor& monitor) {
    http_.Get("/metrics", [&](const httplib::Request& request, httplib::Response& response) {
      response.set_content(monitor.metrics(request.get_param_value("survey") != "no"),
                           "text/plain; version=0.0.4; charset=utf-8");
    });
    http_.Get("/health", [&](const httplib::Request&, httplib::Response& response) {
      answer_probe(monitor.health(), response);
    });
    http_.Get("/ready", [&](const httplib::Request&, httplib::Response& response) {
      answer_probe(monitor.readiness(), response);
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
  BoundedHttp http_;
  int port_ = -1;
  std::future<void> serving_;  ///< Its destructor joins the thread.
};

}  // namespace

Result<std::unique_ptr<MetricsServer>> MetricsServer::start(const Endpoint& endpoint,
                                                            Monitor& monitor) {
  auto server = std::make_unique<HttpMetricsServer>(monitor);
  MR_TRY(server->listen(endpoint));
  return server;
}

}  // namespace millrace
