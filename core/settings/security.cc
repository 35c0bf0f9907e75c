#include "core/settings/security.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <optional>

#include "core/settings/text.h"
#include "core/settings/units.h"

namespace millrace {
namespace {

/// Takes a word, or a text in either kind of quotes, off `text`. None if there is neither.
std::optional<std::string> take_jaas_token(std::string_view& text) {
  text = trim(text);
  std::string token;
  if (!text.starts_with('"') && !text.starts_with('\'')) {
    token = text.substr(0, text.find_first_of(" \t\r\n=;\"'"));
    text.remove_prefix(token.size());
    return token.empty() ? std::nullopt : std::optional(token);
  }
  for (size_t at = 1; at < text.size(); ++at) {
    if (text[at] == text.front()) {
      text.remove_prefix(at + 1);
      return token;
    }
    at += text[at] == '\\' && at + 1 < text.size() ? 1 : 0;
    token += text[at];
  }
  return std::nullopt;
}

bool take_jaas_mark(std::string_view& text, char mark) {
  text = trim(text);
  const bool is_there = text.starts_with(mark);
  text.remove_prefix(is_there ? 1 : 0);
  return is_there;
}

Error bad_jaas(std::string_view cause) {
  return make_error(ErrorCode::kInvalidArgument,
                    "{}; write it like org.apache.kafka.common.security.plain.PlainLoginModule "
                    "required user_alice=\"her password\";",
                    cause);
}

std::optional<std::string> canonical_address(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) {
    text = text.substr(1, text.size() - 2);
  }
  const int family = text.find(':') == std::string_view::npos ? AF_INET : AF_INET6;
  in6_addr address{};
  std::array<char, INET6_ADDRSTRLEN> digits{};
  if (::inet_pton(family, std::string(text).c_str(), &address) != 1) {
    return std::nullopt;
  }
  return ::inet_ntop(family, &address, digits.data(), digits.size());
}

}  // namespace

Result<Mechanism> parse_mechanism(std::string_view text) {
  const std::string name = upper_case(trim(text));
  if (const auto* const found = std::ranges::find(kMechanismNames, name);
      found != std::end(kMechanismNames)) {
    return static_cast<Mechanism>(found - kMechanismNames);
  }
  if (name == "DIGEST-MD5") {
    return Error{
        ErrorCode::kInvalidArgument,
        "DIGEST-MD5 is obsolete; for challenge and response use SCRAM-SHA-256 or SCRAM-SHA-512"};
  }
  return make_error(
      ErrorCode::kInvalidArgument,
      "the mechanism \"{:.40}\" is not supported; use PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512", text);
}

Result<std::set<Mechanism>> parse_mechanisms(std::string_view list) {
  std::set<Mechanism> mechanisms;
  for (const std::string_view name : split_list(list)) {
    const Result<Mechanism> mechanism = parse_mechanism(name);
    MR_TRY(mechanism);
    mechanisms.insert(*mechanism);
  }
  if (mechanisms.empty()) {
    return Error{ErrorCode::kInvalidArgument,
                 "the list is empty; name a mechanism, such as SCRAM-SHA-256"};
  }
  return mechanisms;
}

Result<TlsVersions> parse_tls_versions(std::string_view list) {
  const std::string lower = lower_case(list);
  const std::vector<std::string_view> names = split_list(lower);
  const auto count_1_2 = std::ranges::count(names, "tlsv1.2");
  const auto count_1_3 = std::ranges::count(names, "tlsv1.3");
  // Files for Kafka often list the old ones too, and leaving those out weakens nothing.
  const auto count_old = std::ranges::count(names, "tlsv1") + std::ranges::count(names, "tlsv1.1");
  if (count_1_2 + count_1_3 == 0 || count_1_2 + count_1_3 + count_old != std::ssize(names)) {
    return make_error(ErrorCode::kInvalidArgument,
                      "\"{}\" cannot be honoured; use TLSv1.2, TLSv1.3 or both", list);
  }
  return TlsVersions{count_1_2 > 0, count_1_3 > 0};
}

Result<Passwords> parse_jaas(std::string_view text) {
  constexpr std::string_view kUserPrefix = "user_";
  Passwords passwords;
  if (trim(text).empty()) {
    return passwords;
  }
  if (!take_jaas_token(text).value_or("").ends_with("PlainLoginModule")) {
    return bad_jaas("only PlainLoginModule is supported");
  }
  const std::string flag = lower_case(take_jaas_token(text).value_or(""));
  if (flag != "required" && flag != "requisite" && flag != "sufficient" && flag != "optional") {
    return bad_jaas("the word \"required\" is missing");
  }
  for (size_t number = 1; !take_jaas_mark(text, ';'); ++number) {
    if (text.empty()) {
      return bad_jaas("it does not end in a semicolon, so a line may lack its closing backslash");
    }
    const std::optional<std::string> name = take_jaas_token(text);
    const std::optional<std::string> value =
        take_jaas_mark(text, '=') ? take_jaas_token(text) : std::nullopt;
    if (!name || !value) {
      return bad_jaas(fmt::format("option {} is not NAME=\"VALUE\"", number));
    }
    if (name->starts_with(kUserPrefix) && (*name == kUserPrefix || value->empty())) {
      return bad_jaas(fmt::format("option {} lacks a user's name or password", number));
    }
    if (name->starts_with(kUserPrefix)) {
      passwords[name->substr(kUserPrefix.size())] = *value;
    }
  }
  if (!trim(text).empty()) {
    return bad_jaas("something follows its semicolon");
  }
  return passwords;
}

Result<std::vector<std::string>> parse_principals(std::string_view text) {
  constexpr std::string_view kPrefix = "User:";
  std::vector<std::string> principals;
  for (const std::string_view item : split_list(text, ';')) {
    if (!item.starts_with(kPrefix) || item == kPrefix ||
        item.find(kPrefix, 1) != std::string_view::npos) {
      return make_error(ErrorCode::kInvalidArgument,
                        "\"{}\" is not a principal; write them like User:alice;User:CN=ops", item);
    }
    principals.emplace_back(item);
  }
  return principals;
}

Result<std::map<std::string, size_t>> parse_address_counts(std::string_view text) {
  std::map<std::string, size_t> counts;
  for (const std::string_view item : split_list(text)) {
    const size_t colon = item.rfind(':');
    const std::optional<std::string> address = canonical_address(trim(item.substr(0, colon)));
    const int64_t count = parse_integer(item.substr(colon + 1)).value_or(-1);
    if (!address || count < 0) {
      return make_error(ErrorCode::kInvalidArgument,
                        "\"{}\" is not ADDRESS:COUNT; write it in digits, like 10.0.0.7:200", item);
    }
    counts[*address] = static_cast<size_t>(count);
  }
  return counts;
}

}  // namespace millrace
