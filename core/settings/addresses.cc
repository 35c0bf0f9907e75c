#include "core/settings/addresses.h"

#include <arpa/inet.h>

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

Result<Ensemble> parse_ensemble(std::string_view text) {
  const size_t slash = std::min(text.find('/'), text.size());
  Ensemble ensemble{.root = std::string(trim(text.substr(slash)))};
  if (ensemble.root.ends_with('/')) {
    ensemble.root.pop_back();
  }
  const std::string steps = ensemble.root + '/';
  const auto has = [&](std::string_view part) { return steps.find(part) != std::string::npos; };
  const bool is_plain = std::ranges::all_of(steps, [](char c) { return c > ' ' && c <= '~'; });
  if (!is_plain || has("//") || has("/./") || has("/../")) {
    return make_error(ErrorCode::kInvalidArgument,
                      "\"{}\" is not a ZooKeeper path; write it like /millrace", ensemble.root);
  }
  for (const std::string_view server : split_list(text.substr(0, slash))) {
    Result<HostPort> address = parse_host_port(server);
    MR_TRY(address);
    ensemble.servers.push_back(std::move(*address));
  }
  const auto is_unreachable = [](const HostPort& at) { return at.is_wildcard() || at.port == 0; };
  if (ensemble.servers.empty() || std::ranges::any_of(ensemble.servers, is_unreachable)) {
    return make_error(ErrorCode::kInvalidArgument,
                      "\"{}\" does not name ZooKeeper's servers; write it like 10.0.0.1:2181",
                      text);
  }
  return ensemble;
}

Result<HostPort> parse_broker_address(std::string_view text) {
  constexpr std::string_view kSeparator = "://";
  const size_t name_end = text.find(kSeparator);
  if (name_end == std::string_view::npos) {
    return parse_host_port(text);
  }
  if (lower_case(trim(text.substr(0, name_end))) != "plaintext") {
    return make_error(ErrorCode::kInvalidArgument,
                      "\"{}\" is not HOST:PORT; for TLS or SASL, give -X security.protocol", text);
  }
  return parse_host_port(text.substr(name_end + kSeparator.size()));
}

Result<Ipv4> parse_ipv4(std::string_view text) {
  in_addr address{};
  if (::inet_pton(AF_INET, std::string(trim(text)).c_str(), &address) != 1) {
    return make_error(ErrorCode::kInvalidArgument,
                      "\"{}\" is not an IPv4 address; write it like 10.0.0.1", text);
  }
  return Ipv4{ntohl(address.s_addr)};
}

std::string ipv4_text(Ipv4 address) {
  const uint32_t bits = address.value;
  return fmt::format("{}.{}.{}.{}", bits >> 24, bits >> 16 & 255, bits >> 8 & 255, bits & 255);
}

Result<std::vector<Ipv4Interface>> parse_interfaces(std::string_view text) {
  std::vector<Ipv4Interface> interfaces;
  for (const std::string_view item : split_list(text)) {
    const size_t slash = item.find('/');
    const Result<Ipv4> address = parse_ipv4(item.substr(0, slash));
    MR_TRY(address);
    const Result<int64_t> bits = parse_integer(item.substr(slash + 1));
    if (!bits || *bits < 0 || *bits > 32) {
      return make_error(ErrorCode::kInvalidArgument,
                        "\"{}\" lacks the length of its prefix; write it like 10.0.0.1/24", item);
    }
    if (std::ranges::count(interfaces, *address, &Ipv4Interface::address) > 0) {
      return make_error(ErrorCode::kInvalidArgument, "{} is there twice; give each port its own",
                        ipv4_text(*address));
    }
    interfaces.push_back({*address, static_cast<int>(*bits)});
  }
  return interfaces;
}

}  // namespace millrace
