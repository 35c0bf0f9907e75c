#pragma once

#include <array>
#include <deque>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "broker/auth/authenticator.h"
#include "broker/handlers/handler.h"
#include "core/settings/listeners.h"
#include "engine/api/engine.h"
#include "net/tls/tls_context.h"

namespace millrace {

/// What one shard has seen of one listener's clients.
struct alignas(64) DoorCounters {
  Counter connections;  ///< That are open now.
  Counter refusals;
  Counter failed_handshakes;
  Counter evictions;
  Counter received_bytes;
  Counter sent_bytes;
  /// From a request's arrival until its reply is sent, by its place in kHandlers.
  std::array<Distribution, kHandlers.size()> request_us;
};

/// One listener for clients. Only its counters change once it is open.
struct Door {
  /// Awaited on shard 0. kBusy if the port is taken, and kInvalidSetting for the TLS files.
  static Task<Result<std::unique_ptr<Door>>> open(Shards shards, Engine& engine, ListenerPlan plan);

  /// Whether a client has to show who it is.
  [[nodiscard]] bool authenticates() const {
    return uses_sasl(protocol) || (tls && tls->options().client_auth == ClientAuth::kRequired);
  }

  std::string name;
  SecurityProtocol protocol;
  std::unique_ptr<Listener> listener;  ///< Shard 0's.
  Endpoint bound;                      ///< With the port that the system chose for port 0.
  Endpoint advertised;  ///< Without a host, each client is told the one that it has reached.
  std::shared_ptr<TlsContext> tls;
  std::set<Mechanism> mechanisms;
  Accounts accounts;
  size_t login_request_bytes_max;
  Duration failed_login_delay;
  std::deque<DoorCounters> counters;  ///< By shard.
};

using Doors = std::vector<std::unique_ptr<Door>>;

}  // namespace millrace
