#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "cli/client/commands.h"
#include "core/settings/security.h"

namespace millrace::client {

struct UserEntry {
  std::string name;
  Mechanism mechanism;
  int32_t iterations;
};

struct NewPassword {
  Mechanism mechanism;
  int32_t iterations;
  std::string salt;
  std::string salted;
};

/// Where a command finds the users: with a broker, or in a node's metadata. Its calls block.
class UserDesk {
 public:
  static Result<std::unique_ptr<UserDesk>> open(const UserOptions& options);
  virtual ~UserDesk() = default;

  /// One for each password.
  virtual Result<std::vector<UserEntry>> list() = 0;
  virtual Result<void> change(const std::string& name, const std::vector<NewPassword>& set,
                              const std::vector<Mechanism>& remove) = 0;
};

}  // namespace millrace::client
