#pragma once

#include <memory>
#include <span>
#include <string>

#include "bench/load/connection.h"
#include "core/settings/listeners.h"
#include "core/settings/properties.h"
#include "net/tls/tls_context.h"

namespace millrace::bench {

/// How a client gets in.
struct ClientSecurity {
  /// From properties with librdkafka's names. It reads the TLS files, so it is not for a shard.
  /// kInvalidArgument for any other name, and for values that do not fit together.
  static Result<ClientSecurity> from(std::span<const Property> properties);

  SecurityProtocol protocol = SecurityProtocol::kPlaintext;
  std::shared_ptr<TlsContext> tls;  ///< If the protocol has it.
  Mechanism mechanism = Mechanism::kScramSha256;
  std::string user;
  std::string password;
};

/// kPermissionDenied if the broker says no.
Task<Result<void>> log_in(ShardContext& shard, Connection& connection,
                          const ClientSecurity& security);

}  // namespace millrace::bench
