#include "cli/client/client.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <thread>

#include "cli/client_properties.h"
#include "cli/exit_status.h"
#include "core/base/assert.h"
#include "core/io/interruption.h"
#include "core/settings/addresses.h"
#include "core/settings/text.h"
#include "core/settings/units.h"

namespace millrace::client {
namespace {

using Conf = Owned<rd_kafka_conf_t, rd_kafka_conf_destroy>;
using Reason = std::array<char, 512>;

/// How long a call waits before it asks whether another node has taken over.
constexpr int kLookMs = 1000;

int milliseconds_since(SteadyClock::time_point began) {
  return static_cast<int>((SteadyClock::now() - began) / std::chrono::milliseconds(1));
}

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

bool is_connection_error(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR__TRANSPORT || code == RD_KAFKA_RESP_ERR__RESOLVE ||
         code == RD_KAFKA_RESP_ERR__SSL || code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN ||
         code == RD_KAFKA_RESP_ERR__TIMED_OUT || code == RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE ||
         code == RD_KAFKA_RESP_ERR__MSG_TIMED_OUT;
}

bool passes_with_failover(rd_kafka_resp_err_t code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION:
    case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_COORDINATOR:
    case RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS:
    case RD_KAFKA_RESP_ERR__WAIT_COORD:
      return true;
    default:
      return is_connection_error(code);
  }
}

/// Out of "host:9092/bootstrap: <cause> (after 0ms in state CONNECT)".
std::string cause_in(std::string_view text) {
  const size_t name_end = text.find(": ");
  text.remove_prefix(name_end == std::string_view::npos ? 0 : name_end + 2);
  return std::string(text.substr(0, text.rfind(" (after ")));
}

std::string_view fix_for(rd_kafka_resp_err_t code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS:
      return "choose another name, or use `millrace topic alter`";
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
      return "see `millrace topic list`, or make it with `millrace topic create`";
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
      return "use a name like orders.eu-1";
    case RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND:
      return "see `millrace group list`";
    case RD_KAFKA_RESP_ERR_NON_EMPTY_GROUP:
    case RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID:
      return "see who is in the group with `millrace group describe`, and stop them first";
    case RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL:
      return "give the --assignor that `millrace group describe` shows";
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
      return "raise the topic's max.message.bytes with `millrace topic alter`";
    case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS_AFTER_APPEND:
      return "see which nodes are down with `millrace cluster describe`, and start them";
    case RD_KAFKA_RESP_ERR__MSG_TIMED_OUT:  // librdkafka retries NOT_ENOUGH_REPLICAS until then.
      return "check that the broker runs, and with `millrace topic describe` that enough replicas "
             "are in sync";
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
      return "if the topic is compacted, give each record a key with --key-separator";
    default:
      return is_connection_error(code)
                 ? "check that the broker runs, and that the address it advertises can be reached"
                 : "";
  }
}

struct SettingsQuestion {
  std::string action;
  rd_kafka_ResourceType_t type = RD_KAFKA_RESOURCE_TOPIC;
  std::string name;
  std::map<std::string, std::string> given;
  const rd_kafka_AdminOptions_t* options = nullptr;
};

/// Makes an admin call about the settings of one topic or broker, and yields those in its answer.
Result<std::map<std::string, SettingInForce>> ask_about_settings(Client& client,
                                                                 const SettingsQuestion& question,
                                                                 auto call, auto verdicts) {
  const std::string& action = question.action;
  const Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> resource(
      rd_kafka_ConfigResource_new(question.type, question.name.c_str()));
  for (const auto& [name, value] : question.given) {
    MR_TRY(client.check(
        action, rd_kafka_ConfigResource_set_config(resource.get(), name.c_str(), value.c_str())));
  }
  std::array resources{resource.get()};
  const Result<Event> answer =
      client.ask_with(question.options, action, call, resources.data(), size_t{1});
  MR_TRY(answer);
  std::map<std::string, SettingInForce> settings;
  for (const rd_kafka_ConfigResource_t* verdict : items(verdicts, answer->get())) {
    MR_TRY(client.check(action, rd_kafka_ConfigResource_error(verdict),
                        rd_kafka_ConfigResource_error_string(verdict)));
    for (const auto* entry : items(rd_kafka_ConfigResource_configs, verdict)) {
      const char* const value = rd_kafka_ConfigEntry_value(entry);
      settings[rd_kafka_ConfigEntry_name(entry)] = {value != nullptr ? value : "",
                                                    rd_kafka_ConfigEntry_source(entry)};
    }
  }
  return settings;
}

}  // namespace

PartitionList list_of(const Offsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [partition, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), partition.topic.c_str(), partition.index)
        ->offset = offset;
  }
  return list;
}

std::optional<int64_t> offset_in(const Offsets& offsets, const TopicPartition& partition) {
  const auto found = offsets.find(partition);
  return found != offsets.end() ? std::optional(found->second) : std::nullopt;
}

Result<std::vector<Property>> parse_assignments(std::string_view flag,
                                                const std::vector<std::string>& arguments) {
  std::vector<Property> properties;
  for (const std::string& argument : arguments) {
    Result<Property> property = parse_assignment(argument);
    if (!property) {
      return make_error(ErrorCode::kInvalidArgument, "{}: {}", flag, property.error().message);
    }
    properties.push_back(std::move(*property));
  }
  return properties;
}

Result<void> refuse_internal(std::string_view topic) {
  if (topic == "__consumer_offsets" || topic == "__transaction_state") {
    return make_error(ErrorCode::kUnsupported,
                      "topic \"{}\" is internal, and only the broker may change it; name another",
                      topic);
  }
  return {};
}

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

Result<void> Client::read_metadata(std::string_view brokers) {
  const rd_kafka_metadata_t* metadata = nullptr;
  const SteadyClock::time_point began = SteadyClock::now();
  const int64_t connect_ms = number("socket.connection.setup.timeout.ms");
  std::string cause;
  bool is_refused = false;
  const auto ask = [&](int64_t patience_ms) {
    const auto outcome =
        rd_kafka_metadata(handle(), 1, nullptr, &metadata, static_cast<int>(patience_ms));
    while (const Event event = outcome == RD_KAFKA_RESP_ERR_NO_ERROR ? Event() : next_event(0)) {
      const rd_kafka_resp_err_t trouble = rd_kafka_event_error(event.get());
      is_refused = is_refused || trouble == RD_KAFKA_RESP_ERR__AUTHENTICATION ||
                   trouble == RD_KAFKA_RESP_ERR__SSL;
      if (trouble != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
        cause = cause_in(rd_kafka_event_error_string(event.get()));
      }
    }
    return outcome;
  };
  rd_kafka_resp_err_t code = ask(std::min<int64_t>(connect_ms, kLookMs));
  const bool has_others = brokers.find(',') != std::string_view::npos;
  if (is_connection_error(code) && (has_others || !is_refused)) {
    code = ask(std::max<int64_t>(connect_ms - milliseconds_since(began), 1));
  }
  const bool hangs_up = cause.starts_with("Disconnected");
  if (code == RD_KAFKA_RESP_ERR__TIMED_OUT && (has_others || !hangs_up)) {  // It has connected.
    code = ask(timeout_ms());
  }
  metadata_.reset(metadata);
  if (code != RD_KAFKA_RESP_ERR__TRANSPORT && (code != RD_KAFKA_RESP_ERR__TIMED_OUT || !hangs_up)) {
    return check("list the topics", code);
  }
  cause = cause.empty() ? "timed out" : cause;
  if (const std::string protocol = property("security.protocol");
      protocol != "plaintext" || hangs_up) {
    return make_error(ErrorCode::kClosed,
                      "cannot connect to {} with {} ({}); check that -X security.protocol, ssl.* "
                      "and sasl.* match the broker's listener",
                      brokers, protocol, cause);
  }
  return make_error(ErrorCode::kClosed,
                    "no broker answers at {} ({}); start one with `millrace serve`, or name "
                    "another with --brokers",
                    brokers, cause);
}

Result<void> Client::ping(std::string_view action) {
  const rd_kafka_metadata_t* found = nullptr;
  const int wait_ms = std::min<int>(timeout_ms(), kGrace / std::chrono::milliseconds(1));
  const rd_kafka_resp_err_t code = rd_kafka_metadata(handle(), 0, nullptr, &found, wait_ms);
  const Metadata metadata(found);
  return check(action, code);
}

std::string Client::property(const char* name) const {
  std::array<char, 32> text{};
  size_t size = text.size();
  const rd_kafka_conf_res_t found =
      rd_kafka_conf_get(rd_kafka_conf(handle()), name, text.data(), &size);
  MR_ASSERT(found == RD_KAFKA_CONF_OK);
  return text.data();
}

int64_t Client::number(const char* name) const {
  return parse_integer(property(name)).value();
}

std::span<const rd_kafka_metadata_broker_t> Client::brokers() const {
  return {metadata_->brokers, static_cast<size_t>(metadata_->broker_cnt)};
}

std::span<const rd_kafka_metadata_topic_t> Client::topics() const {
  return {metadata_->topics, static_cast<size_t>(metadata_->topic_cnt)};
}

Result<std::span<const rd_kafka_metadata_partition_t>> Client::describe(
    std::string_view topic) const {
  for (const rd_kafka_metadata_topic_t& known : topics()) {
    if (known.topic == topic) {
      return std::span<const rd_kafka_metadata_partition_t>(known.partitions, known.partition_cnt);
    }
  }
  return make_error(ErrorCode::kNotFound, "there is no topic \"{}\"; {}", topic,
                    fix_for(RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC));
}

Result<std::vector<TopicPartition>> Client::partitions(const std::string& topic,
                                                       std::optional<int32_t> only) const {
  const auto described = describe(topic);
  MR_TRY(described);
  std::vector<TopicPartition> chosen;
  for (const rd_kafka_metadata_partition_t& partition : *described) {
    if (!only || partition.id == *only) {
      chosen.push_back({topic, partition.id});
    }
  }
  if (chosen.empty()) {
    return make_error(ErrorCode::kNotFound,
                      "topic \"{}\" has no partition {}; choose one from 0 to {}", topic,
                      only.value_or(0), std::ssize(*described) - 1);
  }
  return chosen;
}

bool Client::has_no_leader(const TopicPartition& partition) const {
  const auto described = describe(partition.topic);
  return described && std::ranges::any_of(*described, [&](const auto& known) {
           return known.id == partition.index && known.leader < 0;
         });
}

Metadata Client::look_at_cluster() {
  const rd_kafka_metadata_t* found = nullptr;
  rd_kafka_metadata(handle(), 1, nullptr, &found, std::min(timeout_ms(), kLookMs));
  return Metadata(found);
}

// It grows, so that a broker that is only slow gets to answer.
int Client::next_patience_ms(SteadyClock::time_point began) const {
  const int spent_ms = milliseconds_since(began);
  return std::clamp(timeout_ms() - spent_ms, kTickMs, std::max(kLookMs, spent_ms / 2));
}

bool Client::prepare_retry(const Error& error, SteadyClock::time_point began) {
  if (error.code != ErrorCode::kUnavailable || interrupted() ||
      milliseconds_since(began) + kTickMs >= timeout_ms()) {
    return false;
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(kTickMs));
  if (Metadata fresh = look_at_cluster()) {
    metadata_ = std::move(fresh);
  }
  return true;
}

AdminOptions Client::within(int patience_ms) const {
  AdminOptions options(rd_kafka_AdminOptions_new(handle(), RD_KAFKA_ADMIN_OP_ANY));
  const rd_kafka_resp_err_t code =
      rd_kafka_AdminOptions_set_request_timeout(options.get(), patience_ms, nullptr, 0);
  MR_ASSERT(code == RD_KAFKA_RESP_ERR_NO_ERROR);
  return options;
}

// The call has its own time limit. If it waits for a dead controller, librdkafka turns to the next
// one once it hears of that, but does not ask.
Event Client::await_answer(rd_kafka_queue_t* answers) {
  if (patience_ms_) {
    return Event(rd_kafka_queue_poll(answers, *patience_ms_));
  }
  while (true) {
    if (Event answer{rd_kafka_queue_poll(answers, kLookMs)}) {
      return answer;
    }
    look_at_cluster();
  }
}

Result<Offsets> Client::offsets_at(const std::vector<TopicPartition>& partitions, int64_t time_ms,
                                   Leaderless leaderless) {
  const auto check_partition = [&](std::string_view topic, int32_t index,
                                   rd_kafka_resp_err_t code) {
    return check(fmt::format("look up offsets of {}-{}", topic, index), code);
  };
  return persist([&](int patience_ms) -> Result<Offsets> {
    Offsets offsets;
    for (const TopicPartition& partition : partitions) {
      if (!has_no_leader(partition)) {
        offsets[partition] = time_ms;
      } else if (leaderless == Leaderless::kAwait) {
        MR_TRY(check_partition(partition.topic, partition.index,
                               RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE));
      }
    }
    if (offsets.empty()) {
      return offsets;
    }
    const PartitionList list = list_of(offsets);
    const rd_kafka_resp_err_t code = rd_kafka_offsets_for_times(handle(), list.get(), patience_ms);
    // This is what it says if it finds none of the leaders, and the list then says why.
    if (code != RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION) {
      MR_TRY(check("look up offsets", code));
    }
    for (const rd_kafka_topic_partition_t& found : items(list.get())) {
      MR_TRY(check_partition(found.topic, found.partition, found.err));
      offsets[{found.topic, found.partition}] = found.offset;
    }
    MR_TRY(check("look up offsets", code));
    return offsets;
  });
}

Result<std::map<std::string, SettingInForce>> Client::settings_of(const std::string& topic) {
  const std::string action = fmt::format("read the settings of topic \"{}\"", topic);
  return persist([&](int patience_ms) {
    const AdminOptions options = within(patience_ms);
    return ask_about_settings(*this, {.action = action, .name = topic, .options = options.get()},
                              rd_kafka_DescribeConfigs, rd_kafka_DescribeConfigs_result_resources);
  });
}

Result<std::map<std::string, SettingInForce>> Client::settings_of_broker(int32_t broker,
                                                                         int patience_ms) {
  const std::string action = fmt::format("read the settings of broker {}", broker);
  const AdminOptions options = within(patience_ms);
  return ask_about_settings(*this,
                            {.action = action,
                             .type = RD_KAFKA_RESOURCE_BROKER,
                             .name = std::to_string(broker),
                             .options = options.get()},
                            rd_kafka_DescribeConfigs, rd_kafka_DescribeConfigs_result_resources);
}

Result<void> Client::replace_settings(const std::string& topic,
                                      const std::map<std::string, std::string>& own) {
  MR_TRY(ask_about_settings(
      *this, {.action = fmt::format("alter topic \"{}\"", topic), .name = topic, .given = own},
      rd_kafka_AlterConfigs, rd_kafka_AlterConfigs_result_resources));
  return {};
}

Result<void> Client::check(std::string_view action, rd_kafka_resp_err_t code, const char* text) {
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
    return {};
  }
  // The version of DeleteTopics that librdkafka speaks has no room for the broker's own words.
  if (code == RD_KAFKA_RESP_ERR_BROKER_NOT_AVAILABLE &&
      (text == nullptr || std::string_view(text) == rd_kafka_err2str(code))) {
    text = "the broker cannot reach ZooKeeper; check that it is running and can be reached";
  }
  std::string message = fmt::format("cannot {}: {}", action,
                                    text != nullptr && *text != 0 ? text : rd_kafka_err2str(code));
  if (message.ends_with('.')) {
    message.pop_back();
  }
  if (is_connection_error(code) && !trouble_.empty()) {
    message += fmt::format(" ({})", trouble_);
  }
  if (const std::string_view fix = fix_for(code); !fix.empty()) {
    message += fmt::format("; {}", fix);
  }
  return Error{passes_with_failover(code) ? ErrorCode::kUnavailable : ErrorCode::kIo,
               std::move(message)};
}

Result<void> Client::check(std::string_view action, const rd_kafka_error_t* error) {
  return error == nullptr ? Result<void>()
                          : check(action, rd_kafka_error_code(error), rd_kafka_error_string(error));
}

void Client::follow_group() {
  rd_kafka_poll_set_consumer(handle());
  events_.reset(rd_kafka_queue_get_consumer(handle()));
}

bool Client::rides_out(rd_kafka_event_t* error) {
  const rd_kafka_resp_err_t code = rd_kafka_event_error(error);
  if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
    warn("no broker can be reached; trying again");
  } else if (code == RD_KAFKA_RESP_ERR__MAX_POLL_EXCEEDED) {
    warn("the output was stuck for longer than max.poll.interval.ms; joining the group again");
    return true;
  } else {
    trouble_ = cause_in(rd_kafka_event_error_string(error));
  }
  return is_connection_error(code);
}

}  // namespace millrace::client
