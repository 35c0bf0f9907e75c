#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/runtime/task.h"
#include "core/settings/security.h"

namespace millrace {

/// What RFC 5802 has a server keep. It does not give the password, or a way to log in.
struct ScramSecret {
  void fields(auto visit) { visit(mechanism, iterations, salt, stored_key, server_key); }

  Mechanism mechanism = Mechanism::kScramSha256;
  int32_t iterations = 0;
  std::string salt;
  std::string stored_key;
  std::string server_key;
};

struct User {
  static constexpr std::string_view kMagic = "MRUS";
  void fields(auto visit) { visit(name, secrets); }

  /// Null if there is none.
  [[nodiscard]] const ScramSecret* secret_for(Mechanism mechanism) const {
    const auto found = std::ranges::find(secrets, mechanism, &ScramSecret::mechanism);
    return found == secrets.end() ? nullptr : &*found;
  }

  std::string name;
  std::vector<ScramSecret>
      secrets;  ///< At least one. The latest comes first, and serves PLAIN too.
};

/// A user comes with the first secret, and goes with the last.
struct UserChange {
  std::string name;
  std::vector<ScramSecret> set;
  std::vector<Mechanism> remove;
};

/// The users in a node's metadata, or in its cluster's. Its calls are awaited on shard 0.
class Users {
 public:
  static constexpr size_t kUsersMax = 10'000;
  static constexpr size_t kNameBytesMax = 255;

  virtual ~Users() = default;

  /// From memory, so it works while ZooKeeper is away. It learns of a change a moment after it is
  /// made.
  virtual Task<std::optional<User>> find(std::string name) = 0;

  /// By name, and each with its secrets by mechanism. It fails as change() can.
  virtual Task<Result<std::vector<User>>> list() = 0;

  /// Durably makes all of it, or none.
  ///
  /// Errors: kInvalidName, kNotFound for a secret that is to be removed, kTooLarge beyond
  /// kUsersMax, kUnavailable, and others for failed storage.
  virtual Task<Result<void>> change(UserChange change) = 0;
};

}  // namespace millrace
