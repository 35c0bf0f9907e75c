#include "engine/controller/user_store.h"

#include <fmt/format.h>

#include <utility>

#include "core/base/escaping.h"
#include "engine/cluster/records.h"

namespace millrace {
namespace {

std::string user_key(std::string_view name) {
  return fmt::format(
      "{}/{:02x}", kUsersKey,
      fmt::join(std::span(reinterpret_cast<const unsigned char*>(name.data()), name.size()), ""));
}

Result<User> decode_user(const MetadataEntry& entry) {
  Result<User> user = decode_record<User>(entry.value);
  if (!user) {
    return make_error(user.error().code, "cannot read {} in the metadata: {}", entry.key,
                      user.error().message);
  }
  return user;
}

Result<void> apply_change(const UserChange& change, User& user) {
  const auto drop = [&](Mechanism mechanism) {
    return std::erase_if(user.secrets,
                         [&](const ScramSecret& one) { return one.mechanism == mechanism; });
  };
  for (const Mechanism mechanism : change.remove) {
    if (drop(mechanism) == 0) {
      return make_error(ErrorCode::kNotFound, "there is no user {} with a password for {}",
                        change.name, name_of(mechanism));
    }
  }
  for (const ScramSecret& secret : change.set) {
    drop(secret.mechanism);
  }
  user.secrets.insert(user.secrets.begin(), change.set.begin(), change.set.end());
  return {};
}

}  // namespace

Task<std::optional<User>> UserStore::find(std::string name) {
  const std::string key = user_key(name);
  if (mirrored_ != nullptr) {
    const auto found = mirrored_->find(key);
    co_return found == mirrored_->end() ? std::nullopt : std::optional(found->second);
  }
  const Result<MetadataEntry> entry = co_await store_.get(key);
  Result<User> user = entry ? decode_user(*entry) : entry.error();
  co_return user ? std::optional(std::move(*user)) : std::nullopt;
}

Task<Result<std::vector<User>>> UserStore::list() {
  const std::string parent(kUsersKey);
  const auto entries = co_await store_.list(parent);
  MR_CO_TRY(entries);
  std::vector<User> users;
  for (const MetadataEntry& entry : *entries) {
    Result<User> user = decode_user(entry);
    MR_CO_TRY(user);
    std::ranges::sort(user->secrets, {}, &ScramSecret::mechanism);
    users.push_back(std::move(*user));
  }
  co_return users;
}

Task<Result<void>> UserStore::change(UserChange change) {
  if (change.name.empty() || change.name.size() > kNameBytesMax ||
      escaped(change.name) != change.name) {
    co_return make_error(ErrorCode::kInvalidName,
                         "a user's name is 1 to {} bytes of UTF-8, with no control characters",
                         kNameBytesMax);
  }
  while (true) {
    Result<void> outcome = co_await try_to_change(change);
    if (!outcome.failed_with(ErrorCode::kConflict)) {
      co_return outcome;
    }
  }
}

Task<Result<void>> UserStore::try_to_change(const UserChange& change) {
  MetadataChange write{.key = user_key(change.name)};
  const auto stored = co_await get_if_present(store_, write.key);
  MR_CO_TRY(stored);
  Result<User> user = *stored ? decode_user(**stored) : User{.name = change.name};
  MR_CO_TRY(user);
  MR_CO_TRY(apply_change(change, *user));
  if (*stored) {
    write.expected_version = (*stored)->version;
  } else {
    MR_CO_TRY(co_await check_room());
  }
  if (!user->secrets.empty()) {
    write.value = encode_record(*user);
  }
  co_return co_await commit_one(store_, std::move(write));
}

Task<Result<void>> UserStore::check_room() {
  size_t count = mirrored_ != nullptr ? mirrored_->size() : 0;
  if (mirrored_ == nullptr) {
    const std::string parent(kUsersKey);
    const auto entries = co_await store_.list(parent);
    MR_CO_TRY(entries);
    count = entries->size();
  }
  if (count >= kUsersMax) {
    co_return make_error(ErrorCode::kTooLarge, "there are {} users already; delete one first",
                         count);
  }
  co_return Result<void>{};
}

}  // namespace millrace
