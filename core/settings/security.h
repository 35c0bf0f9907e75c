#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"

// The values of the settings for TLS, SASL and access. Each fails with kInvalidArgument.

namespace millrace {

/// SCRAM's have the numbers of Kafka's protocol, which are stored too.
enum class Mechanism : int8_t { kPlain = 0, kScramSha256 = 1, kScramSha512 = 2 };

inline constexpr std::string_view kMechanismNames[] = {"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"};

constexpr std::string_view name_of(Mechanism mechanism) {
  return kMechanismNames[static_cast<size_t>(mechanism)];
}

/// In any case.
Result<Mechanism> parse_mechanism(std::string_view text);
Result<std::set<Mechanism>> parse_mechanisms(std::string_view list);

struct TlsVersions {
  bool has_1_2 = true;
  bool has_1_3 = true;
};

Result<TlsVersions> parse_tls_versions(std::string_view list);

/// By user name.
using Passwords = std::map<std::string, std::string, std::less<>>;

/// One JAAS entry for Kafka's PlainLoginModule, or nothing. Errors quote none of it.
Result<Passwords> parse_jaas(std::string_view text);

/// `User:NAME[;...]`.
Result<std::vector<std::string>> parse_principals(std::string_view text);

/// `ADDRESS:COUNT[,...]`. The addresses come out as sockets give them.
Result<std::map<std::string, size_t>> parse_address_counts(std::string_view text);

}  // namespace millrace
