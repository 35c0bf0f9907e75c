#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>

#include "core/io/shard_context.h"
#include "net/tls/tls_context.h"
#include "net/transport.h"

namespace millrace {

/// A peer has this long for its handshake. While so many are under way, others wait their turn.
constexpr std::chrono::seconds kHandshakeTimeMax{5};
constexpr size_t kHandshakesMax = 64;

struct TransportOptions {
  Endpoint listen;
  std::string cluster;  ///< Its id, of at most 255 bytes.
  NodeId node;
  std::string secret;  ///< Empty for none. Either all nodes have the same, or none has any.
  bool allow_unauthenticated = false;  ///< Whether to listen beyond loopback without a secret.
  /// For the connections that it takes and makes. Either all nodes have both, or none has any.
  std::shared_ptr<TlsContext> tls_server;
  std::shared_ptr<TlsContext> tls_client;
};

/// A Transport with one TCP connection for each channel. Awaited on shard 0. It binds at once, but
/// takes nobody until start(). `shards` must outlive it.
///
/// Errors: kBusy if the port is taken, kInvalidSetting if anybody on the network could join, and
/// those of Network::listen().
Task<Result<std::unique_ptr<Transport>>> listen_tcp(Shards shards, TransportOptions options);

}  // namespace millrace
