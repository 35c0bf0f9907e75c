#pragma once

#include <chrono>
#include <compare>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/client/commands.h"
#include "cli/client/rdkafka.h"
#include "core/base/result.h"

namespace millrace::client {

using SteadyClock = std::chrono::steady_clock;

/// The longest that a command waits before it looks for a signal.
constexpr int kTickMs = 100;

/// How long a call waits before it asks whether another node has taken over.
constexpr int kLookMs = 1000;

inline int milliseconds_since(SteadyClock::time_point began) {
  return static_cast<int>((SteadyClock::now() - began) / std::chrono::milliseconds(1));
}

/// How long a command that has been told to stop still waits for the broker.
constexpr std::chrono::seconds kGrace{5};

struct TopicPartition {
  std::string topic;
  int32_t index = 0;
  friend auto operator<=>(const TopicPartition&, const TopicPartition&) = default;
};

using Offsets = std::map<TopicPartition, int64_t>;

PartitionList list_of(const Offsets& offsets);
std::optional<int64_t> offset_in(const Offsets& offsets, const TopicPartition& partition);

/// A property that a command gives librdkafka.
struct Preset {
  const char* name;
  std::string value;
  const char* instead = nullptr;  ///< If set, -X may not change it, and is told this.
};

struct SettingInForce {
  std::string value;
  rd_kafka_ConfigSource_t source;
};

/// Fails for a topic that only brokers may change.
Result<void> refuse_internal(std::string_view topic);

/// What a look-up of offsets does about a partition that has no leader.
enum class Leaderless { kAwait, kSkip };

/// A connection to a cluster. Every call blocks, for about `socket.timeout.ms` at most, and within
/// that time rides out a failover.
class Client {
 public:
  /// Succeeds once a broker has described the cluster, which creates no topic.
  static Result<Client> connect(const ClientOptions& options,
                                rd_kafka_type_t type = RD_KAFKA_PRODUCER,
                                const std::vector<Preset>& presets = {});

  [[nodiscard]] rd_kafka_t* handle() const { return handle_.get(); }
  [[nodiscard]] int timeout_ms() const { return static_cast<int>(number("socket.timeout.ms")); }
  /// The value of one of librdkafka's numeric properties.
  [[nodiscard]] int64_t number(const char* name) const;

  // These tell of the cluster as it was last heard of. What they point to lasts until
  // offsets_at(), settings_of() or persist().
  [[nodiscard]] std::span<const rd_kafka_metadata_broker_t> brokers() const;
  [[nodiscard]] std::span<const rd_kafka_metadata_topic_t> topics() const;
  [[nodiscard]] Result<std::span<const rd_kafka_metadata_partition_t>> describe(
      std::string_view topic) const;
  /// All of the topic's, or the `only` one.
  [[nodiscard]] Result<std::vector<TopicPartition>> partitions(
      const std::string& topic, std::optional<int32_t> only = std::nullopt) const;

  /// Fails unless a broker answers within kGrace.
  Result<void> ping(std::string_view action);

  /// Each partition's first offset at or after `time_ms`, or -1 if it has none. The time may be
  /// RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END.
  Result<Offsets> offsets_at(const std::vector<TopicPartition>& partitions, int64_t time_ms,
                             Leaderless leaderless = Leaderless::kAwait);

  Result<std::map<std::string, SettingInForce>> settings_of(const std::string& topic);
  Result<std::map<std::string, SettingInForce>> settings_of_broker(int32_t broker, int patience_ms);
  /// The topic is left with no other settings of its own.
  Result<void> replace_settings(const std::string& topic,
                                const std::map<std::string, std::string>& own);

  /// Repeats `attempt`, which must be safe to repeat, while it fails in a way that a failover
  /// explains. librdkafka waits for the node that it first chose, dead or not, so each attempt is
  /// given only some milliseconds, and the cluster is looked at again before the next.
  auto persist(auto attempt) {
    const SteadyClock::time_point began = SteadyClock::now();
    while (true) {
      auto outcome = attempt(next_patience_ms(began));
      if (outcome || !prepare_retry(outcome.error(), began)) {
        return outcome;
      }
    }
  }

  /// For ask_with(): the call fails if it has no answer in time.
  [[nodiscard]] AdminOptions within(int patience_ms) const;

  /// Each admin call from now on fails if it has no answer in time, and the client must then be
  /// dropped. Unlike within(), this is safe for a call that waits for a coordinator: librdkafka
  /// uses freed memory if it finds one after its own time limit.
  void abandon_calls_after(int patience_ms) { patience_ms_ = patience_ms; }

  /// Makes an admin call, whose arguments end with options and a queue, and yields its answer.
  Result<Event> ask(std::string_view action, auto call, auto... arguments) {
    return ask_with(nullptr, action, call, arguments...);
  }
  Result<Event> ask_with(const rd_kafka_AdminOptions_t* options, std::string_view action, auto call,
                         auto... arguments) {
    const Queue answers(rd_kafka_queue_new(handle()));
    call(handle(), arguments..., options, answers.get());
    Event answer = await_answer(answers.get());
    MR_TRY(check(action, answer ? RD_KAFKA_RESP_ERR_NO_ERROR : RD_KAFKA_RESP_ERR__TIMED_OUT));
    MR_TRY(check(action, rd_kafka_event_error(answer.get()),
                 rd_kafka_event_error_string(answer.get())));
    return answer;
  }

  /// Fails with "cannot <action>: <cause>; <fix>" unless `code` is no error. The cause is `text`,
  /// if the broker or the library gave one.
  Result<void> check(std::string_view action, rd_kafka_resp_err_t code, const char* text = nullptr);
  Result<void> check(std::string_view action, const rd_kafka_error_t* error);

  /// The next delivery report, record or error; null if none comes in time.
  Event next_event(int wait_ms) { return Event(rd_kafka_queue_poll(events_.get(), wait_ms)); }
  [[nodiscard]] rd_kafka_queue_t* events() const { return events_.get(); }
  /// From now on, the events include those of the handle's group.
  void follow_group();

  /// Takes note of an error event. True if it is one that the library gets over by trying again.
  bool rides_out(rd_kafka_event_t* error);

 private:
  explicit Client(Handle handle);

  [[nodiscard]] std::string property(const char* name) const;
  Result<void> read_metadata(std::string_view brokers);
  /// Null if no broker answers soon. librdkafka takes note of the answer too.
  Metadata look_at_cluster();
  [[nodiscard]] int next_patience_ms(SteadyClock::time_point began) const;
  /// False if there is to be none.
  bool prepare_retry(const Error& error, SteadyClock::time_point began);
  /// Null if the call is abandoned.
  Event await_answer(rd_kafka_queue_t* answers);
  [[nodiscard]] bool has_no_leader(const TopicPartition& partition) const;

  Handle handle_;
  Queue events_;
  Metadata metadata_;
  std::optional<int> patience_ms_;
  std::string trouble_;  ///< Why a connection last failed; empty if none has.
};

}  // namespace millrace::client
