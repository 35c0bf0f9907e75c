#include "core/settings/values.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <filesystem>
#include <vector>

#include "core/io/network.h"
#include "core/settings/addresses.h"
#include "core/settings/listeners.h"
#include "core/settings/security.h"
#include "core/settings/text.h"
#include "core/settings/units.h"

namespace millrace {
namespace {

template <class... Args>
Error bad_value(fmt::format_string<Args...> format, Args&&... args) {
  return make_error(ErrorCode::kInvalidArgument, format, std::forward<Args>(args)...);
}

Result<int64_t> parse_time(std::string_view value, Duration unit) {
  const Result<Duration> time = parse_duration(value);
  MR_TRY(time);
  if (*time % unit != Duration::zero()) {
    return bad_value("\"{}\" is finer than the unit in the setting's name; round it", value);
  }
  return *time / unit;
}

/// A bare number counts in units of `scale`, but -1 means no limit in any unit.
Result<int64_t> parse_amount(SettingType type, std::string_view value, int64_t scale) {
  Result<int64_t> amount = parse_integer(value);
  if (amount && *amount != -1 && __builtin_mul_overflow(*amount, scale, &*amount)) {
    return bad_value("{} is too large; use a smaller number", value);
  }
  if (amount || type == SettingType::kInteger) {
    return amount;
  }
  if (const Result<double> real = parse_real(value); real && type == SettingType::kRate) {
    return *real < 0x1p63 ? static_cast<int64_t>(std::ceil(*real)) : INT64_MAX;
  }
  if (type == SettingType::kSize || type == SettingType::kRate) {
    const Result<uint64_t> bytes = parse_size(value);
    MR_TRY(bytes);
    return static_cast<int64_t>(*bytes);
  }
  using namespace std::chrono_literals;
  return parse_time(value, type == SettingType::kMilliseconds ? 1ms : 1us);
}

Result<int64_t> parse_number(const SettingInfo& info, std::string_view value, int64_t scale) {
  Result<int64_t> amount = parse_amount(info.type, value, scale);
  if (amount && (*amount < info.min || *amount > info.max)) {
    return bad_value("{} is out of range; use {}", value, info.range_text());
  }
  return amount;
}

Result<int64_t> parse_ratio(std::string_view value) {
  const Result<double> ratio = parse_real(value);
  if (!ratio || *ratio > 1) {
    return bad_value("\"{}\" is not a ratio; use a number from 0 to 1, like 0.5", value);
  }
  return std::bit_cast<int64_t>(*ratio);
}

Result<int64_t> parse_choice(const SettingInfo& info, std::string_view value) {
  const auto found = std::ranges::find(info.choices, lower_case(value), lower_case);
  if (found == info.choices.end()) {
    return bad_value("\"{}\" is not a choice; use {}", value, info.range_text());
  }
  return found - info.choices.begin();
}

Result<int64_t> parse_cleanup_policy(const SettingInfo& info, std::string_view value) {
  int64_t policy = 0;
  for (const std::string_view word : split_list(value)) {
    const Result<int64_t> part = parse_choice(info, word);
    MR_TRY(part);
    policy |= *part;
  }
  return policy;
}

Result<std::string> parse_listener_list(std::string_view value, bool advertised) {
  const auto listeners = parse_listeners(value);
  MR_TRY(listeners);
  if ((listeners->empty() && !advertised) || listeners->size() > kListenersMax) {
    return bad_value("it names {} listeners for clients; give 1 to {}, like PLAINTEXT://HOST:PORT",
                     listeners->size(), kListenersMax);
  }
  std::vector<std::string> items;
  for (const auto& [name, address] : *listeners) {
    const std::string text = Endpoint{address.host, address.port}.text();
    if (advertised && (address.is_wildcard() || address.port == 0)) {
      return bad_value(
          "no client can connect to \"{}\"; name a host and a port that they can reach", text);
    }
    items.push_back(fmt::format("{}://{}", name, text));
  }
  return fmt::to_string(fmt::join(items, ","));
}

Result<void> check_length(std::string_view value, size_t least, size_t most) {
  if (value.size() > most || (value.size() < least && !value.empty())) {
    return bad_value("it has {} bytes; use {} to {}", value.size(), least, most);
  }
  return {};
}

template <class T>
Result<void> verdict_of(const Result<T>& parsed) {
  return parsed ? Result<void>{} : parsed.error();
}

/// For a text that is stored as it is written.
Result<void> check_text(SettingType type, std::string_view value) {
  using enum SettingType;
  switch (type) {
    case kSecret:
      return check_length(value, kSecretBytesMin, kLabelBytesMax);
    case kLabel:
    case kPassword:
      return check_length(value, 0, kLabelBytesMax);
    case kPath:
    case kArguments:
      return check_length(value, 0, kArgumentsBytesMax);
    case kCredentials:
      return value.empty() || (std::ranges::count(value, ':') == 1 && !value.starts_with(':') &&
                               !value.ends_with(':'))
                 ? check_length(value, 0, kLabelBytesMax)
                 : bad_value("it is not USER:PASSWORD; give both, with no other colon");
    case kStoreType:
      return lower_case(value) == "pem"
                 ? Result<void>{}
                 : bad_value(
                       "{} cannot be honoured; use PEM files, which `openssl pkcs12 -in FILE "
                       "-nodes` makes of a Java store",
                       value);
    case kProtocolMap:
      return verdict_of(mapped_protocol(value, ""));
    case kAddressCounts:
      return verdict_of(parse_address_counts(value));
    case kTlsVersions:
      return verdict_of(parse_tls_versions(value));
    case kMechanisms:
      return verdict_of(parse_mechanisms(value));
    case kPrincipals:
      return verdict_of(parse_principals(value));
    case kJaas:
      return verdict_of(parse_jaas(value));
    case kInterfaces:
      return verdict_of(parse_interfaces(value));
    case kCpuList:
      return verdict_of(parse_cpu_list(value));
    case kIpv4:
      return value.empty() ? Result<void>{} : verdict_of(parse_ipv4(value));
    case kEnsemble:
      return value.empty() ? Result<void>{} : verdict_of(parse_ensemble(value));
    default:
      return value.empty() ? Result<void>{} : verdict_of(parse_host_port(value));
  }
}

Result<std::string> parse_directories(std::string_view value) {
  const std::vector<std::string_view> directories = split_list(value);
  if (directories.empty() || directories.size() > kLogDirsMax) {
    return bad_value("{} directories are named; give 1 to {}, with commas between them",
                     directories.size(), kLogDirsMax);
  }
  if (value.find('\0') != std::string_view::npos) {
    return bad_value("a path has a zero byte in it; remove that");
  }
  std::vector<std::filesystem::path> seen;
  for (const std::string_view directory : directories) {
    if (directory.find_first_of("~\"'") == 0) {
      return bad_value("only a shell understands the {} in {}; write the whole path, unquoted",
                       directory.front(), directory);
    }
    std::filesystem::path path = (std::filesystem::path(directory) / "").lexically_normal();
    if (const auto same = std::ranges::find(seen, path); same != seen.end()) {
      return bad_value("{} and {} are the same directory; name it once",
                       directories[same - seen.begin()], directory);
    }
    seen.push_back(std::move(path));
  }
  return fmt::to_string(fmt::join(directories, ","));
}

}  // namespace

Result<int64_t> parse_scalar_value(const SettingInfo& info, std::string_view name,
                                   std::string_view value) {
  if (info.is_number()) {
    const size_t rank = info.rank_of(name);
    return parse_number(info, value, rank == 0 ? 1 : info.aliases[rank - 1].scale);
  }
  if (info.type == SettingType::kRatio) {
    return parse_ratio(value);
  }
  return info.type == SettingType::kCleanupPolicy ? parse_cleanup_policy(info, value)
                                                  : parse_choice(info, value);
}

Result<std::string> parse_text_value(SettingType type, std::string_view value) {
  if (type == SettingType::kDirectories) {
    return parse_directories(value);
  }
  if (type == SettingType::kListeners || type == SettingType::kAdvertisedListeners) {
    return parse_listener_list(value, type == SettingType::kAdvertisedListeners);
  }
  MR_TRY(check_text(type, value));
  return std::string(value);
}

std::string SettingInfo::range_text() const {
  using enum SettingType;
  switch (type) {
    case kRatio:
      return "0 to 1";
    case kFlag:
    case kChoice:
      return fmt::format("{} or {}", fmt::join(choices.first(choices.size() - 1), ", "),
                         choices.back().empty() ? "empty" : choices.back());
    case kCleanupPolicy:
      return "delete, compact, both with a comma, or empty";
    case kDirectories:
      return fmt::format("1 to {} directories, with commas", kLogDirsMax);
    case kListeners:
    case kAdvertisedListeners:
      return fmt::format("1 to {} of NAME://HOST:PORT, with commas", kListenersMax);
    case kProtocolMap:
      return "NAME:PROTOCOL[,...]";
    case kAddressCounts:
      return "ADDRESS:COUNT[,...]";
    case kPath:
      return "a path";
    case kStoreType:
      return "PEM";
    case kTlsVersions:
      return "TLSv1.2, TLSv1.3 or both";
    case kMechanisms:
      return "some of PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512";
    case kPrincipals:
      return "User:NAME[;...]";
    case kCredentials:
      return "USER:PASSWORD";
    case kJaas:
      return "PlainLoginModule required user_NAME=\"PASSWORD\" ...;";
    case kAddress:
      return "HOST:PORT";
    case kEnsemble:
      return "HOST:PORT[,...][/CHROOT]";
    case kIpv4:
      return "an IPv4 address";
    case kInterfaces:
      return "ADDRESS/PREFIX[,...]";
    case kArguments:
      return fmt::format("words, up to {} characters", kArgumentsBytesMax);
    case kSecret:
      return fmt::format("{} to {} characters", kSecretBytesMin, kLabelBytesMax);
    case kPassword:
    case kLabel:
      return fmt::format("up to {} characters", kLabelBytesMax);
    case kCpuList:
      return "a list like 0-3,8";
    default:
      break;
  }
  if (max == INT64_MAX) {
    return fmt::format("{} or more", min);
  }
  if (type == kSize) {
    return fmt::format("{} to {}", exact_size_text(min), exact_size_text(max));
  }
  return min == max ? fmt::format("only {}", min) : fmt::format("{} to {}", min, max);
}

}  // namespace millrace
