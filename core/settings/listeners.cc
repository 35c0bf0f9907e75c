#include "core/settings/listeners.h"

#include <algorithm>

#include "core/base/assert.h"
#include "core/settings/refusal.h"
#include "core/settings/table.h"
#include "core/settings/text.h"

namespace millrace {
namespace {

constexpr std::string_view kPeerListenerName = "PEER";
constexpr size_t kListenerNameBytesMax = 64;

bool is_listener_name(std::string_view name) {
  return !name.empty() && name.size() <= kListenerNameBytesMax &&
         name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") == std::string_view::npos;
}

Result<SecurityProtocol> protocol_of(const Settings& settings, std::string_view name) {
  const auto mapped = mapped_protocol(settings.text(Setting::kListenerProtocolMap), name).value();
  Result<SecurityProtocol> protocol = mapped ? *mapped : parse_security_protocol(name);
  if (!protocol) {
    return refuse_setting(
        "the listener {0} has no protocol; add one like {0}:SASL_SSL to "
        "listener.security.protocol.map",
        name);
  }
  return protocol;
}

Result<void> check_tls_files(const ListenerPlan& plan) {
  if (!uses_tls(plan.protocol)) {
    return {};
  }
  if (plan.settings.text(Setting::kSslKeystoreLocation).empty()) {
    return refuse_setting(
        "the listener {} speaks TLS, and has no certificate; set ssl.keystore.location", plan.name);
  }
  if (plan.settings.text(Setting::kSslClientAuth) != "none" &&
      plan.settings.text(Setting::kSslTruststoreLocation).empty()) {
    return refuse_setting(
        "the listener {} asks for certificates, and has nothing to check them against; set "
        "ssl.truststore.location",
        plan.name);
  }
  return {};
}

/// As in Kafka, clients who log in are asked for a certificate only by the listener's own setting.
Settings settings_of_listener(Settings node, std::string_view name, SecurityProtocol protocol) {
  if (uses_sasl(protocol)) {
    const Result<void> cleared = node.set("ssl.client.auth", "none");
    MR_ASSERT(cleared);
  }
  return node.for_listener(name);
}

bool overlap(const HostPort& one, const HostPort& other) {
  const auto is_ipv6 = [](const HostPort& at) { return at.host.find(':') != std::string::npos; };
  const bool covers = (one.is_wildcard() || other.is_wildcard()) && is_ipv6(one) == is_ipv6(other);
  return one.port != 0 && one.port == other.port && (one.host == other.host || covers);
}

Result<void> check_ports_differ(const std::vector<ListenerPlan>& plans) {
  for (auto one = plans.begin(); one != plans.end(); ++one) {
    for (auto other = one + 1; other != plans.end(); ++other) {
      if (overlap(one->address, other->address)) {
        return refuse_setting("the listeners {} and {} both have port {}; give each its own",
                              one->name, other->name, one->address.port);
      }
    }
  }
  return {};
}

/// Whoever has set one of these believes that it protects something.
Result<void> check_all_are_used(const Settings& node, const std::vector<ListenerPlan>& plans) {
  const Settings defaults;
  for (const Setting setting :
       {Setting::kSslKeystoreLocation, Setting::kSslClientAuth, Setting::kSaslJaasConfig}) {
    const std::string_view name = setting_info(setting).name;
    const auto can_use = [&](const ListenerPlan& plan) {
      return name.starts_with("ssl.") ? uses_tls(plan.protocol)
                                      : uses_sasl(plan.protocol) && plan.name != kPeerListenerName;
    };
    bool is_used = node.text(setting) == defaults.text(setting);
    for (const ListenerPlan& plan : plans) {
      const std::string_view own = plan.settings.text(setting);
      if (!can_use(plan) && own != node.text(setting) && own != defaults.text(setting)) {
        return refuse_setting(
            "{} cannot be honoured by the listener {}, which speaks {}; change its protocol, or "
            "remove it",
            name, plan.name, name_of(plan.protocol));
      }
      is_used = is_used || (can_use(plan) && (own != defaults.text(setting) ||
                                              plan.protocol == SecurityProtocol::kSsl));
    }
    if (!is_used) {
      return refuse_setting(
          "{0} cannot be honoured, since no listener would use it; remove it, add such a listener, "
          "or for SASL_SSL write listener.name.<listener>.{0}",
          name);
    }
  }
  return {};
}

/// What a misspelt name was meant to have would be missing from its listener.
Result<void> check_names_exist(const Settings& settings, const std::vector<ListenerPlan>& plans,
                               const std::vector<NamedAddress>& advertised) {
  const auto exists = [&](const std::string& name) {
    return std::ranges::count(plans, name, &ListenerPlan::name) > 0;
  };
  for (const NamedAddress& stated : advertised) {
    if (!exists(stated.name)) {
      return refuse_setting(
          "advertised.listeners names {}, and listeners does not; use the same names in both",
          stated.name);
    }
  }
  for (const std::string& configured : settings.configured_listeners()) {
    const std::string name = upper_case(configured);
    if (!exists(name) && name != kPeerListenerName &&
        name != upper_case(settings.text(Setting::kInterBrokerListenerName))) {
      return refuse_setting(
          "listener.name.{}.* is for a listener that is not in listeners; correct its name, or "
          "remove it",
          configured);
    }
  }
  return {};
}

}  // namespace

Result<SecurityProtocol> parse_security_protocol(std::string_view text) {
  const auto* const found = std::ranges::find(kSecurityProtocolNames, upper_case(trim(text)));
  if (found == std::end(kSecurityProtocolNames)) {
    return make_error(ErrorCode::kInvalidArgument,
                      "\"{}\" is not a protocol; use PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL",
                      text);
  }
  return static_cast<SecurityProtocol>(found - kSecurityProtocolNames);
}

Result<std::vector<NamedAddress>> parse_listeners(std::string_view text) {
  constexpr std::string_view kSeparator = "://";
  std::vector<NamedAddress> listeners;
  for (const std::string_view item : split_list(text)) {
    const size_t name_end = item.find(kSeparator);
    const bool is_named = name_end != std::string_view::npos;
    std::string name = is_named ? upper_case(trim(item.substr(0, name_end))) : "PLAINTEXT";
    Result<HostPort> address =
        parse_host_port(is_named ? item.substr(name_end + kSeparator.size()) : item);
    MR_TRY(address);
    if (!is_listener_name(name)) {
      return make_error(
          ErrorCode::kInvalidArgument,
          "\"{}\" does not start with a listener's name; use up to {} letters, digits, - and _",
          item, kListenerNameBytesMax);
    }
    if (std::ranges::count(listeners, name, &NamedAddress::name) > 0) {
      return make_error(ErrorCode::kInvalidArgument,
                        "two listeners are called {}; name each, and give their protocols in "
                        "listener.security.protocol.map",
                        name);
    }
    listeners.push_back({std::move(name), std::move(*address)});
  }
  return listeners;
}

Result<std::optional<SecurityProtocol>> mapped_protocol(std::string_view map,
                                                        std::string_view name) {
  std::optional<SecurityProtocol> found;
  for (const std::string_view pair : split_list(map)) {
    const size_t colon = pair.find(':');
    if (colon == std::string_view::npos) {
      return make_error(ErrorCode::kInvalidArgument,
                        "\"{}\" is not NAME:PROTOCOL; write it like INSIDE:SSL", pair);
    }
    const Result<SecurityProtocol> protocol = parse_security_protocol(pair.substr(colon + 1));
    MR_TRY(protocol);
    if (upper_case(trim(pair.substr(0, colon))) == name) {
      found = *protocol;
    }
  }
  return found;
}

Result<std::vector<ListenerPlan>> plan_listeners(const Settings& settings) {
  const auto listeners = parse_listeners(settings.text(Setting::kListeners)).value();
  const auto advertised = parse_listeners(settings.text(Setting::kAdvertisedListeners)).value();
  std::vector<ListenerPlan> plans;
  for (const auto& [name, address] : listeners) {
    const Result<SecurityProtocol> protocol = protocol_of(settings, name);
    MR_TRY(protocol);
    const auto stated = std::ranges::find(advertised, name, &NamedAddress::name);
    const ListenerPlan& plan = plans.emplace_back(
        ListenerPlan{.name = name,
                     .protocol = *protocol,
                     .address = address,
                     .advertised = stated == advertised.end() ? address : stated->address,
                     .settings = settings_of_listener(settings, name, *protocol)});
    MR_TRY(check_tls_files(plan));
    if (plan.advertised.is_wildcard() && settings.clustered()) {
      return refuse_setting(
          "the other nodes cannot send clients to a wildcard address; set advertised.listeners to "
          "one at which clients reach this node's listener {}",
          name);
    }
  }
  MR_TRY(check_names_exist(settings, plans, advertised));
  std::vector<ListenerPlan> all = plans;
  if (settings.clustered()) {
    Result<ListenerPlan> peers = plan_peer_listener(settings);
    MR_TRY(peers);
    all.push_back(std::move(*peers));
  }
  MR_TRY(check_ports_differ(all));
  MR_TRY(check_all_are_used(settings, all));
  return plans;
}

Result<ListenerPlan> plan_peer_listener(const Settings& settings) {
  const std::string model = upper_case(settings.text(Setting::kInterBrokerListenerName));
  const auto stated = static_cast<SecurityProtocol>(settings.number(Setting::kInterBrokerProtocol));
  if (!model.empty() && stated != SecurityProtocol::kPlaintext) {
    return refuse_setting(
        "inter.broker.listener.name and security.inter.broker.protocol are both set; keep one");
  }
  const Result<SecurityProtocol> protocol = model.empty() ? stated : protocol_of(settings, model);
  MR_TRY(protocol);
  const std::string_view advertised = settings.text(Setting::kPeerAdvertised);
  const std::string_view address = settings.text(Setting::kPeerListener);
  if (address.empty()) {
    return refuse_setting(
        "peer.listener is empty; give it an address at which the other nodes reach this one");
  }
  ListenerPlan plan{
      .name = std::string(kPeerListenerName),
      .protocol = *protocol,
      .address = parse_host_port(address).value(),
      .advertised = parse_host_port(advertised.empty() ? address : advertised).value(),
      .settings = settings.for_listener(model.empty() ? name_of(stated) : model)
                      .for_listener(kPeerListenerName)};
  MR_TRY(check_tls_files(plan));
  if (plan.advertised.is_wildcard()) {
    return refuse_setting(
        "other nodes cannot connect to a wildcard address; set peer.advertised to this node's own");
  }
  if (uses_sasl(plan.protocol) && settings.text(Setting::kClusterSecret).empty()) {
    return refuse_setting(
        "{} between nodes asks for a login, and nodes log in with cluster.secret; give every node "
        "the same one",
        name_of(plan.protocol));
  }
  if (uses_tls(plan.protocol) && plan.settings.text(Setting::kSslTruststoreLocation).empty()) {
    return refuse_setting(
        "nothing says whose certificates other nodes may show; set ssl.truststore.location");
  }
  if (uses_tls(plan.protocol) && settings.text(Setting::kReplicationTransport) == "dpdk") {
    return refuse_setting(
        "nodes are to speak TLS, and DPDK's frames are not encrypted; set "
        "replication.transport=tcp");
  }
  return plan;
}

}  // namespace millrace
