#include <openssl/rand.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "broker/auth/scram.h"
#include "cli/client/commands.h"
#include "cli/client/user_desk.h"
#include "core/base/assert.h"
#include "core/base/escaping.h"
#include "core/settings/text.h"

namespace millrace::client {
namespace {

constexpr size_t kPasswordBytesMax = 1024;
constexpr size_t kSaltBytes = 32;

Error bad_password(std::string_view cause) {
  return make_error(ErrorCode::kInvalidArgument, "{}; give one line of 1 to {} bytes of UTF-8",
                    cause, kPasswordBytesMax);
}

Result<std::string> ask_for_password() {
  const auto ask = [](const char* prompt) {
    const char* const typed = ::getpass(prompt);
    return std::string(typed != nullptr ? typed : "");
  };
  std::string password = ask("Password: ");
  if (ask("Again: ") != password) {
    return Error{ErrorCode::kInvalidArgument, "the two passwords differ; try again"};
  }
  return password;
}

// Kafka's clients drop the spaces around a password in their own files too.
Result<std::string> read_password() {
  Result<std::string> input =
      ::isatty(STDIN_FILENO) != 0 ? ask_for_password() : std::string(2 * kPasswordBytesMax, '\0');
  MR_TRY(input);
  if (::isatty(STDIN_FILENO) == 0) {
    input->resize(std::fread(input->data(), 1, input->size(), stdin));
  }
  const std::string_view password = trim(without_byte_order_mark(*input));
  if (password.empty() || password.size() > kPasswordBytesMax) {
    return bad_password(password.empty() ? "the password is empty" : "the password is too long");
  }
  if (escaped(password) != password) {
    return bad_password("the password has several lines, control characters or another encoding");
  }
  return std::string(password);
}

std::vector<Mechanism> wanted_mechanisms(const UserOptions& options) {
  return options.mechanism ? std::vector{parse_mechanism(*options.mechanism).value()}
                           : std::vector{Mechanism::kScramSha256, Mechanism::kScramSha512};
}

}  // namespace

Result<void> set_user(const UserOptions& options) {
  const auto desk = UserDesk::open(options);
  MR_TRY(desk);
  const Result<std::string> password = read_password();
  MR_TRY(password);
  std::vector<NewPassword> passwords;
  for (const Mechanism mechanism : wanted_mechanisms(options)) {
    const int32_t iterations = options.iterations.value_or(kIterationsMin);
    std::string salt(kSaltBytes, '\0');
    const int is_random = RAND_bytes(reinterpret_cast<unsigned char*>(salt.data()), kSaltBytes);
    MR_ASSERT(is_random == 1);
    passwords.push_back(
        {mechanism, iterations, salt, salted_password(mechanism, *password, salt, iterations)});
  }
  return (*desk)->change(options.name, passwords, {});
}

Result<Report> list_users(const UserOptions& options) {
  const auto desk = UserDesk::open(options);
  MR_TRY(desk);
  const auto entries = (*desk)->list();
  MR_TRY(entries);
  Table table{"users", {"user", "mechanism", "iterations"}};
  for (const auto& [name, mechanism, iterations] : *entries) {
    table.rows.push_back({name, std::string(name_of(mechanism)), int64_t{iterations}});
  }
  return Report{.tables = {std::move(table)}};
}

Result<void> delete_user(const UserOptions& options) {
  const auto desk = UserDesk::open(options);
  MR_TRY(desk);
  const auto entries = (*desk)->list();
  MR_TRY(entries);
  const std::vector<Mechanism> wanted = wanted_mechanisms(options);
  std::vector<Mechanism> held;
  for (const UserEntry& entry : *entries) {
    if (entry.name == options.name && std::ranges::count(wanted, entry.mechanism) > 0) {
      held.push_back(entry.mechanism);
    }
  }
  if (held.empty()) {
    return make_error(ErrorCode::kNotFound,
                      "there is no user {} with such a password; see `millrace user list`",
                      options.name);
  }
  return (*desk)->change(options.name, {}, held);
}

}  // namespace millrace::client
