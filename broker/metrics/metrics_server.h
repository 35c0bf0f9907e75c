#pragma once

#include <cstdint>
#include <memory>

#include "broker/metrics/monitor.h"

namespace millrace {

/// Answers GET /metrics, /health and /ready with what a Monitor says. It runs on ordinary threads,
/// which sleep between requests, until it is destroyed.
class MetricsServer {
 public:
  /// `monitor` must outlive the server. Fails if the port is taken.
  static Result<std::unique_ptr<MetricsServer>> start(const Endpoint& endpoint, Monitor& monitor);

  virtual ~MetricsServer() = default;

  /// As bound, so the one that the system chose for port 0.
  [[nodiscard]] virtual uint16_t port() const = 0;
};

}  // namespace millrace
