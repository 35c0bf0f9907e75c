#include "cli/client/client.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <thread>

#include "cli/client/failures.h"
#include "cli/exit_status.h"
#include "core/base/assert.h"
#include "core/io/interruption.h"
#include "core/settings/units.h"

namespace millrace::client {
namespace {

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

Result<void> refuse_internal(std::string_view topic) {
  if (topic == "__consumer_offsets" || topic == "__transaction_state") {
    return make_error(ErrorCode::kUnsupported,
                      "topic \"{}\" is internal, and only the broker may change it; name another",
                      topic);
  }
  return {};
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
