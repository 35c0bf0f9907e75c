#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/base/result.h"
#include "engine/api/users.h"

// RFC 5802 as Kafka has it: without channel binding, and with names and passwords as they are.
// Nothing here does I/O. A message that cannot be read is kCorrupt, and a wrong proof
// kPermissionDenied.

namespace millrace {

/// Kafka's limits.
constexpr int32_t kIterationsMin = 4096;
constexpr int32_t kIterationsMax = 16384;

size_t digest_bytes(Mechanism mechanism);

/// It takes milliseconds, by design.
std::string salted_password(Mechanism mechanism, std::string_view password, std::string_view salt,
                            int32_t iterations);

ScramSecret secret_from(Mechanism mechanism, std::string_view salted, std::string salt,
                        int32_t iterations);

/// The calls come in this order, until one fails.
class ScramServer {
 public:
  /// Yields the user's name.
  Result<std::string> read_first(std::string_view message);
  std::string challenge(ScramSecret secret, std::string_view random_bytes);
  /// Yields the server's own proof.
  [[nodiscard]] Result<std::string> verify(std::string_view message) const;

 private:
  std::string header_;
  std::string transcript_;
  std::string client_nonce_;
  std::string nonce_;
  ScramSecret secret_;
};

/// Likewise.
class ScramClient {
 public:
  ScramClient(Mechanism mechanism, std::string_view user, std::string_view random_bytes);

  [[nodiscard]] std::string first() const;
  /// As slow as salted_password().
  Result<std::string> answer(std::string_view challenge, std::string_view password);
  [[nodiscard]] Result<void> verify(std::string_view message) const;

 private:
  Mechanism mechanism_;
  std::string nonce_;
  std::string transcript_;
  std::string server_proof_;
};

}  // namespace millrace
