#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/settings/addresses.h"
#include "core/settings/settings.h"

namespace millrace {

constexpr size_t kListenersMax = 16;

enum class SecurityProtocol { kPlaintext, kSsl, kSaslPlaintext, kSaslSsl };

inline constexpr std::string_view kSecurityProtocolNames[] = {"PLAINTEXT", "SSL", "SASL_PLAINTEXT",
                                                              "SASL_SSL"};

constexpr bool uses_tls(SecurityProtocol protocol) {
  return protocol == SecurityProtocol::kSsl || protocol == SecurityProtocol::kSaslSsl;
}
constexpr bool uses_sasl(SecurityProtocol protocol) {
  return protocol >= SecurityProtocol::kSaslPlaintext;
}
constexpr std::string_view name_of(SecurityProtocol protocol) {
  return kSecurityProtocolNames[static_cast<size_t>(protocol)];
}

/// In any case. Fails with kInvalidArgument, as the next two do.
Result<SecurityProtocol> parse_security_protocol(std::string_view text);

struct NamedAddress {
  std::string name;  ///< In upper case.
  HostPort address;
};

/// `NAME://HOST:PORT[,...]`. One without a name is PLAINTEXT.
Result<std::vector<NamedAddress>> parse_listeners(std::string_view text);

/// The protocol that `NAME:PROTOCOL[,...]` gives `name`, if any.
Result<std::optional<SecurityProtocol>> mapped_protocol(std::string_view map,
                                                        std::string_view name);

struct ListenerPlan {
  std::string name;
  SecurityProtocol protocol = SecurityProtocol::kPlaintext;
  HostPort address;
  HostPort advertised;  ///< `address`, unless another is stated.
  Settings settings;    ///< With the listener's own.
};

/// The clients' listeners, in the order of `listeners`. kInvalidSetting if the settings do not fit
/// together, as for the next.
Result<std::vector<ListenerPlan>> plan_listeners(const Settings& settings);

/// The listener for the other nodes of a cluster.
Result<ListenerPlan> plan_peer_listener(const Settings& settings);

}  // namespace millrace
