#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/ids.h"
#include "core/base/result.h"

namespace millrace {

struct HostPort {
  std::string host;  ///< A name or an address, IPv6 without brackets. Empty means every interface.
  uint16_t port = 0;

  /// Whether the host stands for every interface, and so names none.
  [[nodiscard]] bool is_wildcard() const;

  friend bool operator==(const HostPort&, const HostPort&) = default;
};

/// `HOST:PORT`, `[IPV6]:PORT` or `:PORT`. Fails with kInvalidArgument.
Result<HostPort> parse_host_port(std::string_view text);

/// ZooKeeper's servers, and the path under which a cluster keeps its keys.
struct Ensemble {
  std::vector<HostPort> servers;
  std::string root;  ///< Empty, or with a slash at its start and none at its end.
};

/// `HOST:PORT[,...][/CHROOT]`. Fails with kInvalidArgument.
Result<Ensemble> parse_ensemble(std::string_view text);

/// As parse_host_port(), with or without `PLAINTEXT://` in front.
Result<HostPort> parse_broker_address(std::string_view text);

/// Four numbers with dots. Fails with kInvalidArgument.
Result<Ipv4> parse_ipv4(std::string_view text);
std::string ipv4_text(Ipv4 address);

/// An address, and the network that it reaches without a gateway.
struct Ipv4Interface {
  Ipv4 address;
  int prefix_bits = 0;

  [[nodiscard]] bool is_on_link(Ipv4 other) const {
    return uint64_t{address.value ^ other.value} >> (32 - prefix_bits) == 0;
  }
};

/// `ADDRESS/PREFIX[,...]`. Fails with kInvalidArgument.
Result<std::vector<Ipv4Interface>> parse_interfaces(std::string_view text);

}  // namespace millrace
