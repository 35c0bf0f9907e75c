#include <unistd.h>

#include <algorithm>
#include <random>
#include <thread>

#include "cli/client/client.h"
#include "cli/client/commands.h"
#include "cli/client/line_reader.h"
#include "cli/client_properties.h"
#include "cli/exit_status.h"
#include "core/io/interruption.h"
#include "core/settings/units.h"

namespace millrace::client {
namespace {

/// Reading pauses beyond this, and beyond librdkafka's 100,000 records.
constexpr size_t kUnansweredBytesMax = 16 * kMiB;

/// Asking for a topic by name creates it, if the broker allows that. Kafka does so in the
/// background, and calls the topic unknown meanwhile.
Result<void> ask_for_topic(Client& client, const std::string& name) {
  const auto deadline = SteadyClock::now() + std::chrono::seconds(2);
  const std::string action = fmt::format("produce to topic \"{}\"", name);
  const TopicHandle topic(rd_kafka_topic_new(client.handle(), name.c_str(), nullptr));
  if (!topic) {
    return client.check(action, rd_kafka_last_error());
  }
  while (true) {
    const rd_kafka_metadata_t* found = nullptr;
    MR_TRY(client.check(
        action, rd_kafka_metadata(client.handle(), 0, topic.get(), &found, client.timeout_ms())));
    const Metadata metadata(found);
    const rd_kafka_resp_err_t code =
        found->topic_cnt == 1 ? found->topics[0].err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    const bool may_yet_come = code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
                              code == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    const bool is_late = SteadyClock::now() > deadline;
    if (is_late && code == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE) {
      return make_error(ErrorCode::kUnavailable,
                        "cannot {}: the broker has not managed to create it; `millrace topic "
                        "create` says why",
                        action);
    }
    if (!may_yet_come || is_late) {
      return client.check(action, code);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(kTickMs));
  }
}

/// The topic's limit has to be known before the producer is made, so another client asks for it.
Result<Client> connect_producer(const ProduceOptions& options) {
  std::vector<Preset> presets{{"allow.auto.create.topics", "true"},
                              {"acks", options.acks, "use --acks"},
                              {"compression.type", options.compression},
                              {"delivery.report.only.error", "false", "leave it out"},
                              {"message.timeout.ms", "60000"},
                              {"partitioner", "murmur2_random"}};
  Result<Client> scout = Client::connect(options, RD_KAFKA_PRODUCER, presets);
  MR_TRY(scout);
  if (options.partition.value_or(0) > 0) {  // A new topic might not have it.
    MR_TRY(scout->describe(options.topic));
  } else if (!scout->describe(options.topic)) {
    MR_TRY(ask_for_topic(*scout, options.topic));
    warn(fmt::format("there was no topic \"{}\", so the broker has created it", options.topic));
  }
  // Leave to write to a topic does not include leave to read its settings.
  if (auto settings = scout->settings_of(options.topic)) {
    if (const Result<int64_t> limit = parse_integer((*settings)["max.message.bytes"].value)) {
      const int64_t allowed = std::clamp<int64_t>(*limit, 1'000, 1'000'000'000);  // By librdkafka.
      presets.push_back({"message.max.bytes", std::to_string(allowed)});
    }
  }
  presets.push_back({"allow.auto.create.topics", "false"});  // A deleted topic stays deleted.
  presets.push_back({"enable.idempotence", options.acks == "all" ? "true" : "false"});
  return Client::connect(options, RD_KAFKA_PRODUCER, presets);
}

/// Sends the lines of stdin, and stops at the first that fails.
class Production {
 public:
  Production(Client& client, const ProduceOptions& options, const std::vector<Property>& headers)
      : client_(client),
        options_(options),
        headers_(headers),
        topic_(rd_kafka_topic_new(client.handle(), options.topic.c_str(), nullptr)),
        record_bytes_max_(client.number("message.max.bytes")),
        lines_(options.raw, options.key_separator) {}

  Result<void> run() {
    MR_TRY(choose_first_partition());
    if (::isatty(STDIN_FILENO) != 0) {
      std::fputs("Each line is a record. End with Ctrl-D.\n", stderr);
    }
    defer_interruptions();
    Result<void> sent = send_input();
    await_answers();
    if (acknowledged_ < sent_) {
      return unacknowledged();
    }
    if (stopped_at_) {
      sent = make_error(ErrorCode::kClosed, "interrupted at line {}", *stopped_at_);
    }
    if (!sent) {
      return make_error(sent.error().code, "{} (records sent before it: {})", sent.error().message,
                        sent_);
    }
    return {};
  }

 private:
  struct Refusal {
    int64_t line;
    rd_kafka_resp_err_t code;
  };

  /// Round-robin goes on where the last run stopped, so that many short runs are even too.
  Result<void> choose_first_partition() {
    const auto partitions = client_.partitions(options_.topic, options_.partition);
    MR_TRY(partitions);
    partition_count_ = std::ssize(*partitions);
    if (options_.partitioner == "round-robin") {
      const Result<Offsets> ends = client_.offsets_at(*partitions, RD_KAFKA_OFFSET_END);
      MR_TRY(ends);
      first_turn_ = 0;
      for (const auto& [partition, end] : *ends) {
        *first_turn_ += end;
      }
    }
    return {};
  }

  /// librdkafka's own random choice shuns the brokers that it has only just heard of.
  int32_t next_partition() {
    if (options_.partitioner == "random") {
      return static_cast<int32_t>(dice_() % partition_count_);
    }
    return first_turn_ ? static_cast<int32_t>((*first_turn_ + sent_) % partition_count_)
                       : options_.partition.value_or(RD_KAFKA_PARTITION_UA);
  }

  Result<void> send_input() {
    while (!lines_.ended() && goes_on(0, lines_.line_number() + 1)) {
      MR_TRY(lines_.read(kTickMs));
      while (const std::optional<std::string_view> line = lines_.next()) {
        MR_TRY(send(*line));
        if (stopped_at_) {
          return {};
        }
      }
      if (lines_.unfinished_bytes() > record_bytes_max_) {
        return too_large(lines_.line_number() + 1);
      }
    }
    return {};
  }

  Result<void> send(std::string_view line) {
    const int64_t number = lines_.line_number();
    std::string_view key;  // A null pointer is no key; an empty one is hashed like any other.
    if (const std::optional<std::string>& separator = options_.key_separator) {
      const size_t key_end = line.find(*separator);
      if (key_end == std::string_view::npos) {
        return make_error(ErrorCode::kInvalidRecord,
                          "line {} has no \"{}\"; give it a key, or change --key-separator", number,
                          *separator);
      }
      key = line.substr(0, key_end);
      line.remove_prefix(key_end + separator->size());
    }
    rd_kafka_resp_err_t code = enqueue(key, line, number);
    while (code == RD_KAFKA_RESP_ERR__QUEUE_FULL && answered_ < sent_) {
      if (!goes_on(kTickMs, number)) {
        return {};
      }
      code = enqueue(key, line, number);
    }
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
      return undelivered(number, code);
    }
    ++sent_;
    unanswered_bytes_ += key.size() + line.size();
    return {};
  }

  rd_kafka_resp_err_t enqueue(std::string_view key, std::string_view value, int64_t line) {
    if (unanswered_bytes_ > kUnansweredBytesMax) {
      return RD_KAFKA_RESP_ERR__QUEUE_FULL;
    }
    Owned<rd_kafka_headers_t, rd_kafka_headers_destroy> headers(
        headers_.empty() ? nullptr : rd_kafka_headers_new(headers_.size()));
    for (const Property& header : headers_) {
      rd_kafka_header_add(headers.get(), header.name.data(), std::ssize(header.name),
                          header.value.data(), std::ssize(header.value));
    }
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the delivery report hands it back.
    void* const tag = reinterpret_cast<void*>(line);
    const rd_kafka_resp_err_t code = rd_kafka_producev(
        client_.handle(), RD_KAFKA_V_RKT(topic_.get()), RD_KAFKA_V_PARTITION(next_partition()),
        RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_KEY(key.data(), key.size()),
        RD_KAFKA_V_VALUE(const_cast<char*>(value.data()), value.size()),
        RD_KAFKA_V_HEADERS(headers.get()), RD_KAFKA_V_OPAQUE(tag), RD_KAFKA_V_END);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
      std::ignore = headers.release();  // The record has taken them.
    }
    return code;
  }

  /// Takes the answers that come within `wait_ms`. False after a refusal or a signal.
  bool goes_on(int wait_ms, int64_t next_line) {
    count_answers(wait_ms);
    if (refusal_ || interrupted()) {
      stopped_at_ = next_line;
    }
    return !stopped_at_;
  }

  void count_answers(int wait_ms) {
    for (Event event = client_.next_event(wait_ms); event; event = client_.next_event(0)) {
      if (rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_ERROR) {
        client_.rides_out(event.get());  // If it does not, the records will say so.
        continue;
      }
      while (const rd_kafka_message_t* const record = rd_kafka_event_message_next(event.get())) {
        ++answered_;
        unanswered_bytes_ -= record->key_len + record->len;
        const auto line = reinterpret_cast<int64_t>(record->_private);
        if (record->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
          ++acknowledged_;
        } else if (!refusal_ || line < refusal_->line) {
          refusal_ = {line, record->err};
        }
      }
    }
  }

  void await_answers() {
    auto deadline = SteadyClock::time_point::max();
    while (answered_ < sent_ && SteadyClock::now() < deadline) {
      count_answers(kTickMs);
      if (interrupted()) {
        deadline = std::min(deadline, SteadyClock::now() + kGrace);
      }
    }
  }

  Error undelivered(int64_t line, rd_kafka_resp_err_t code) {
    const rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(client_.handle(), nullptr, 0);
    code = fatal != RD_KAFKA_RESP_ERR_NO_ERROR ? fatal : code;
    switch (code) {
      case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
        return too_large(line);
      case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
      case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
      case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
      case RD_KAFKA_RESP_ERR_UNKNOWN_PRODUCER_ID:
      case RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER:
        return make_error(ErrorCode::kNotFound,
                          "cannot deliver line {}: {}; topic \"{}\" was probably deleted "
                          "meanwhile, see `millrace topic list`",
                          line, rd_kafka_err2str(code), options_.topic);
      default:
        return client_.check(fmt::format("deliver line {}", line), code).error();
    }
  }

  Error unacknowledged() {
    const std::string cause = refusal_ ? undelivered(refusal_->line, refusal_->code).message
                                       : "interrupted while waiting for the broker";
    return make_error(ErrorCode::kIo, "{} of {} records were not acknowledged: {}",
                      sent_ - acknowledged_, sent_, cause);
  }

  [[nodiscard]] Error too_large(int64_t line) const {
    return make_error(ErrorCode::kTooLarge,
                      "line {} is too large for a batch of {} bytes; shorten it, or raise the "
                      "topic's max.message.bytes with `millrace topic alter`",
                      line, record_bytes_max_);
  }

  Client& client_;
  const ProduceOptions& options_;
  const std::vector<Property>& headers_;
  const TopicHandle topic_;
  const size_t record_bytes_max_;
  LineReader lines_;
  int64_t partition_count_ = 0;
  std::optional<int64_t> first_turn_;  ///< Only for round-robin.
  std::mt19937 dice_{std::random_device{}()};
  int64_t sent_ = 0;
  int64_t answered_ = 0;
  int64_t acknowledged_ = 0;
  size_t unanswered_bytes_ = 0;
  std::optional<Refusal> refusal_;     ///< That of the earliest line.
  std::optional<int64_t> stopped_at_;  ///< The first line that a refusal or signal kept back.
};

}  // namespace

Result<void> produce(const ProduceOptions& options) {
  MR_TRY(refuse_internal(options.topic));
  const auto headers = assignments_of("--header", options.headers);
  MR_TRY(headers);
  Result<Client> client = connect_producer(options);
  MR_TRY(client);
  return Production(*client, options, *headers).run();
}

}  // namespace millrace::client
