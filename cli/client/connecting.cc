#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cli/client/client.h"
#include "cli/client/failures.h"
#include "cli/client_properties.h"
#include "core/settings/addresses.h"
#include "core/settings/text.h"

namespace millrace::client {
namespace {

using Conf = Owned<rd_kafka_conf_t, rd_kafka_conf_destroy>;
using Reason = std::array<char, 512>;

Result<std::string> broker_list(std::string_view text) {
  std::vector<std::string_view> brokers = split_list(text);
  if (brokers.empty()) {
    brokers.push_back(text);
  }
  for (const std::string_view broker : brokers) {
    if (const Result<HostPort> address = parse_broker_address(broker); !address) {
      return make_error(ErrorCode::kInvalidArgument, "--brokers: {}", address.error().message);
    }
  }
  return fmt::to_string(fmt::join(brokers, ","));
}

/// Level 0 cannot be turned off, and repeats an error that the command reports itself.
void log_unless_fatal(const rd_kafka_t* handle, int level, const char* facility, const char* text) {
  if (level > 0) {
    rd_kafka_log_print(handle, level, facility, text);
  }
}

Result<Conf> configure(const ClientOptions& options, const std::vector<Preset>& of_command) {
  const Result<std::string> brokers = broker_list(options.brokers);
  MR_TRY(brokers);
  std::vector<Preset> presets{{"bootstrap.servers", *brokers, "use --brokers"},
                              {"client.id", "millrace"},
                              {"log_level", "0"},
                              {"allow.auto.create.topics", "false"},
                              {"reconnect.backoff.max.ms", "1000"},
                              {"sasl.mechanism", "SCRAM-SHA-256"},
                              {"socket.connection.setup.timeout.ms", "3000"},
                              {"socket.nagle.disable", "true"},
                              {"socket.timeout.ms", "30000"}};
  presets.insert(presets.end(), of_command.begin(), of_command.end());

  Conf conf(rd_kafka_conf_new());
  rd_kafka_conf_set_log_cb(conf.get(), log_unless_fatal);
  rd_kafka_conf_set_events(conf.get(),
                           RD_KAFKA_EVENT_DR | RD_KAFKA_EVENT_ERROR | RD_KAFKA_EVENT_REBALANCE);
  Reason reason{};
  const auto set = [&](const char* name, const std::string& value) {
    return rd_kafka_conf_set(conf.get(), name, value.c_str(), reason.data(), reason.size()) ==
           RD_KAFKA_CONF_OK;
  };
  for (const Preset& preset : presets) {
    if (!set(preset.name, preset.value)) {
      return make_error(ErrorCode::kUnsupported, "librdkafka refuses: {}", reason.data());
    }
  }
  const auto properties = read_client_properties(options.property_files, options.properties);
  MR_TRY(properties);
  for (const Property& property : *properties) {
    for (const Preset& preset : presets) {
      if (preset.instead != nullptr && property.name == preset.name) {
        return make_error(ErrorCode::kInvalidArgument, "-X cannot set {}; {}", preset.name,
                          preset.instead);
      }
    }
    if (!set(property.name.c_str(), property.value)) {
      return make_error(ErrorCode::kInvalidArgument,
                        "-X: {}; librdkafka's CONFIGURATION.md lists the names and values",
                        trim(reason.data()));
    }
  }
  return conf;
}

/// The first questions to a cluster, and what the library has said of those that failed.
struct FirstContact {
  void ask(Client& client, int64_t patience_ms) {
    const rd_kafka_metadata_t* found = nullptr;
    code = rd_kafka_metadata(client.handle(), 1, nullptr, &found, static_cast<int>(patience_ms));
    metadata.reset(found);
    while (const Event event = metadata ? Event() : client.next_event(0)) {
      const rd_kafka_resp_err_t trouble = rd_kafka_event_error(event.get());
      is_refused = is_refused || trouble == RD_KAFKA_RESP_ERR__AUTHENTICATION ||
                   trouble == RD_KAFKA_RESP_ERR__SSL;
      if (trouble != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
        cause = cause_in(rd_kafka_event_error_string(event.get()));
      }
    }
  }

  [[nodiscard]] bool was_hung_up_on() const { return cause.starts_with("Disconnected"); }

  rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR_NO_ERROR;
  Metadata metadata;
  std::string cause;
  bool is_refused = false;  ///< By TLS or SASL.
};

Error unreachable(std::string_view brokers, std::string_view protocol, std::string_view cause,
                  bool was_hung_up_on) {
  cause = cause.empty() ? "timed out" : cause;
  if (protocol != "plaintext" || was_hung_up_on) {
    return make_error(ErrorCode::kClosed,
                      "cannot connect to {} with {} ({}); check that -X security.protocol, ssl.* "
                      "and sasl.* fit the broker's listener and users",
                      brokers, protocol, cause);
  }
  return make_error(ErrorCode::kClosed,
                    "no broker answers at {} ({}); start one with `millrace serve`, or name "
                    "another with --brokers",
                    brokers, cause);
}

}  // namespace

Client::Client(Handle handle)
    : handle_(std::move(handle)), events_(rd_kafka_queue_get_main(handle_.get())) {}

Result<Client> Client::connect(const ClientOptions& options, rd_kafka_type_t type,
                               const std::vector<Preset>& presets) {
  Result<Conf> conf = configure(options, presets);
  MR_TRY(conf);
  Reason reason{};
  Handle handle(rd_kafka_new(type, conf->get(), reason.data(), reason.size()));
  if (!handle) {
    return make_error(ErrorCode::kInvalidArgument, "-X: {}", reason.data());
  }
  std::ignore = conf->release();  // The handle has taken it.
  Client client(std::move(handle));
  MR_TRY(client.read_metadata(options.brokers));
  return client;
}

// It waits in three steps, so that a lone broker's refusal is reported at once: for a quick answer,
// for a connection, and for a broker that has been reached but is slow.
Result<void> Client::read_metadata(std::string_view brokers) {
  const SteadyClock::time_point began = SteadyClock::now();
  const int64_t connect_ms = number("socket.connection.setup.timeout.ms");
  const bool has_others = brokers.find(',') != std::string_view::npos;
  FirstContact contact;
  contact.ask(*this, std::min<int64_t>(connect_ms, kLookMs));
  if (is_connection_error(contact.code) && (has_others || !contact.is_refused)) {
    contact.ask(*this, std::max<int64_t>(connect_ms - milliseconds_since(began), 1));
  }
  const bool was_hung_up_on = contact.was_hung_up_on();
  if (contact.code == RD_KAFKA_RESP_ERR__TIMED_OUT && (has_others || !was_hung_up_on)) {
    contact.ask(*this, timeout_ms());
  }

  if (contact.code == RD_KAFKA_RESP_ERR__TRANSPORT ||
      (contact.code == RD_KAFKA_RESP_ERR__TIMED_OUT && was_hung_up_on)) {
    return unreachable(brokers, property("security.protocol"), contact.cause, was_hung_up_on);
  }
  metadata_ = std::move(contact.metadata);
  return check("list the topics", contact.code);
}

}  // namespace millrace::client
