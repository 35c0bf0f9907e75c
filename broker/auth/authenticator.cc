#include "broker/auth/authenticator.h"

#include <algorithm>
#include <utility>

#include "net/hmac.h"

namespace millrace {
namespace {

Error wrong_password() {
  return {ErrorCode::kPermissionDenied, "the user name or the password is wrong"};
}

}  // namespace

Task<Result<std::string>> Authenticator::take(std::string_view token) {
  return mechanism_ == Mechanism::kPlain ? take_plain(token)
         : scram_                        ? take_proof(token)
                                         : take_first(token);
}

// An inline password is not hashed, so the time of a success may tell which kind of user it was.
// That of a failure does not.
Task<Result<std::string>> Authenticator::take_plain(std::string_view token) {
  if (std::ranges::count(token, '\0') != 2) {
    co_return Error{ErrorCode::kCorrupt, "the message is not as PLAIN has it"};
  }
  const std::string_view identity = token.substr(0, token.find('\0'));
  const std::string_view password = token.substr(token.rfind('\0') + 1);
  const std::string name(
      token.substr(identity.size() + 1, token.size() - identity.size() - password.size() - 2));
  if (!identity.empty() && identity != name) {
    co_return Error{ErrorCode::kUnsupported,
                    "one user cannot act as another; give no authorization id"};
  }

  const ScramSecret secret = co_await find_secret(name);
  const auto given = accounts_.inline_passwords.find(name);
  const bool is_inline = given != accounts_.inline_passwords.end();
  user_ = is_inline ? name : user_;
  const std::function<void()> check = [&] {
    has_succeeded_ =
        is_inline && same_secret(hmac_sha256(name, password), hmac_sha256(name, given->second));
    if (!has_succeeded_) {
      const std::string salted =
          salted_password(secret.mechanism, password, secret.salt, secret.iterations);
      const ScramSecret offered =
          secret_from(secret.mechanism, salted, secret.salt, secret.iterations);
      has_succeeded_ =
          same_secret(offered.stored_key, secret.stored_key) && !is_inline && !user_.empty();
    }
  };
  const Semaphore::Permit turn =
      co_await turn_.queue.acquire(1, Semaphore::Line::kNewestFirst, &turn_.patience);
  if (turn) {
    co_await shard_.offload.run(check);
  }
  co_return has_succeeded_ ? Result<std::string>() : wrong_password();
}

Task<Result<std::string>> Authenticator::take_first(std::string_view token) {
  const Result<std::string> name = scram_.emplace().read_first(token);
  MR_CO_TRY(name);
  ScramSecret secret = co_await find_secret(*name);
  co_return scram_->challenge(std::move(secret), fresh_nonce(shard_.random));
}

Task<Result<std::string>> Authenticator::take_proof(std::string_view token) {
  Result<std::string> verdict;
  const std::function<void()> check = [&] { verdict = scram_->verify(token); };
  co_await shard_.offload.run(check);
  has_succeeded_ = verdict && !user_.empty();
  const bool is_malformed = verdict.failed_with(ErrorCode::kCorrupt);
  co_return has_succeeded_ || is_malformed ? verdict : wrong_password();
}

Task<ScramSecret> Authenticator::find_secret(std::string name) {
  auto finding = accounts_.stored.find(name.substr(0, Users::kNameBytesMax + 1));
  const std::optional<User> user = co_await shard_.mailbox.run_on(ShardId{0}, std::move(finding));
  const bool takes_any = mechanism_ == Mechanism::kPlain;
  ScramSecret secret{.mechanism = takes_any ? Mechanism::kScramSha256 : mechanism_,
                     .iterations = kIterationsMin};
  secret.salt = hmac_sha256(accounts_.decoy_key, fmt::format("{} {}", name_of(mechanism_), name));
  secret.stored_key = secret.server_key = std::string(digest_bytes(secret.mechanism), '\0');
  if (user && !user->secrets.empty()) {
    if (const ScramSecret* const real =
            takes_any ? &user->secrets.front() : user->secret_for(mechanism_)) {
      user_ = std::move(name);
      secret = *real;
    }
  }
  co_return secret;
}

}  // namespace millrace
