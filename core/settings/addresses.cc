#include "core/settings/addresses.h"

#include <algorithm>

#include "core/settings/text.h"
#include "core/settings/units.h"

namespace millrace {
namespace {

constexpr size_t kHostBytesMax = 253;

bool is_host(std::string_view host, std::string_view punctuation) {
  return host.size() <= kHostBytesMax && std::ranges::all_of(lower_case(host), [&](char letter) {
           return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') ||
                  punctuation.find(letter) != std::string_view::npos;
         });
}

}  // namespace

bool HostPort::is_wildcard() const {
  return host.find_first_not_of("0.:") == std::string::npos;
}

Result<HostPort> parse_host_port(std::string_view text) {
  text = trim(text);
  const size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) {
    host = host.substr(1, host.size() - 2);
  }
  if (colon == std::string_view::npos || !is_host(host, bracketed ? ":.%-_" : ".-_")) {
    return make_error(ErrorCode::kInvalidArgument,
                      "\"{}\" is not HOST:PORT; write it like 127.0.0.1:9092 or [::1]:9092", text);
  }
  const Result<int64_t> port = parse_integer(text.substr(colon + 1));
  if (!port || *port < 0 || *port > UINT16_MAX) {
    return make_error(ErrorCode::kInvalidArgument,
                      "\"{}\" does not end in a port; use a number up to 65535", text);
  }
  return HostPort{std::string(host), static_cast<uint16_t>(*port)};
}

Result<HostPort> parse_listener(std::string_view text) {
  constexpr std::string_view kSeparator = "://";
  const size_t name_end = text.find(kSeparator);
  if (name_end == std::string_view::npos) {
    return parse_host_port(text);
  }
  if (lower_case(trim(text.substr(0, name_end))) != "plaintext") {
    return make_error(ErrorCode::kInvalidArgument,
                      "\"{}\" is not a plain listener, and TLS and SASL are not supported; use "
                      "PLAINTEXT://HOST:PORT",
                      text);
  }
  return parse_host_port(text.substr(name_end + kSeparator.size()));
}

}  // namespace millrace
