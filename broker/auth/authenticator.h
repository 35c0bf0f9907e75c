#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "broker/auth/scram.h"
#include "core/io/shard_context.h"
#include "core/runtime/semaphore.h"
#include "engine/api/users.h"

namespace millrace {

/// Whom a listener lets in.
struct Accounts {
  Users& stored;
  Passwords inline_passwords;  ///< For PLAIN. They hide stored users of the same name.
  /// Gives each unknown name a salt that stays the same, so that it looks like a known one.
  std::string decoy_key;
};

/// Passwords are hashed one at a time, so that a flood of them leaves room for other computing.
struct HashingTurn {
  Semaphore& queue;
  Semaphore::Patience& patience;
};

/// The server's side of one attempt to log in. It hashes beside the shard.
class Authenticator {
 public:
  Authenticator(ShardContext& shard, const Accounts& accounts, HashingTurn turn,
                Mechanism mechanism)
      : shard_(shard), accounts_(accounts), turn_(turn), mechanism_(mechanism) {}

  /// Yields the answer to the client's next token. An error is final, and fit for the client's
  /// eyes: it is the same for an unknown user as for a wrong password.
  Task<Result<std::string>> take(std::string_view token);

  [[nodiscard]] bool has_succeeded() const { return has_succeeded_; }

  /// Empty unless there is such a user, since what was given for a name may be a password.
  [[nodiscard]] const std::string& user() const { return user_; }

 private:
  Task<Result<std::string>> take_plain(std::string_view token);
  Task<Result<std::string>> take_first(std::string_view token);
  Task<Result<std::string>> take_proof(std::string_view token);

  /// The user's, or one that no password fits.
  Task<ScramSecret> find_secret(std::string name);

  ShardContext& shard_;
  const Accounts& accounts_;
  HashingTurn turn_;
  Mechanism mechanism_;
  std::optional<ScramServer> scram_;
  std::string user_;
  bool has_succeeded_ = false;
};

}  // namespace millrace
