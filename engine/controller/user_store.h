#pragma once

#include <map>
#include <string>
#include <string_view>

#include "engine/api/users.h"
#include "engine/metadata/metadata_store.h"

namespace millrace {

/// A User under each name, which is written in hexadecimal.
constexpr std::string_view kUsersKey = "/users";

/// By their keys.
using UserMap = std::map<std::string, User, std::less<>>;

class UserStore final : public Users {
 public:
  /// `mirrored` is somebody else's copy of the store's users, unless the store is itself in memory.
  explicit UserStore(MetadataStore& store, const UserMap* mirrored = nullptr)
      : store_(store), mirrored_(mirrored) {}

  Task<std::optional<User>> find(std::string name) override;
  Task<Result<std::vector<User>>> list() override;
  Task<Result<void>> change(UserChange change) override;

 private:
  Task<Result<void>> try_to_change(const UserChange& change);
  Task<Result<void>> check_room();

  MetadataStore& store_;
  const UserMap* mirrored_;
};

}  // namespace millrace
